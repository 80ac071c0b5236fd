"""Choose the frames of videos that are most worth labelling."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from .data.video import Frame
from .runtime.records import Array
from .tracking import Tracked, Tracker

CANDIDATES = 1000  # at least; all the videos together have at most twice as many
_SIDE = 48  # pixels each way, of the picture by which frames are compared
_BLUR = np.exp(-(np.subtract.outer(range(_SIDE), range(_SIDE)) ** 2) / 2, dtype=np.float32)
_BLUR /= _BLUR.sum(1, keepdims=True)  # a Gaussian of one pixel, as a matrix
_TIME = 1e-3  # how far apart in looks the ends of a video count, so that equal frames differ


@dataclass(frozen=True)
class Candidate:
    video: str
    frame: int
    look: Array  # the frame, tiny and grey
    doubt: float = 0.0  # from 0 to 1
    found: Tracked | None = None
    labelled: bool = False  # already, so that only others like it are kept away


def survey(
    video: str,
    frames: Iterable[Frame],
    room: int,
    tracker: Tracker | None,
    labelled: Container[int],
) -> list[Candidate]:
    """The most doubtful frame in each of `room` to twice `room` equal stretches of a video.

    The `labelled` frames follow them.
    """
    best: dict[int, Candidate] = {}
    known, stretch = [], 1
    for frame in frames:
        found = frame.tracked(tracker) if tracker else None
        doubt = 0.0 if found is None else doubt_of(found)
        if frame.index in labelled:
            known.append(Candidate(video, frame.index, _look(frame.pixels), labelled=True))
        elif (rival := best.get(frame.index // stretch)) is None or doubt > rival.doubt:
            look = _look(frame.pixels)
            best[frame.index // stretch] = Candidate(video, frame.index, look, doubt, found)
        if len(best) > 2 * room:
            stretch *= 2
            rising = sorted(best.values(), key=lambda one: (one.doubt, -one.frame))
            best = {one.frame // stretch: one for one in rising}
    return sorted(best.values(), key=lambda one: one.frame) + known


def doubt_of(found: Tracked) -> float:
    """The share of the worst animal's points that may be wrong. It is 1 if an animal is lost.

    A point that is called hidden is wrong if it shows. One outside the frame does not count, as
    nobody could label it.
    """
    if not len(found) or found.lost.any():
        return 1.0
    assert found.likelihood is not None
    inside, right = found.likelihood > 0, found.likelihood
    if found.visibility is not None:
        right = np.where(found.hidden, 1 - found.visibility, right)
    shares = (right * inside).sum(1) / np.maximum(inside.sum(1), 1)
    return float(1 - np.minimum(shares, found.confidence).min())


def _look(pixels: Array) -> Array:
    step = max(min(pixels.shape[:2]) // (4 * _SIDE), 1)
    sparse = np.atleast_3d(pixels[::step, ::step]).mean(2, dtype=np.float32)
    small = np.asarray(Image.fromarray(sparse).resize((_SIDE, _SIDE), Image.Resampling.BOX))
    return np.ravel(_BLUR @ small @ _BLUR.T)


def choose(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """With no model, the frames that stand best for all. With one, doubtful ones that differ."""
    if not candidates:
        return []
    distances = _distances(candidates)
    taken = np.array([one.labelled for one in candidates])
    count = min(count, int((~taken).sum()))
    places = _typical(distances, taken, count)
    if count and any(one.found is not None for one in candidates):
        gaps = distances[[*places, *np.flatnonzero(taken)]].min(0)
        apart = float(np.quantile(gaps[gaps > 0], 0.75)) if gaps.any() else 0.0
        doubts = np.array([one.doubt for one in candidates])
        places = _doubtful(distances, doubts, taken, count, apart)
    return [candidates[place] for place in sorted(places)]


def _distances(candidates: Sequence[Candidate]) -> Array:
    looks = np.nan_to_num(np.array([one.look for one in candidates], float))
    looks -= looks.mean(0)
    squares = (looks**2).sum(1)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * looks @ looks.T, 0))
    order = np.linspace(0, 1, len(looks))
    distances += _TIME * (distances.mean() or 1) * abs(order[:, None] - order)
    np.fill_diagonal(distances, 0)
    return np.asarray(distances)


def _typical(distances: Array, taken: Array, count: int) -> list[int]:
    """Each in turn takes the most off the sum of all frames' distances to their nearest."""
    gaps, free = distances[taken].min(0, initial=distances.max()), ~taken
    places = []
    for _ in range(count):
        gains = np.maximum(gaps - distances, 0).sum(1)
        places.append(place := int(np.where(free, gains, -1).argmax()))
        gaps, free[place] = np.minimum(gaps, distances[place]), False
    return places


def _doubtful(distances: Array, doubts: Array, taken: Array, count: int, apart: float) -> list[int]:
    """By doubt, passing over those nearer than `apart` to one in hand while there are others."""
    gaps, free = distances[taken].min(0, initial=np.inf), ~taken
    places = []
    for _ in range(count):
        apart = min(apart, float(gaps[free].max()))
        rank = np.where(free & (gaps >= apart), doubts, -1)
        places.append(place := int(np.lexsort((gaps, rank))[-1]))  # of equals, the most unlike
        gaps, free[place] = np.minimum(gaps, distances[place]), False
    return places
