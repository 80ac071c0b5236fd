"""The grey pyramid round one shape: the only code that reads the user's pixels."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from .canvas import paired
from .records import Array

LEVELS = 4
COARSER_AT = 1.7  # read the next level once samples lie this many pixels apart
DENSE_STEP = 8  # up to this step, a patch pixel averages every image pixel under it
TAPS = 16  # beyond it, this many: one in each sixteenth of the rows and of the columns
DIM, LIT = 48, 192  # a picture whose greys span less than the first is stretched to the second
FEATURELESS = 3  # unless they span less than this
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


def grey_bytes(pixels: Array) -> Array:
    """A whole (H, W, C) image as `crop` would see it."""
    grey = to_grey(pixels)
    return grey.astype(np.uint8) if pixels.dtype == np.uint8 else to_bytes(grey)


def to_grey(pixels: Array) -> Array:
    """Red and blue weigh alike, so RGB and BGR give the same grey. Alpha is ignored."""
    exact = pixels.dtype == np.uint8
    wide = np.uint16 if exact else np.float64
    if pixels.shape[2] < 3:
        grey = pixels[..., 0].astype(wide)
        return grey if exact else without_hot_pixels(grey)
    total: Array = pixels[..., 1].astype(wide)
    total += total
    total += pixels[..., 0]
    total += pixels[..., 2]
    if not exact:
        return without_hot_pixels(total / 4)
    total += 2
    total >>= 2
    return total


def without_hot_pixels(grey: Array) -> Array:
    """Give lone pixels that are far beyond all others the median of their neighbours, in place.

    One of them would set the range for `to_bytes`, and leave the picture a few dark levels.
    """
    sizes, few = np.abs(grey), 8 + grey.size // 200
    top = float(sizes.max())
    if not 0 < top < math.inf or grey.size < 8 * few or np.count_nonzero(sizes > top / 2) > few:
        return grey
    rows, columns = np.nonzero(sizes > 2 * np.partition(sizes, -few, axis=None)[-few])
    steps = np.arange(-2, 3)
    down = _mirrored(rows[:, None] + steps, grey.shape[0])[:, :, None]
    across = _mirrored(columns[:, None] + steps, grey.shape[1])[:, None, :]
    usual = np.median(grey[down, across], axis=(1, 2)) if len(rows) else np.empty(0)
    hot = sizes[rows, columns] > 3 * np.abs(usual)
    grey[rows[hot], columns[hot]] = usual[hot]
    return grey


def _mirrored(places: Array, length: int) -> Array:
    return np.asarray(abs(length - 1 - abs(length - 1 - abs(places))) % length)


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


def to_bytes(grey: Array) -> Array:
    """Scale to 0-255 from the smallest usual range that holds the values: 0-1, or 8 to 16 bits."""
    low, high = min(float(grey.min()), 0.0), float(grey.max())
    if not math.isfinite(high - low):
        raise ValueError("the image has NaN or infinite pixels where it is read: replace them")
    span = high - low
    full = next((top for top in (1, 255, 1023, 4095, 16383, 65535) if span <= top * 1.001), span)
    if span < full / 16 and span > 0:  # too dim for that range: keep its detail
        full = span * 4
    return np.rint(np.minimum((grey - low) * (255 / full), 255)).astype(np.uint8)


class Levels(NamedTuple):
    """Stretches a dim picture: a grey becomes `gain * (grey - black)`."""

    black: int = 0
    gain: int = 1

    @classmethod
    def between(cls, black: int, white: int) -> "Levels":
        return cls(black, LIT // (white - black)) if FEATURELESS <= white - black < DIM else cls()

    def __call__(self, greys: Array) -> Array:
        if self.gain == 1:
            return greys
        return (self.gain * (greys.astype(np.int16) - self.black)).clip(0, 255).astype(np.uint8)
