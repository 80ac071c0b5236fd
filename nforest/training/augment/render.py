"""Turn the numbers that augmentation drew into pixels.

Batched torch defines the result, and runs on any device. `render_kernels` is its twin for the CPU.
"""

import functools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...runtime.records import Array
from . import render_kernels
from .occlusion import covered
from .render_kernels import BLUR_REACH, GRAIN, GRAIN_STEP, SPACING


class Recipe(NamedTuple):
    """All that it takes to augment a batch of crops, in pixels.

    Where a crop is covered, it shows the one before it, upside down and shifted.
    """

    mesh: Tensor  # (B, G, G, 2) places in the crop, at every SPACING pixels of the result
    keep: Tensor  # (B, G, 2) each row of nodes is covered to the left and right of these
    occluders: Tensor  # (B, 11) and under these, from `draw_occluders`
    shifts: Tensor  # (B, 3) whole numbers: x and y of the cover, and the first place of the noise
    blur: Tensor  # (B, BLUR_REACH + 1) half of a symmetric filter
    tone: Tensor  # (B, 4) grey g becomes t0 + t1 g + t2 g² + t3 noise


@functools.cache
def noise_table() -> Array:
    return np.random.default_rng(0).standard_normal(GRAIN + 8192).astype(np.float32)


def render_numba(crops: Tensor, recipe: Recipe) -> Tensor:
    """Here the crops and the mesh need not be square."""
    parts = (part.contiguous().numpy() for part in (crops, *recipe))
    return torch.from_numpy(render_kernels.render(*parts, noise_table()))


def relight(greys: Array, shifts: Tensor, blur: Tensor, tone: Tensor) -> Array:
    """The last steps of `render_numba` alone: (B, S, S) float32 crops to bytes."""
    parts = (np.ascontiguousarray(part) for part in (greys, shifts, blur, tone))
    return render_kernels.relight(*parts, noise_table())


def render_torch(crops: Tensor, recipe: Recipe) -> Tensor:
    """(B, S, S) bytes, to bytes that are as wide as the mesh."""
    side, crop_side = SPACING * (recipe.mesh.shape[1] - 1), crops.shape[1]
    line = torch.arange(side, device=crops.device)
    nodes = torch.arange(recipe.mesh.shape[1], device=crops.device)
    blend = (1 - (line[:, None] / SPACING - nodes).abs()).clamp_min(0)
    grid = torch.einsum("yi,bijc,xj->byxc", blend, recipe.mesh, blend) * (2 / (crop_side - 1)) - 1
    grey = functional.grid_sample(
        crops[:, None].float(), grid, padding_mode="border", align_corners=True
    )[:, 0]
    x, y, shifts = line, line[:, None], recipe.shifts[..., None, None]
    others = (torch.arange(len(crops), device=crops.device) - 1)[:, None, None]
    cover = crops[others, (shifts[:, 1] - y) % crop_side, (shifts[:, 0] + x) % crop_side]
    keep, patch = blend @ recipe.keep, recipe.occluders[..., None, None]
    grey = torch.where((x < keep[..., :1]) | (x >= keep[..., 1:]), cover, grey)
    inside = covered(recipe.occluders, x[None, None], y[None])
    stripes = patch[:, 8] * (patch[:, 9] * x + patch[:, 10] * y).sin()
    grey = torch.where(inside, patch[:, 6] + patch[:, 7] * cover + stripes, grey)
    grey = _blur_rows(_blur_rows(grey.mT, recipe.blur).mT, recipe.blur)
    table = torch.as_tensor(noise_table(), device=crops.device)
    noise, tone = table[(shifts[:, 2] + y * GRAIN_STEP) % GRAIN + x], recipe.tone[..., None, None]
    grey = tone[:, 0] + (tone[:, 1] + tone[:, 2] * grey) * grey + tone[:, 3] * noise
    return (grey + 0.5).clamp(0, 255).byte()


def _blur_rows(grey: Tensor, taps: Tensor) -> Tensor:
    wide, side = functional.pad(grey, (BLUR_REACH, BLUR_REACH), mode="replicate"), grey.shape[2]
    result = torch.zeros_like(grey)
    for first in range(2 * BLUR_REACH + 1):
        result.addcmul_(
            wide[..., first : first + side], taps[:, abs(first - BLUR_REACH), None, None]
        )
    return result
