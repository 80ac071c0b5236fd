"""The grey pyramid round one shape, and bilinear sampling of its levels onto rotated grids.

Sampling is in integers, so that every processor gives the same values.
"""

import functools
import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..pixels import Levels, to_bytes, to_grey
from ..records import Array

LEVELS = 4
COARSER_AT = 1.7  # read the next level once samples lie this many pixels apart
DENSE_STEP = 8  # up to this step, a patch pixel averages every image pixel under it
TAPS = 16  # beyond it, this many: one in each sixteenth of the rows and of the columns
TAP_UNITS = 2 * TAPS * TAPS  # to a step, in which `TAP_PLACES` are counted


def _tap_places() -> Array:
    """(TAPS, 2), down and across. They are unevenly spaced, or fine stripes would alias."""
    bands = np.arange(TAPS)[:, None] * np.array([1, 7]) % TAPS
    return 2 * (TAPS * bands + (7 * bands + 3) % TAPS) + 1


TAP_PLACES = _tap_places()


@dataclass(frozen=True)
class Window:
    """A square of `side` patch pixels, each `step` image pixels wide."""

    left: int
    top: int
    step: int
    side: int

    @classmethod
    def around(cls, centre: complex, size: float, reach: float, zoom: float) -> "Window":
        """Cover `reach` sizes to each side, with a size spanning at least `zoom` pixels if able."""
        step = max(1, int(size / zoom + 1e-6))
        side = max(32, 8 * math.ceil(reach * size / step / 4 - 1e-6))
        half = side * step // 2
        left, top = math.floor(centre.real + 1e-6), math.floor(centre.imag + 1e-6)
        return cls(left - half, top - half, step, side)

    @property
    def origin(self) -> complex:
        """Where the centre of the first patch pixel lies in the image."""
        return complex(self.left, self.top) + (self.step - 1) / 2 * (1 + 1j)


class Pyramid:
    """A patch and its halvings, each made when it is first read."""

    def __init__(self, image: Array, window: Window, stretch: bool = False) -> None:
        self.window, patch = window, crop(image, window)
        levels = Levels.between(int(patch.min()), int(patch.max())) if stretch else Levels()
        self._greys = [levels(patch)]
        self._paired: dict[int, Array] = {}

    def view(self, centre: complex, pixel: complex) -> tuple[Array, complex, complex]:
        """The level to read for samples `pixel` apart, with both arguments in its coordinates."""
        centre = (centre - self.window.origin) / self.window.step
        pixel = pixel / self.window.step
        level = 0
        while level < LEVELS - 1 and abs(pixel) >= COARSER_AT:
            centre, pixel, level = centre / 2 - (0.25 + 0.25j), pixel / 2, level + 1
        while len(self._greys) <= level:
            rows = self._greys[-1][::2].astype(np.uint16) + self._greys[-1][1::2]
            self._greys.append(((rows[:, ::2] + rows[:, 1::2] + 2) >> 2).astype(np.uint8))
        if level not in self._paired:
            self._paired = {level: paired(self._greys[level])}
        return self._paired[level], centre, pixel


def crop(image: Array, window: Window) -> Array:
    """The window's grey uint8 pixels, from an (H, W, C) image whose edges repeat outwards."""
    step, side = window.step, window.side
    if step <= DENSE_STEP:
        grey = _grey_region(image, window.left, window.top, side * step)
        if step > 1:
            rows = reduce(np.add, (grey[offset::step] for offset in range(step)))
            grey = reduce(np.add, (rows[:, offset::step] for offset in range(step)))
        count = step * step
    else:
        grey, count = reduce(np.add, (_grey_tap(image, window, tap) for tap in range(TAPS))), TAPS
    if image.dtype != np.uint8:
        return to_bytes(grey / count)
    return (grey if count == 1 else (grey + count // 2) // count).astype(np.uint8)


def _grey_region(image: Array, left: int, top: int, side: int) -> Array:
    (rows, y0, y1), (columns, x0, x1) = map(_overlap, (top, left), (side, side), image.shape[:2])
    grey = to_grey(image[rows, columns])
    if grey.shape == (side, side):
        return grey
    out = np.empty((side, side), grey.dtype)  # np.pad takes several times as long
    out[y0:y1, x0:x1], out[y0:y1, :x0], out[y0:y1, x1:] = grey, grey[:, :1], grey[:, -1:]
    out[:y0], out[y1:] = out[y0], out[y1 - 1]
    return out


def _overlap(first: int, side: int, length: int) -> tuple[slice, int, int]:
    """The image's part of a span, or else its nearest pixel; and where that lies in the span."""
    start, last = (min(max(end, 0), length - 1) for end in (first, first + side - 1))
    place = min(max(start - first, 0), side - 1)
    return slice(start, last + 1), place, place + last + 1 - start


def _grey_tap(image: Array, window: Window, tap: int) -> Array:
    cells = np.arange(window.side) * window.step
    down, across = TAP_PLACES[tap] * window.step // TAP_UNITS
    rows = np.clip(window.top + down + cells, 0, image.shape[0] - 1)
    columns = np.clip(window.left + across + cells, 0, image.shape[1] - 1)
    return to_grey(image[rows[:, None], columns])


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
