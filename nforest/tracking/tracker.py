"""The tracker: follow what is known in each frame, and decide when to look for more."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.finder.frozen import SPAN
from ..runtime.frames import as_points
from ..runtime.inputs import as_boxes, as_image
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from .changes import Window, changes, glimpse
from .identities import IdentityTracks
from .independent import IndependentTracks
from .tracks import Seen, Track, Tracks

_UNSURE = 0.2  # the confidence under which a fit needs the finder's word, by default
_IDLE_PARTS = 3  # frames that a search takes while nothing is tracked and nothing changes
_WAIT = 5  # frames from one look for a new face to the next
_PAUSE = 3  # a whole search comes round in this many frames for each of `detect_every`
_MOSTLY = 0.8  # of a frame: if more has changed, all of it is searched at once
_LEASH = 0.25  # pixels that smoothing may move an animal's point: a leg steps within its error
_MOST = 1000  # the largest count


@dataclass(eq=False)
class Tracked(Landmarks):
    """The shapes in one frame: `Landmarks`, with `ids`."""

    ids: Array  # (N,) one number for each specimen, the same in every frame

    @property
    def lost(self) -> Array:
        """(N,) whether each row has no shape. Only a tracker with `count` gives such rows."""
        return np.asarray(np.isnan(self.points[:, 0, 0]))


def spread_out(found: Landmarks, rows: Sequence[int], count: int) -> Landmarks:
    """The shapes in these of `count` rows. The others have NaN points, and probabilities of 0."""
    fields = dict(vars(found))
    for name, values in fields.items():
        if isinstance(values, np.ndarray):
            blank = np.nan if name in ("points", "error") else 0
            fields[name] = np.full((count, *values.shape[1:]), blank, values.dtype)
            fields[name][list(rows)] = values
    return Landmarks(**fields)


class Tracker:
    """Each frame starts where the last one's shapes were. Use one tracker for each video.

    It finds specimens by itself, unless it has a `detector` or `update` has been given boxes.
    With `find=True` it finds beside any boxes, and with `find=False` it waits for them. It takes
    `smallest`, `min_score` and `rotated` as `Model.find` does. While faces are tracked, it searches
    what has changed on every fifth frame, or every `detect_every` if that is less, and the whole
    frame once in three times `detect_every`. With animals or a `count`, it cuts the search into
    `detect_every` shares, and does one on every third frame. While nothing is tracked, it searches
    all of a frame that has changed, and a third of one that has not.

    A track is dropped while its confidence is under `min_confidence`. For some frames it is still
    looked for where it was, and gets its id back if it is found there or by the detector. By
    default that bar is 0.2, and a face under it, such as a masked one, is kept while it is found,
    unless there is a `count`.

    With `count`, it always finds, and every result has exactly the ids 0 to `count - 1`, in order.
    While one is lost, its points and errors are NaN, and its probabilities are 0. It gets its id
    back wherever and whenever it is found.

    If the specimens may be in any pose, as animals are, a fit under `min_confidence` is kept while
    the finder still sees the animal. Such a model that was trained on one to a photo always finds,
    and follows one animal unless `count` says more.

    `detector` is another way to start tracks: it maps a frame to boxes, and runs while nothing is
    tracked and every `detect_every` frames.
    """

    def __init__(
        self,
        model: Model,
        detector: Callable[[Any], Any] | None = None,
        min_confidence: float | None = None,
        detect_every: int = 10,
        smooth: bool = True,
        *,
        find: bool | None = None,
        count: int | None = None,
        **search: Any,
    ) -> None:
        if not hasattr(model, "predict"):
            raise TypeError(f"a tracker needs a landmark model from nforest.load, not {model!r}")
        if detector is not None and not callable(detector):
            raise TypeError("detector must map a frame to boxes: boxes themselves go to update")
        if detect_every < 1 or not 0 <= (min_confidence or 0) <= 1:
            raise ValueError("detect_every must be at least 1, and min_confidence from 0 to 1")
        whole = isinstance(count, int | np.integer) and not isinstance(count, bool)
        if count is not None and not (whole and 1 <= count <= _MOST):
            raise ValueError(f"count is {count!r}: use a whole number from 1 to {_MOST:,}")
        if count is not None and not (model.finder or model.whole_photo or detector):
            raise ValueError(
                "a count needs a search for lost specimens, but this model has no finder: drop the "
                "count, or train it again with finder.train=true"
            )
        if find and detector:
            raise ValueError("give a detector or find=True, not both")
        if not detector and (count is not None or (_finds_any_pose(model) and model.whole_photo)):
            find = True
        self._until_boxes = find is None and not (detector or model.whole_photo)
        searches = find or (self._until_boxes and model.finder is not None)
        if odd := set(search) - ({"smallest", "min_score", "rotated"} if searches else set()):
            raise TypeError(
                f"a tracker{' that does not find' * (not searches)} takes no {min(odd)}"
            )
        if searches:
            if not isinstance(detect_every, int | np.integer) or detect_every > 10_000:
                raise ValueError("to find, detect_every must be a whole number up to 10,000")
            model.find(np.zeros((1, 1), np.uint8), **search)  # refuses now what it would later
        self.model, self.detector, self.smooth = model, detector, smooth
        self.find, self.search = bool(searches) and model.finder is not None, search
        self.min_confidence, self.detect_every = min_confidence, detect_every
        self.count = None if count is None else int(count)
        self.reset()

    def reset(self) -> None:
        """Forget every track, as at a cut, and that boxes were given."""
        self._frames, self._glimpse = 0, np.empty(0)
        self._take_up([], 0, boxed=False)

    def _take_up(self, rows: list[Track], next_id: int, boxed: bool) -> None:
        """Choose how shapes are associated with tracks, and go on from these."""
        model, self._boxed = self.model, boxed
        if self._until_boxes:
            self.find = model.finder is not None and not boxed
        identities = self.count is not None or (self.find and _finds_any_pose(model))
        self._most = self.count or (1 if identities and model.whole_photo else None)
        self._tracks: Tracks = (
            IdentityTracks(model, self._most) if identities else IndependentTracks(model, self.find)
        )
        self._tracks.rows, self._tracks.next_id = rows, next_id

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """The releases' pickles lack some fields, and the first's tracks are a plain list."""
        tracks = fields["_tracks"]
        lacking = {"find": False, "search": {}, "count": None, "_glimpse": np.empty(0)}
        vars(self).update(lacking | {"_until_boxes": False, "_boxed": False} | fields)
        if isinstance(tracks, list):
            self._take_up(tracks, fields["_next_id"], self._boxed)
        else:
            self._take_up(tracks.rows, tracks.next_id, self._boxed)

    def state(self) -> dict[str, Any]:
        """All that the tracker remembers, as plain values that JSON can hold."""
        counters = {"_frames": self._frames, "_next_id": self._tracks.next_id}
        tracks = [track.state() for track in self._tracks.rows]
        glimpse = self._glimpse.tolist()
        return {"counters": counters, "tracks": tracks, "glimpse": glimpse, "boxed": self._boxed}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on exactly as the tracker that gave this `state` would have."""
        self._frames, self._glimpse = (
            state["counters"]["_frames"],
            np.array(state["glimpse"], float),
        )
        rows = [Track.restored(track) for track in state["tracks"]]
        self._take_up(rows, state["counters"]["_next_id"], state.get("boxed", False))

    def update(self, frame: Any, boxes: Any = None, box_format: str = "xyxy") -> Tracked:
        """The shapes in the next frame. `boxes` start tracks, unless they are tracked already."""
        pixels = as_image(frame)
        given = None if boxes is None else as_boxes(boxes, box_format, pixels)
        if self._until_boxes and not self._boxed:
            if given is not None:
                self._take_up(self._tracks.rows, self._tracks.next_id, boxed=True)
            elif not self.find:
                raise ValueError(
                    "this model has no finder, so give update the first frame's boxes, or Tracker "
                    "a detector. To get one, train it again with finder.train=true"
                )
        tracks = self._tracks
        tracks.trusts_finder = self.min_confidence is None
        tracks.min_confidence = _UNSURE if self.min_confidence is None else self.min_confidence
        seen = tracks.follow(pixels)
        lacking = len(seen) < (self._most or 1)
        if given is None and self.find:
            self._search(pixels, seen, lacking)
        elif given is None and (lacking or self._frames % self.detect_every == 0):
            if self.detector:
                given = as_boxes(self.detector(frame), "xyxy", pixels)
            elif self.model.whole_photo and not seen:
                tracks.adopt(self.model.predict(pixels), seen)
        if given:
            tracks.adopt(self.model.predict(pixels, given), seen)
        tracks.age(seen, for_ever=self._most is not None)
        self._frames += 1
        return self._result(pixels, seen)

    def _search(self, pixels: Array, seen: Seen, lacking: bool) -> None:
        """Do this frame's share of the search."""
        known = [found.points[0] for found in seen.values()]
        turn, pausing, parts = self._frames, False, 1
        if lacking:
            parts = 1 if self._changes(pixels, []) else _IDLE_PARTS
        elif isinstance(self._tracks, IndependentTracks):
            pausing = not self._may_have_newcomer(pixels, known)
        else:
            turn, pausing, parts = turn // _PAUSE, turn % _PAUSE > 0, self.detect_every
        if self._tracks.miss_one(seen):
            pausing, parts = False, 1
        if not (pausing or self._tracks.are_settled(seen)):
            part = turn % parts, parts
            found = self.model.find(pixels, part=part, known=known or None, **self.search)
            self._tracks.adopt(found, seen)

    def _may_have_newcomer(self, pixels: Array, known: list[Array]) -> bool:
        """Whether to search the whole frame. Searching only what changed is quicker, but gives no
        shapes to keep, as it may have cut a specimen in two."""
        wait = min(_WAIT, self.detect_every)
        if self._frames % wait:
            return False
        windows = self._changes(pixels, known)
        if self._frames % (_PAUSE * self.detect_every) < wait:
            return True
        return any(self._shows_more(pixels, window, known) for window in windows)

    def _shows_more(self, pixels: Array, window: Window, known: list[Array]) -> bool:
        assert self.model.finder
        (left, top, right, bottom), frozen = window, self.model.finder.frozen
        part, step = pixels[top:bottom, left:right], frozen.usual_step(*pixels.shape[:2])
        if part.size > _MOSTLY * pixels.size:
            return True
        smallest = self.search.get("smallest") or step * SPAN * min(frozen.aspect, 1)
        search: dict[str, Any] = self.search | {"smallest": smallest}
        return len(self.model.find(part, known=np.subtract(known, (left, top)), **search)) > 0

    def _changes(self, pixels: Array, known: list[Array]) -> list[Window]:
        before, self._glimpse = self._glimpse, glimpse(pixels)
        return changes(before, self._glimpse, pixels, known)

    def _result(self, pixels: Array, seen: Seen) -> Tracked:
        tracks = [track for track in self._tracks.rows if track.id in seen]
        parts = [seen[track.id] for track in tracks] or [self.model.predict(pixels, [])]
        found = parts[0] if len(parts) == 1 else Landmarks.join(parts)
        found.score, ids = None, [track.id for track in tracks]
        if self.smooth:
            leash = _LEASH if self.model.spec.any_pose else None
            for row, track in enumerate(tracks):
                found.points[row] = as_points(track.smoother(track.shape, found.error[row], leash))
        if self.count is not None and len(ids) < self.count:
            found, ids = spread_out(found, ids, self.count), list(range(self.count))
        return Tracked(**vars(found), ids=np.array(ids, np.int64))


def _finds_any_pose(model: Model) -> bool:
    """Whether its specimens take any position and heading, and it can find them."""
    return model.spec.any_pose and model.finder is not None
