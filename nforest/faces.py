"""Geometry of fitted faces: head pose and position, and aligned crops for recognition models."""

import functools
import math
from typing import Any

import numpy as np

from . import rigid
from .data.face_depth import DEPTH
from .data.schemes import IBUG68, MEDIAPIPE478, SCHEMES
from .runtime.frames import as_complex, fit_frame
from .runtime.inputs import as_image
from .runtime.records import Array
from .runtime.result import Landmarks
from .runtime.scheme import Scheme

# The rigid points that give the pose, on a frontal face one wide: the 68-point number, x and y.
# Each also stands for its mirror image. They are rounded means of 300-W's training labels, and
# serve only models that have no head of their own.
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
    "mediapipe478": (4, 61, 291),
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
    "mediapipe478": {
        8: 152,
        17: 70,
        21: 107,
        27: 168,
        30: 4,
        31: 98,
        33: 2,
        36: 33,
        39: 133,
        48: 61,
    },
}
# In a model's own head, the landmarks that expressions move least. Each stands for its mirror too.
_RIGID = {
    "ibug68": [17, 19, 21, 27, 28, 29, 30, 31, 32, 33, 36, 39],
    "mediapipe478": [10, 151, 67, 54, 162, 127, 234, 93, 116, 117, 119, 123, 33, 133]
    + [168, 6, 197, 195, 5, 4, 2, 98],
}
_WIDEST = (
    3.0  # the tangent of the largest angle from the axis that a pinhole camera is taken to see
)
_MESH = len(MEDIAPIPE478)


def _points(found: Landmarks | Array) -> tuple[Array, Scheme]:
    if isinstance(found, Landmarks):
        if found.scheme.name not in _AS_68:
            raise ValueError(
                f"this needs a whole face in a known scheme, not {found.scheme.name!r}"
            )
        return found.points.astype(float), found.scheme
    points = np.asarray(found, float)
    if points.shape[-2:] not in ((68, 2), (_MESH, 2)) or not np.isfinite(points).all():
        raise ValueError(
            f"pass a result, or 68 finite points a face (or a mesh's {_MESH}), not an array of "
            f"{points.shape}"
        )
    scheme = MEDIAPIPE478 if points.shape[-2] == _MESH else IBUG68
    return points.reshape(-1, len(scheme), 2), scheme


@functools.lru_cache(8)
def _head(name: str, own: tuple[tuple[float, ...], ...] | None) -> tuple[list[int], Array]:
    """Rigid landmarks, and their places from between the eyes, whose centres are 1 apart."""
    mirror = SCHEMES[name].mirror or ()
    places: dict[int, tuple[float, ...]] = {}
    if own is None:
        for point, landmark in _AS_68[name].items():
            x, y = _HALF_FACE[point]
            places[landmark], places[mirror[landmark]] = (
                (x, y, -DEPTH[point]),
                (-x, y, -DEPTH[point]),
            )
    else:
        half = _RIGID.get(name, _AS_68[name].values())
        places = {point: own[point] for one in half for point in (one, mirror[one])}
    corners = [_AS_68[name][point] for point in (36, 39)]
    right, left = (
        np.mean([places[c] for c in eye], 0) for eye in (corners, [mirror[c] for c in corners])
    )
    head = np.array(list(places.values()))
    return list(places), (head - (left + right) / 2) / np.linalg.norm(left - right)


def _each_known(fit: Any, seen: Array, *shape: int) -> Array:
    """A tracker's lost face has NaN for points, and gets NaN."""
    results, known = np.full((len(seen), *shape), np.nan), np.isfinite(seen).all((1, 2))
    results[known] = fit(seen[known])
    return results


def head_rotation(found: Landmarks | Array) -> Array:
    """(N, 3, 3) matrices that turn a frontal head into each one, for drawing in 3-D.

    x is right, y down, and z away from the camera. It takes what `head_pose` takes.
    """
    points, scheme = _points(found)
    chosen, head = _head(scheme.name, scheme.head)
    fit = rigid.rotation if scheme.head else rigid.affine_rotation
    return _each_known(lambda seen: fit(head, seen), points[:, chosen], 3, 3)


def head_pose(found: Landmarks | Array) -> Array:
    """(N, 3) yaw, pitch and roll in degrees, from a result or from (N, 68, 2) points.

    All are 0 for an upright face that looks at the camera. Positive yaw looks to the image's left,
    as in AFLW2000; positive pitch looks up; positive roll leans clockwise in the image. The head
    rolls first, then yaws, then pitches, about the camera's axes.

    A result is fitted with its model's own head, if that has one, and its yaw may then pass 90.
    Bare points, of 68 or of the mesh's 478, get a head that was measured on 300-W. A face that a
    tracker has lost gets NaN.
    """
    own = isinstance(found, Landmarks) and bool(found.scheme.head)
    return rigid.angles(head_rotation(found), past_profile=own)


def head_position(
    found: Landmarks | Array, focal_length: float, centre: Any, pupil_distance: float = 63.0
) -> Array:
    """(N, 3) millimetres from the camera to the middle between the eyes: right, down and ahead.

    Args:
        found: What `head_pose` takes.
        focal_length: In pixels. It is about the photo's width for a webcam or a phone.
        centre: Where the camera's axis meets the photo, as x and y: usually its middle.
        pupil_distance: In millimetres. The result is in proportion to it, and the default is an
            adult's average.
    """
    points, scheme = _points(found)
    for name, value in (("focal_length", focal_length), ("pupil_distance", pupil_distance)):
        if not 0 < value < math.inf:
            raise ValueError(f"{name} is {value!r}: give a length above 0")
    if np.shape(centre) != (2,) or not np.isfinite(centre).all():
        raise ValueError("centre must be x and y in pixels, such as (width / 2, height / 2)")
    chosen, head = _head(scheme.name, scheme.head)
    rays = (points[:, chosen] - centre) / focal_length
    if (abs(rays) > _WIDEST).any():
        raise ValueError(
            f"focal_length is {focal_length:g}, too short for where this face is: give pixels, "
            "which are millimetres times the photo's width over the sensor's"
        )
    return _each_known(lambda seen: rigid.position(head, seen), rays, 3) * pupil_distance


def aligned_crop(
    image: Any, found: Landmarks | Array, size: int = 112, padding: float = 0.0
) -> Array:
    """(N, size, size, ...) upright faces, laid out as ArcFace-style recognisers expect.

    `padding` adds that share of the crop's width on each side. A tracker's lost face is black.
    """
    points, scheme = _points(found)
    if size < 1 or padding <= -0.5:
        raise ValueError("size must be at least 1, and padding more than -0.5")
    shapes = as_complex(points)
    eyes = [shapes[:, scheme.groups[name]].mean(1) for name in ("right_eye", "left_eye")]
    five = np.column_stack([*eyes, shapes[:, _NOSE_AND_MOUTH[scheme.name]]])
    places = ((_ARCFACE + (0.5 + 0.5j)) / 112 + padding * (1 + 1j)) * size / (1 + 2 * padding)
    pixels = as_image(image)
    tail = pixels.shape[2:] if np.ndim(image) == 3 else ()
    crops = np.zeros((len(five), size, size, *tail), pixels.dtype)
    for row in np.flatnonzero(np.isfinite(five).all(1)):
        crops[row] = cut_out(pixels, five[row], places - (0.5 + 0.5j), size).reshape(
            crops.shape[1:]
        )
    return crops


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
