"""Draw landmarks on photos."""

from typing import Any

import cv2
import numpy as np

from .runtime.inputs import as_image
from .runtime.patch import to_bytes, without_hot_pixels
from .runtime.records import Array
from .runtime.result import Landmarks

_LOOPS = dict.fromkeys(("right_eye", "left_eye", "outer_lips", "inner_lips"), True)
# By scheme, the groups that are drawn as lines, and whether each closes on itself
_OUTLINES = {
    "ibug68": _LOOPS | dict.fromkeys(("jaw", "right_brow", "left_brow"), False),
    "mediapipe478": _LOOPS | dict.fromkeys(("outline", "right_brow", "left_brow"), True),
}
_SHIFT = 4  # OpenCV takes coordinates in sixteenths of a pixel
GREEN = (60, 230, 60)


def to_colour(image: Any) -> Array:
    """A uint8 copy with three channels."""
    pixels = as_image(image)
    pixels = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    if pixels.dtype != np.uint8:
        planes = np.moveaxis(pixels, 2, 0).astype(np.float32, order="C")
        pixels = to_bytes(np.stack([without_hot_pixels(plane) for plane in planes], axis=2))
    return np.array(np.broadcast_to(pixels, (*pixels.shape[:2], 3)), order="C")


def draw(image: Any, found: Landmarks | Array, colour: tuple[int, int, int] = GREEN) -> Array:
    """A uint8 colour copy of the image, with a result or with points (..., L, 2) drawn on it."""
    canvas = to_colour(image)
    points = found.points if isinstance(found, Landmarks) else np.asarray(found, float)
    outlines = _OUTLINES.get(found.scheme.name, {}) if isinstance(found, Landmarks) else {}
    for shape in points.reshape(-1, *points.shape[-2:]):
        known = shape[np.isfinite(shape).all(1)]
        if not len(known):
            continue
        span = min(float(np.ptp(known, axis=0).max()), 2 * max(canvas.shape))
        radius = max(1.2, span / (120 if len(shape) > 30 else 90))
        radius *= 0.55 if len(shape) > 200 else 1  # or a mesh would hide its face
        for name, closed in outlines.items() if len(known) == len(shape) else ():
            line = _fixed(shape[found.scheme.groups[name]])  # type: ignore[union-attr]
            cv2.polylines(
                canvas,
                [line],
                closed,
                colour,
                max(1, int(radius / 2)),
                cv2.LINE_AA,
                _SHIFT,
            )
        for point in _fixed(known).tolist():
            cv2.circle(canvas, point, round(radius * 2**_SHIFT), colour, -1, cv2.LINE_AA, _SHIFT)
    return canvas


def _fixed(points: Array) -> Array:
    return np.rint(np.clip(points, -1e6, 1e6) * 2**_SHIFT).astype(np.int32)


def view_of(*shapes: Array) -> Array:
    """A box round the finite points of some (L, 2) shapes, with room for their surroundings."""
    points = np.concatenate(shapes)
    low, high = np.nanmin(points, 0), np.nanmax(points, 0)
    room = max(0.2 * float((high - low).max()), 16)
    return np.concatenate([low - room, high + room])


def thumbnail(image: Any, box: Array, side: int, *shapes: Array) -> tuple[Array, list[Array]]:
    """A square picture of a box and its surroundings, and the shapes in its coordinates."""
    pixels = as_image(image)
    middle, reach = (box[:2] + box[2:]) / 2, 0.5 * max(float((box[2:] - box[:2]).max()), 2)
    low = np.clip(middle - reach, 0, np.array(pixels.shape[1::-1]) - 1).astype(int)
    high = np.maximum(middle + reach + 2, low + 1).astype(int)
    part, gain = to_colour(pixels[low[1] : high[1], low[0] : high[0]]), side / (2 * reach)
    if gain < 0.7:
        part = cv2.blur(part, (min(int(0.5 / gain), *part.shape[:2]) * 2 + 1,) * 2)
    matrix = np.c_[gain * np.eye(2), gain * (low - middle) + side / 2]
    picture = cv2.warpAffine(part, matrix, (side, side), borderValue=(40, 40, 40))
    return picture, [(shape - middle) * gain + side / 2 for shape in shapes]
