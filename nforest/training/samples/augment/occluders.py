"""What is pasted over a specimen: where it lies, its outline, and what it shows.

A patch is eight numbers: its centre's x and y, half its width and height, how round it is from 0
to 1, how far its rows slide for each pixel down, and the base and gain of its grey levels.
"""

import torch
from torch import Tensor

from ...config.settings import AugmentSettings
from ..random import KeyedRandom

_LARGE, _THIN = 0.25, 0.2  # the shares that are like a mask or a palm, and like a finger or a cable


def draw_patches(
    shapes: Tensor, zoom: float, settings: AugmentSettings, random: KeyedRandom
) -> Tensor:
    """(B, 8), each near one of the landmarks of `shapes`, which are in the scene's pixels."""
    spot = shapes[torch.arange(len(shapes)), random.index(shapes.shape[1])]
    middle = torch.view_as_real(spot) + random.normal(0.1 * zoom, 2)
    half, pasted = random.uniform(0.05, 0.25, 2), random.chance(settings.occluded, 1)
    form = torch.zeros_like(middle).repeat(1, 2)
    form[:, 3] = 1
    if settings.occluders == "varied":
        kind, long = random.uniform(0, 1, 1), random.uniform(0.2, 0.5, 2)
        large = long * half.new_tensor([1, 0.65])
        thin = torch.where(random.chance(0.7, 1) ^ half.new_tensor([0, 1]).bool(), half / 3, long)
        half = torch.where(kind < _LARGE, large, torch.where(kind > 1 - _THIN, thin, half))
        outward = middle - torch.view_as_real(shapes.mean(1))
        middle = middle + outward * random.uniform(0, 0.7, 1) * (kind < _LARGE)
        gain = random.uniform(-0.3, 1.5, 1).clamp(0, 1) ** 2
        roundness, base = random.uniform(-0.5, 2, 1).clamp(0, 1), random.uniform(0, 255, 1)
        form = torch.cat([roundness, random.normal(0.4, 1), (1 - gain) * base, gain], 1)
    return torch.cat([middle, half * zoom * pasted, form], 1)


def covered(patches: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Whether places (B, ...) lie under their scene's patch."""
    across, down, wide, tall, roundness, slide = (
        column.reshape(-1, *[1] * (x.ndim - 1)) for column in patches.T[:6]
    )
    y = y - down
    half = wide * (1 - roundness * (y / tall.clamp_min(1e-6)) ** 2).clamp_min(0).sqrt()
    middle = across + slide * y
    return (y.abs() < tall) & (x >= middle - half) & (x < middle + half)
