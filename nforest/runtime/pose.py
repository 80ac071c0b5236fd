"""Head pose and position, by fitting a rigid head.

x is right, y down, and z away from the camera.
"""

import math
from typing import NamedTuple

import numpy as np

from .heads import rigid_head
from .records import Array
from .scheme import Scheme

PUPIL_DISTANCE = 63.0  # millimetres: an adult's average
# A model that saw few profiles stops turning at about 55 degrees, and its confidence then falls. So
# it needs the first of these for a pose, and the second for one that is turned by over `TURNED`.
_SURE, _SURE_IF_TURNED, TURNED = 0.5, 0.95, 45
_WITH_PROFILES = "aflw21", "aflw19"  # schemes that are labelled up to profile
_STEPS = 6  # of Gauss and Newton's method, which starts close
_ROUNDS = 8  # of undoing perspective, each with one more step
# Small changes of a pose, as matrices: of its scale, and turns about x, y and z.
_CHANGES = np.array([np.eye(3), *np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2)])


class Pose(NamedTuple):
    """N poses. A point p of the body is seen at `origin + scale * (rotation @ p)[:2]`."""

    rotation: Array  # (N, 3, 3)
    scale: Array  # (N,)
    origin: Array  # (N, 2)


class Heads(NamedTuple):
    """The faces of a result whose pose can be told."""

    rows: Array  # (n,) of the result's `total`
    total: int
    body: Array  # (P, 3) from `rigid_head`
    seen: Array  # (n, P, 2) its points in each face
    rotation: Array  # (n, 3, 3) as seen from the camera, along its line of sight to the face

    def spread(self, values: Array) -> Array:
        """A row for every face of the result. The others' are NaN."""
        results = np.full((self.total, *values.shape[1:]), np.nan)
        results[self.rows] = values
        return results


def known_heads(points: Array, scheme: Scheme, confidence: Array | None) -> Heads | None:
    """None unless the scheme is a whole face's. With no `confidence`, the points are trusted."""
    if (head := rigid_head(scheme)) is None:
        return None
    seen = points[:, head[0]].astype(float)
    rows = np.flatnonzero(np.ptp(seen, axis=1).sum(1) > 0)  # neither lost nor collapsed
    rotation = distant_pose(head[1], seen[rows]).rotation
    if confidence is not None:
        turned = abs(rotation[:, 0, 2]) > math.sin(math.radians(TURNED))
        sure = confidence[rows] >= np.take(least_confidence(scheme), turned.astype(int))
        rows, rotation = rows[sure], rotation[sure]
    return Heads(rows, len(points), head[1], seen[rows], rotation)


def least_confidence(scheme: Scheme) -> tuple[float, float]:
    """That a fit needs for a pose, and for a pose of over `TURNED` degrees of yaw."""
    if scheme.head:
        return 0, 0
    return _SURE, _SURE if scheme.name in _WITH_PROFILES else _SURE_IF_TURNED


def distant_pose(body: Array, seen: Array) -> Pose:
    """The least-squares pose with no perspective.

    An affine camera can stretch the body to suit one person's proportions, and in a shallow body
    it then misreads the turn. So that is only the start.
    """
    cameras = np.linalg.pinv(body - body.mean(0)) @ (seen - seen.mean(1, keepdims=True))
    pose = Pose(*_nearest_rotation(cameras.swapaxes(1, 2)), seen.mean(1))
    for _ in range(_STEPS):
        pose = _improved(pose, body, seen)
    return pose


