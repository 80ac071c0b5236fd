"""Augmentation of appearance: occlusion, blur, tone and noise, as numbers for a renderer."""

import functools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....runtime.records import Array
from ...config.settings import AugmentSettings
from ..random import KeyedRandom
from .occluders import draw_patches

SPACING = 8  # scene pixels between nodes of a mesh
BLUR_REACH = 3
GRAIN = 1 << 16  # places at which a row's noise can start in the table
GRAIN_STEP = 7919  # from one row's place to the next


class RenderSpec(NamedTuple):
    """All that a renderer needs to draw a batch of scenes, in pixels.

    Where a scene is covered, it shows another tile, upside down and shifted.
    """

    mesh: Tensor  # (B, G, G, 2) tile coordinates
    keep: Tensor  # (B, G, 2) in each row of nodes, the scene is covered left and right of these
    patch: Tensor  # (B, 11) it is also covered under this patch of `occluders`
    shifts: Tensor  # (B, 3) whole numbers: x and y of the cover, and the first place of the noise
    blur: Tensor  # (B, BLUR_REACH + 1) half of a symmetric filter
    tone: Tensor  # (B, 4) grey g becomes t0 + t1 g + t2 g² + t3 noise


@functools.cache
def noise_table() -> Array:
    return np.random.default_rng(0).standard_normal(GRAIN + 8192).astype(np.float32)


def with_appearance(
    mesh: Tensor,
    keep: Tensor,
    shapes: Tensor,
    zoom: float,
    settings: AugmentSettings,
    random: KeyedRandom,
) -> RenderSpec:
    """Add occlusion, blur, tone and noise to a geometry. `shapes` are in the scene's pixels."""
    patch = draw_patches(shapes, zoom, settings, random)
    shifts = torch.stack([random.index(GRAIN) for _ in range(3)], dim=1)
    gain, curve = random.uniform(settings.contrast, 1.1), random.uniform(-0.8, 0.8)
    noise = random.uniform(0, 1) ** 2 * settings.noise
    lift = (1 - gain) * random.uniform(0, 200)
    tone = torch.stack([lift, gain * (1 + curve), -gain * curve / 255, noise], dim=1)
    return RenderSpec(mesh, keep, patch, shifts, _blur(zoom, settings, random), tone)


def _blur(zoom: float, settings: AugmentSettings, random: KeyedRandom) -> Tensor:
    """Some scenes are blurred. The others are sharpened a little, to undo their resampling."""
    blurred = random.chance(settings.blurred, 1)
    deviation = torch.where(blurred, random.uniform(0.5, 2.2, 1) * min(zoom / 128, 1), 0.8)
    taps = torch.exp(-0.5 * (torch.arange(BLUR_REACH + 1, device=random.device) / deviation) ** 2)
    amount = torch.where(blurred, 1, random.uniform(-0.7, 0, 1))
    taps = amount * taps / (2 * taps.sum(1, keepdim=True) - 1)
    taps[:, :1] += 1 - amount
    return taps
