"""Decide what each column of a training table holds."""

import contextlib
import datetime
import warnings
from collections import Counter
from typing import Any

import numpy as np

from ..runtime.columns import Column, Schema, columns_of, distinct, is_missing, level_of
from ..runtime.records import Array, require

_FEW_LEVELS = 64  # a column with more pools the levels that it has only once
_MOST_LEVELS = 20_000
_CATEGORY_TYPES = ("category", "Categorical", "Enum")  # as pandas and polars name them


def infer_schema(table: Any, declared: Any, kept: Array) -> Schema:
    """`declared` names further categories. Only the rows that are `kept` count."""
    labels, found = columns_of(table)
    require(found, "the table has no columns")
    names = [f"x{i}" for i in range(len(found))] if labels is None else list(map(str, labels))
    repeated = [name for name, count in Counter(names).items() if count > 1]
    require(not repeated, f"the table has two columns named {', '.join(repeated)}")
    categories, columns = _declared(declared, names), []
    for name, cells in zip(names, found, strict=True):
        require(len(cells) == len(kept), f"X has {len(cells)} samples, and y has {len(kept)}")
        category = name in categories or str(cells.dtype).startswith(_CATEGORY_TYPES)
        try:
            columns.append(_column(name, np.asarray(cells)[kept], category))
        except TypeError as error:
            raise TypeError(f"column {name!r}: {error}") from None
    return Schema(tuple(columns), any(isinstance(label, str) for label in labels or ()))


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
        return Column(name, {"b": "flag", "M": "time"}.get(cells.dtype.kind, "number"))
    counts = {cell: n for cell, n in distinct(cells.tolist()).items() if not is_missing(cell)}
    if counts and not category:
        if all(isinstance(cell, bool | np.bool_) for cell in counts):
            return Column(name, "flag")
        if all(isinstance(cell, datetime.date | np.datetime64) for cell in counts):
            return Column(name, "time")
        words = [cell for cell in counts if not _is_number(cell)]
        if not words:
            return Column(name, "number")
        if len(counts) > 10 * len(words):
            warnings.warn(
                f"column {name!r} holds numbers and {words[0]!r}, so it is read as categories: "
                "make that NaN if it marks a gap, or name the column in categorical_features",
                stacklevel=5,
            )
    levels = Counter[str]()
    for cell, count in counts.items():
        levels[level_of(cell)] += count
    common = [x for x, n in levels.most_common(_MOST_LEVELS) if n > 1 or len(levels) <= _FEW_LEVELS]
    return Column(name, "category", tuple(sorted(common)))


def _is_number(cell: Any) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        float(cell)
        return True
    return isinstance(cell, datetime.timedelta | np.timedelta64)
