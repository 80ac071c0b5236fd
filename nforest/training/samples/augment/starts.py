"""Where a cascade starts in a scene: the labelled box, as another detector might have drawn it."""

import torch
from torch import Tensor

from ....runtime.frames import fit_frame
from ...config.settings import AugmentSettings
from ..random import KeyedRandom

_FROM_SHAPE = 0.08  # the share that start from the true shape's pose, as a tracker does


def jittered(
    centres: Tensor,
    axes: Tensor,
    placed: Tensor,
    truth: Tensor,
    settings: AugmentSettings,
    random: KeyedRandom,
) -> Tensor:
    """Starting shapes (B, L), from boxes (B, 1) and the mean shape as it is `placed` in a box."""
    loose, rolled = random.chance(settings.loose, 1), random.chance(settings.rolled, 1)
    growth = random.normal(settings.scale, 1) + loose * random.uniform(-0.15, 0.45, 1)
    turn = random.normal(settings.rotation, 1) + rolled * random.uniform(-0.9, 0.9, 1)
    forehead = -1j * random.uniform(0, 0.22, 1) * random.chance(0.5, 1)
    shift = random.point(settings.shift) + loose * (random.point(settings.shift) + forehead)
    change = torch.polar(growth.exp(), turn)
    boxed = centres + axes * (shift + change * placed)
    mean = placed - placed.mean()
    middle, axis = fit_frame(mean, truth)
    tracked = middle + random.point(settings.shift) + axis * mean * change.sqrt()
    return torch.where(random.chance(_FROM_SHAPE, 1), tracked, boxed)


def follow(centres: Tensor, axes: Tensor, before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
    """Move and resize boxes as the bounds of their shapes moved."""
    middles, areas = [], []
    for shapes in (before, after):
        low, high = torch.view_as_real(shapes).aminmax(dim=1, keepdim=True)
        middles.append(torch.view_as_complex((low + high) / 2))
        areas.append((high - low + 0.1).prod(2))
    growth = (areas[1] / areas[0]).sqrt()
    return middles[1] + (centres - middles[0]) * growth, axes * growth
