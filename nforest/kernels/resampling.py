"""The twin of `runtime.resampling`."""

import math
from typing import Any

import numpy as np

from ..runtime import resampling
from ..runtime.records import Array
from ..runtime.resampling import CONTRAST, FAINTEST, ONE, TAPS
from .jit import helper, kernel
from .pointers import at, pointer
from .vectors import convert, load, store

_COUNT = len(TAPS)
SCRATCH = 256  # bytes that `sample` works in


def resample(image: Array, origins: Array, steps: Array, height: int, width: int) -> Array:
    if image.dtype != np.uint8:
        return resampling.resample(image, origins, steps, height, width)
    out = np.empty((len(origins), height, width), np.uint8)
    _sample_each(layout(image), np.array([origins, steps], np.complex128), out)
    return out


def layout(image: Array) -> tuple[int, ...]:
    """Address, height and width, and the strides down, across and to the next colour (or 0)."""
    (height, width, channels), (down, across, colour) = image.shape, image.strides
    return image.ctypes.data, height, width, down, across, colour if channels >= 3 else 0


@kernel
def _sample_each(image: tuple[int, ...], grids: Array, out: Array) -> Array:
    memory, (count, height, width) = np.empty(SCRATCH, np.uint8), out.shape
    scratch = np.int64(memory.ctypes.data)
    for grid in range(count):
        target = pointer(np.int64(out.ctypes.data) + grid * height * width, np.uint8)
        sample(image, grids[0, grid], grids[1, grid], height, width, scratch, target)
    return memory  # numba frees an array after its last use, and pointers do not count as one


@helper
def _fixed(place: complex) -> tuple[int, int]:
    return math.floor(place.real * ONE + 0.5), math.floor(place.imag * ONE + 0.5)


@helper
def sample(
    image: Any, origin: complex, step: complex, height: int, width: int, scratch: int, out: Any
) -> None:
    (x0, y0), (a, b) = _fixed(origin + (0.5 + 0.5j)), _fixed(step)
    taps = pointer(scratch, np.int64)
    for tap in range(_COUNT):
        taps[tap], taps[_COUNT + tap] = _fixed(step * TAPS[tap])
    halving = a == 2 * ONE and b == 0 and x0 % ONE == 0 and y0 % ONE == 0
    for v in range(height):
        if halving:
            _halve_row(image, (x0 >> 16) - 1, (y0 >> 16) + 2 * v, width, at(out, v * width))
        else:
            _tap_row(image, x0 - b * v, y0 + a * v, a, b, taps, width, at(out, v * width))


@helper
def _tap_row(image: Any, x: int, y: int, a: int, b: int, taps: Any, count: int, out: Any) -> None:
    """Away from the photo's edges, a pixel's taps are placed together, as offsets in 32 bits."""
    address, height, width, down, across, colour = image
    reach, offsets = abs(a) + abs(b), pointer(at(taps, 2 * _COUNT), np.int32)
    narrow = reach < 1 << 30 and ((reach >> 16) + 2) * (abs(down) + abs(across)) < 1 << 30
    right, below = convert(load(taps, 0, 8), np.int32), convert(load(taps, _COUNT, 8), np.int32)
    for u in range(count):
        total = 16
        if narrow and reach < x < width * ONE - reach and reach < y < height * ONE - reach:
            columns, rows = (right + (x & ONE - 1)) >> 16, (below + (y & ONE - 1)) >> 16
            store(offsets, 0, columns * across + rows * down)
            nearest = pointer(address + (y >> 16) * down + (x >> 16) * across, np.uint8)
            for tap in range(_COUNT):
                total += _weighted(at(nearest, offsets[tap]), colour)
        else:
            for tap in range(_COUNT):
                column = min(max((x + taps[tap]) >> 16, 0), width - 1)
                row = address + min(max((y + taps[_COUNT + tap]) >> 16, 0), height - 1) * down
                total += _weighted(pointer(row + column * across, np.uint8), colour)
        out[u] = total >> 5
        x, y = x + a, y + b


@helper
def _weighted(pixel: Any, colour: int) -> Any:
    """Four times a pixel's grey."""
    return np.int32(pixel[0]) + 2 * np.int32(pixel[colour]) + np.int32(pixel[2 * colour])


@helper
def _halve_row(image: Any, left: int, below: int, count: int, out: Any) -> None:
    """What `_tap_row` gives where pixels cover exactly four, in rows `below - 1` and `below`."""
    address, height, width, down, across, colour = image
    upper = pointer(address + min(max(below - 1, 0), height - 1) * down, np.uint8)
    lower = pointer(address + min(max(below, 0), height - 1) * down, np.uint8)
    first = min(max((1 - left) // 2, 0), count)  # the pixels up to here lie on the left edge
    last, edge = min(max((width - left) // 2, first), count), (width - 1) * across
    before, after = (
        _mean(upper, lower, 0, colour),
        _mean(at(upper, edge), at(lower, edge), 0, colour),
    )
    for u in range(first):
        out[u] = before
    for u in range(last, count):
        out[u] = after
    inside = (left + 2 * first) * across
    _halve(at(upper, inside), at(lower, inside), across, colour, last - first, at(out, first))


@helper
def _halve(upper: Any, lower: Any, across: int, colour: int, count: int, out: Any) -> None:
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
    return np.uint16(left + right + 8) >> 4


@helper
def standardise(grey: Any, count: int) -> None:
    """In place."""
    total, spread = 0, 0
    for index in range(count):
        total += grey[index]
    mean = np.int32(np.rint(total / count))
    for index in range(count):
        spread += int(abs(grey[index] - mean))
    gain = np.float32(CONTRAST / (spread / count + FAINTEST))
    for index in range(count):
        scaled = np.int32(np.float32(np.int32(grey[index] - mean)) * gain + np.float32(128.5))
        grey[index] = min(max(scaled, np.int32(0)), np.int32(255))
