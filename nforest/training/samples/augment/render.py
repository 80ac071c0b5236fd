"""Draw scenes from render specs: batched torch for any device, or its numba twin for the CPU."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....kernels.render import render
from .appearance import BLUR_REACH, GRAIN, GRAIN_STEP, SPACING, RenderSpec, noise_table
from .occluders import covered


def render_numba(tiles: Tensor, spec: RenderSpec) -> Tensor:
    side = SPACING * (spec.mesh.shape[1] - 1)
    out = np.empty((len(tiles), side, side), np.uint8)
    parts = tuple(part.contiguous().numpy() for part in spec)
    render(tiles.numpy(), parts, noise_table(), (GRAIN, GRAIN_STEP), out)
    return torch.from_numpy(out)


def render_torch(tiles: Tensor, spec: RenderSpec) -> Tensor:
    """(B, S, S) uint8 tiles to uint8 scenes. Scene n shows tile n, and is covered by tile n - 1."""
    side, tile_side = SPACING * (spec.mesh.shape[1] - 1), tiles.shape[1]
    line = torch.arange(side, device=tiles.device)
    nodes = torch.arange(spec.mesh.shape[1], device=tiles.device)
    blend = (1 - (line[:, None] / SPACING - nodes).abs()).clamp_min(0)
    grid = torch.einsum("yi,bijc,xj->byxc", blend, spec.mesh, blend) * (2 / (tile_side - 1)) - 1
    grey = functional.grid_sample(
        tiles[:, None].float(), grid, padding_mode="border", align_corners=True
    )[:, 0]
    x, y, shifts = line, line[:, None], spec.shifts[..., None, None]
    others = (torch.arange(len(tiles), device=tiles.device) - 1)[:, None, None]
    cover = tiles[others, (shifts[:, 1] - y) % tile_side, (shifts[:, 0] + x) % tile_side]
    keep, patch = blend @ spec.keep, spec.patch[..., None, None]
    grey = torch.where((x < keep[..., :1]) | (x >= keep[..., 1:]), cover, grey)
    inside = covered(spec.patch, x[None, None], y[None])
    stripes = patch[:, 8] * (patch[:, 9] * x + patch[:, 10] * y).sin()
    grey = torch.where(inside, patch[:, 6] + patch[:, 7] * cover + stripes, grey)
    grey = _blur_rows(_blur_rows(grey.mT, spec.blur).mT, spec.blur)
    table = torch.as_tensor(noise_table(), device=tiles.device)
    noise, tone = table[(shifts[:, 2] + y * GRAIN_STEP) % GRAIN + x], spec.tone[..., None, None]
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
