"""Vectors times matrices, with each matrix laid out in the order in which it is read."""

from typing import Any

import numpy as np

from ..runtime.records import Array
from .jit import rolled
from .pointers import at, padded, pointer, prefetch
from .vectors import convert, from_halves, load, pair_sums, pick, reinterpret, splat, store, total

ROWS = 8  # of an int8 matrix, that are multiplied together
_AHEAD = 2048  # bytes of weights that are asked for before their turn
_RUN = 4  # values of each at a time
_COLUMNS = 32  # of a float matrix, that are summed together


@rolled
def dot(weights: Any, values: Any, count: int) -> Any:
    """int8 weights times int16 values. `count` is a multiple of 16."""
    sums, last = splat(np.int32(0), 16), count & -32
    for i in range(0, last, 32):
        wide = convert(load(weights, i, 32), np.int32)
        sums = sums + pair_sums(wide * convert(load(values, i, 32), np.int32))
    half = pick(sums, 0, 1, 8) + pick(sums, 8, 1, 8)
    if last < count:
        rest = convert(load(weights, last, 16), np.int32)
        half = half + pair_sums(rest * convert(load(values, last, 16), np.int32))
    return total(half)


def by_rows(matrix: Array) -> Array:
    """(..., R, C) int8 as `multiply` reads it: (..., R / 8, C / 4, 8, 4), with C padded to 16."""
    whole = padded(padded(matrix).swapaxes(-1, -2), multiple=ROWS).swapaxes(-1, -2)
    tiles = whole.reshape(*whole.shape[:-2], -1, ROWS, whole.shape[-1] // _RUN, _RUN)
    return tiles.swapaxes(-2, -3)


@rolled
def multiply(matrix: Any, rows: int, values: Any, count: int, out: Any) -> None:
    """An int8 matrix times `count` int16 values, as int32. Each lane sums a row of its own."""
    runs = pointer(values, np.int64)
    for row in range(0, rows, ROWS):
        even = odd = splat(np.int32(0), 16)
        for run in range(0, count // _RUN, 2):
            even = even + _products(matrix, runs[run])
            odd = odd + _products(at(matrix, ROWS * _RUN), runs[run + 1])
            prefetch(at(matrix, _AHEAD))
            matrix = at(matrix, 2 * ROWS * _RUN)
        store(out, row, pair_sums(even + odd))


@rolled
def _products(weights: Any, run: Any) -> Any:
    values = convert(reinterpret(splat(run, ROWS), np.int16), np.int32)
    return pair_sums(convert(load(weights, 0, 32), np.int32) * values)


def by_columns(matrix: Array) -> Array:
    """(R, C) float16 as `combine` reads it: (C / 32, R, 32)."""
    whole = padded(matrix, multiple=_COLUMNS)
    return whole.reshape(len(whole), whole.shape[1] // _COLUMNS, _COLUMNS).swapaxes(0, 1)


@rolled
def combine(vector: Any, rows: int, matrix: int, columns: int, out: Any) -> None:
    """A float32 vector times the float16 matrix at an address. Each column is summed in order."""
    halves = pointer(matrix, np.int16)
    for column in range(0, columns, _COLUMNS):
        sums = splat(np.float32(0), _COLUMNS)
        for row in range(rows):
            sums = sums + from_halves(load(halves, 0, _COLUMNS)) * vector[row]
            prefetch(at(halves, _AHEAD // 2))
            halves = at(halves, _COLUMNS)
        store(out, column, sums)
