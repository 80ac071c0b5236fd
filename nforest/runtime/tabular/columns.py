"""Read a user's table, of any library, as numbers: NaN for a gap, and a code for a category."""

import contextlib
import functools
import math
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..records import Array, require
from .cells import (
    EPOCH,
    SECOND,
    distinct,
    is_missing,
    level_of,
    read_duration,
    read_flag,
    read_number,
    read_time,
    value_of,
)

OTHER = -1  # the code of a level that is not listed
_READERS = {"number": read_number, "flag": read_flag, "time": read_time, "duration": read_duration}
KINDS = (*_READERS, "category")
_MANY_UNSEEN = 20  # cells. So many with no known level among them suggest a mistake
_FEW = 8  # rows, which are quicker to read cell by cell
_PLAIN = {bool, int, float, str, type(None)}


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: str
    levels: tuple[str, ...] = ()  # of a category. In numbers or times, the words that mark a gap

    def __post_init__(self) -> None:
        require(self.kind in KINDS, f"unknown kind of column {self.kind!r}")

    def read(self, column: Any) -> Array:
        """(N,) float64. Durations are in seconds, and times in seconds since 1970."""
        cells = cells_of(column, self.kind == "category")
        try:
            require(cells.ndim == 1, f"it has the shape {cells.shape}, not one cell a row")
            values = self._read_levels(cells) if self.kind == "category" else self._read(cells)
            require(not np.isinf(values).any(), "it holds infinity: use NaN for a missing value")
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"column {self.name!r}: {error}") from None
        return values

    def _read(self, cells: Array) -> Array:
        if self.kind == "time" and cells.dtype.kind == "M":
            return np.asarray((cells - EPOCH) / SECOND)
        if self.kind == "duration" and cells.dtype.kind == "m":
            return np.asarray(cells / SECOND)
        if self.kind in ("number", "flag") and cells.dtype.kind in "biuf":
            return cells.astype(float)
        return _each(cells, self._value)

    def _value(self, cell: Any) -> float:
        """Of a cell that is not missing."""
        if self.kind == "category":
            return self._code(cell)
        return (
            np.nan if self.levels and level_of(cell) in self.levels else _READERS[self.kind](cell)
        )

    def _read_levels(self, cells: Array) -> Array:
        codes = _each(cells, self._code)
        unseen = np.flatnonzero(codes == OTHER)
        if self.levels and len(unseen) >= _MANY_UNSEEN and not (codes > OTHER).any():
            warnings.warn(
                f"column {self.name!r} has none of the levels that it was fitted on: it holds "
                f"{level_of(cells[unseen[0]])!r}, and they are such as {self.levels[0]!r}",
                stacklevel=2,
            )
        return codes

    def _code(self, cell: Any) -> int:
        level = level_of(cell)
        if level in self._codes:
            return self._codes[level]
        return self._codes_by_value.get(value_of(level), OTHER)

    @functools.cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @functools.cached_property
    def _codes_by_value(self) -> dict[Any, int]:
        """For a level that a CSV or JSON file spells otherwise, unless two have its value."""
        values = [value_of(level) for level in self.levels]
        counts = Counter(values)
        return {x: code for code, x in enumerate(values) if x is not None and counts[x] == 1}


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns that a model was fitted on. `named` says that the user gave their names."""

    columns: tuple[Column, ...]
    named: bool

    def read(self, table: Any, model: str = "FrozenEstimator") -> Array:
        """(N, F) float64. As in scikit-learn, names count only if both the table and the model have
        them. They may then come in any order, and among others."""
        if (numbers := self._read_quickly(table)) is not None:
            return numbers
        labels, found = columns_of(table)
        names = [column.name for column in self.columns]
        if self.named and are_names(labels):
            given = Counter(map(str, labels or ()))
            missing, repeated = (
                [x for x in names if not given[x]],
                [x for x in names if given[x] > 1],
            )
            require(not missing, f"the table lacks these feature names: {', '.join(missing)[:500]}")
            require(not repeated, f"the table has two columns named {', '.join(repeated)}")
            by_name = dict(zip(map(str, labels or ()), found, strict=True))
            found = [by_name[name] for name in names]
        elif self.named or are_names(labels):
            has, had = ("does not have valid", "with") if self.named else ("has", "without")
            warnings.warn(
                f"X {has} feature names, but {model} was fitted {had} feature names, so its "
                "columns are taken in their order",
                stacklevel=2,
            )
        require(
            len(found) == len(names),
            f"X has {len(found)} features, but {model} is expecting {len(names)} features as input",
        )
        values = [c.read(cells) for c, cells in zip(self.columns, found, strict=True)]
        require(len({len(v) for v in values}) == 1, "the table's columns differ in length")
        return np.stack(values, 1)

    def _read_quickly(self, table: Any) -> Array | None:
        """The same for an array of numbers, or a few rows of plain cells, whose reading by column
        takes far longer than their prediction. None if it may deserve an error or a warning."""
        rows: Any = None
        if type(table) is np.ndarray and table.shape[1:] == (len(self.columns),):
            numeric = table.dtype.kind in "iuf" and not self.named and self._coded is not None
            if numeric and (not self._coded or len(table) <= _FEW):
                return self._read_numbers(table)
            plain = len(table) <= _FEW and not self.named and table.dtype.kind in "biufOU"
            rows = table.tolist() if plain else None
        elif type(table) in (dict, list):
            given = [table] if type(table) is dict else table[: _FEW + 1]
            rows = [self._cells(row) for row in given] if len(given) <= _FEW else None
        if not rows or not all(row and _PLAIN.issuperset(map(type, row)) for row in rows):
            return None
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            values = [
                np.nan if is_missing(cell) else column._value(cell)
                for row in rows
                for column, cell in zip(self.columns, row, strict=True)
            ]
            if not any(map(math.isinf, values)):
                return np.array(values, float).reshape(len(rows), -1)
        return None

    def _cells(self, row: Any) -> list[Any] | None:
        if self.named and type(row) is dict:
            return [row.get(column.name, ...) for column in self.columns]
        return row if not self.named and type(row) is list else None

    def _read_numbers(self, table: Array) -> Array | None:
        numbers = table.astype(float)
        for row, cells in enumerate(table.tolist() if self._coded else ()):
            for at, codes in self._coded or ():
                if (code := codes.get(cell := cells[at])) is None:
                    code = np.nan if is_missing(cell) else self.columns[at]._code(cell)
                cells[at] = code
            numbers[row] = cells
        return None if np.isinf(numbers).any() else numbers

    @functools.cached_property
    def _coded(self) -> list[tuple[int, dict[Any, float]]] | None:
        """Each category's place, and the codes of its whole numbers. None if a column has times."""
        if any(column.kind in ("time", "duration") for column in self.columns):
            return None
        return [
            (
                at,
                {
                    int(x): column._code(int(x))
                    for x in column.levels
                    if x.isdecimal() and len(x) < 20
                },
            )
            for at, column in enumerate(self.columns)
            if column.kind == "category"
        ]


