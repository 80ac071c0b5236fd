"""Shapes in their own frame, where a stage sees them and moves them."""

import torch
from torch import Tensor

from ...runtime.frames import fit_frame
from .buffer import Batch
from .scenes import Scenes


def in_frame(mean: Tensor, shapes: Tensor, scenes: Scenes) -> Batch:
    """Samples as a stage meets them, in the frames of their current `shapes`.

    `local` and `target` (B, L, 2) are the current and the true shape, `departure` (B, 2L) is the
    current one less the mean, and `weights` (B, L) turn distances into box sizes.
    """
    centres, axes = fit_frame(mean, shapes)
    local, target = (shapes - centres) / axes, (scenes.truth - centres) / axes
    return {
        "departure": torch.view_as_real(local - mean).flatten(1),
        "local": torch.view_as_real(local),
        "target": torch.view_as_real(target),
        "weights": scenes.weights * axes.abs() / scenes.zoom,
    }


def moved(local: Tensor, moves: Tensor) -> Tensor:
    """Shapes (..., L, 2) after moves (..., 4 + 2L), as `runtime.stage.moved` applies them."""
    steps = torch.view_as_complex(moves.float().unflatten(-1, (-1, 2)))
    turn, shift, offsets = steps[..., :1], steps[..., 1:2], steps[..., 2:]
    return torch.view_as_real((1 + turn) * (torch.view_as_complex(local) + offsets) + shift)
