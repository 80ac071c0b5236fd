"""Upright crops of faces, for recognition models."""

from typing import Any

import numpy as np

from ..runtime import limits
from ..runtime.frames import as_complex, fit_frame
from ..runtime.heads import AS_68
from ..runtime.inputs import as_image
from ..runtime.records import Array
from ..runtime.result import Shape
from .heads import as_faces

# Where ArcFace-style recognisers expect the eyes, nose tip and mouth corners in 112 pixels.
_ARCFACE = np.array(
    [38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j]
)
_ALIASING = 1.5  # of the photo's pixels to one of the crop's, from which it is shrunk first
_LARGEST = 10_000  # pixels: a crop's side


def aligned_crop(image: Any, found: Any, size: int = 112, padding: float = 0.0) -> Array:
    """(N, size, size, ...) upright faces, laid out as ArcFace-style recognisers expect.

    `found` is what `head_pose` takes, and one face out of a result gives one crop. `padding` adds
    that share of the crop's width on each side. A tracker's lost face is black.
    """
    (points, scheme, _), pixels = as_faces(found), as_image(image)
    places = laid_out((_ARCFACE + (0.5 + 0.5j)) / 112, size, padding)
    shapes, nose, corner = as_complex(points), AS_68[scheme.name][30], AS_68[scheme.name][48]
    assert scheme.mirror
    eyes = [shapes[:, scheme.groups[name]].mean(1) for name in ("right_eye", "left_eye")]
    five = np.column_stack([*eyes, shapes[:, [nose, corner, scheme.mirror[corner]]]])
    crops = np.zeros((len(five), size, size, pixels.shape[2]), pixels.dtype)
    for row in np.flatnonzero(np.isfinite(five).all(1)):
        crops[row] = cut_out(pixels, five[row], places, size)
    if pixels.shape[2] == 1 and np.ndim(image) == 2:
        crops = crops[..., 0]
    return crops[0] if isinstance(found, Shape) else crops


def laid_out(shares: Array, size: int, padding: float) -> Array:
    """Complex places in a crop's pixels, from shares of an unpadded crop's side."""
    whole = isinstance(size, int | np.integer)
    if not (whole and 1 <= size <= _LARGEST and -0.5 < padding < 100):
        raise ValueError(
            f"size must be a whole number from 1 to {_LARGEST:,}, and padding from -0.5 to 100"
        )
    return np.asarray((shares + padding * (1 + 1j)) * size / (1 + 2 * padding) - (0.5 + 0.5j))


def cut_out(pixels: Array, points: Array, places: Array, size: int) -> Array:
    """The (size, size, C) crop in which complex `points` lie nearest to `places`.

    What lies outside the photo is black.
    """
    from PIL import Image  # head pose does without it

    if not (abs(points).max() < limits.COORDINATE and abs(points - points.mean()).max() > 1e-3):
        raise ValueError("a face's points are missing, huge or all in one place: give its pixels")
    centre, axis = (value[0] for value in fit_frame(points - points.mean(), places))
    # Pillow counts from a pixel's corner, in the crop and in the photo
    step = 1 / axis
    origin = points.mean() + (0.5 + 0.5j) - (centre + (0.5 + 0.5j)) * step
    corners = origin + step * size * np.array([0, 1, 1j, 1 + 1j])
    margin, limit = 2 * abs(step) + 2, np.array(pixels.shape[1::-1])
    low = np.clip([corners.real.min() - margin, corners.imag.min() - margin], 0, limit - 1)
    high = np.clip([corners.real.max() + margin, corners.imag.max() + margin], low + 1, limit)
    (left, top), (right, bottom) = low.astype(int), high.astype(int)
    part, sides = pixels[top:bottom, left:right], np.array([right - left, bottom - top])
    shrunk = np.ceil(sides / abs(step)).astype(int) if abs(step) > _ALIASING else sides
    across = step.real, -step.imag, origin.real - left
    down = step.imag, step.real, origin.imag - top
    matrix = (np.array([across, down]) * (shrunk / sides)[:, None]).ravel().tolist()
    planes = [
        Image.fromarray(part[..., channel].astype(np.float32))
        .resize(tuple(shrunk.tolist()), Image.Resampling.BICUBIC)
        .transform((size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
        for channel in range(part.shape[2])
    ]
    crop = np.stack([np.asarray(plane) for plane in planes], axis=2)
    crop = crop.clip(min(np.nanmin(part), 0), max(np.nanmax(part), 0))  # shrinking overshoots edges
    return (crop if pixels.dtype.kind == "f" else np.rint(crop)).astype(pixels.dtype)