def are_names(labels: list[Any] | None) -> bool:
    """Text names a column. A number, as pandas gives by default, does not."""
    return any(isinstance(label, str) for label in labels or ())


def columns_of(table: Any) -> tuple[list[Any] | None, list[Any]]:
    """The labels, if any, and the columns of a DataFrame, an Arrow table, a dictionary of columns,
    a dictionary that is one row, a list of such rows, or anything that makes a 2-D array."""
    if hasattr(table, "columns") and hasattr(table, "dtypes"):
        pandas = hasattr(table, "items")  # whose labels may repeat
        columns = [c for _, c in table.items()] if pandas else [table[c] for c in table.columns]
        return list(table.columns), columns
    if hasattr(table, "columns") and hasattr(table, "column_names"):
        return list(table.column_names), [np.asarray(column) for column in table.columns]
    if hasattr(table, "keys") and hasattr(table, "items"):  # a Series is one row too
        return list(table.keys()), [_as_column(column) for _, column in table.items()]
    if isinstance(table, Sequence) and table and isinstance(table[0], Mapping):
        labels = list(dict.fromkeys(label for row in table for label in row))
        return labels, [np.array([row.get(label) for row in table], object) for label in labels]
    table = unmasked(table)
    array = np.array(table, object) if isinstance(table, Sequence) else np.asarray(table)
    require(array.ndim == 2, f"a table is (rows, columns), not {array.shape}: one row is [row]")
    return None, list(array.T)


def cells_of(column: Any, category: bool) -> Array:
    """A column as an array whose `tolist` keeps each cell's value and kind."""
    cells = np.asarray(unmasked(column))
    if cells.dtype.kind in "mM":  # nanoseconds would become plain integers
        return cells.astype(f"{cells.dtype.kind}8[us]")
    rounded = category and cells.dtype.kind == "f" and (abs(cells) >= 2**53).any()
    if rounded and hasattr(column, "to_list"):  # long codes, which a gap turned into floats
        return np.array(column.to_list(), object)
    return cells


def unmasked(cells: Any) -> Any:
    """Anything as it is, but a masked array with gaps: `np.asarray` would drop its mask."""
    if not isinstance(cells, np.ma.MaskedArray):
        return cells
    if cells.dtype.kind in "fmM":
        return cells.filled(np.nan if cells.dtype.kind == "f" else "NaT")
    return np.array(cells.tolist(), object) if np.ma.is_masked(cells) else cells.data


def _as_column(column: Any) -> Any:
    if hasattr(column, "dtype") and np.ndim(column):
        return column
    return np.array(column, object, ndmin=1)


def _each(cells: Array, convert: Callable[[Any], float]) -> Array:
    listed = cells.tolist()
    known = {cell: np.nan if is_missing(cell) else convert(cell) for cell in distinct(listed)}
    return np.fromiter(map(known.__getitem__, listed), float, len(listed))
