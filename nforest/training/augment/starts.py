"""Where a cascade starts in a crop: as a detector might have boxed it, or on nothing at all."""

import torch
from torch import Tensor
from torch.nn import functional

from ...runtime.frames import fit_frame
from ..config.settings import AugmentSettings
from .crops import Scenes
from .random import Key, KeyedRandom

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


def with_decoys(
    scenes: Scenes, mean: Tensor, key: Key, share: float = 0.3
) -> tuple[Scenes, Tensor]:
    """Spoil some crops. Returns them, and which starts now have no specimen to find.

    Some images become clutter. Some starts shrink onto a part of the result, background included.
    """
    images, device = scenes.images.clone(), scenes.images.device
    count, side = int(len(images) * share / 3), images.shape[1]
    if count:
        images[:count] = _clutter(side, KeyedRandom((*key, 0), count, device))
    random = KeyedRandom((*key, 1), len(scenes.starts), device)
    shrunk = random.chance(share * 2 / 3, 1)
    size = random.uniform(0.15, 0.45, 1) * fit_frame(mean, scenes.truth)[1].abs()
    centres = torch.view_as_complex(random.uniform(0.1 * side, 0.9 * side, 1, 2))
    elsewhere = centres + torch.polar(size, random.uniform(-3.14, 3.14, 1)) * mean
    starts = torch.where(shrunk, elsewhere, scenes.starts)
    return scenes._replace(images=images, starts=starts), shrunk[:, 0] | (scenes.owners < count)


def with_turned_starts(scenes: Scenes, mean: Tensor, offset: complex, key: Key) -> Scenes:
    """Turn some starts far from their specimens' headings, most often right round."""
    random = KeyedRandom(key, len(scenes.starts), scenes.starts.device)
    angles = torch.where(random.chance(0.5, 1), 3.14, random.uniform(0.8, 5.5, 1))
    centres, axes = fit_frame(mean, scenes.starts)
    turned = centres + axes * (torch.exp(1j * angles) * (mean + offset) - offset)
    return scenes._replace(starts=torch.where(random.chance(0.25, 1), turned, scenes.starts))


def _clutter(side: int, random: KeyedRandom) -> Tensor:
    """Noise at several scales, from flat to harsh, and some of it cut into regions with edges."""
    field = torch.zeros(random.count, 1, side, side, device=random.device)
    for cells in (3, 6, 12, 30, side):
        noise = random.normal(1, 1, cells, cells) * random.uniform(0, 1, 1, 1, 1) ** 3
        field += functional.interpolate(noise, (side, side), mode="bilinear")
    field = field / field.std((2, 3), keepdim=True).clamp_min(1e-6)
    field = torch.where(random.chance(0.4, 1, 1, 1), field.round(), field)
    grey = random.uniform(30, 220, 1, 1, 1) + field * 80 * random.uniform(0, 1, 1, 1, 1) ** 2
    return grey[:, 0].clamp(0, 255).byte()
