"""The twins of `runtime.canvas` and `runtime.orientations`."""

import math
from typing import Any

import numpy as np

from ..runtime.descriptor import FARTHEST
from ..runtime.orientations import CHANNELS, CONTRAST, FLOOR
from .jit import helper
from .patch import view
from .pointers import at, pointer
from .vectors import (
    convert,
    gather_pairs,
    greater,
    interleave,
    lesser,
    load,
    pair_sums,
    ramp,
    root,
    splat,
    store,
    total,
)

_CELL_BYTES = 8192  # the float sums of one landmark's rows and cells


def canvas_bytes(landmarks: int, cells: int) -> int:
    """Room for the largest canvas that `describe` shares, with its blocks."""
    span = 2 * cells + 1
    return (_CELL_BYTES + 32 * landmarks * span * _padded(span) + 4096) // 64 * 64


def _padded(blocks: int) -> int:
    return (blocks + 7) // 8 * 8


_whole_vectors = helper(_padded)


@helper
def sample(level: Any, side: int, x: Any, y: Any) -> Any:
    """Bilinear samples at eight 16.16 positions, as grey levels times 65536."""
    x = lesser(greater(x >> 8, 0), (side - 1) * 256 - 1)
    y = lesser(greater(y >> 8, 0), (side - 1) * 256 - 1)
    index = (y >> 8) * side + (x >> 8)
    upper = convert(gather_pairs(level, index), np.int32)
    lower = convert(gather_pairs(at(level, side), index), np.int32)
    top = (upper & 255) * 256 + ((upper >> 8) - (upper & 255)) * (x & 255)
    bottom = (lower & 255) * 256 + ((lower >> 8) - (lower & 255)) * (x & 255)
    return top * 256 + (bottom - top) * (y & 255)


@helper
def fixed(value: float) -> int:
    return math.floor(clipped(value, 16384.0) * 65536 + 0.5)


@helper
def clipped(value: float, bound: float) -> float:
    """Within the bound, even for NaN."""
    return min(value, bound) if value > -bound else -bound


@helper
def _warp(source: Any, u: int, v: int, width: int, height: int, stride: int, out: Any) -> None:
    level, side, centre, pixel = source
    a, b = fixed(pixel.real), fixed(pixel.imag)
    x0, y0 = fixed(centre.real) + u * a, fixed(centre.imag) + u * b
    for row in range(height):
        x, y = ramp(8) * a + (x0 - (v + row) * b), ramp(8) * b + (y0 + (v + row) * a)
        for column in range(0, width, 8):
            store(out, row * stride + column, convert(sample(level, side, x, y) >> 13, np.int16))
            x, y = x + 8 * a, y + 8 * b


@helper
def _channels(row: Any, stride: int) -> Any:
    """The eight channels of 16 pixels."""
    x = load(row, 2, 16) - load(row, 0, 16)
    y = load(row, stride + 1, 16) - load(row, 1 - stride, 16)
    left, up = x * -1, y * -1
    wide, tall = greater(x, left), greater(y, up)
    return (
        greater(x - tall, 0),
        greater(lesser(x, y), 0),
        greater(y - wide, 0),
        greater(lesser(left, y), 0),
        greater(left - tall, 0),
        greater(lesser(left, up), 0),
        greater(up - wide, 0),
        greater(lesser(x, up), 0),
    )


