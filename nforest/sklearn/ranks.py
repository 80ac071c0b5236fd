"""Fit an `Encoding`: numbers become ranks from 0 to 1, and levels are ranked by their targets."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..runtime.records import Array
from ..runtime.tabular.columns import OTHER, Schema
from ..runtime.tabular.network import Encoding
from .copies import FEWEST_TO_HOLD_OUT, Table
from .interactions import Interactions
from .objective import Objective

_KNOTS = 256
_PRIOR_ROWS = 10  # a level's mean target is shrunk as if by so many average rows
_ORDERS = 4  # the most orders of one column's levels, where there are several outputs
_PARTS = 5
_COMMON_ROWS, _COMMON_SHARE = 2000, 1 / 16  # a level with either hides each row's target


class _Unit(NamedTuple):
    knots: Array
    values: Array
    missing: float
    trained: Array  # (N,) what the training rows see


def fit_encoding(
    schema: Schema, table: Table, groups: Array, objective: Objective, rng: np.random.Generator
) -> tuple[Encoding, Array]:
    """The table's encoding, and the units to train on (N, U)."""
    numbers, targets, weights = table
    found: list[tuple[int, _Unit]] = []
    categories = [column.kind == "category" for column in schema.columns]
    interactions = functools.cache(
        lambda: Interactions(numbers, categories, targets, weights, objective)
    )
    parts = rng.permutation(groups.max() + 1)[groups] % _PARTS
    for index, (column, values) in enumerate(zip(schema.columns, numbers.T, strict=True)):
        if column.kind == "category":
            levels = len(column.levels)  # their slots lie between those of the others and of gaps
            slots = np.where(np.isnan(values), levels + 1, values - OTHER).astype(np.intp)
            scores = _level_scores(slots, targets, weights) + interactions().contrasts(index, slots)
            units = [_category_unit(slots, levels, each, weights, parts) for each in scores]
        else:
            units = list(_number_units(values))
        found += [(index, unit) for unit in units if np.ptp(unit.trained) > 0]
    found = found or [(0, _Unit(np.zeros(1), np.zeros(1), 0.0, np.zeros(len(numbers))))]
    knots, values, missing, trained = zip(*(unit for _, unit in found), strict=True)
    encoding = Encoding(
        len(schema.columns),
        np.array([index for index, _ in found], np.int32),
        np.cumsum([0, *map(len, knots)], dtype=np.int32),
        np.concatenate(knots, dtype=float),
        np.concatenate(values, dtype=np.float32),
        np.array(missing, np.float32),
    )
    return encoding, np.stack(trained, 1, dtype=np.float32)


def _rank_curve(values: Array) -> tuple[Array, Array]:
    """The mean of a value's rank among rows and among distinct values. By rows alone, a column
    that is mostly zero would squeeze all its other values together."""
    knots, counts = np.unique(values, return_counts=True)
    by_rows = (np.cumsum(counts) - counts / 2) / len(values)
    ranks = (by_rows + (np.arange(len(knots)) + 0.5) / len(knots)) / 2
    if len(knots) > _KNOTS:
        kept = np.unique(np.searchsorted(ranks, np.linspace(ranks[0], ranks[-1], _KNOTS)))
        knots, ranks = knots[kept], ranks[kept]
    return knots, ranks.astype(np.float32)


def _number_units(values: Array) -> Iterator[_Unit]:
    """A gap counts as the median, and has a unit of its own that tells the two apart."""
    gaps = np.isnan(values)
    if not gaps.all():
        curve = _rank_curve(values[~gaps])
        middle = float(np.median(np.interp(values[~gaps], *curve)))
        yield _Unit(*curve, middle, np.where(gaps, middle, np.interp(values, *curve)))
    yield _Unit(np.zeros(1), np.zeros(1), 1.0, gaps.astype(float))


def _level_scores(slots: Array, targets: Array, weights: Array) -> list[Array]:
    """Each row's targets (N,), along the main directions in which the levels' means differ."""
    centred = targets - np.average(targets, 1, weights, keepdims=True)
    totals, *sums = (np.bincount(slots, row * weights) for row in (1, *centred))
    spread = np.array(sums) / np.sqrt(totals + _PRIOR_ROWS)
    directions, sizes, _ = np.linalg.svd(spread, full_matrices=False)
    count = np.clip((sizes > 1e-4 * sizes[0]).sum(), 1, _ORDERS)
    return [d * np.sign(d[np.abs(d).argmax()]) @ centred for d in directions.T[:count]]


def _category_unit(slots: Array, levels: int, scores: Array, weights: Array, parts: Array) -> _Unit:
    """The levels, ranked by their rows' mean score.

    A training row of a rare level sees the mean of the other `parts`, or the forest would learn to
    read the row's own target from it.
    """
    cells, shape = parts * (levels + 2) + slots, (2, _PARTS, levels + 2)
    sums = np.reshape(
        [np.bincount(cells, x * weights, shape[1] * shape[2]) for x in (1, scores)], shape
    )
    whole, others = sums.sum(1), sums.sum(1, keepdims=True) - sums
    means, other_means = (s[1] / (s[0] + _PRIOR_ROWS) for s in (whole, others))
    means += np.linspace(0, 1e-9, len(means))  # trees can part levels only if none are tied
    common = np.bincount(slots)[slots] >= min(_COMMON_ROWS, _COMMON_SHARE * len(slots))
    common |= len(slots) < FEWEST_TO_HOLD_OUT  # one of these rows may stand for many
    seen = np.where(common, means[slots], other_means[parts, slots])
    curve = _rank_curve(seen)
    ranks = np.interp(means, *curve)
    missing = ranks[-1 if whole[0, -1] else 0]
    return _Unit(np.arange(OTHER, levels), ranks[:-1], missing, np.interp(seen, *curve))
