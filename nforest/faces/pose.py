"""Head pose and position, by fitting a rigid head.

x is right, y down, and z away from the camera.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..runtime.records import Array
from ..runtime.result import Shape
from .heads import as_faces, rigid_head

# A model that saw few profiles stops turning at about 55 degrees, and its confidence then falls. So
# it needs the first of these for a pose, and the second for one that is turned by over `_TURNED`.
_SURE, _SURE_IF_TURNED, _TURNED = 0.5, 0.95, 45
_WITH_PROFILES = "aflw21", "aflw19"  # schemes that are labelled up to profile
_WIDEST = 3.0  # the tangent of the largest angle from its axis that a camera is taken to see
_STEPS = 6  # of Gauss and Newton's method, which starts close
# Small changes of a pose, as matrices: of its scale, and turns about x, y and z.
_CHANGES = np.array([np.eye(3), *np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2)])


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
    return _each_known(found, lambda head, seen, rotation: _angles(rotation))


def head_rotation(found: Any) -> Array:
    """(N, 3, 3) matrices that turn a frontal head into each one, for drawing in 3-D.

    x is right, y down, and z away from the camera. It takes what `head_pose` takes.
    """
    return _each_known(found, lambda head, seen, rotation: rotation)


def head_position(
    found: Any, focal_length: float, centre: Any, pupil_distance: float = 63.0
) -> Array:
    """(N, 3) millimetres from the camera to the middle between the eyes: right, down and ahead.

    Args:
        found: What `head_pose` takes.
        focal_length: In pixels. It is about the photo's width for a webcam or a phone.
        centre: Where the camera's axis meets the photo, as x and y: usually its middle.
        pupil_distance: In millimetres. The result is in proportion to it, and the default is an
            adult's average.
    """
    for name, value in (("focal_length", focal_length), ("pupil_distance", pupil_distance)):
        if not 0 < value < math.inf:
            raise ValueError(f"{name} is {value!r}: give a length above 0")
    if np.shape(centre) != (2,) or not np.isfinite(centre).all():
        raise ValueError("centre must be x and y in pixels, such as (width / 2, height / 2)")

    def millimetres(head: Array, seen: Array, rotation: Array) -> Array:
        rays = (seen - centre) / focal_length
        if (abs(rays) > _WIDEST).any():
            raise ValueError(
                f"focal_length is {focal_length:g}, too short for where this face is: give pixels, "
                "which are millimetres times the photo's width over the sensor's"
            )
        return _position(head, rays) * pupil_distance

    return _each_known(found, millimetres)


def _each_known(found: Any, measure: Callable[[Array, Array, Array], Array]) -> Array:
    """A measure of the head, its rigid points and its rotation, or NaN where that is unknown."""
    points, scheme, confidence = as_faces(found)
    chosen, head = rigid_head(scheme.name, scheme.head)
    seen = points[:, chosen]
    rows = np.flatnonzero(np.ptp(seen, axis=1).sum(1) > 0)  # neither lost nor collapsed
    rotation = _distant_pose(head, seen[rows]).rotation
    if confidence is not None and not scheme.head:
        turned = abs(rotation[:, 0, 2]) > math.sin(math.radians(_TURNED))
        bars = np.where(turned & (scheme.name not in _WITH_PROFILES), _SURE_IF_TURNED, _SURE)
        sure = confidence[rows] >= bars
        rows, rotation = rows[sure], rotation[sure]
    values = measure(head, seen[rows], rotation)
    results = np.full((len(points), *values.shape[1:]), np.nan)
    results[rows] = values
    return results[0] if isinstance(found, Shape) else results


class _Pose(NamedTuple):
    """N poses. A point p of the body is seen at `origin + scale * (rotation @ p)[:2]`."""

    rotation: Array  # (N, 3, 3)
    scale: Array  # (N,)
    origin: Array  # (N, 2)


def _distant_pose(body: Array, seen: Array) -> _Pose:
    """The least-squares pose with no perspective.

    An affine camera can stretch the body to suit one person's proportions, and in a shallow body
    it then misreads the turn. So that is only the start.
    """
    middle, centre = body.mean(0), seen.mean(1)
    body, seen = body - middle, seen - centre[:, None]
    rotation, scale = _nearest_rotation((np.linalg.pinv(body) @ seen).swapaxes(1, 2))
    for _ in range(_STEPS):
        posed = scale[:, None, None] * rotation
        slopes = _CHANGES[:, :2] @ (posed @ body.T)[:, None]  # (N, 4, 2, P)
        slopes = slopes.reshape(len(seen), len(_CHANGES), 2 * len(body))
        gaps = seen.swapaxes(1, 2).reshape(len(seen), 1, 2 * len(body)) - slopes[:, :1]
        step = (gaps @ np.linalg.pinv(slopes, 1e-6))[:, 0]
        rotation, scale = _nearest_rotation(
            (posed + np.tensordot(step, _CHANGES, 1) @ posed)[:, :2]
        )
    return _Pose(rotation, scale, centre - scale[:, None] * (rotation @ middle)[:, :2])


def _nearest_rotation(cameras: Array) -> tuple[Array, Array]:
    """Rotations and scales, for (N, 2, 3) cameras."""
    left, gains, right = np.linalg.svd(cameras, full_matrices=False)
    rows = left @ right
    return np.concatenate([rows, np.cross(rows[:, :1], rows[:, 1:])], 1), gains.mean(1)


def _position(body: Array, rays: Array) -> Array:
    """(N, 3): where the body's origin is, for a pinhole camera that sees x / z and y / z as `rays`.

    Each round undoes the perspective that the last pose implies (DeMenthon and Davis's POSIT).
    """
    depths = np.ones((*rays.shape[:2], 1))
    for _ in range(12):
        pose = _distant_pose(body, rays * depths)
        depths = 1 + pose.scale[:, None, None] * (body @ pose.rotation[:, 2, :, None])
    return np.column_stack([pose.origin, np.ones(len(rays))]) / pose.scale[:, None]


def _angles(rotation: Array) -> Array:
    """(N, 3) degrees of yaw, pitch and roll. Each rotation has two such triples.

    Yaw stays within 90 degrees unless the head faces sideways and away.
    """
    x, y, z = rotation[:, :, 2].T
    yaw, sign = np.arcsin(np.clip(x, -1, 1)), np.where((z < 0) & (abs(x) > abs(y)), -1, 1)
    yaw = np.where(sign < 0, np.copysign(np.pi, x) - yaw, yaw)
    roll = np.arctan2(-sign * rotation[:, 0, 1], sign * rotation[:, 0, 0])
    return np.degrees(np.stack([yaw, np.arctan2(sign * y, sign * z), roll], axis=1))
