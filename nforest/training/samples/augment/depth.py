"""Rough depth for photos of 68-point faces, so that augmentation can turn the head."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ....data.face_depth import DEPTH
from ....runtime.records import Array

KNOTS = 33  # of a depth map, each way
EXTENT = 1.0  # box sizes that it covers to each side
_BEHIND = -0.5  # the depth of all that is not the face
_RING = 0.85 * np.exp(2j * np.pi * np.arange(16) / 16) - 0.1j
_FOREHEAD, _FOREHEAD_DEPTH = [17, 19, 21, 22, 24, 26], [-0.14, 0.0, 0.07, 0.07, 0.0, -0.14]


@dataclass(frozen=True)
class DepthMaps:
    """Each face is flipped, if need be, so that it looks towards +x. Depth is in box sizes."""

    facing: Tensor  # (N,) -1 where it was flipped, else 1
    points: Tensor  # (N, 68)
    maps: Tensor  # (N, KNOTS, KNOTS)

    @classmethod
    def of(cls, shapes: Array, mean: Array, device: torch.device) -> "DepthMaps":
        width = np.ptp(mean.real)
        depth = (DEPTH - DEPTH.mean()) * width
        plane = np.linalg.lstsq(np.stack([mean.real, depth], 1), shapes.real.T, rcond=None)[0]
        yaw = np.arctan2(plane[1], plane[0])[:, None]
        facing = np.where(yaw < 0, -1, 1)
        points = depth * np.cos(yaw) - mean.real * np.sin(yaw)
        flipped = shapes.real * facing + 1j * shapes.imag
        pieces = zip(*(np.array_split(x, len(x) // 64 + 1) for x in (flipped, points)), strict=True)
        maps = np.concatenate([_interpolate(part, depths, width) for part, depths in pieces])
        arrays = (facing[:, 0], points, maps)
        return cls(*(torch.as_tensor(x, dtype=torch.float32, device=device) for x in arrays))


def _interpolate(shapes: Array, depth: Array, width: float) -> Array:
    """Radial basis interpolation through the landmarks, a forehead and a ring of background."""
    count = len(shapes)
    ring = np.tile(_RING * width, (count, 1))
    places = np.concatenate([shapes, shapes[:, _FOREHEAD] - 0.22j * width, ring], 1)
    forehead = depth[:, _FOREHEAD] + (_FOREHEAD_DEPTH - DEPTH[_FOREHEAD]) * width
    values = np.concatenate([depth, forehead, np.full(ring.shape, _BEHIND * width)], 1)
    places = places.astype(np.complex64)
    system = np.exp(-abs(places[:, :, None] - places[:, None])) + 0.01 * np.eye(places.shape[1])
    weights = np.linalg.solve(system, values[..., None] - _BEHIND * width).astype(np.float32)
    line = np.linspace(-EXTENT, EXTENT, KNOTS)
    grid = (line + 1j * line[:, None]).astype(np.complex64).reshape(-1, 1)
    maps = np.exp(-abs(grid - places[:, None])) @ weights
    return maps.reshape(count, KNOTS, KNOTS) + _BEHIND * width
