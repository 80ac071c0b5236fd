"""Boxes of faces, from the shipped finder alone."""

import functools
from typing import Any

import numpy as np

from .loading import load_finder
from .runtime.inputs import as_image
from .runtime.records import Array

_LONGEST = 1024  # pixels. A larger photo is searched at this size
_finder = functools.cache(load_finder)


def detect(image: Any, smallest: int = 30, longest: int = _LONGEST) -> Array:
    """(N, 4) float32 boxes of faces, as x0, y0, x1, y1 within the photo, largest first.

    It runs no landmark model, so it may be used commercially. `Model.find` is the better way to
    landmarks, as a box cannot say how a face is rolled.

    Args:
        image: Grey, RGB, BGR or RGBA; uint8, uint16 or floats.
        smallest: Faces narrower than this, at the size that `longest` gives, are missed.
        longest: The photo is searched as if shrunk until its longer side is at most this.
    """
    if not longest > 0:
        raise ValueError(f"longest is {longest!r}: give a length in pixels, above 0")
    pixels = as_image(image)
    height, width = pixels.shape[:2]
    least = max(smallest, 1) * max(1.0, max(height, width) / longest)
    found = _finder().find(pixels, smallest=least)
    found = found.take(found.sides.real >= least)
    boxes = found.boxes.clip(-0.5, np.array([width, height] * 2, np.float32) - 0.5)
    areas = (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(1)
    return np.asarray(boxes[np.argsort(-areas, kind="stable")[: np.count_nonzero(areas > 1)]])