@helper
def _blocks(source: Any, left: int, top: int, width: int, height: int, out: Any) -> None:
    """Fill `out` with (height, width padded, 8) block sums. The canvas lies behind them."""
    pitch = _whole_vectors(width)
    canvas, stride = at(out, height * pitch * CHANNELS), 2 * pitch + 8
    _warp(source, 2 * left - 1, 2 * top - 1, 2 * width + 2, 2 * height + 2, stride, canvas)
    for row in range(height):
        for column in range(0, pitch, 8):
            first = at(canvas, (2 * row + 1) * stride + 2 * column)
            a, b = _channels(first, stride), _channels(at(first, stride), stride)
            c01 = interleave(pair_sums(a[0] + b[0]), pair_sums(a[1] + b[1]), 1)
            c23 = interleave(pair_sums(a[2] + b[2]), pair_sums(a[3] + b[3]), 1)
            c45 = interleave(pair_sums(a[4] + b[4]), pair_sums(a[5] + b[5]), 1)
            c67 = interleave(pair_sums(a[6] + b[6]), pair_sums(a[7] + b[7]), 1)
            block = interleave(interleave(c01, c23, 2), interleave(c45, c67, 2), 4)
            store(out, (row * pitch + column) * CHANNELS, block)


@helper
def _floats(blocks: Any, index: int) -> Any:
    return convert(convert(load(blocks, index, 8), np.int32), np.float32)


@helper
def _pool(blocks: Any, pitch: int, x: float, y: float, cells: int, work: Any, out: Any) -> None:
    """One descriptor, from the blocks at its corner and its fractional offset into them."""
    span, length = 2 * cells + 1, cells * cells * CHANNELS
    sums, strength = at(work, span * CHANNELS), splat(np.float32(0), 8)
    for row in range(cells):
        upper = at(blocks, 2 * row * pitch)
        for i in range(0, span * CHANNELS, CHANNELS):
            edges = _floats(upper, i) * (1 - y) + _floats(upper, i + 2 * pitch) * y
            store(work, i, edges + _floats(upper, i + pitch))
        for column in range(cells):
            i = 2 * column * CHANNELS
            cell = load(work, i, 8) * (1 - x) + load(work, i + 16, 8) * x + load(work, i + 8, 8)
            store(sums, (row * cells + column) * CHANNELS, cell)
            strength = strength + cell
    gain = CONTRAST / (total(strength) / length + FLOOR)
    for i in range(0, length, CHANNELS):
        value = lesser(root(load(sums, i, 8) * gain) + 0.5, 255.0)
        store(out, i, convert(convert(value, np.int32), np.int16))


@helper
def _corner(local: complex, zoom: float, cells: int) -> tuple[float, float]:
    x, y = clipped(local.real * zoom, FARTHEST), clipped(local.imag * zoom, FARTHEST)
    return x / 2 + (0.25 - cells), y / 2 + (0.25 - cells)


@helper
def describe(pyramid: Any, frame: Any, local: Any, stage: Any, work: Any, out: Any) -> None:
    """Write each anchor's descriptor as int16, `stage.pitch` values apart."""
    count, anchors = stage.watched, pointer(stage.anchors, np.int32)
    zoom, cells, span = stage.zoom, stage.cells, 2 * stage.cells + 1
    source = view(pyramid, frame[0], frame[1] * (1 / zoom))
    sums, blocks = pointer(work, np.float32), pointer(at(work, _CELL_BYTES), np.int16)
    left, top, right, bottom = 1 << 20, 1 << 20, -(1 << 20), -(1 << 20)
    for point in range(count):
        x, y = _corner(local[anchors[point]], zoom, cells)
        left, right = min(left, math.floor(x)), max(right, math.floor(x) + span)
        top, bottom = min(top, math.floor(y)), max(bottom, math.floor(y) + span)
    pitch = _whole_vectors(right - left)
    shared = pitch * (bottom - top) <= count * span * (span + 2)
    if shared:
        _blocks(source, left, top, right - left, bottom - top, blocks)
    for point in range(count):
        x, y = _corner(local[anchors[point]], zoom, cells)
        column, row = math.floor(x), math.floor(y)
        if not shared:
            left, top, pitch = column, row, _whole_vectors(span)
            _blocks(source, left, top, span, span, blocks)
        first = at(blocks, ((row - top) * pitch + column - left) * CHANNELS)
        _pool(
            first, pitch * CHANNELS, x - column, y - row, cells, sums, at(out, point * stage.pitch)
        )
