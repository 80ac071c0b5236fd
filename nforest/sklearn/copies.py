"""Keep the copies of a row together, so that no forest is checked on a row that it learned from.

Equal rows are copies, as oversampling makes, or are cases that coincide, as in a table of a few
categories. Copies become one row with their weights' sum. Cases stay as they are: new rows will
coincide with them too, and the held-out rows should show that.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.records import Array
from ..runtime.tabular.columns import Schema

FEWEST_TO_HOLD_OUT = 16
_FEWEST_CASES = 8  # fewer equal rows stay together, whatever they are
_FEW_VALUES, _FULL = 64, 0.75


class Table(NamedTuple):
    numbers: Array  # (N, F)
    targets: Array  # (O, N) float32
    weights: Array  # (N,)

    def take(self, rows: Array) -> "Table":
        return Table(self.numbers[rows], self.targets.take(rows, 1), self.weights[rows])


def without_copies(schema: Schema, table: Table) -> tuple[Table, Array]:
    """The rows that have weight, with a mean weight of 1, and each one's group. A group, numbered
    from 0, belongs on one side of any divide."""
    table = table.take(np.flatnonzero(table.weights))
    cells, rows = _cells_and_rows(table)
    weights = np.bincount(rows, table.weights)
    first = np.unique(rows, return_index=True)[1]
    if len(first) < FEWEST_TO_HOLD_OUT:  # nothing is held out, and a weight counts as so many rows
        order = np.lexsort([*table.targets[:, first], *table.numbers[first].T])
        weights = (weights / min(weights.mean(), 1))[order].astype(np.float32)
        return table.take(first[order])._replace(weights=weights), np.arange(len(first))
    cases = _cases(schema, table, cells, rows)
    times = np.maximum(cases, 1)
    kept, weights = first.repeat(times), (weights / times).repeat(times)
    groups = np.where(cases.repeat(times), len(cells) + np.arange(len(kept)), cells[kept])
    weights = (weights / weights.mean()).astype(np.float32)
    return table.take(kept)._replace(weights=weights), np.unique(groups, return_inverse=True)[1]


def kept_apart(
    schema: Schema, training: Table, validation: Table, rng: np.random.Generator
) -> tuple[Table, Table]:
    """Where both have copies of a row, all go to the side of one of them, chosen at random. Taking
    them from the same side each time would leave it without an oversampled class."""
    both = Table(*map(np.concatenate, zip(training, validation, strict=True), (0, 1, 0)))
    held = (np.arange(len(both.weights)) >= len(training.weights))[both.weights > 0]
    both = both.take(np.flatnonzero(both.weights))
    cells, rows = _cells_and_rows(both)
    if rows.max() + 1 >= FEWEST_TO_HOLD_OUT:
        shares = np.bincount(rows, held) / np.bincount(rows)
        copied = (shares > 0) & (shares < 1) & (_cases(schema, both, cells, rows) == 0)
        draws = (rng.permutation(copied.sum()) + 0.5) / copied.sum()  # even, so that both get some
        shares[copied] = draws < shares[copied].clip(0.1, 0.9)
        held = np.where(copied[rows], shares[rows] == 1, held)
    return both.take(np.flatnonzero(~held)), both.take(np.flatnonzero(held))


def _cells_and_rows(table: Table) -> tuple[Array, Array]:
    """A number for each row's features, and one for those and its targets together."""
    cells = _numbered(table.numbers)
    if cells[-1] == len(cells) - 1:  # all differ
        return cells, cells
    return cells, _numbered(np.column_stack([cells, table.targets.T]))


def _numbered(rows: Array) -> Array:
    """Equal rows get one number, from 0 up in the order in which they first come."""
    plain = np.where(np.isnan(rows), np.inf, rows + 0.0)  # NaN and 0 each have several spellings
    keys = np.ascontiguousarray(plain).view(f"V{plain[0].nbytes}")[:, 0]
    _, first, found = np.unique(keys, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[found])


def _cases(schema: Schema, table: Table, cells: Array, rows: Array) -> Array:
    """How many cases each distinct row stands for, or 0 if it may be a copy.

    Many rows with equal features are cases if their targets differ, or if the table has nearly
    every combination of a few values, which leaves a new row little else to be.
    """
    first, counts = np.unique(rows, return_index=True, return_counts=True)[1:]
    own = cells[first]
    mixed = np.bincount(own)[own] > 1
    if np.bincount(cells).max() < _FEWEST_CASES:
        return np.zeros_like(counts)
    values = np.array([len(np.unique(column)) for column in table.numbers.T], float)
    few = (values <= _FEW_VALUES) | [column.kind == "category" for column in schema.columns]
    full = few.all() and np.log(cells.max() + 1) >= np.log(_FULL) + np.log(values).sum()
    if mixed.any() or not full:  # else it is a look-up table
        counts //= np.gcd.reduce(counts)  # copies of the whole table
    many = np.bincount(own, counts)[own] >= _FEWEST_CASES
    targets = _numbered(table.targets.T[first])
    measured = mixed & (np.bincount(targets)[targets] == 1)  # such a value does not come twice
    return np.where(many & (mixed | full), np.where(measured, 1, counts), 0)
