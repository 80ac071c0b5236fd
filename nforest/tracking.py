"""Follow shapes through a video."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .runtime.frames import as_complex, as_points
from .runtime.inputs import as_boxes, as_image
from .runtime.model import Model
from .runtime.records import Array
from .runtime.result import Landmarks
from .smoothing import Smoother

_SAME = 0.4  # shapes or boxes that overlap by more than this are one specimen
_REMEMBERED = 60  # frames for which a lost track can get its id back
_RETRIED = 3  # frames for which it is tried where it was, if a finder looks for it too
_IDLE_PARTS = 3  # frames that a search takes while nothing is tracked and nothing changes
_GLIMPSE = 32  # pixels each way that are compared to notice a change
_PAUSE = 3  # frames from one share to the next while something is: a share has a fixed cost


@dataclass(eq=False)
class Tracked(Landmarks):
    """The shapes in one frame: `Landmarks`, with `ids`."""

    ids: Array  # (N,) one number for each specimen, the same in every frame

    @property
    def lost(self) -> Array:
        """(N,) whether each row has no shape. Only a tracker with `count` gives such rows."""
        return np.asarray(np.isnan(self.points[:, 0, 0]))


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

    With `find`, the tracker finds specimens by itself, and takes `smallest`, `min_score` and
    `rotated` as `Model.find` does. While something is tracked, it cuts the search into
    `detect_every` shares, and does one on every third frame. While nothing is, it searches all of a
    frame that has changed, and a third of one that has not.

    With `count`, it finds too, and every result has exactly the ids 0 to `count - 1`, in order.
    While one is lost, its points and errors are NaN, and its probabilities are 0.

    `detector` is another way to start tracks: it maps a frame to boxes, and runs while nothing is
    tracked and every `detect_every` frames.
    """

    def __init__(
        self,
        model: Model,
        detector: Callable[[Any], Any] | None = None,
        min_confidence: float = 0.2,
        detect_every: int = 10,
        smooth: bool = True,
        *,
        find: bool = False,
        count: int | None = None,
        **search: Any,
    ) -> None:
        if detect_every < 1 or not 0 <= min_confidence <= 1:
            raise ValueError("detect_every must be at least 1, and min_confidence from 0 to 1")
        if count is not None and not (isinstance(count, int | np.integer) and 1 <= count <= 1000):
            raise ValueError(f"count is {count!r}: use a whole number from 1 to 1,000")
        find, self.count = find or (count is not None and not detector), count
        if find and detector:
            raise ValueError("give a detector or find=True, not both")
        if odd := set(search) - ({"smallest", "min_score", "rotated"} if find else set()):
            raise TypeError(f"a tracker{' that does not find' * (not find)} takes no {min(odd)}")
        if find:
            if not isinstance(detect_every, int | np.integer) or detect_every > 10_000:
                raise ValueError("with find, detect_every must be a whole number up to 10,000")
            model.find(np.zeros((1, 1), np.uint8), **search)  # refuses now what it would later
        self.model, self.detector, self.smooth = model, detector, smooth
        self.find, self.search = find and model.finder is not None, search
        self._mean = mean = model.blueprint.cascade.mean
        self._to_pose = np.array(
            [np.full(len(mean), 1 / len(mean)), mean.conj() / np.vdot(mean, mean)]
        )
        self.min_confidence, self.detect_every = min_confidence, detect_every
        self.reset()

    def reset(self) -> None:
        """Forget every track, as at a cut."""
        self._tracks: list[_Track] = []
        self._frames, self._next_id, self._glimpse = 0, 0, np.empty(0)

    def state(self) -> dict[str, Any]:
        """All that the tracker remembers, as plain values that JSON can hold."""
        counters = {k: v for k, v in vars(self).items() if k[0] == "_" and type(v) is int}
        tracks = [track.state() for track in self._tracks]
        return {"counters": counters, "tracks": tracks, "glimpse": self._glimpse.tolist()}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on exactly as the tracker that gave this `state` would have."""
        self.reset()
        vars(self).update({k: v for k, v in state["counters"].items() if k in vars(self)})
        self._tracks = [_Track.restored(track) for track in state["tracks"]]
        self._glimpse = np.array(state["glimpse"], float)

    def update(self, frame: Any, boxes: Any = None, box_format: str = "xyxy") -> Tracked:
        """The shapes in the next frame. `boxes` start tracks, unless they are tracked already."""
        pixels = as_image(frame)
        given = None if boxes is None else as_boxes(boxes, box_format, pixels)
        seen = self._follow(pixels)
        if given is None and self.find:
            self._search(pixels, seen)
        elif given is None and (not seen or self._frames % self.detect_every == 0):
            if self.detector:
                given = as_boxes(self.detector(frame), "xyxy", pixels)
            elif self.model.whole_photo and not seen:
                self._adopt(self.model.predict(pixels), seen)
        if given:
            self._adopt(self.model.predict(pixels, given), seen)
        for track in self._tracks:
            track.missed = 0 if track.id in seen else track.missed + 1
        self._tracks = [
            track for track in self._tracks if self.count or track.missed <= _REMEMBERED
        ]
        self._frames += 1
        return self._result(pixels, seen)

    def _follow(self, pixels: Array) -> dict[int, Landmarks]:
        seen: dict[int, Landmarks] = {}
        height, width = pixels.shape[:2]
        for track in sorted(self._tracks, key=lambda track: track.missed):
            centre, axis = (self._to_pose @ track.shape).tolist()
            middle = centre + track.velocity
            inside = 0 <= middle.real < width - 1 and 0 <= middle.imag < height - 1
            if not (inside and abs(axis) > 8) or (self.find and track.missed >= _RETRIED):
                continue
            found = self.model.fit([pixels], (middle + axis * self._mean)[None])
            bar = max(self.min_confidence, 0.5) if track.missed else self.min_confidence
            if found.confidence[0] >= bar and not _overlaps(found, seen):
                shape = as_complex(found.points[0])
                track.velocity = 0j if track.missed else complex(self._to_pose[0] @ shape) - centre
                track.shape, seen[track.id] = shape, found
            else:
                track.velocity = 0j
        return seen

    def _search(self, pixels: Array, seen: dict[int, Landmarks]) -> None:
        """Do this frame's share of the search."""
        if seen:
            self._glimpse = np.empty(0)  # so the frame that loses the last track counts as changed
            (turn, pausing), parts = divmod(self._frames, _PAUSE), self.detect_every
        else:
            whole = self._has_changed(pixels)
            turn, pausing, parts = self._frames, 0, 1 if whole else _IDLE_PARTS
        if not pausing:
            known, part = [found.points[0] for found in seen.values()], (turn % parts, parts)
            self._adopt(
                self.model.find(pixels, part=part, known=known or None, **self.search), seen
            )

    def _has_changed(self, pixels: Array) -> bool:
        """Whether something may have come into the picture, since the last frame."""
        down, across = (max(1, side // _GLIMPSE) for side in pixels.shape[:2])
        before, now = self._glimpse, pixels[::down, ::across, 0].astype(float)
        self._glimpse = now
        return before.shape != now.shape or (abs(now - before) > 0.15 * np.ptp(now)).sum() > 2

    def _adopt(self, found: Landmarks, seen: dict[int, Landmarks]) -> None:
        for index in range(len(found)):
            one = found.take([index])
            if one.confidence[0] < self.min_confidence or _overlaps(one, seen):
                continue
            shape = as_complex(one.points[0])
            lost = [track for track in self._tracks if track.id not in seen]
            nearest = min(lost, key=lambda t: abs(t.shape.mean() - shape.mean()), default=None)
            full = len(self._tracks) == self.count
            if nearest and (full or abs(nearest.shape.mean() - shape.mean()) < np.ptp(shape.real)):
                nearest.shape, nearest.smoother = shape, Smoother()
            elif full:
                break
            else:
                nearest, self._next_id = _Track(self._next_id, shape, Smoother()), self._next_id + 1
                self._tracks.append(nearest)
            seen[nearest.id] = one

    def _result(self, pixels: Array, seen: dict[int, Landmarks]) -> Tracked:
        tracks = [track for track in self._tracks if track.id in seen]
        for track in self._tracks:
            if track.missed:
                track.smoother = Smoother()
        parts = [seen[track.id] for track in tracks] or [self.model.predict(pixels, [])]
        found = parts[0] if len(parts) == 1 else Landmarks.join(parts)
        found.score = None
        if self.smooth:
            for row, track in enumerate(tracks):
                found.points[row] = as_points(track.smoother(track.shape, found.error[row]))
        ids = [track.id for track in tracks]
        if self.count not in (None, len(ids)):
            found, ids = spread_out(found, ids, self.count), list(range(self.count))
        return Tracked(**vars(found), ids=np.array(ids, np.int64))


def spread_out(found: Landmarks, rows: list[int], count: int) -> Landmarks:
    """The shapes in these of `count` rows. The others have NaN points, and probabilities of 0."""
    fields = dict(vars(found))
    for name, values in fields.items():
        if isinstance(values, np.ndarray):
            blank = np.nan if name in ("points", "error") else 0
            fields[name] = np.full((count, *values.shape[1:]), blank, values.dtype)
            fields[name][rows] = values
    return Landmarks(**fields)


def _overlaps(one: Landmarks, others: dict[int, Landmarks]) -> bool:
    def shared(a: Array, b: Array) -> float:
        inside = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0).prod()
        return float(inside / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - inside + 1e-9))

    return any(shared(one.boxes[0], other.boxes[0]) > _SAME for other in others.values())
