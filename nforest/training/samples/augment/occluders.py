"""What is pasted over a specimen: where it lies, its outline, and what it shows.

A patch is eleven numbers: its centre's x and y, half its width and height, how round it is from 0
to 1, how far its rows slide for each pixel down, the base and gain of its grey levels, and the
strength of its stripes with their radians a pixel across and down.
"""

import torch
from torch import Tensor

from ...config.settings import AugmentSettings
from ..random import KeyedRandom

_LARGE, _THIN = 0.25, 0.2  # the shares that are like a palm, and like a finger or a cable
_WORN = 0.15  # the share of lifelike ones that cover the whole lower part of the shape


def draw_patches(
    shapes: Tensor, zoom: float, settings: AugmentSettings, random: KeyedRandom
) -> Tensor:
    """(B, 11), each near one of the landmarks of `shapes`, which are in the scene's pixels."""
    spot = shapes[torch.arange(len(shapes)), random.index(shapes.shape[1])]
    middle = torch.view_as_real(spot) + random.normal(0.1 * zoom, 2)
    half, pasted = random.uniform(0.05, 0.25, 2), random.chance(settings.occluded, 1)
    form, stripes = torch.zeros_like(middle).repeat(1, 2), middle.new_zeros(len(middle), 3)
    form[:, 3] = 1
    if settings.occluders != "squares":
        kind, long = random.uniform(0, 1, 1), random.uniform(0.2, 0.5, 2)
        large = long * half.new_tensor([1, 0.65])
        thin = torch.where(random.chance(0.7, 1) ^ half.new_tensor([0, 1]).bool(), half / 3, long)
        half = torch.where(kind < _LARGE, large, torch.where(kind > 1 - _THIN, thin, half))
        outward = middle - torch.view_as_real(shapes.mean(1))
        middle = middle + outward * random.uniform(0, 0.7, 1) * (kind < _LARGE)
        gain = random.uniform(-0.3, 1.5, 1).clamp(0, 1) ** 2
        roundness, base = random.uniform(-0.5, 2, 1).clamp(0, 1), random.uniform(0, 255, 1)
        form = torch.cat([roundness, random.normal(0.4, 1), (1 - gain) * base, gain], 1)
    if settings.occluders == "lifelike":
        chin, worn = shapes.imag.amax(1, True), random.chance(_WORN, 1)
        sides = random.uniform(0.85, 1.25, 2) * half.new_tensor([0.5, 0.33])
        low = torch.cat([shapes.real.mean(1, True), chin - 0.75 * sides[:, 1:] * zoom], 1)
        middle = torch.where(worn, low + random.normal(0.05 * zoom, 2), middle)
        half = torch.where(worn, sides, half * random.uniform(1, 1.4, 1))
        form[:, 1:2] *= torch.where(worn, 0.3, 1)
        waves = torch.polar(random.uniform(25, 70, 1) / zoom, random.uniform(0, 3.14, 1))
        strength = random.uniform(-25, 45, 1).clamp_min(0)
        stripes = torch.cat([strength, waves.real, waves.imag], 1)
    return torch.cat([middle, half * zoom * pasted, form, stripes], 1)


def covered(patches: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Whether places (B, ...) lie under their scene's patch."""
    across, down, wide, tall, roundness, slide = (
        column.reshape(-1, *[1] * (x.ndim - 1)) for column in patches.T[:6]
    )
    y = y - down
    half = wide * (1 - roundness * (y / tall.clamp_min(1e-6)) ** 2).clamp_min(0).sqrt()
    middle = across + slide * y
    return (y.abs() < tall) & (x >= middle - half) & (x < middle + half)
