"""Independent tracks, for specimens that keep apart as faces do: each keeps its own good fit."""

import numpy as np

from ..runtime.frames import as_complex
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from .tracks import REMEMBERED, Box, Grid, Seen, Track, Tracks, around, can_start, posing

_SAME = 0.4  # shapes whose boxes overlap by more than this are one specimen
_RETRIED = 3  # frames for which a lost track is tried where it was, if a finder looks for it too
_CLEAR = 0.8  # the finder's score that starts a track whose fit is unsure


class IndependentTracks(Tracks):
    def __init__(self, model: Model, searches: bool) -> None:
        super().__init__(model)
        self._mean = model.spec.cascade.mean
        self._to_pose = posing(self._mean)
        self._retried = _RETRIED if searches else REMEMBERED + 1

    def miss_one(self, seen: Seen) -> bool:
        """A masked face or a profile is followed by finding it again, as its fits are unsure."""
        lately = (track.id not in seen and track.missed < _RETRIED for track in self.rows)
        return self.trusts_finder and any(lately)

    def follow(self, pixels: Array) -> Seen:
        """All are fitted in one call. Those seen last have the first claim on a specimen."""
        sought, starts = [], []
        for track in sorted(self.rows, key=lambda track: track.missed):
            centre, axis = (self._to_pose @ track.shape).tolist()
            middle = centre + track.velocity
            if track.missed < self._retried and can_start(middle, axis, pixels):
                sought.append((track, centre))
                starts.append(middle + axis * self._mean)
        seen: Seen = {}
        if not sought:
            return seen
        previous = (
            np.array([track.last_seen for track, _ in sought]) if self.heeds_previous else None
        )
        found = self.model.fit([pixels] * len(starts), np.array(starts), previous=previous)
        alone = len(found) == 1  # the usual case, which needs no boxes
        boxes = [] if alone else found.boxes.tolist()
        taken: Grid[Box] = Grid(boxes)
        for row, (track, centre) in enumerate(sought):
            bar = max(self.min_confidence, 0.5) if track.missed else self.min_confidence
            track.velocity = 0j
            if found.confidence[row] >= bar and (alone or _claims(boxes[row], taken)):
                track.shape = as_complex(found.points[row])
                seen[track.id] = found if alone else found.take(slice(row, row + 1))
                if not track.missed:
                    track.velocity = complex(self._to_pose[0] @ track.shape) - centre
        return seen

    def adopt(self, found: Landmarks, seen: Seen) -> None:
        if not len(found):
            return
        known, boxes = [one.boxes[0].tolist() for one in seen.values()], found.boxes.tolist()
        taken: Grid[Box] = Grid(known + boxes)
        for box in known:
            taken.add(box, box)
        lost: Grid[tuple[Track, complex]] = Grid(boxes)
        for track in self.rows:
            if track.id not in seen:
                centre = complex(track.shape.mean())
                lost.add(around(centre, 0), (track, centre))
        for row, box in enumerate(boxes):
            shape = as_complex(found.points[row])
            near = _nearest(shape, lost, seen)
            if self._is_usable(found, row, near) and _claims(box, taken):
                track = near or self.begin(shape)
                track.shape, seen[track.id] = shape, found.take([row])

    def _is_usable(self, found: Landmarks, row: int, near: Track | None) -> bool:
        if found.confidence[row] >= self.min_confidence:
            return True
        if not self.trusts_finder or found.score is None:
            return False
        return bool(found.score[row] >= _CLEAR or (near and near.missed < _RETRIED))


def _nearest(shape: Array, lost: Grid[tuple[Track, complex]], seen: Seen) -> Track | None:
    """The nearest lost track within the shape's width."""
    centre, reach, nearest = complex(shape.mean()), float(np.ptp(shape.real)), None
    for track, place in lost.near(around(centre, reach)):
        if track.id not in seen and abs(place - centre) < reach:
            nearest, reach = track, abs(place - centre)
    return nearest


def _claims(box: Box, taken: Grid[Box]) -> bool:
    """Take a box, unless its specimen is taken already."""
    if any(_overlap(box, other) > _SAME for other in taken.near(box)):
        return False
    taken.add(box, box)
    return True


def _overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    inside = max(width, 0) * max(height, 0)
    areas = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1])
    return inside / (areas - inside + 1e-9)
