"""Bounded memory for a batch of any size."""

from collections.abc import Callable

import numpy as np

from .records import Array

_VALUES = 1 << 21  # held at a time


def in_chunks(function: Callable[[Array], Array], rows: Array, cost: int) -> Array:
    """`function(rows)`, for a function that holds `cost` values for each row."""
    size = max(1, _VALUES // cost)
    if len(rows) <= size:
        return function(rows)
    return np.concatenate([function(rows[at : at + size]) for at in range(0, len(rows), size)])
