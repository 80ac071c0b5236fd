"""Tracks of specimens that keep apart, as faces do: each one's fit is its own, if it is good."""

import numpy as np

from ..runtime.frames import as_complex
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..smoothing import Smoother
from .tracks import REMEMBERED, Seen, Tracks, can_start, posing

_SAME = 0.4  # shapes whose boxes overlap by more than this are one specimen
_RETRIED = 3  # frames for which a lost track is tried where it was, if a finder looks for it too


class TracksApart(Tracks):
    def __init__(self, model: Model, searches: bool) -> None:
        super().__init__(model)
        self._mean = model.blueprint.cascade.mean
        self._to_pose = posing(self._mean)
        self._retried = _RETRIED if searches else REMEMBERED + 1

    def follow(self, pixels: Array) -> Seen:
        seen: Seen = {}
        for track in sorted(self.rows, key=lambda track: track.missed):
            centre, axis = (self._to_pose @ track.shape).tolist()
            middle = centre + track.velocity
            if track.missed >= self._retried or not can_start(middle, axis, pixels):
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

    def adopt(self, found: Landmarks, seen: Seen) -> None:
        for index in range(len(found)):
            one = found.take([index])
            if one.confidence[0] < self.min_confidence or _overlaps(one, seen):
                continue
            shape = as_complex(one.points[0])
            lost = [track for track in self.rows if track.id not in seen]
            nearest = min(lost, key=lambda t: abs(t.shape.mean() - shape.mean()), default=None)
            if nearest and abs(nearest.shape.mean() - shape.mean()) < np.ptp(shape.real):
                nearest.shape, nearest.smoother = shape, Smoother()
            else:
                nearest = self.begin(shape)
            seen[nearest.id] = one


def _overlaps(one: Landmarks, others: Seen) -> bool:
    def shared(a: Array, b: Array) -> float:
        inside = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0).prod()
        return float(inside / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - inside + 1e-9))

    return any(shared(one.boxes[0], other.boxes[0]) > _SAME for other in others.values())
