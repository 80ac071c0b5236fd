"""Decide what each column of a training table holds."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.records import Array, require
from ..runtime.tabular.cells import (
    DURATIONS,
    distinct,
    is_missing,
    level_of,
    read_number,
    read_time,
)
from ..runtime.tabular.columns import Column, Schema, are_names, cells_of, columns_of

_FEW_LEVELS = 64  # a column with more pools the levels that it has only once
_MOST_LEVELS = 20_000
_CATEGORY_TYPES = ("category", "Categorical", "Enum")  # as pandas and polars name them
_KINDS = {"b": "flag", "M": "time", "m": "duration"}  # by numpy's letters
_DIGIT = re.compile(r"\d")
_FIGURES = re.compile(r"\W*\d[\W\d]*")  # as in "$1,200", "3,5" or "31/12/2024"


def infer_schema(table: Any, declared: Any, kept: Array) -> Schema:
    """`declared` names further categories. Only the rows that are `kept` count."""
    labels, found = columns_of(table)
    require(found, "the table has no columns")
    named, names = are_names(labels), [f"x{i}" for i in range(len(found))]
    if labels and named:
        if others := [label for label in labels if not isinstance(label, str)]:
            raise TypeError(
                f"only some columns are named by text, unlike {others[0]!r}: name all or none, as "
                "by X.columns = X.columns.astype(str)"
            )
        names = list(map(str, labels))
    repeated = [name for name, count in Counter(names).items() if count > 1]
    require(not repeated, f"the table has two columns named {', '.join(repeated)}")
    categories, columns = _declared(declared, names), []
    for name, cells in zip(names, found, strict=True):
        require(len(cells) == len(kept), f"X has {len(cells)} samples, and y has {len(kept)}")
        category = name in categories or str(cells.dtype).startswith(_CATEGORY_TYPES)
        try:
            columns.append(_column(name, cells_of(cells, category)[kept], category))
        except TypeError as error:
            raise TypeError(f"column {name!r}: {error}") from None
    return Schema(tuple(columns), named)


def _declared(declared: Any, names: list[str]) -> set[str]:
    if declared is None:
        return set()
    items = np.array(declared, object, ndmin=1).tolist()
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        require(len(items) == len(names), f"categorical_features is not a mask of {len(names)}")
        return {name for name, item in zip(names, items, strict=True) if item}
    known = dict(enumerate(names)) | {name: name for name in names}
    unknown = [item for item in items if item not in known]
    require(not unknown, f"categorical_features has {unknown}, which the table lacks")
    return {known[item] for item in items}


def _column(name: str, cells: Array, category: bool) -> Column:
    require(cells.dtype.kind != "c", f"column {name!r} holds complex numbers")
    if not category and cells.dtype.kind in "biufmM":
        return Column(name, _KINDS.get(cells.dtype.kind, "number"))
    counts = {cell: n for cell, n in distinct(cells.tolist()).items() if not is_missing(cell)}
    if counts and not category and (column := _measured(name, list(counts))):
        return column
    levels = Counter[str]()
    for cell, count in counts.items():
        levels[level_of(cell)] += count
    common = [x for x, n in levels.most_common(_MOST_LEVELS) if n > 1 or len(levels) <= _FEW_LEVELS]
    return Column(name, "category", tuple(sorted(common)))


def _measured(name: str, cells: list[Any]) -> Column | None:
    """A column of objects or text, from its distinct cells, unless it holds categories."""
    if all(isinstance(cell, bool | np.bool_) for cell in cells):
        return Column(name, "flag")
    if all(isinstance(cell, DURATIONS) for cell in cells):
        return Column(name, "duration")
    for kind, read in (("number", read_number), ("time", read_time)):
        words = sorted({level_of(cell) for cell in cells if not _reads(read, cell)})
        if not words:
            return Column(name, kind)
        if len(cells) > 10 * len(words):
            if odd := [word for word in words if _DIGIT.search(word)]:
                _warn(name, f"{kind}s and {odd[0]!r}, so it is read as categories: convert that")
                return None
            _warn(name, f"{kind}s and {words[0]!r}, which is read as a gap: make it NaN")
            return Column(name, kind, tuple(words))
    figures = [cell for cell in cells if _FIGURES.fullmatch(str(cell))]
    if len(figures) > max(_FEW_LEVELS, 0.9 * len(cells)):
        example = next(str(cell) for cell in figures if not _reads(read_number, cell))
        _warn(name, f"text such as {example!r}, so it is read as categories: convert it")
    return None


def _reads(read: Callable[[Any], float], cell: Any) -> bool:
    try:
        read(cell)
    except ValueError:
        return False
    return True


def _warn(name: str, finding: str) -> None:
    message = f"column {name!r} holds {finding}, or name the column in categorical_features"
    warnings.warn(message, stacklevel=6)
