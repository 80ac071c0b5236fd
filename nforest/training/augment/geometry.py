"""Geometric augmentation: a mesh that says where each part of an augmented crop comes from.

Rotation and shift are not here. A stage works in its shape's frame, so moving the starting shape
does the same, and costs no resampling. All lengths are in box sizes.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..config.settings import AugmentSettings
from .depth import EXTENT, KNOTS, DepthMaps
from .random import KeyedRandom

_SKIN = 0.06  # a point that lies less than this behind the surface partly follows its pixels


class Warp(NamedTuple):
    x: Tensor  # (B, G, G) crop coordinates at each node of the result
    y: Tensor
    edge: Tensor  # (B, G) in each row of nodes, the result's x beyond which the crop has nothing
    shapes: Tensor  # (B, L) complex, in the result
    buried: Tensor  # (B, L) how far each point lies behind the surface that shows


def plain_warp(
    nodes: Tensor, shapes: Tensor, settings: AugmentSettings, random: KeyedRandom
) -> Warp:
    """Stretch, shear and bend. `nodes` (G,) are the result's coordinates along either axis."""
    x, y = _bent(nodes, settings, random)
    edge = torch.full_like(x[..., 0], 100.0)
    return Warp(x, y, edge, _locate(nodes, x, y, shapes), torch.zeros_like(shapes.real))


def turning_warp(
    nodes: Tensor,
    shapes: Tensor,
    depths: DepthMaps,
    rows: Tensor,
    settings: AugmentSettings,
    random: KeyedRandom,
) -> Warp:
    """As `plain_warp`, and turn some heads further to the side that they look to.

    Each row of the crop turns about the vertical axis. Where it would fold over, the near part
    hides the far one, so that the map stays monotone. The result always looks towards +x.
    """
    turned_x, y = _bent(nodes, settings, random)
    chosen = random.chance(settings.turned, 1, 1)
    most = depths.room[rows, None, None].clamp_max(math.radians(settings.yaw))
    yaw = random.uniform(0, 1, 1, 1) * most * chosen
    pitch = random.uniform(-1, 1, 1, 1) * math.radians(settings.pitch) * chosen
    facing, maps = depths.facing[rows, None], depths.maps[rows, None]
    shapes = torch.complex(shapes.real * facing, shapes.imag)
    knots = torch.linspace(-EXTENT, EXTENT, KNOTS, device=nodes.device).expand(*y.shape[:2], -1)
    depth = _depth(maps, knots, y.mean(2, keepdim=True).expand_as(knots))
    seen = (knots * yaw.cos() + depth * yaw.sin()).cummax(2).values + 1e-3 * knots
    x = _interpolate(turned_x, seen, knots).clamp(-2, 2)
    y = y - _depth(maps, x, y) * pitch
    far = shapes.real.amax(1)[:, None, None] + random.uniform(0.03, 0.35, 1, 1)
    limit = _interpolate(far.expand(-1, len(nodes), 1), knots, seen)
    edge = _interpolate(limit, turned_x, nodes.expand_as(x))[..., 0] + 100 * ~chosen[..., 0]
    found = _locate(nodes, x, y, shapes)
    own, cosine, sine = depths.points[rows], yaw[:, 0].cos(), yaw[:, 0].sin()
    across = _along_rows(nodes, turned_x, found.imag, shapes.real * cosine + own * sine)
    # How far each point lies behind what the result shows in the place that it projects to
    shown = _value_at(nodes, x, across, found.imag)
    under, before = (
        _depth(maps, at[:, None], shapes.imag[:, None])[:, 0] for at in (shapes.real, shown)
    )
    buried = (before - own) * cosine - (shown - shapes.real) * sine
    if settings.hidden_points == "projected":
        projected = torch.complex(across, found.imag + (own - under) * pitch[:, 0])
        found = found + (projected - found) * (buried / _SKIN).clamp(0, 1)
    return Warp(x * facing[..., None], y, edge, found, buried)


def _bent(nodes: Tensor, settings: AugmentSettings, random: KeyedRandom) -> tuple[Tensor, Tensor]:
    spacing = torch.linspace(-0.9, 0.9, 7, device=nodes.device)
    bumps = torch.exp(-(((nodes[:, None] - spacing) / 0.3) ** 2))
    field = bumps @ random.normal(settings.bend, 2, 7, 7) @ bumps.T
    size, stretch, shear = (
        random.normal(0.05, 1, 1),
        *random.normal(settings.stretch, 2, 1, 1).unbind(1),
    )
    x = nodes * (size + stretch / 2).exp() + nodes[:, None] * shear / 2 + field[:, 0]
    y = nodes[:, None] * (size - stretch / 2).exp() + nodes * shear / 2 + field[:, 1]
    return x, y


def _depth(maps: Tensor, x: Tensor, y: Tensor) -> Tensor:
    grid = torch.stack([x, y], dim=-1) / EXTENT
    return functional.grid_sample(maps, grid, padding_mode="border", align_corners=True)[:, 0]


def _interpolate(queries: Tensor, rising: Tensor, values: Tensor) -> Tensor:
    """Piecewise linear along the last axis, and straight on past its ends."""
    before = torch.searchsorted(rising[..., 1:-1].contiguous(), queries.contiguous())
    left, right, first, last = (
        x.gather(-1, before) for x in (rising, rising[..., 1:], values, values[..., 1:])
    )
    return torch.lerp(first, last, (queries - left) / (right - left).clamp_min_(1e-6))


def _rows_at(nodes: Tensor, mesh: Tensor, y: Tensor) -> Tensor:
    """The mesh's row (B, L, G) at each of the result's heights `y` (B, L)."""
    place = (y - nodes[0]) / (nodes[1] - nodes[0])
    above = place.long().clamp_(0, len(nodes) - 2)
    rows = above[..., None].expand(-1, -1, mesh.shape[2])
    return mesh.gather(1, rows).lerp_(mesh[:, 1:].gather(1, rows), (place - above)[..., None])


def _along_rows(nodes: Tensor, mesh: Tensor, y: Tensor, target: Tensor) -> Tensor:
    rows = _rows_at(nodes, mesh, y)
    return _interpolate(target[..., None], rows, nodes.expand_as(rows))[..., 0]


def _value_at(nodes: Tensor, mesh: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The mesh at places (B, L) of the result."""
    grid = (torch.stack([x, y], dim=-1)[:, None] - nodes[0]) / (nodes[-1] - nodes[0]) * 2 - 1
    values = functional.grid_sample(mesh[:, None], grid, padding_mode="border", align_corners=True)
    return values[:, 0, 0]


def _locate(nodes: Tensor, x: Tensor, y: Tensor, shapes: Tensor) -> Tensor:
    """Where the mesh puts the crop's points: solve for x and for y in turn."""
    down = shapes.imag
    for _ in range(3):
        across = _along_rows(nodes, x, down, shapes.real)
        down = _along_rows(nodes, y.mT, across, shapes.imag)
    return torch.complex(_along_rows(nodes, x, down, shapes.real), down)
