"""Boxes with nothing in them, for the judge to learn from."""

import torch
from torch import Tensor
from torch.nn import functional

from ...runtime.frames import fit_frame
from .dice import Dice
from .scenes import Scenes


def with_decoys(
    scenes: Scenes, mean: Tensor, key: tuple[int, ...], share: float = 0.3
) -> tuple[Scenes, Tensor]:
    """Spoil some scenes. Returns them, and which starts now have no specimen to find.

    Some images become clutter. Some starts shrink onto a part of the scene, background included.
    """
    images, device = scenes.images.clone(), scenes.images.device
    count, side = int(len(images) * share / 3), images.shape[1]
    if count:
        images[:count] = _clutter(side, Dice((*key, 0), count, device))
    dice = Dice((*key, 1), len(scenes.starts), device)
    shrunk = dice.chance(share * 2 / 3, 1)
    size = dice.uniform(0.15, 0.45, 1) * fit_frame(mean, scenes.truth)[1].abs()
    centres = torch.view_as_complex(dice.uniform(0.1 * side, 0.9 * side, 1, 2))
    elsewhere = centres + torch.polar(size, dice.uniform(-3.14, 3.14, 1)) * mean
    starts = torch.where(shrunk, elsewhere, scenes.starts)
    return scenes._replace(images=images, starts=starts), shrunk[:, 0] | (scenes.owners < count)


def _clutter(side: int, dice: Dice) -> Tensor:
    """Noise at several scales, from flat to harsh, and some of it cut into regions with edges."""
    field = torch.zeros(dice.count, 1, side, side, device=dice.device)
    for cells in (3, 6, 12, 30, side):
        noise = dice.normal(1, 1, cells, cells) * dice.uniform(0, 1, 1, 1, 1) ** 3
        field += functional.interpolate(noise, (side, side), mode="bilinear")
    field = field / field.std((2, 3), keepdim=True).clamp_min(1e-6)
    field = torch.where(dice.chance(0.4, 1, 1, 1), field.round(), field)
    grey = dice.uniform(30, 220, 1, 1, 1) + field * 80 * dice.uniform(0, 1, 1, 1, 1) ** 2
    return grey[:, 0].clamp(0, 255).byte()
