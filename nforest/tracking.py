"""Follow shapes through a video."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .runtime.frames import as_complex, as_points, fit_frame
from .runtime.inputs import as_boxes, as_image
from .runtime.model import Model
from .runtime.records import Array
from .runtime.result import Landmarks
from .smoothing import Smoother

_SAME = 0.4  # shapes or boxes that overlap by more than this are one specimen
_REMEMBERED = 60  # frames for which a lost track can get its id back


@dataclass(eq=False)
class Tracked(Landmarks):
    ids: Array  # (N,) one number for each specimen, the same in every frame


@dataclass
class _Track:
    id: int
    shape: Array  # the last fit, complex
    smoother: Smoother
    velocity: complex = 0j
    missed: int = 0

    def state(self) -> dict[str, Any]:
        shapes = {"shape": self.shape, "smoother": self.smoother.shape, "velocity": self.velocity}
        return vars(self) | {name: _plain(value) for name, value in shapes.items()}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "_Track":
        shape, smoothed, velocity = (_complex(state[k]) for k in ("shape", "smoother", "velocity"))
        made = {"shape": shape, "smoother": Smoother(smoothed), "velocity": complex(velocity)}
        return cls(**state | made)


def _plain(values: Any) -> Any:
    if values is None:
        return None
    array = np.asarray(values)
    return [array.dtype.name, array.real.tolist(), array.imag.tolist()]


def _complex(plain: Any) -> Any:
    return None if plain is None else (plain[1] + 1j * np.array(plain[2])).astype(plain[0])


class Tracker:
    """Each frame starts where the last one's shapes were. Use one tracker for each video.

    A track is dropped while its confidence is under `min_confidence`. For some frames it is still
    looked for where it was, and gets its id back if it is found there or by the detector.
    `detector` maps a frame to boxes. It runs while nothing is tracked, and every `detect_every`
    frames.
    """

    def __init__(
        self,
        model: Model,
        detector: Callable[[Any], Any] | None = None,
        min_confidence: float = 0.2,
        detect_every: int = 10,
        smooth: bool = True,
    ) -> None:
        if detect_every < 1 or not 0 <= min_confidence <= 1:
            raise ValueError("detect_every must be at least 1, and min_confidence from 0 to 1")
        self.model, self.detector, self.smooth = model, detector, smooth
        self.min_confidence, self.detect_every = min_confidence, detect_every
        self.reset()

    def reset(self) -> None:
        """Forget every track, as at a cut."""
        self._tracks: list[_Track] = []
        self._frames, self._next_id = 0, 0

    def state(self) -> dict[str, Any]:
        """All that the tracker remembers, as plain values that JSON can hold."""
        counters = {k: v for k, v in vars(self).items() if k[0] == "_" and type(v) is int}
        return {"counters": counters, "tracks": [track.state() for track in self._tracks]}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on exactly as the tracker that gave this `state` would have."""
        self.reset()
        vars(self).update({k: v for k, v in state["counters"].items() if k in vars(self)})
        self._tracks = [_Track.restored(track) for track in state["tracks"]]

    def update(self, frame: Any, boxes: Any = None, box_format: str = "xyxy") -> Tracked:
        """The shapes in the next frame. `boxes` start tracks, unless they are tracked already."""
        pixels = as_image(frame)
        given = None if boxes is None else as_boxes(boxes, box_format, pixels)
        seen = self._follow(pixels)
        if given is None and (not seen or self._frames % self.detect_every == 0):
            if self.detector:
                given = as_boxes(self.detector(frame), "xyxy", pixels)
            elif self.model.whole_photo and not seen:
                self._adopt(self.model.predict(pixels), seen)
        if given:
            self._adopt(self.model.predict(pixels, given), seen)
        for track in self._tracks:
            track.missed = 0 if track.id in seen else track.missed + 1
        self._tracks = [track for track in self._tracks if track.missed <= _REMEMBERED]
        self._frames += 1
        return self._result(pixels, seen)

    def _follow(self, pixels: Array) -> dict[int, Landmarks]:
        seen: dict[int, Landmarks] = {}
        mean, (height, width) = self.model.blueprint.cascade.mean, pixels.shape[:2]
        for track in sorted(self._tracks, key=lambda track: track.missed):
            centre, axis = fit_frame(mean, track.shape)
            middle = centre[0] + track.velocity
            start = track.shape + track.velocity
            if not (
                0 <= middle.real < width - 1 and 0 <= middle.imag < height - 1 and abs(axis[0]) > 8
            ):
                continue
            found = self.model.predict(pixels, start=as_points(start))
            bar = max(self.min_confidence, 0.5) if track.missed else self.min_confidence
            if found.confidence[0] >= bar and not _overlaps(found, seen):
                shape = as_complex(found.points[0])
                track.velocity = 0j if track.missed else complex(shape.mean() - centre[0])
                track.shape, seen[track.id] = shape, found
            else:
                track.velocity = 0j
        return seen

    def _adopt(self, found: Landmarks, seen: dict[int, Landmarks]) -> None:
        for index in range(len(found)):
            one = found.take([index])
            if one.confidence[0] < self.min_confidence or _overlaps(one, seen):
                continue
            shape = as_complex(one.points[0])
            lost = [track for track in self._tracks if track.id not in seen]
            nearest = min(lost, key=lambda t: abs(t.shape.mean() - shape.mean()), default=None)
            if nearest and abs(nearest.shape.mean() - shape.mean()) < np.ptp(shape.real):
                nearest.shape, nearest.smoother = shape, Smoother()
            else:
                nearest, self._next_id = _Track(self._next_id, shape, Smoother()), self._next_id + 1
                self._tracks.append(nearest)
            seen[nearest.id] = one

    def _result(self, pixels: Array, seen: dict[int, Landmarks]) -> Tracked:
        tracks = [track for track in self._tracks if track.id in seen]
        for track in self._tracks:
            if track.missed:
                track.smoother = Smoother()
        found = Landmarks.join(
            [self.model.predict(pixels, []), *(seen[track.id] for track in tracks)]
        )
        if self.smooth:
            for row, track in enumerate(tracks):
                found.points[row] = as_points(track.smoother(track.shape, found.error[row]))
        return Tracked(**vars(found), ids=np.array([track.id for track in tracks], np.int64))


def _overlaps(one: Landmarks, others: dict[int, Landmarks]) -> bool:
    def shared(a: Array, b: Array) -> float:
        inside = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0).prod()
        return float(inside / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - inside + 1e-9))

    return any(shared(one.boxes[0], other.boxes[0]) > _SAME for other in others.values())
