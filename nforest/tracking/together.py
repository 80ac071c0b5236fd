"""Tracks of animals that touch, cross and hide.

A fit may slide onto a neighbour, so no track owns the fit that it started. Each frame's fits are
pooled, each animal's best is kept, and they go to the tracks that expected them most.
"""

import enum
import math

import numpy as np

from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..smoothing import Smoother
from .bodies import Body
from .sightings import SURE, Sighter, Sighting
from .tracks import Seen, Track, Tracks

_SOUGHT = 30  # frames for which a lost track is fitted where it should be by now
_COASTING = 0.95  # the share of its speed that it keeps from each frame to the next
_ABSENCE = 0.1  # lengths: added to a lost track's gaps, so that one just seen has the first claim
_FAST = 0.1  # lengths a frame, from which an animal may outrun its fit
_CROWD = 1.2  # lengths: an animal is crowded if another's middle is this close to its own
_STRETCH = 1.2  # and a fit is then in doubt if it is this many times its usual length
# The share of one frame in a track's velocity and in its usual length: when alone, and when crowded
_STEERING, _GROWTH = (0.5, 0.15), (0.05, 0.01)
# Logits of a specimen being real
_STAYING = -4.0  # from which an animal that was there a frame ago still is
_ARRIVING = 2.0  # from which an unsure fit counts where no animal was expected
_STRONGEST, _OUSTING = 6.0, 4.0  # the most that counts, and the lead that takes over a full tracker
_MEMORY = 0.9  # of a track's strength, from each frame to the next


class _Claim(enum.Enum):
    """Which free tracks may take a sighting."""

    NEAR = enum.auto()  # within a length, and more the farther it has coasted
    JUST_LOST = enum.auto()  # from anywhere: it leapt
    ANY_LOST = enum.auto()


class TracksTogether(Tracks):
    """With `most`, there are never more tracks, and a lost one may be found anywhere."""

    def __init__(self, model: Model, most: int | None) -> None:
        super().__init__(model)
        self.most, self._sighter = most, Sighter(model)

    def follow(self, pixels: Array) -> Seen:
        pool: list[Sighting] = []
        sought = [track for track in self.rows if track.missed < _SOUGHT]
        self._mark_crowded(sought)
        for track in sought:
            longest = _STRETCH * track.length if track.crowded else math.inf
            fits = self._sighter.around(pixels, self._expected(track), longest)
            pool += [one for one in fits if self._holds(one, track)]
        seen: Seen = {}
        self._assign(self._distinct(pool, seen), seen, _Claim.NEAR)
        return seen

    def adopt(self, found: Landmarks, seen: Seen) -> None:
        pool = [self._sighter.of(found.take([row])) for row in range(len(found))]
        pool = self._distinct([one for one in pool if self._reaches(one, 0)], seen)
        pool = self._assign(pool, seen, _Claim.NEAR)
        pool = [one for one in pool if self._reaches(one, _ARRIVING)]
        if self.most:
            pool = self._assign(pool, seen, _Claim.JUST_LOST)
        while pool and len(self.rows) != self.most:
            self._restart(self.begin(pool[0].shape), pool.pop(0), seen)
        for one in self._assign(pool, seen, _Claim.ANY_LOST):
            weakest = min(self.rows, key=lambda track: track.strength)
            if min(one.real, _STRONGEST) > weakest.strength + _OUSTING:
                self._restart(weakest, one, seen)

    def miss_one(self, seen: Seen) -> bool:
        frames = _SOUGHT if self.most else 1
        return any(track.id not in seen and track.missed < frames for track in self.rows)

    def are_settled(self, seen: Seen) -> bool:
        strong = all(track.strength + _OUSTING >= _STRONGEST for track in self.rows)
        return len(seen) == self.most and strong

    def _expected(self, track: Track) -> Body:
        middle, span = self._sighter.build.body(track.shape)
        frames = (1 - _COASTING ** (track.missed + 1)) / (1 - _COASTING)
        span *= track.length / abs(span) if track.crowded else 1
        return Body(middle + frames * track.velocity, span)

    def _mark_crowded(self, sought: list[Track]) -> None:
        """Beside another animal, a fit may take one's head and the other's tail, and be dragged."""
        for track in self.rows:
            track.crowded = False
        if len(sought) > 1 and self._sighter.finder:
            middles = np.array([self._expected(track).middle for track in sought])
            for track, middle in zip(sought, middles, strict=True):
                track.crowded = bool((abs(middles - middle) < _CROWD * track.length).sum() > 1)

    def _holds(self, one: Sighting, track: Track) -> bool:
        """A poor fit on a slow animal is a hard pose. A fast one has more likely outrun it."""
        if track.missed or abs(track.velocity) > _FAST * track.length:
            bar = 0 if track.missed else _ARRIVING
            return self._reaches(one, bar, max(self.min_confidence, SURE))
        return self._reaches(one, _STAYING)

    def _reaches(self, one: Sighting, bar: float, confidence: float | None = None) -> bool:
        """A hard pose has a low confidence, but the finder can tell that the animal is there."""
        least = self.min_confidence if confidence is None else confidence
        return one.confidence >= least or (self._sighter.finder is not None and one.real >= bar)

    def _distinct(self, pool: list[Sighting], seen: Seen) -> list[Sighting]:
        """Best first, without those on the animal of a better one, or of a track that is seen."""
        kept, build = [self._sighter.of(found) for found in seen.values()], self._sighter.build
        for one in sorted(pool, key=lambda one: -one.merit):
            if not any(build.are_one(k.body, one.body, k.is_sure and one.is_sure) for k in kept):
                kept.append(one)
        return kept[len(seen) :]

    def _assign(self, pool: list[Sighting], seen: Seen, claim: _Claim) -> list[Sighting]:
        """Pair sightings with free tracks, the closest first. Returns those that are left."""
        pairs, near = [], claim is _Claim.NEAR
        for track in self.rows if pool else ():
            if track.id in seen or (claim is _Claim.JUST_LOST and track.missed):
                continue
            last, expected = self._sighter.build.body(track.shape), self._expected(track)
            reach = abs(last.span) + abs(expected.middle - last.middle) / 2
            for index, one in enumerate(pool):
                away = min(abs(one.body.middle - body.middle) for body in (last, expected))
                if not near or away <= reach:
                    gap = expected.gap(one.body) + _ABSENCE * bool(track.missed)
                    pairs.append((gap, track.id, index, track, last))
        left = dict(enumerate(pool))
        for _, _, index, track, last in sorted(pairs):
            if index not in left or track.id in seen:
                continue
            if near:
                self._continue(track, last, left.pop(index), seen)
            else:
                self._restart(track, left.pop(index), seen)
        return list(left.values())

    def _continue(self, track: Track, last: Body, one: Sighting, seen: Seen) -> None:
        moved = (one.body.middle - last.middle) / (track.missed + 1)
        track.velocity += _STEERING[track.crowded] * (moved - track.velocity)
        track.length += one.is_sure * _GROWTH[track.crowded] * (abs(one.body.span) - track.length)
        track.strength += (1 - _MEMORY) * (min(one.real, _STRONGEST) - track.strength)
        track.shape, seen[track.id] = one.shape, one.found

    def _restart(self, track: Track, one: Sighting, seen: Seen) -> None:
        track.length = track.length or abs(one.body.span)
        track.velocity, track.strength, track.smoother = 0j, min(one.real, _STRONGEST), Smoother()
        track.shape, seen[track.id] = one.shape, one.found
