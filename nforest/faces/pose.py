"""Head pose and position, from a result or from bare points.

x is right, y down, and z away from the camera.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.pose import PUPIL_DISTANCE, Heads, angles, known_heads, transforms
from ..runtime.records import Array
from ..runtime.result import Shape
from .heads import as_faces

_WIDEST = 3.0  # the tangent of the largest angle from its axis that a camera is taken to see


def head_pose(found: Any) -> Array:
    """(N, 3) yaw, pitch and roll in degrees, from a result or from (N, 68, 2) points.

    One face out of a result gives (3,). All are 0 for an upright face that looks at the camera.
    Positive yaw looks to the image's left, as in AFLW2000; positive pitch looks up; positive roll
    leans clockwise in the image. The head rolls first, then yaws, then pitches, about the camera's
    axes. Yaw may pass 90.

    A face that a tracker has lost gets NaN. So does one whose pose a model with no head of its own,
    such as face68, cannot tell: that is most faces beyond 60 degrees of yaw. Bare points, of 68 or
    of the mesh's 478, are taken to be right.
    """
    return _each_known(found, lambda heads: angles(heads.rotation))


def head_rotation(found: Any) -> Array:
    """(N, 3, 3) matrices that turn a frontal head into each one, for drawing in 3-D.

    x is right, y down, and z away from the camera. It takes what `head_pose` takes.
    """
    return _each_known(found, lambda heads: heads.rotation)


def head_position(
    found: Any, focal_length: float, centre: Any, pupil_distance: float = PUPIL_DISTANCE
) -> Array:
    """(N, 3) millimetres from the camera to the middle between the eyes: right, down and ahead.

    Args:
        found: What `head_pose` takes.
        focal_length: In pixels. It is about the photo's width for a webcam or a phone.
        centre: Where the camera's axis meets the photo, as x and y: usually its middle.
        pupil_distance: In millimetres. The result is in proportion to it, and the default is an
            adult's average.
    """
    return head_transform(found, focal_length, centre, pupil_distance)[..., :3, 3]


def head_transform(
    found: Any, focal_length: float, centre: Any, pupil_distance: float = PUPIL_DISTANCE
) -> Array:
    """(N, 4, 4) from each head to the camera: a result's `transform`, for a camera that you know.

    It takes what `head_position` takes, and its last column is that position. Its rotation is
    against the camera's axis, and `head_rotation`'s against the line from the camera to the face.
    """
    for name, value in (("focal_length", focal_length), ("pupil_distance", pupil_distance)):
        if not 0 < value < math.inf:
            raise ValueError(f"{name} is {value!r}: give a length above 0")
    if np.shape(centre) != (2,) or not np.isfinite(centre).all():
        raise ValueError("centre must be x and y in pixels, such as (width / 2, height / 2)")

    def millimetres(heads: Heads) -> Array:
        rays = (heads.seen - centre) / focal_length
        if (abs(rays) > _WIDEST).any():
            raise ValueError(
                f"focal_length is {focal_length:g}, too short for where this face is: give pixels, "
                "which are millimetres times the photo's width over the sensor's"
            )
        return transforms(heads.body, rays, pupil_distance)

    return _each_known(found, millimetres)


def _each_known(found: Any, measure: Callable[[Heads], Array]) -> Array:
    """A measure of each head, or NaN where its pose is unknown."""
    heads = known_heads(*as_faces(found))
    assert heads
    results = heads.spread(measure(heads))
    return results[0] if isinstance(found, Shape) else results
