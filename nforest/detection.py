"""Boxes of faces, from the shipped finder alone."""

import functools
from typing import Any

import numpy as np

from .loading import load_finder
from .runtime.finder.finder import SLACK
from .runtime.finder.frozen import ALWAYS_FOUND
from .runtime.inputs import as_image
from .runtime.records import Array

_SMALLEST = 30  # pixels
_USUAL_SIDE = 1024  # by default, the smallest faces of a longer photo are left out in proportion
_finder = functools.cache(load_finder)


def detect(image: Any, smallest: float | None = None, longest: float | None = None) -> Array:
    """(N, 4) float32 boxes of faces, as x0, y0, x1, y1 within the photo, largest first.

    It runs no landmark model. `Model.find` is the better way to landmarks, as a box cannot say how
    a face is rolled.

    Args:
        image: Grey, RGB, BGR or RGBA; uint8, uint16 or floats.
        smallest: Faces narrower than this many pixels are left out. By default it is 30, and more
            in a large photo, but never over 80.
        longest: Search the photo as if it were shrunk until its longer side is at most this.
            `smallest` then counts the shrunken pixels.
    """
    if longest is not None and not longest > 0:
        raise ValueError(f"longest is {longest!r}: give a length in pixels, above 0")
    pixels = as_image(image)
    height, width = pixels.shape[:2]
    least = max(_SMALLEST if smallest is None else smallest, 1)
    if longest is not None:
        least *= max(1, max(height, width) / longest)
    elif smallest is None:
        least = min(least * max(1, max(height, width) / _USUAL_SIDE), SLACK * ALWAYS_FOUND)
    found = _finder().find(pixels, smallest=least)
    found = found.take(found.sides.real >= least)
    boxes = found.boxes.clip(-0.5, np.array([width, height] * 2, np.float32) - 0.5)
    areas = (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(1)
    return np.asarray(boxes[np.argsort(-areas, kind="stable")[: np.count_nonzero(areas > 1)]])
