"""From pixels of any depth to grey bytes, and from a dim picture to a lit one."""

import math
from typing import NamedTuple

import numpy as np

from .records import Array

DIM, LIT = 48, 192  # a picture whose greys span less than the first is stretched to the second
FEATURELESS = 3  # unless they span less than this


def grey_bytes(pixels: Array) -> Array:
    """A whole (H, W, C) image as a model would see it."""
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
