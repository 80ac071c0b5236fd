"""Which found shape is of which labelled specimen."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..data.dataset import Region, Sample
from ..runtime.records import Array
from . import metrics

OVERLAP = 0.3  # the intersection over union from which a box matches
NEAR = 0.25  # of a shape's diagonal: the mean distance within which its points match anyway


def gaps(boxes: Array, points: Array | None, marks: Sequence[Sample | Region]) -> Array:
    """(N, M) how unlike each result and each mark are, or infinity if they cannot be a pair.

    Boxes alone would fail a long, thin animal, and one of which few points are labelled.
    """
    table = np.full((len(boxes), len(marks)), np.inf)
    diagonals = np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T) + 1e-9
    for column, mark in enumerate(marks):
        overlap = np.max([_overlap(boxes, own) for own in _boxes_of(mark)], axis=0)
        gap, fits = 1 - overlap, overlap >= OVERLAP
        if points is not None and isinstance(mark, Sample):
            gap = metrics.mean(metrics.distances(points, mark.points), 1) / diagonals
            fits |= gap <= NEAR
        table[fits, column] = gap[fits]
    return table


def best_pairs(table: Array) -> list[tuple[int, int]]:
    """As many pairs of a row and a column as there can be, with the least sum of `gaps`."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(np.minimum(table, 1e6))
    return [(r, c) for r, c in zip(rows, columns, strict=True) if np.isfinite(table[r, c])]


def lies_in(box: Array, regions: Sequence[Region]) -> bool:
    """Whether most of a box is in one of the regions."""
    return any(_shared(box, region.box) > _area(box) / 2 for region in regions)


def _boxes_of(mark: Sample | Region) -> list[Array]:
    """A found shape's box is tight round its points, and a labelled one may be much larger."""
    if isinstance(mark, Region):
        return [mark.box]
    return [mark.box, dataclasses.replace(mark, labelled_box=None).box]


def _area(boxes: Array) -> Array:
    return np.asarray(np.maximum(boxes[..., 2:] - boxes[..., :2], 0).prod(-1))


def _shared(first: Array, second: Array) -> Array:
    corners = np.maximum(first, second)[..., :2], np.minimum(first, second)[..., 2:]
    return _area(np.concatenate(corners, axis=-1))


def _overlap(first: Array, second: Array) -> Array:
    shared = _shared(first, second)
    return np.asarray(shared / (_area(first) + _area(second) - shared + 1e-9))
