"""The twin of `runtime.resampling`."""

import math
from typing import Any

import numpy as np

from ..runtime import resampling
from ..runtime.records import Array
from ..runtime.resampling import ONE, TAPS
from .jit import helper, kernel
from .pointers import at, pointer

_COUNT = len(TAPS)


def resample(image: Array, origins: Array, steps: Array, height: int, width: int) -> Array:
    if image.dtype != np.uint8:
        return resampling.resample(image, origins, steps, height, width)
    out = np.empty((len(origins), height, width), np.uint8)
    layout = (image.ctypes.data, *image.shape, *image.strides)
    _resample(layout, np.array([origins, steps], np.complex128), out)
    return out


@helper
def _fixed(place: complex) -> tuple[int, int]:
    return math.floor(place.real * ONE + 0.5), math.floor(place.imag * ONE + 0.5)


@kernel
def _resample(image: tuple[int, ...], grids: Array, out: Array) -> Array:
    count, height, width = out.shape
    memory = np.empty(2 * _COUNT, np.int64)
    taps, target = pointer(np.int64(memory.ctypes.data), np.int64), np.int64(out.ctypes.data)
    for grid in range(count):
        (x0, y0), (a, b) = _fixed(grids[0, grid] + (0.5 + 0.5j)), _fixed(grids[1, grid])
        for tap in range(_COUNT):
            taps[2 * tap], taps[2 * tap + 1] = _fixed(grids[1, grid] * TAPS[tap])
        halving = a == 2 * ONE and b == 0 and x0 % ONE == 0 and y0 % ONE == 0
        first = min(max((2 - (x0 >> 16)) // 2, 0), width)  # the columns that lie inside
        last = min(max((image[2] + 1 - (x0 >> 16)) // 2, first), width)
        for v in range(height):
            row, x, y = (
                pointer(target + (grid * height + v) * width, np.uint8),
                x0 - b * v,
                y0 + a * v,
            )
            if halving:
                _halve(image, (x >> 16) - 1 + 2 * first, y >> 16, last - first, at(row, first))
                _tap(image, x, y, a, b, taps, first, row)
                _tap(image, x + a * last, y, a, b, taps, width - last, at(row, last))
            else:
                _tap(image, x, y, a, b, taps, width, row)
    return memory  # numba frees an array after its last use, and pointers do not count as one


@helper
def _tap(image: Any, x: int, y: int, a: int, b: int, taps: Any, count: int, out: Any) -> None:
    """`count` pixels of a grid's row."""
    address, height, width, channels, down, across, colour = image
    colour, reach = colour if channels >= 3 else 0, abs(a) + abs(b)
    for u in range(count):
        total = 16
        if reach < x < width * ONE - reach and reach < y < height * ONE - reach:
            for tap in range(_COUNT):
                column, row = (x + taps[2 * tap]) >> 16, (y + taps[2 * tap + 1]) >> 16
                total += _weighted(
                    pointer(address + row * down + column * across, np.uint8), colour
                )
        else:
            for tap in range(_COUNT):
                column = min(max((x + taps[2 * tap]) >> 16, 0), width - 1)
                row = min(max((y + taps[2 * tap + 1]) >> 16, 0), height - 1)
                total += _weighted(
                    pointer(address + row * down + column * across, np.uint8), colour
                )
        out[u] = total >> 5
        x, y = x + a, y + b


@helper
def _weighted(pixel: Any, colour: int) -> Any:
    """Four times a pixel's grey."""
    return np.int32(pixel[0]) + 2 * np.int32(pixel[colour]) + np.int32(pixel[2 * colour])


@helper
def _halve(image: Any, left: int, below: int, count: int, out: Any) -> None:
    """What `_tap` gives where each pixel covers exactly four, from rows `below - 1` and `below`."""
    address, height, _, channels, down, across, colour = image
    upper = pointer(address + min(max(below - 1, 0), height - 1) * down + left * across, np.uint8)
    lower = pointer(address + min(max(below, 0), height - 1) * down + left * across, np.uint8)
    colour = colour if channels >= 3 else 0
    if across == 1 and colour == 0:  # constant strides let LLVM vectorise the usual layouts
        for u in range(count):
            out[u] = _mean(at(upper, 2 * u), at(lower, 2 * u), 1, 0)
    elif across == 3 and abs(colour) == 1:
        upper, lower = at(upper, colour - 1), at(lower, colour - 1)
        for u in range(count):
            out[u] = _mean(at(upper, 6 * u), at(lower, 6 * u), 3, 1)
    else:
        for u in range(count):
            out[u] = _mean(at(upper, 2 * across * u), at(lower, 2 * across * u), across, colour)


@helper
def _mean(upper: Any, lower: Any, across: int, colour: int) -> Any:
    left = _weighted(upper, colour) + _weighted(lower, colour)
    right = _weighted(at(upper, across), colour) + _weighted(at(lower, across), colour)
    return (left + right + 8) >> 4
