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


def paired(grey: Array) -> Array:
    """A level as `sample` reads it: each pixel in 32 bits, with the next in the upper half."""
    pairs = grey.astype(np.uint32).ravel()
    pairs[:-1] |= pairs[1:] << np.uint32(16)
    return pairs.reshape(grey.shape)


def sample(level: Array, x: Array, y: Array) -> Array:
    """Grey levels times 65536, at int32 positions in 16.16 fixed point. Overwrites `x` and `y`."""
    side, last = len(level), (len(level) - 1) * 256 - 1
    for coordinate in (x, y):
        coordinate >>= 8
        if coordinate.view(np.uint32).max() > last:
            np.clip(coordinate, np.int32(0), np.int32(last), out=coordinate)
    index = ((y >> 8) * side + (x >> 8)).astype(np.intp)
    x &= 255
    y &= 255
    flat = level.ravel()
    top, bottom = (row.take(index, mode="wrap") for row in (flat, flat[side:]))  # the fastest mode
    columns = _blend(top, bottom, y.view(np.uint32))
    return _blend(columns & 0xFFFF, columns >> 16, x.view(np.uint32))


def _blend(first: Array, second: Array, share: Array) -> Array:
    """256 times the value `share` / 256 of the way from `first` to `second`. Overwrites both."""
    second -= first
    second *= share
    first <<= 8
    second += first
    return second
