"""Grey grids from a photo at any scale and angle, at a cost that does not depend on the photo."""

import numpy as np

from .pixels import to_bytes, to_grey, without_hot_pixels
from .records import Array

ONE = 1 << 16  # places are in fixed point
# Where a grid's pixel reads the photo: once in each eighth of its width, and of its height. At
# steps of 1 and 2 this is the exact mean of the pixels that it covers.
TAPS = (np.arange(8) - 3.5 + 1j * ((3 * np.arange(8) + 1) % 8 - 3.5)) / 8
CONTRAST, FAINTEST = 36, 3  # mean deviations: once standardised, and of what is mostly noise


def resample(image: Array, origins: Array, steps: Array, height: int, width: int) -> Array:
    """(N, height, width) uint8 from an (H, W, C) image, whose edges repeat outwards.

    Pixel (u, v) of grid n lies at `origins[n] + steps[n] * (u + iv)`. Of an image that is not in
    bytes, each grid is stretched from black to its own brightest pixel.
    """
    exact = image.dtype == np.uint8
    (x0, y0), (a, b) = _fixed(origins + (0.5 + 0.5j)), _fixed(steps)
    across, down = np.arange(width), np.arange(height)[:, None]
    x, y = x0 + a * across - b * down, y0 + b * across + a * down
    total: Array = np.zeros(x.shape, np.int32 if exact else np.float64)
    for tap in TAPS:
        right, below = _fixed(steps * tap)
        rows = np.clip((y + below) >> 16, 0, image.shape[0] - 1)
        pixels = image[rows, np.clip((x + right) >> 16, 0, image.shape[1] - 1)]
        for channel in (0, 1, 1, 2) if image.shape[2] >= 3 else (0, 0, 0, 0):
            total += pixels[..., channel]
    return ((total + 16) >> 5).astype(np.uint8) if exact else _stretched(total)


def _fixed(places: Array) -> Array:
    parts = np.array([places.real, places.imag])[..., None, None]
    return np.floor(parts * ONE + 0.5).astype(np.int64)


def _stretched(greys: Array) -> Array:
    if not np.isfinite(greys).all():
        raise ValueError("the image has NaN or infinite pixels: replace them")
    for grey in greys:
        _without_glints(without_hot_pixels(grey))
    greys -= greys.min((1, 2), keepdims=True, initial=0)
    return np.rint(greys / greys.max((1, 2), keepdims=True, initial=1e-30) * 255).astype(np.uint8)


def in_bytes(image: Array) -> Array:
    """A whole image that is not in bytes, as (H, W, 1) grey bytes."""
    return to_bytes(_without_glints(to_grey(image)))[..., None]


def _without_glints(grey: Array) -> Array:
    """Dim, in place, a spot that is smaller than a specimen and far brighter than all the rest.
    It would set the range, and leave the picture a few dark levels."""
    usual = np.quantile(grey[::2, ::2], 0.998)
    return np.minimum(grey, usual, out=grey) if 0 < 3 * usual < grey.max() < np.inf else grey


def standardised(greys: Array) -> Array:
    """Each (H, W) grid of bytes with a mean of 128, and much the same contrast as any other."""
    centred = greys - greys.mean((1, 2), keepdims=True).round().astype(np.int16)
    spread = np.abs(centred).mean((1, 2), keepdims=True)
    scaled = centred * (CONTRAST / (spread + FAINTEST)).astype(np.float32) + np.float32(128.5)
    return np.minimum(np.maximum(scaled, 0), 255).astype(np.uint8)
