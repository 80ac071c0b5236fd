"""Depth maps of photos of faces, so that augmentation can turn the head."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...faces.heads import DEPTH
from ...runtime.records import Array

KNOTS = 33  # of a depth map, each way
EXTENT = 1.0  # box sizes that it covers to each side
_BEHIND = -0.5  # the depth of all that is not the face, in its widths
_RING = 0.85 * np.exp(2j * np.pi * np.arange(16) / 16) - 0.1j
_FOREHEAD, _FOREHEAD_DEPTH = [17, 19, 21, 22, 24, 26], [-0.14, 0.0, 0.07, 0.07, 0.0, -0.14]
_PROFILE = np.radians(95)  # no head of a known yaw is turned beyond this
_MOST = 128  # places that a map passes through
_GRID = np.linspace(-EXTENT, EXTENT, KNOTS) + 1j * np.linspace(-EXTENT, EXTENT, KNOTS)[:, None]


class Relief(NamedTuple):
    """One face in its crop. Depth is in box sizes, towards the camera, from the points' mean."""

    points: Array  # (L,) the landmarks' depths
    places: Array  # (K,) complex, on the surface that shows
    heights: Array  # (K,) their depths


@dataclass(frozen=True)
class DepthMaps:
    """Each face is flipped, if need be, so that it looks towards +x. Depth is as in `Relief`."""

    facing: Tensor  # (N,) -1 where it was flipped, else 1
    room: Tensor  # (N,) radians that it may turn further
    points: Tensor  # (N, L)
    maps: Tensor  # (N, KNOTS, KNOTS)

    @classmethod
    def of(
        cls, shapes: Array, mean: Array, reliefs: list[Relief | None], device: torch.device
    ) -> "DepthMaps":
        """Where the labels give no relief, the shape must have 68 points."""
        rows = []
        for shape, relief in zip(shapes, reliefs, strict=True):
            found = _measured(relief, mean) if relief else _typical(shape, mean)
            yaw, (points, places, heights), behind = found
            facing = -1 if yaw < 0 else 1
            places = np.append(places.real * facing + 1j * places.imag, _RING * np.ptp(mean.real))
            heights = np.append(heights - behind, np.zeros(len(_RING)))
            room = max(_PROFILE - abs(yaw), 0) if relief else np.pi
            rows.append((facing, room, points, _interpolate(places, heights) + behind))
        columns = (np.array(column, np.float32) for column in zip(*rows, strict=True))
        return cls(*(torch.as_tensor(column, device=device) for column in columns))


def _measured(relief: Relief, mean: Array) -> tuple[float, Relief, float]:
    """The yaw, the relief, and the depth of the background. A turned face has a near side."""
    sine = -(relief.points @ mean.real) / (mean.real @ mean.real)
    thinned = slice(None, None, -(-len(relief.places) // _MOST))
    behind = relief.heights.min() - 0.1 * np.ptp(mean.real)
    yaw = np.arctan2(sine, max(1 - sine**2, 0.04) ** 0.5)
    return yaw, Relief(relief.points, relief.places[thinned], relief.heights[thinned]), behind


def _typical(shape: Array, mean: Array) -> tuple[float, Relief, float]:
    """The same from a typical head, turned to fit 68 points, with a forehead above its brows."""
    width = np.ptp(mean.real)
    depth = (DEPTH - DEPTH.mean()) * width
    cosine, sine = np.linalg.lstsq(np.stack([mean.real, depth], 1), shape.real, rcond=None)[0]
    yaw = np.arctan2(sine, cosine)
    points = depth * np.cos(yaw) - mean.real * np.sin(yaw)
    forehead = points[_FOREHEAD] + (_FOREHEAD_DEPTH - DEPTH[_FOREHEAD]) * width
    places = np.append(shape, shape[_FOREHEAD] - 0.22j * width)
    return yaw, Relief(points, places, np.append(points, forehead)), _BEHIND * width


def _interpolate(places: Array, values: Array) -> Array:
    """Radial basis interpolation onto the map's knots."""
    system = _basis(places, places) + 0.01 * np.eye(len(places))
    weights = np.linalg.solve(system, values).astype(np.float32)
    return np.reshape(_basis(_GRID.ravel(), places) @ weights, _GRID.shape)


def _basis(rows: Array, columns: Array) -> Array:
    x, y = (np.subtract.outer(part(rows), part(columns), dtype="f4") for part in (np.real, np.imag))
    return np.asarray(np.exp(-np.sqrt(x * x + y * y)))
