"""Fit a rigid 3-D body to its points in a photo. x is right, y down, and z away from the camera."""

from typing import NamedTuple

import numpy as np

from .runtime.records import Array

_STEPS = 6  # of Gauss and Newton's method, which starts close
# Small changes of a pose, as matrices: of its scale, and turns about x, y and z.
_CHANGES = np.array([np.eye(3), *np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2)])


class Pose(NamedTuple):
    """N poses. A point p of the body is seen at `origin + scale * (rotation @ p)[:2]`."""

    rotation: Array  # (N, 3, 3)
    scale: Array  # (N,)
    origin: Array  # (N, 2)


def affine_rotation(body: Array, seen: Array) -> Array:
    """The rotation nearest to the best affine camera, for a body (P, 3) seen at (N, P, 2)."""
    camera = np.linalg.pinv(body - body.mean(0)) @ (seen - seen.mean(1, keepdims=True))
    return _nearest_rotation(camera.swapaxes(1, 2))[0]


def _nearest_rotation(cameras: Array) -> tuple[Array, Array]:
    """Rotations and scales, for (N, 2, 3) cameras."""
    left, gains, right = np.linalg.svd(cameras, full_matrices=False)
    rows = left @ right
    return np.concatenate([rows, np.cross(rows[:, :1], rows[:, 1:])], 1), gains.mean(1)


def distant_pose(body: Array, seen: Array) -> Pose:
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
    return Pose(rotation, scale, centre - scale[:, None] * (rotation @ middle)[:, :2])


def rotation(body: Array, seen: Array) -> Array:
    return distant_pose(body, seen).rotation


def position(body: Array, rays: Array) -> Array:
    """(N, 3): where the body's origin is, for a pinhole camera that sees x / z and y / z as `rays`.

    Each round undoes the perspective that the last pose implies (DeMenthon and Davis's POSIT).
    """
    depths = np.ones((*rays.shape[:2], 1))
    for _ in range(12):
        pose = distant_pose(body, rays * depths)
        depths = 1 + pose.scale[:, None, None] * (body @ pose.rotation[:, 2, :, None])
    return np.column_stack([pose.origin, np.ones(len(rays))]) / pose.scale[:, None]


def angles(rotation: Array, past_profile: bool) -> Array:
    """(N, 3) degrees of yaw, pitch and roll. Each rotation has two such triples.

    Yaw stays within 90 degrees unless `past_profile` is set, and the body faces sideways and away.
    """
    x, y, z = rotation[:, :, 2].T
    yaw, sign = (
        np.arcsin(np.clip(x, -1, 1)),
        np.where(past_profile & (z < 0) & (abs(x) > abs(y)), -1, 1),
    )
    yaw = np.where(sign < 0, np.copysign(np.pi, x) - yaw, yaw)
    roll = np.arctan2(-sign * rotation[:, 0, 1], sign * rotation[:, 0, 0])
    return np.degrees(np.stack([yaw, np.arctan2(sign * y, sign * z), roll], axis=1))
