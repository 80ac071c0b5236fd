"""Find labelled shapes that are unlike the rest: mirrored, or with points swapped or astray.

Each shape is compared with those most like it, so that a turned head or a raised leg is not odd.
Shapes are complex, (N, L), and NaN where a point is unlabelled.
"""

import itertools
import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from ..runtime.records import Array

_FAR = 4.0  # times the distance from its expected place that a landmark seldom passes
_APART = 2.0  # and so many times, for two landmarks that each lie in the other's place
_SELDOM = 0.9  # the share of the samples that do not pass that distance
_LEAST = 0.04  # of a shape's mean radius: no landmark is expected closer
_MENDED = 0.4  # of a shape's distance from the mean: what undoing a real mistake leaves at most
_FEW = 8  # landmarks. With no more, a swap drags the alignment so far that it cannot be seen
_REFERENCES, _NEIGHBOURS = 200, 12  # the most shapes that each is compared with, and likened to
_BLOCK = 2_000_000  # distances held at once
_MIRRORED = "it is a mirror image of the others: the other side, or left and right swapped"


def odd_shapes(shapes: Array, names: Sequence[str]) -> list[tuple[int, str]]:
    """The rows that are probably wrong, each with what is wrong with it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a median of no labels is NaN, as wanted
        mean = _mean_shape(shapes)
        aligned = _aligned(shapes, mean)
        habits = _habits(aligned, mean, names)
        sound = _some(np.delete(np.arange(len(shapes)), list(habits)))
        expected = _likened(aligned, sound)
        aligned = _aligned(shapes, expected)
        off = abs(aligned - expected)
        usual = _usual(np.delete(off, list(habits), axis=0), _SELDOM)
    problems = {}
    for row in np.flatnonzero((off > _APART * usual).any(1)).tolist():
        swaps = _swaps(aligned[row], expected[row], usual, names)
        problems[row] = swaps or _strays(off[row] / usual, names)
    enough = np.isfinite(shapes).sum(1) > 2
    return [
        (row, text) for row, text in sorted((problems | habits).items()) if text and enough[row]
    ]


def _habits(aligned: Array, mean: Array, names: Sequence[str]) -> dict[int, str]:
    """Mistakes that many samples may share, and so show only against the mean of all."""
    off = abs(aligned - mean)
    habits: dict[int, str] = {}
    usual = 2 * _usual(off, 0.5)
    rows = np.flatnonzero((off > usual).any(1))
    best, odd = _MENDED * np.nansum(off[rows], 1), aligned[rows]
    for row in rows[(off[rows] > _APART * usual).any(1)].tolist():
        if swaps := _swaps(aligned[row], mean, usual, names):
            habits[row] = swaps
    for problem, mended in _mendings(odd, names):
        left = np.nansum(abs(_aligned(mended, mean) - mean), 1)
        habits |= dict.fromkeys(rows[left < best].tolist(), problem)
        best = np.minimum(best, left)
    return habits if 2 * len(habits) < len(aligned) else {}


def _mendings(shapes: Array, names: Sequence[str]) -> Iterator[tuple[str, Array]]:
    """Mistakes, each with the shapes as they are with it undone."""
    yield _MIRRORED, shapes.conj()
    for first, second in itertools.combinations(range(len(names) * (len(names) <= _FEW)), 2):
        mended = shapes.copy()
        mended[:, [first, second]] = shapes[:, [second, first]]
        yield f"landmarks {names[first]} and {names[second]} look swapped", mended


def _usual(off: Array, share: float) -> Array:
    """(L,) the distance that this share of the samples, and never the farthest, stay within."""
    return np.asarray(np.fmax(np.nanquantile(off, min(share, 1 - 2 / len(off)), axis=0), _LEAST))


def _mean_shape(shapes: Array) -> Array:
    """With a mean radius of 1."""
    mean = shapes[np.isfinite(shapes).sum(1).argmax()]
    for _ in range(3):
        mean = _median(_aligned(_some(shapes), _unit(mean)), 0)
    return _unit(mean)


def _unit(shape: Array) -> Array:
    centred = shape - np.nanmean(shape)
    return np.asarray(centred / (np.nanmean(abs(centred)) + 1e-12))


def _some(rows: Array) -> Array:
    return rows[:: -(-len(rows) // _REFERENCES)]


def _median(shapes: Array, axis: int) -> Array:
    return np.asarray(np.nanmedian(shapes.real, axis) + 1j * np.nanmedian(shapes.imag, axis))


def _aligned(shapes: Array, targets: Array) -> Array:
    """Each shape moved onto its target by a similarity that stray points do not sway."""
    known = np.isfinite(shapes) & np.isfinite(targets)
    points, target, weights = np.where(known, shapes, 0), np.where(known, targets, 0), known * 1.0
    for _ in range(8):
        weights = weights / (weights.sum(1, keepdims=True) + 1e-300)
        middle, goal = ((weights * x).sum(1, keepdims=True) for x in (points, target))
        spread = (weights * abs(points - middle) ** 2).sum(1, keepdims=True) + 1e-12
        turn = (weights * (points - middle).conj() * (target - goal)).sum(1, keepdims=True) / spread
        moved = goal + turn * (points - middle)
        weights = known / (abs(moved - target) + _LEAST)
    return np.asarray(goal + turn * (shapes - middle))


def _likened(aligned: Array, references: Array) -> Array:
    """For each shape, the median of the rows among `references` that are most like it."""
    shapes, expected = aligned.astype(np.complex64), np.empty_like(aligned)
    others, count = shapes[references], min(max(len(references) // 8, 2), _NEIGHBOURS)
    for block in np.array_split(np.arange(len(shapes)), -(-len(shapes) * others.size // _BLOCK)):
        gaps = np.fmin(abs(shapes[block, None] - others), 0.5).sum(2)
        gaps[block[:, None] == references] = np.inf
        expected[block] = _median(others[np.argsort(gaps, axis=1)[:, :count]], 1)
    return expected


def _swaps(shape: Array, expected: Array, usual: Array, names: Sequence[str]) -> str:
    gaps = abs(shape[:, None] - expected) / usual  # from each point to each landmark's place
    own = gaps.diagonal()
    worse, better = np.maximum(own[:, None], own), np.minimum(own[:, None], own)
    swapped = (gaps + gaps.T < 0.3 * (worse + better)) & (better > 1) & (worse > _APART)
    swapped &= np.maximum(gaps, gaps.T) < _FAR
    pairs = [f"{names[i]} and {names[j]}" for i, j in np.argwhere(np.triu(swapped))[:5]]
    return f"landmarks {', '.join(pairs)} look swapped" if pairs else ""


def _strays(ratios: Array, names: Sequence[str]) -> str:
    far = [names[index] for index in np.flatnonzero(ratios > _FAR)[:12]]
    if len(far) == 1:
        return f"landmark {far[0]} is far from its usual place"
    return f"landmarks {', '.join(far)} are far from their usual place" if far else ""
