"""The twin of `runtime.orientations`."""

import math
from typing import Any

import numpy as np

from ..runtime.descriptor import FARTHEST
from ..runtime.orientations import CHANNELS, CONTRAST, FLOOR
from .canvas import clipped, warp
from .jit import helper, rolled
from .patch import view
from .pointers import at, pointer, rounded_up
from .vectors import (
    convert,
    greater,
    interleave,
    lesser,
    load,
    reinterpret,
    root,
    settled,
    splat,
    store,
    total,
)

_SUMS = 8 * 18 * CHANNELS  # floats in the largest descriptor, while its columns are still apart
_SPARE = 32  # blocks that whole vectors may reach past the last


def canvas_bytes(landmarks: int, cells: int) -> int:
    """Room for the sums, and for the largest shared canvas: blocks, pixels and a row of places."""
    span = 2 * cells + 2
    blocks, widest = landmarks * span * span + _SPARE, landmarks * span + _SPARE
    return rounded_up(3 * 4 * _SUMS + (4 * CHANNELS + 8) * blocks + 24 * widest, 64)


@rolled
def _parts(x: Any, y: Any) -> Any:
    """A gradient's parts to the right, down, left and up, with the diagonals between them."""
    right, down = greater(x, 0), greater(y, 0)
    left, up = right - x, down - y
    return (
        right,
        lesser(right, down),
        down,
        lesser(down, left),
        left,
        lesser(left, up),
        up,
        lesser(up, right),
    )


@rolled
def _plus(sums: Any, x: Any, y: Any) -> Any:
    a, b, c, d, e, f, g, h = sums
    i, j, k, m, n, o, p, q = _parts(x, y)
    return a + i, b + j, c + k, d + m, e + n, f + o, g + p, h + q


@rolled
def _blocks(
    source: Any, pairs: Any, left: int, top: int, width: int, height: int, out: Any
) -> None:
    """Fill `out` with (height, width, 8) block sums, as floats. The canvas lies behind them.

    Its rows are treated as one long row, so the last row and column of blocks mean nothing.
    """
    plane = width * height + _SPARE
    canvas = pointer(at(out, plane * CHANNELS), np.int16)
    warp(source, pairs, 2 * left - 1, 2 * top - 1, width, 2 * height, plane, canvas)
    for block in range(0, width * (height - 1), 16):
        # Rows 0 to 3 of the canvas, from the pixel above and before each block's first.
        row0, row1 = at(canvas, block), at(canvas, block + 2 * plane)
        row2, row3 = at(row0, width), at(row1, width)
        a, b = load(row1, plane, 16), load(row1, 1, 16)
        c, d = load(row2, plane, 16), load(row2, 1, 16)
        sums = _parts(b - load(row1, 0, 16), c - load(row0, plane, 16))
        sums = _plus(sums, load(row1, plane + 1, 16) - a, d - load(row0, 1, 16))
        sums = _plus(sums, d - load(row2, 0, 16), load(row3, plane, 16) - a)
        sums = _plus(sums, load(row2, plane + 1, 16) - c, load(row3, 1, 16) - b)
        # An axis gives up what its diagonals took.
        c01 = _woven(sums[0] - sums[7] - sums[1], sums[1])
        c23 = _woven(sums[2] - sums[1] - sums[3], sums[3])
        c45 = _woven(sums[4] - sums[3] - sums[5], sums[5])
        c67 = _woven(sums[6] - sums[5] - sums[7], sums[7])
        c03, c47 = settled(interleave(c01, c23, 1)), settled(interleave(c45, c67, 1))
        whole = settled(reinterpret(interleave(c03, c47, 2), np.int16))
        store(out, block * CHANNELS, convert(convert(whole, np.int32), np.float32))


@rolled
def _woven(first: Any, second: Any) -> Any:
    """Two channels, as one 32-bit lane for each block."""
    return settled(reinterpret(interleave(first, second, 1), np.int32))


