"""Bilinear sampling of a pyramid level onto rotated grids, in integers that every CPU shares."""

import math

import numpy as np

from .records import Array

GAIN = 8  # a canvas holds grey levels times this
# numpy is quicker with arrays than with Python's numbers, and multiplies faster than it shifts.
_BYTE, _FRACTION = np.array(8, np.int32), np.array(255, np.int32)
_WHOLE, _LOW, _HALF = (np.array(value, np.uint32) for value in (256, 0xFFFF, 16))


def fixed(value: float) -> int:
    """16.16 fixed point, clipped to what 32 bits hold."""
    return math.floor(min(max(value, -16384.0), 16384.0) * 65536 + 0.5)


def warp(
    level: Array, centre: complex, pixel: complex, corners: Array, width: int, height: int
) -> Array:
    """Sample (R, height, width) int16 canvases, whose first pixels are `corners` (R, 2).

    Canvas pixel (u, v) lies at `centre + pixel * (u + iv)` in the level, whose edges repeat.
    """
    a, b = fixed(pixel.real), fixed(pixel.imag)
    steps = np.array([[a, b], [-b, a], [fixed(centre.real), fixed(centre.imag)]])
    firsts = (corners @ steps[:2] + steps[2]).T.astype(np.int32)[:, :, None, None]
    across, down = steps[:2, :, None, None, None].astype(np.int32) * np.arange(
        max(width, height), dtype=np.int32
    )
    places = (firsts + across[..., :width]) + down[..., :height].swapaxes(2, 3)
    greys = sample(level, places[0], places[1])
    greys >>= np.uint32(13)
    return greys.astype(np.int16)


def paired(grey: Array) -> Array:
    """A level as `sample` reads it: each pixel in 32 bits, with the next in the upper half."""
    pairs = grey.astype(np.uint32).ravel()
    pairs[:-1] |= pairs[1:] * np.uint32(1 << 16)
    return pairs.reshape(grey.shape)


def sample(level: Array, x: Array, y: Array) -> Array:
    """Grey levels times 65536, at int32 positions in 16.16 fixed point. Overwrites `x` and `y`."""
    side, last = len(level), (len(level) - 1) * 256 - 1
    for coordinate in (x, y):
        coordinate >>= _BYTE
        if coordinate.view(np.uint32).max() > last:
            np.clip(coordinate, np.int32(0), np.int32(last), out=coordinate)
    index = y >> _BYTE
    index *= np.int32(side)
    index += x >> _BYTE
    index = index.astype(np.intp)
    x &= _FRACTION
    y &= _FRACTION
    flat = level.ravel()
    top, bottom = (row.take(index, mode="wrap") for row in (flat, flat[side:]))  # the fastest mode
    columns = _blend(top, bottom, y.view(np.uint32))
    return _blend(columns & _LOW, columns >> _HALF, x.view(np.uint32))


def _blend(first: Array, second: Array, share: Array) -> Array:
    """256 times the value `share` / 256 of the way from `first` to `second`. Overwrites both."""
    second -= first
    second *= share
    first *= _WHOLE
    second += first
    return second
