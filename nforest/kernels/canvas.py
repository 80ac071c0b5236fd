"""The twin of `runtime.canvas`: bilinear samples of a pyramid's level, in integers."""

import math
from typing import Any

import numpy as np

from .jit import helper, rolled
from .pointers import at, pointer
from .vectors import (
    convert,
    gather,
    greater,
    interleave,
    lesser,
    load,
    pair_sums,
    pick,
    ramp,
    reinterpret,
    settled,
    store,
)

_WRAPS = 1 << 31  # a position this far out no longer fits its lane


@helper
def sample(level: Any, side: int, x: Any, y: Any) -> Any:
    """Bilinear samples at eight 16.16 positions, as grey levels times 65536."""
    x = lesser(greater(x >> 8, 0), (side - 1) * 256 - 1)
    y = lesser(greater(y >> 8, 0), (side - 1) * 256 - 1)
    index = (y >> 8) * side + (x >> 8)
    upper = convert(gather(level, index, np.uint16), np.int32)
    lower = convert(gather(at(level, side), index, np.uint16), np.int32)
    top = (upper & 255) * 256 + ((upper >> 8) - (upper & 255)) * (x & 255)
    bottom = (lower & 255) * 256 + ((lower >> 8) - (lower & 255)) * (x & 255)
    return top * 256 + (bottom - top) * (y & 255)


@rolled
def fixed(value: float) -> int:
    return math.floor(clipped(value, 16384.0) * 65536 + 0.5)


@rolled
def clipped(value: float, bound: float) -> float:
    """Within the bound, even for NaN."""
    return (value if value < bound else bound) if value > -bound else -bound


@rolled
def _extent(first: int, across: int, down: int, side: int) -> tuple[int, int]:
    """Along one axis, the pixels in which a grid's samples start. The others lie one further."""
    low = first + min(across, 0) + min(down, 0)
    high = first + max(across, 0) + max(down, 0)
    if low < -_WRAPS or high >= _WRAPS:
        low, high = -_WRAPS, _WRAPS
    return min(max(low >> 16, 0), side - 2), min(max(high >> 16, 0), side - 2)


@rolled
def warp(
    source: Any, pairs: Any, u: int, v: int, width: int, height: int, plane: int, out: Any
) -> None:
    """Sample `height` rows of 2 * `width` pixels from (u, v) on, as grey levels times 8, less 1024.

    Row r's even pixels go to plane 2 * (r % 2) of `out`, and its odd ones to the next. Planes lie
    `plane` values apart, and have rows of `width`. Behind them, it needs 24 bytes a column.

    First each pixel that will be read is paired with the one below it, in `pairs`. One load then
    fetches all four that a sample lies between. A row's places are all worked out before any is
    read, so that the loads do not wait for them.
    """
    level, side, centre, pixel = source
    a, b = fixed(pixel.real), fixed(pixel.imag)
    x0, y0 = fixed(centre.real) + u * a - v * b, fixed(centre.imag) + u * b + v * a
    run = (2 * width + 15) & -16  # whole vectors
    left, right = _extent(x0, run * a, -height * b, side)
    top, bottom = _extent(y0, run * b, height * a, side)
    inside = min(left, top) > 0 and max(right, bottom) < side - 2
    for row in range(top, bottom + 1):
        for i in range(row * side + left, row * side + right + 2, 32):
            both = interleave(load(level, i, 32), load(level, i + side, 32), 1)
            store(pairs, i, reinterpret(both ^ 128, np.int16))  # as signed bytes
    last, lanes = (side - 1) * 65536 - 1, (ramp(16) & 7) * 2 + (ramp(16) >> 3)
    places = pointer(at(out, 4 * plane), np.int32)
    for row in range(height):
        xs, ys = lanes * a + (x0 - row * b), lanes * b + (y0 + row * a)
        for column in range(0, width, 8):
            x, y = xs, ys
            if not inside:
                x, y = settled(lesser(greater(x, 0), last)), settled(lesser(greater(y, 0), last))
            x, y = x >> 8, y >> 8
            across, down = x & 255, y & 255
            store(places, 6 * column, (y >> 8) * side + (x >> 8))
            store(places, 6 * column + 16, down | down << 16)
            store(places, 6 * column + 32, (across << 16) - across + 256)
            xs, ys = xs + 16 * a, ys + 16 * b
        target = at(out, 2 * (row & 1) * plane + (row >> 1) * width)
        for column in range(0, width, 8):
            four = reinterpret(gather(pairs, load(places, 6 * column, 16), np.int32), np.int16)
            tops, shares = four << 8, reinterpret(load(places, 6 * column + 16, 16), np.int16)
            columns = tops + ((four >> 8) - (tops >> 8)) * shares
            shares = reinterpret(load(places, 6 * column + 32, 16), np.int16)
            sums = pair_sums(convert(columns, np.int32) * convert(shares, np.int32))
            greys = convert(sums >> 13, np.int16)
            store(target, column, pick(greys, 0, 1, 8))
            store(target, column + plane, pick(greys, 8, 1, 8))
