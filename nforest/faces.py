"""Geometry of fitted faces: head pose, and aligned crops for recognition models."""

from typing import Any

import numpy as np

from .data.face_depth import DEPTH
from .data.schemes import IBUG68
from .runtime.frames import as_complex, fit_frame
from .runtime.inputs import as_image
from .runtime.records import Array
from .runtime.result import Landmarks
from .runtime.scheme import Scheme

# The rigid points that give the pose, on a frontal face one wide: the 68-point number, x and y.
# Each also stands for its mirror image. They are rounded means of 300-W's training labels.
_HALF_FACE = {
    0: (-0.5, -0.26),
    1: (-0.5, -0.12),
    8: (0.0, 0.53),
    17: (-0.41, -0.35),
    21: (-0.08, -0.38),
    27: (0.0, -0.28),
    30: (0.0, -0.02),
    31: (-0.1, 0.04),
    33: (0.0, 0.07),
    36: (-0.3, -0.27),
    39: (-0.13, -0.25),
    48: (-0.19, 0.2),
}
# Where ArcFace-style recognisers expect the eyes, nose tip and mouth corners in 112 pixels.
_ARCFACE = np.array(
    [38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j]
)
_NOSE_AND_MOUTH = {
    "ibug68": (30, 48, 54),
    "wflw98": (54, 76, 82),
    "cofw29": (20, 22, 23),
    "aflw21": (14, 17, 19),
    "aflw19": (13, 15, 17),
}
# For other schemes, the landmark that stands for each of some of the 68.
_AS_68 = {
    "wflw98": {
        0: 0,
        1: 2,
        8: 16,
        17: 33,
        21: 37,
        27: 51,
        30: 54,
        31: 55,
        33: 57,
        36: 60,
        39: 64,
        48: 76,
    },
    "cofw29": {8: 28, 17: 0, 21: 2, 30: 20, 31: 18, 33: 21, 36: 8, 39: 10, 48: 22},
    "aflw21": {8: 20, 17: 0, 21: 2, 30: 14, 31: 13, 36: 6, 39: 8, 48: 17},
    "aflw19": {8: 18, 17: 0, 21: 2, 30: 13, 31: 12, 36: 6, 39: 8, 48: 15},
    "ibug68": {point: point for point in _HALF_FACE},
}


def _points(found: Landmarks | Array) -> tuple[Array, Scheme]:
    if isinstance(found, Landmarks):
        if found.scheme.name not in _AS_68:
            raise ValueError(
                f"this needs a whole face in a known scheme, not {found.scheme.name!r}"
            )
        return found.points.astype(float), found.scheme
    points = np.asarray(found, float)
    if points.shape[-2:] != (68, 2) or not np.isfinite(points).all():
        raise ValueError(
            f"pass a result, or 68 finite points a face, not an array of {points.shape}"
        )
    return points.reshape(-1, 68, 2), IBUG68


def head_pose(found: Landmarks | Array) -> Array:
    """(N, 3) yaw, pitch and roll in degrees, from a result or from (N, 68, 2) points.

    All are 0 for an upright face that looks at the camera. Positive yaw looks to the image's left,
    as in AFLW2000; positive pitch looks up; positive roll leans clockwise in the image. The head
    rolls first, then yaws, then pitches, about the camera's axes.
    """
    points, scheme = _points(found)
    head, chosen = {}, _AS_68[scheme.name]
    for point, own in chosen.items():
        x, y = _HALF_FACE[point]
        head[own] = (x, y, -DEPTH[point])  # z points away from the camera
        head[(scheme.mirror or ())[own]] = (-x, y, -DEPTH[point])
    model, seen = np.array(list(head.values())), points[:, list(head)]
    camera = np.linalg.pinv(model - model.mean(0)) @ (seen - seen.mean(1, keepdims=True))
    left, _, right = np.linalg.svd(camera.transpose(0, 2, 1), full_matrices=False)
    x_row, y_row = (left @ right).transpose(1, 0, 2)
    yaw = np.arcsin(np.clip(x_row[:, 2], -1, 1))
    pitch = np.arctan2(y_row[:, 2], np.cross(x_row, y_row)[:, 2])
    return np.degrees(np.stack([yaw, pitch, np.arctan2(-x_row[:, 1], x_row[:, 0])], axis=1))


def aligned_crop(
    image: Any, found: Landmarks | Array, size: int = 112, padding: float = 0.0
) -> Array:
    """(N, size, size, ...) upright faces, laid out as ArcFace-style recognisers expect.

    `padding` adds that share of the crop's width on each side.
    """
    points, scheme = _points(found)
    if size < 1 or padding <= -0.5:
        raise ValueError("size must be at least 1, and padding more than -0.5")
    shapes = as_complex(points)
    eyes = [shapes[:, scheme.groups[name]].mean(1) for name in ("right_eye", "left_eye")]
    five = np.column_stack([*eyes, shapes[:, _NOSE_AND_MOUTH[scheme.name]]])
    places = ((_ARCFACE + (0.5 + 0.5j)) / 112 + padding * (1 + 1j)) * size / (1 + 2 * padding)
    pixels = as_image(image)
    crops = [cut_out(pixels, face, places - (0.5 + 0.5j), size) for face in five]
    tail = pixels.shape[2:] if np.ndim(image) == 3 else ()
    return np.array(crops, pixels.dtype).reshape(len(crops), size, size, *tail)


def cut_out(pixels: Array, points: Array, places: Array, size: int) -> Array:
    """The square crop in which complex `points` lie nearest to `places`. Outside is black."""
    import cv2  # head pose does without it

    centre, axis = (value[0] for value in fit_frame(points - points.mean(), places))
    step, origin = 1 / axis, points.mean() - centre / axis
    corners = origin + step * size * np.array([0, 1, 1j, 1 + 1j])
    margin, limit = 2 * abs(step) + 2, np.array(pixels.shape[1::-1])
    low = np.clip([corners.real.min() - margin, corners.imag.min() - margin], 0, limit - 1).astype(
        int
    )
    high = np.clip(
        [corners.real.max() + margin, corners.imag.max() + margin], low + 1, limit
    ).astype(int)
    part: Array = pixels[low[1] : high[1], low[0] : high[0]].astype(np.float32)
    if abs(step) > 1.5:  # shrinking would alias
        part = cv2.blur(part, (int(abs(step) / 2 + 0.25) * 2 + 1,) * 2)
    matrix = np.array(
        [
            [step.real, -step.imag, origin.real - low[0]],
            [step.imag, step.real, origin.imag - low[1]],
        ]
    )
    crop = cv2.warpAffine(part, matrix, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return (crop if pixels.dtype.kind == "f" else np.rint(crop)).astype(pixels.dtype)
