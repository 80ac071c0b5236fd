"""What is laid over a crop: where it lies, its outline, and what it shows.

A stage's occluders have hard edges, so that it is known which points they hide. Each is eleven
numbers: its centre's x and y, half its width and height, how round it is from 0 to 1, how far its
rows slide for each pixel down, the base and gain of its grey levels, and the strength of its
stripes with their radians a pixel across and down. A finder's and a refiner's are soft masks.
"""

import numpy as np
import torch
from torch import Tensor

from ...runtime.records import Array
from ..config.settings import AugmentSettings
from .random import KeyedRandom

_LARGE, _THIN = 0.25, 0.2  # the shares that are like a palm, and like a finger or a cable
_WORN = 0.15  # the share of lifelike ones that cover the whole lower part of the shape


def draw_occluders(
    shapes: Tensor, zoom: float, settings: AugmentSettings, random: KeyedRandom
) -> Tensor:
    """(B, 11), each near one of the landmarks of `shapes`, which are in the result's pixels."""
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


def covered(occluders: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Whether places (B, ...) lie under their crop's occluder."""
    across, down, wide, tall, roundness, slide = (
        column.reshape(-1, *[1] * (x.ndim - 1)) for column in occluders.T[:6]
    )
    y = y - down
    half = wide * (1 - roundness * (y / tall.clamp_min(1e-6)) ** 2).clamp_min(0).sqrt()
    middle = across + slide * y
    return (y.abs() < tall) & (x >= middle - half) & (x < middle + half)


def soft_masks(
    side: int,
    centres: Array,
    radii: Array,
    sharpness: Array | float,
    turns: Array | float = 0.0,
    power: Array | float = 2.0,
) -> Array:
    """(N, side, side): 1 inside an ellipse and 0 outside, or a rounded box with a higher `power`.

    Each argument has a row (N, 1, 1) for each mask. `centres`, from the crop's middle, and `radii`
    are complex, in pixels. The edge is 1 / `sharpness` radii wide.
    """
    line = np.arange(side, dtype=np.float32) - np.float32((side - 1) / 2)
    local = (line + 1j * line[:, None] - centres.astype("c8")) * np.exp(1j * turns).astype("c8")
    x, y = (abs(part(local) / part(radii).astype("f4")) for part in (np.real, np.imag))
    distances = (x**power + y**power) ** (1 / power)
    return np.clip((1 - distances) * np.float32(sharpness) + 0.5, 0, 1).astype(np.float32)


def paste(greys: Array, rows: Array, others: Array, masks: Array) -> None:
    """Lay `others` over those `rows` of float crops, as strongly as `masks` say."""
    greys[rows] += masks * (others - greys[rows])
