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
    if table.shape[0] > table.shape[1]:
        return sorted((row, column) for column, row in best_pairs(table.T))
    costs = np.fmin(table, 1e6)
    pairs = ((row, column) for column, row in enumerate(_assignment(costs).tolist()) if row >= 0)
    return sorted(pair for pair in pairs if np.isfinite(table[pair]))


def _assignment(costs: Array) -> Array:
    """Each column's row, or -1, such that every row has a column and their costs sum to the least.

    This is the Hungarian method: each row in turn takes its shortest path to a free column.
    """
    count = costs.shape[1]
    owners = np.full(count + 1, -1)  # the last column stands for the row that has none yet
    row_prices, prices = np.zeros(len(costs)), np.zeros(count + 1)
    for row in range(len(costs)):
        owners[column := count] = row
        slack, before = np.full(count + 1, np.inf), np.zeros(count + 1, int)
        reached = np.zeros(count + 1, bool)
        while (owner := owners[column]) >= 0:
            reached[column] = True
            reduced = np.append(costs[owner], np.inf) - row_prices[owner] - prices
            better = ~reached & (reduced < slack)
            slack[better], before[better] = reduced[better], column
            column = int(np.where(reached, np.inf, slack).argmin())
            step = slack[column]
            row_prices[owners[reached]] += step
            prices[reached] -= step
            slack -= step
        while column != count:
            owners[column], column = owners[before[column]], before[column]
    return owners[:count]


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