def _improved(pose: Pose, body: Array, seen: Array) -> Pose:
    """One step of Gauss and Newton's method."""
    middle, centre, size = body.mean(0), seen.mean(1), 2 * len(body)
    slopes = _CHANGES[:, :2] @ (pose.rotation @ (body - middle).T)[:, None]  # (N, 4, 2, P)
    slopes = slopes.reshape(len(seen), len(_CHANGES), size)
    wanted = (seen - centre[:, None]).swapaxes(1, 2) / pose.scale[:, None, None]
    gaps = wanted.reshape(len(seen), size, 1) - slopes[:, 0, :, None]
    normal = slopes @ slopes.swapaxes(1, 2) + 1e-9 * np.eye(len(_CHANGES))
    step = np.linalg.solve(normal, slopes @ gaps)
    change = np.eye(3) + (step[..., None] * _CHANGES).sum(1)
    rotation, gain = _nearest_rotation(change[:, :2] @ pose.rotation)
    scale = gain * pose.scale
    return Pose(rotation, scale, centre - scale[:, None] * (rotation @ middle)[:, :2])


def _nearest_rotation(cameras: Array) -> tuple[Array, Array]:
    """Rotations and scales, for (N, 2, 3) cameras."""
    left, gains, right = np.linalg.svd(cameras, full_matrices=False)
    rows = left @ right
    third = np.einsum("nj,ijk,nk->ni", rows[:, 1], _CHANGES[1:], rows[:, 0])  # their cross product
    return np.concatenate([rows, third[:, None]], 1), gains.mean(1)


def transforms(body: Array, rays: Array, pupil_distance: float = PUPIL_DISTANCE) -> Array:
    """(N, 4, 4) from head to camera, for a pinhole camera that sees x / z and y / z as `rays`.

    Each round undoes the perspective that the last pose implies (DeMenthon and Davis's POSIT).
    That diverges far from a camera's axis, so it is done for a camera that is turned to the face.
    """
    turns = _turns_towards(rays.mean(1))
    turned = rays @ turns[:, :2] + turns[:, None, 2]
    rays = turned[..., :2] / turned[..., 2:]
    pose = distant_pose(body, rays)
    for _ in range(_ROUNDS):
        depths = 1 + pose.scale[:, None, None] * (body @ pose.rotation[:, 2, :, None])
        pose = _improved(pose, body, rays * depths)
    matrices = np.tile(np.eye(4), (len(rays), 1, 1))
    matrices[:, :3, :3] = pose.rotation
    matrices[:, :3, 3] = np.c_[pose.origin, np.ones(len(rays))] / pose.scale[:, None]
    matrices[:, :3, 3] *= pupil_distance
    matrices[:, :3] = turns @ matrices[:, :3]
    return matrices


def _turns_towards(rays: Array) -> Array:
    """(N, 3, 3) from a camera that is turned to each of (N, 2) rays, to the real one."""
    ahead = np.c_[rays, np.ones(len(rays))]
    ahead /= np.linalg.norm(ahead, axis=1, keepdims=True)
    right = np.cross((0, 1, 0), ahead)
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    return np.stack([right, np.cross(ahead, right), ahead], 2)


def usual_cameras(sizes: Array) -> Array:
    """(N, 3, 3) pinhole matrices, for photos of (N, 2) widths and heights.

    The focal length is the longer side, as it roughly is for a webcam or a phone. A tracker's
    lost row has no photo, and so a camera of NaN.
    """
    cameras = np.tile(np.eye(3), (len(sizes), 1, 1))
    cameras[:, 0, 0] = cameras[:, 1, 1] = sizes.max(1)
    cameras[:, :2, 2] = (sizes - 1) / 2
    cameras[~sizes.any(1)] = np.nan
    return cameras


def angles(rotation: Array) -> Array:
    """(N, 3) degrees of yaw, pitch and roll. Each rotation has two such triples.

    Yaw stays within 90 degrees unless the head faces sideways and away.
    """
    x, y, z = rotation[:, :, 2].T
    yaw, sign = np.arcsin(np.clip(x, -1, 1)), np.where((z < 0) & (abs(x) > abs(y)), -1, 1)
    yaw = np.where(sign < 0, np.copysign(np.pi, x) - yaw, yaw)
    roll = np.arctan2(-sign * rotation[:, 0, 1], sign * rotation[:, 0, 0])
    return np.degrees(np.stack([yaw, np.arctan2(sign * y, sign * z), roll], axis=1))
