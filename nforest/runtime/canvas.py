"""Bilinear sampling of a pyramid level onto rotated grids, in integers that every CPU shares."""

import math

import numpy as np

from .records import Array

GAIN = 8  # a canvas holds grey levels times this


def fixed(value: float) -> int:
    """16.16 fixed point, clipped to what 32 bits hold."""
    return math.floor(min(max(value, -16384.0), 16384.0) * 65536 + 0.5)


def warp(
    level: Array, centre: complex, pixel: complex, corners: Array, width: int, height: int
) -> Array:
    """Sample (R, height, width) int16 canvases, whose first pixels are `corners` (R, 2).

    Canvas pixel (u, v) lies at `centre + pixel * (u + iv)` in the level, whose edges repeat.
    """
    a, b = np.int32(fixed(pixel.real)), np.int32(fixed(pixel.imag))
    u = (corners[:, 0, None] + np.arange(width)).astype(np.int32)[:, None, :]
    v = (corners[:, 1, None] + np.arange(height)).astype(np.int32)[:, :, None]
    x = (u * a + np.int32(fixed(centre.real))) - v * b
    y = (u * b + np.int32(fixed(centre.imag))) + v * a
    return (sample(level, x, y) >> 13).astype(np.int16)


def sample(level: Array, x: Array, y: Array) -> Array:
    """Grey levels times 65536, at int32 positions in 16.16 fixed point. Overwrites `x` and `y`."""
    side = len(level)
    for coordinate in (x, y):
        coordinate >>= 8
        np.clip(coordinate, np.int32(0), np.int32((side - 1) * 256 - 1), out=coordinate)
    index = ((y >> 8) * side + (x >> 8)).astype(np.intp)
    x &= 255
    y &= 255
    flat = level.ravel()
    top = _blend(flat.take(index), flat[1:].take(index), x)
    bottom = _blend(flat[side:].take(index), flat[side + 1 :].take(index), x)
    return _blend(top, bottom, y)


def _blend(first: Array, second: Array, share: Array) -> Array:
    """256 times the value that lies `share` / 256 of the way from `first` to `second`."""
    start, result = first.astype(np.int32, copy=False), second.astype(np.int32, copy=False)
    result -= start
    result *= share
    start <<= 8
    result += start
    return result
