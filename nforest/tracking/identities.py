"""Identity tracking, for animals that touch, cross and hide.

A fit may slide onto a neighbour, so no track owns the fit that it started. Each frame's fits are
pooled, each animal's best is kept, and they go to the tracks that expected them most.
"""

import enum
import math

from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from .detections import SURE, Body, Detection, Detector
from .smoothing import Smoother
from .tracks import Grid, Seen, Track, Tracks, around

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
_FADING = -7.0  # or one that has been unclear for a while. Bare floor has about -10
_ARRIVING = 2.0  # from which an unsure fit counts where no animal was expected
_STRONGEST, _OUSTING = 6.0, 4.0  # the most that counts, and the lead that takes over a full tracker
_MEMORY = 0.9  # of a track's strength, from each frame to the next


class _Claim(enum.Enum):
    """Which free tracks may take a detection."""

    NEAR = enum.auto()  # within a length, and more the farther it has coasted
    JUST_LOST = enum.auto()  # from anywhere: it leapt
    ANY_LOST = enum.auto()


class IdentityTracks(Tracks):
    """With `most`, there are never more tracks, and a lost one may be found anywhere."""

    def __init__(self, model: Model, most: int | None) -> None:
        super().__init__(model)
        self.most, self._detector = most, Detector(model)

    def follow(self, pixels: Array) -> Seen:
        pool: list[Detection] = []
        sought = [track for track in self.rows if track.missed < _SOUGHT]
        self._mark_crowded(sought)
        for track in sought:
            longest = _STRETCH * track.length if track.crowded else math.inf
            previous = track.last_seen[None] if self.heeds_previous else None
            fits = self._detector.near(pixels, self._expected(track), longest, previous)
            pool += [one for one in fits if self._holds(one, track)]
        seen: Seen = {}
        self._associate(self._distinct(pool, seen), seen, _Claim.NEAR)
        return seen

    def adopt(self, found: Landmarks, seen: Seen) -> None:
        pool = [self._detector.of(found.take([row])) for row in range(len(found))]
        pool = self._distinct([one for one in pool if self._reaches(one, 0)], seen)
        pool = self._associate(pool, seen, _Claim.NEAR)
        pool = [one for one in pool if self._reaches(one, _ARRIVING)]
        if self.most:
            pool = self._associate(pool, seen, _Claim.JUST_LOST)
        while pool and len(self.rows) != self.most:
            self._restart(self.begin(pool[0].shape), pool.pop(0), seen)
        for one in self._associate(pool, seen, _Claim.ANY_LOST):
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
        middle, span = self._detector.body_axis.body(track.shape)
        frames = (1 - _COASTING ** (track.missed + 1)) / (1 - _COASTING)
        span *= track.length / abs(span) if track.crowded else 1
        return Body(middle + frames * track.velocity, span)

    def _mark_crowded(self, sought: list[Track]) -> None:
        """Beside another animal, a fit may take one's head and the other's tail, and be dragged."""
        for track in self.rows:
            track.crowded = False
        if len(sought) > 1 and self._detector.finder:
            middles = [self._expected(track).middle for track in sought]
            reaches = [_CROWD * track.length for track in sought]
            grid: Grid[complex] = Grid(list(map(around, middles, reaches)))
            for middle in middles:
                grid.add(around(middle, 0), middle)
            for track, middle, reach in zip(sought, middles, reaches, strict=True):
                others = grid.near(around(middle, reach))
                track.crowded = sum(abs(other - middle) < reach for other in others) > 1

    def _holds(self, one: Detection, track: Track) -> bool:
        """A poor fit on a slow animal is a hard pose. A fast one has more likely outrun it."""
        if track.missed or abs(track.velocity) > _FAST * track.length:
            bar = 0 if track.missed else _ARRIVING
            return self._reaches(one, bar, max(self.min_confidence, SURE))
        return self._reaches(one, _STAYING if track.strength > _ARRIVING else _FADING)

    def _reaches(self, one: Detection, bar: float, confidence: float | None = None) -> bool:
        """A hard pose has a low confidence, but the finder can tell that the animal is there."""
        least = self.min_confidence if confidence is None else confidence
        return one.confidence >= least or (self._detector.finder is not None and one.real >= bar)

    def _distinct(self, pool: list[Detection], seen: Seen) -> list[Detection]:
        """Best first, without those on the animal of a better one, or of a track that is seen."""
        if not pool or len(pool) + len(seen) == 1:
            return pool
        axis, known = self._detector.body_axis, [self._detector.of(one) for one in seen.values()]
        grid: Grid[Detection] = Grid([axis.ground(one.body) for one in known + pool])
        for one in known:
            grid.add(axis.ground(one.body), one)
        kept = []
        for one in sorted(pool, key=lambda one: -one.merit):
            rivals = grid.near(around(one.body.middle, 0))
            if not any(axis.are_one(k.body, one.body, k.is_sure and one.is_sure) for k in rivals):
                grid.add(axis.ground(one.body), one)
                kept.append(one)
        return kept

    def _associate(self, pool: list[Detection], seen: Seen, claim: _Claim) -> list[Detection]:
        """Pair detections with free tracks, the closest first. Returns those that are left."""
        if not pool:
            return pool
        grid: Grid[int] = Grid([around(0, abs(one.body.span)) for one in pool])
        for index, one in enumerate(pool):
            grid.add(around(one.body.middle, 0), index)
        pairs, near = [], claim is _Claim.NEAR
        for track in self.rows:
            if track.id in seen or (claim is _Claim.JUST_LOST and track.missed):
                continue
            last, expected = self._detector.body_axis.body(track.shape), self._expected(track)
            way = (expected.middle - last.middle) / 2
            reach = abs(last.span) + abs(way)
            course = around(last.middle + way, reach + abs(way))
            for index in grid.near(course) if near else range(len(pool)):
                body = pool[index].body
                away = min(abs(body.middle - last.middle), abs(body.middle - expected.middle))
                if not near or away <= reach:
                    gap = expected.gap(body) + _ABSENCE * bool(track.missed)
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

    def _continue(self, track: Track, last: Body, one: Detection, seen: Seen) -> None:
        moved = (one.body.middle - last.middle) / (track.missed + 1)
        track.velocity += _STEERING[track.crowded] * (moved - track.velocity)
        track.length += one.is_sure * _GROWTH[track.crowded] * (abs(one.body.span) - track.length)
        track.strength += (1 - _MEMORY) * (min(one.real, _STRONGEST) - track.strength)
        track.shape, seen[track.id] = one.shape, one.found

    def _restart(self, track: Track, one: Detection, seen: Seen) -> None:
        track.length = track.length or abs(one.body.span)
        track.velocity, track.strength, track.smoother = 0j, min(one.real, _STRONGEST), Smoother()
        track.shape, seen[track.id] = one.shape, one.found
