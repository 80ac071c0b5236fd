"""Read a user's table, of any library, as numbers: NaN for a gap, and a code for a category."""

import datetime
import functools
import numbers
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .records import Array, require

KINDS = ("number", "flag", "time", "category")
OTHER = -1  # the code of a level that is not listed
_SECOND, _EPOCH = np.timedelta64(1, "s"), np.datetime64(0, "s")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: str
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(self.kind in KINDS, f"unknown kind of column {self.kind!r}")

    def read(self, cells: Array) -> Array:
        """(N,) float64. A time is in seconds since 1970, in UTC if it has a zone."""
        try:
            values = self._read(cells)
            require(not np.isinf(values).any(), "it holds infinity: use NaN for a missing value")
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"column {self.name!r}: {error}") from None
        return values

    def _read(self, cells: Array) -> Array:
        if self.kind == "category":
            return _each(cells, lambda cell: self._codes.get(level_of(cell), OTHER))
        if self.kind == "time":
            if cells.dtype.kind == "M":
                return np.asarray((cells - _EPOCH) / _SECOND)
            return _each(cells, _seconds)
        if cells.dtype.kind == "m":
            return np.asarray(cells / _SECOND)
        require(cells.dtype.kind != "M", "it holds times, and was fitted on numbers")
        if cells.dtype.kind in "biuf":
            return cells.astype(float)
        return _each(cells, _flag if self.kind == "flag" else _number)

    @functools.cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns that a model was fitted on. `named` says that the user gave their names."""

    columns: tuple[Column, ...]
    named: bool

    def read(self, table: Any) -> Array:
        """(N, F) float64. Named columns may come in any order, and among others."""
        labels, found = columns_of(table)
        names, places = [column.name for column in self.columns], range(len(found))
        given = Counter(map(str, labels or ()))
        missing = [name for name in names if name not in given]
        if labels is not None and not missing:
            repeated = [name for name in names if given[name] > 1]
            require(not repeated, f"the table has two columns named {', '.join(repeated)}")
            by_name = dict(zip(map(str, labels), found, strict=True))
            found = [by_name[name] for name in names]
        elif self.named and any(isinstance(label, str) for label in labels or ()):
            raise ValueError(f"the table lacks these feature names: {', '.join(missing)[:500]}")
        require(
            len(found) == len(names),
            f"the table has {len(places)} columns, and the model was fitted on {len(names)}",
        )
        values = [c.read(np.asarray(cells)) for c, cells in zip(self.columns, found, strict=True)]
        require(len({len(v) for v in values}) == 1, "the table's columns differ in length")
        return np.stack(values, 1)


def columns_of(table: Any) -> tuple[list[Any] | None, list[Any]]:
    """The labels, if any, and the columns of a DataFrame, a dictionary of columns, a dictionary
    that is one row, a list of such rows, or anything that makes a 2-D array."""
    if hasattr(table, "columns") and hasattr(table, "dtypes"):
        pandas = hasattr(table, "items")  # whose labels may repeat
        columns = [c for _, c in table.items()] if pandas else [table[c] for c in table.columns]
        return list(table.columns), columns
    if hasattr(table, "keys") and hasattr(table, "items"):  # a Series is one row too
        return list(table.keys()), [_cells(column) for _, column in table.items()]
    if isinstance(table, Sequence) and table and isinstance(table[0], Mapping):
        labels = list(dict.fromkeys(label for row in table for label in row))
        return labels, [np.array([row.get(label) for row in table], object) for label in labels]
    array = np.array(table, object) if isinstance(table, Sequence) else np.asarray(table)
    require(array.ndim == 2, f"a table is (rows, columns), not {array.shape}: one row is [row]")
    return None, list(array.T)


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def level_of(cell: Any) -> str:
    """A category's name. 3, 3.0 and "3" are one level, as gaps turn whole numbers into floats."""
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if cell.is_integer() else f"{cell:.7g}"
    return (cell.decode() if isinstance(cell, bytes) else str(cell)).strip()


def distinct(cells: list[Any]) -> Counter[Any]:
    """How often each cell is there."""
    try:
        return Counter(cells)
    except TypeError as error:
        raise TypeError(f"each argument must be a string, a number or a time ({error})") from None


def _cells(column: Any) -> Any:
    if hasattr(column, "dtype") and np.ndim(column):
        return column
    return np.array(column, object, ndmin=1)


def _each(cells: Array, convert: Callable[[Any], float]) -> Array:
    require(cells.ndim == 1, f"it has the shape {cells.shape}, not one cell a row")
    listed = cells.tolist()
    known = {cell: np.nan if is_missing(cell) else convert(cell) for cell in distinct(listed)}
    return np.fromiter(map(known.__getitem__, listed), float, len(listed))


def _number(cell: Any) -> float:
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(np.timedelta64(cell) / _SECOND)
    try:
        return float(cell)
    except (TypeError, ValueError):
        raise ValueError(f"it holds {cell!r}, and was fitted on numbers") from None


def _flag(cell: Any) -> float:
    return _number({"false": 0, "true": 1}.get(str(cell).strip().lower(), cell))


def _seconds(cell: Any) -> float:
    require(not isinstance(cell, numbers.Number), f"it holds {cell!r}, and was fitted on times")
    if isinstance(cell, str):
        cell = datetime.datetime.fromisoformat(cell.strip())
    if getattr(cell, "tzinfo", None):
        return float(cell.timestamp())
    return float((np.datetime64(cell) - _EPOCH) / _SECOND)
