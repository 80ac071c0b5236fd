"""Bilinear sampling of a pyramid level onto rotated grids, in integers that every CPU shares."""

import functools
import math
from typing import Any

import numpy as np

from .records import Array

GAIN = 8  # a canvas holds grey levels times this
# numpy is quicker with arrays than with Python's numbers, and multiplies faster than it shifts.
_BYTE, _FRACTION = np.array(8, np.int32), np.array(255, np.int32)
_WHOLE, _LOW, _HALF, _SPARE = (np.array(value, np.uint16) for value in (256, 255, 8, 13))


def fixed(value: float) -> int:
    """16.16 fixed point, clipped to what 32 bits hold."""
    return math.floor(min(max(value, -16384.0), 16384.0) * 65536 + 0.5)


def warp(
    level: Array, centre: complex, pixel: complex, corner: Any, width: int, height: int
) -> Array:
    """Sample int16 canvases of `width` x `height` blocks, each of 2 x 2 pixels.

    Canvas pixel (u, v) lies at `centre + pixel * (u + iv)` in the level, whose edges repeat.
    `corner` is the first pixel: u and v as whole numbers, or as an array of R each. The result is
    (2, 2, R * height * width): the pixel's row and column within its block come first.
    """
    a, b = fixed(pixel.real), fixed(pixel.imag)
    u, v = corner
    x, y = fixed(centre.real) + a * u - b * v, fixed(centre.imag) + b * u + a * v
    firsts = np.array([x, x + a, x - b, x + a - b, y, y + b, y + a, y + b + a]).astype(np.int32)
    steps = np.array([a, b, -b, a], np.int32).reshape(4, 1, 1)
    lines = steps * _evens(max(width, height))
    blocks = lines[:2, :, :width] + lines[2:, :, :height].swapaxes(1, 2)
    places = (firsts.reshape(2, -1, 1) + blocks.reshape(2, 1, -1)).reshape(2, 2, 2, -1)
    places >>= _BYTE
    right, down, last = 2 * width - 1, 2 * height - 1, _last(level)
    alone = type(x) is int
    if not (
        alone and _within(x, a * right, -b * down, last) and _within(y, b * right, a * down, last)
    ):
        places.clip(np.int32(0), np.int32(last), places)
    greys = _interpolated(level, places)
    greys >>= _SPARE
    return greys.astype(np.int16)


@functools.lru_cache(256)
def _evens(count: int) -> Array:
    return np.arange(0, 2 * count, 2, np.int32)


def _within(first: int, across: int, down: int, last: int) -> bool:
    """Whether a grid's four corners lie from 0 to `last`, along one axis."""
    ends = first, first + across, first + down, first + across + down
    return min(ends) >= 0 and max(ends) >> 8 <= last


def _last(level: Array) -> int:
    """The furthest place that is read, in 256ths of a pixel."""
    return (len(level) - 1) * 256 - 1


def paired(grey: Array) -> Array:
    """A level as `sample` reads it: each pixel in 16 bits, with the one below in the upper half."""
    pairs = np.zeros(grey.shape, np.uint16)
    pairs[:-1] = grey[1:]
    pairs *= _WHOLE
    pairs |= grey
    return pairs


def sample(level: Array, x: Array, y: Array) -> Array:
    """Grey levels times 65536, at int32 positions in 16.16 fixed point."""
    places = np.array([x, y])
    places >>= _BYTE
    return _interpolated(level, places.clip(np.int32(0), np.int32(_last(level)), places))


def _interpolated(level: Array, places: Array) -> Array:
    """The same, from x and y in 256ths of a pixel, which lie inside. Overwrites `places`."""
    pairs = _pairs(level, places >> _BYTE)
    places &= _FRACTION
    tops = pairs & _LOW
    pairs >>= _HALF
    columns = _blend(tops, pairs, places[1].astype(np.uint16)).astype(np.uint32)
    return _blend(columns[0], columns[1], places[0].view(np.uint32))


def _pairs(level: Array, pixels: Array) -> Array:
    """What the level holds at whole x and y, and one to the right. Overwrites `pixels`."""
    index, flat, pairs = pixels[1], level.ravel(), np.empty(pixels.shape, np.uint16)
    index *= np.array(len(level), np.int32)
    index += pixels[0]
    index = index.astype(np.intp)
    flat.take(index, out=pairs[0], mode="wrap")  # the fastest mode
    flat[1:].take(index, out=pairs[1], mode="wrap")
    return pairs


def _blend(first: Array, second: Array, share: Array) -> Array:
    """256 times the value `share` / 256 of the way from `first` to `second`. Overwrites both."""
    second -= first
    second *= share
    first *= _WHOLE
    second += first
    return second