def _pool(blocks: Any, pitch: int, x: float, y: float, cells: int, work: Any, sums: Any) -> Any:
    """One descriptor's sums, from the blocks at its corner and its fractional offset into them.

    Returns the gain that normalises them.
    """
    span, strength = (2 * cells + 2) * CHANNELS, splat(np.float32(0), 8)
    for i in range(0, span, 2 * CHANNELS):
        place = at(blocks, i)
        above = load(place, 0, 16)
        for row in range(cells):
            whole, place = load(place, pitch, 16), at(place, 2 * pitch)
            below = load(place, 0, 16)
            store(work, row * span + i, above * (1 - y) + below * y + whole)
            above = below
    for row in range(cells):
        for column in range(cells):
            i = row * span + 2 * column * CHANNELS
            cell = load(work, i, 8) * (1 - x) + load(work, i + 16, 8) * x + load(work, i + 8, 8)
            store(sums, (row * cells + column) * CHANNELS, cell)
            strength = strength + cell
    return CONTRAST / (total(strength) / (cells * cells * CHANNELS) + FLOOR)


_pool_any, _pool_usual = rolled(_pool), helper(_pool)


@rolled
def _normalise(sums: Any, gain: float, length: int, out: Any) -> None:
    for i in range(0, length, 16):
        value = lesser(root(load(sums, i, 16) * gain) + 0.5, 255.0)
        store(out, i, convert(convert(value, np.int32), np.int16))


@rolled
def _corner(local: complex, zoom: float, cells: int) -> tuple[float, float]:
    x, y = clipped(local.real * zoom, FARTHEST), clipped(local.imag * zoom, FARTHEST)
    return x / 2 + (0.25 - cells), y / 2 + (0.25 - cells)


@rolled
def describe(pyramid: Any, frame: Any, local: Any, stage: Any, work: Any, out: Any) -> None:
    """Write each anchor's descriptor as int16, `stage.pitch` values apart."""
    count, anchors = stage.watched, pointer(stage.anchors, np.int32)
    zoom, cells, span = stage.zoom, stage.cells, 2 * stage.cells + 2
    source, length = view(pyramid, frame[0], frame[1] * (1 / zoom)), cells * cells * CHANNELS
    columns, blocks = pointer(work, np.float32), pointer(at(work, 3 * 4 * _SUMS), np.float32)
    sums, earlier, gain = at(columns, _SUMS), at(columns, 2 * _SUMS), 0.0
    store(sums, length, splat(np.float32(0), 8))  # the last vector may reach past a descriptor
    store(earlier, length, splat(np.float32(0), 8))
    left, top, right, bottom = 1 << 20, 1 << 20, -(1 << 20), -(1 << 20)
    for point in range(count):
        x, y = _corner(local[anchors[point]], zoom, cells)
        left, right = min(left, math.floor(x)), max(right, math.floor(x))
        top, bottom = min(top, math.floor(y)), max(bottom, math.floor(y))
    width, height = right - left + span, bottom - top + span
    shared = width * height <= count * span * span
    if not shared:
        width = height = span
    for point in range(count + 1):  # each gain has a whole turn to arrive in
        known = gain
        if point < count:
            x, y = _corner(local[anchors[point]], zoom, cells)
            column, row = math.floor(x), math.floor(y)
            if not shared:
                left, top = column, row
            if point == 0 or not shared:
                _blocks(source, pyramid.pairs, left, top, width, height, blocks)
            first = at(blocks, ((row - top) * width + column - left) * CHANNELS)
            x, y, pitch = x - column, y - row, width * CHANNELS
            if cells == 4:  # a constant lets LLVM lay the loops out flat
                gain = _pool_usual(first, pitch, x, y, 4, columns, sums)
            else:
                gain = _pool_any(first, pitch, x, y, cells, columns, sums)
        if point:
            _normalise(earlier, known, length, at(out, (point - 1) * stage.pitch))
        sums, earlier = earlier, sums
