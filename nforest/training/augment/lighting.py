"""Changes of light, focus and noise."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from ...runtime.records import Array
from ..config.settings import AugmentSettings
from .random import KeyedRandom
from .render import BLUR_REACH, GRAIN, relight

_SHADED, _SHADE = 0.4, 0.35  # the share of crops that are unevenly lit, and the largest deviation


@dataclass(frozen=True)
class Lighting:
    """How much they vary. The defaults suit a finder and a refiner."""

    blur: tuple[float, float]  # the range of its deviation, in pixels
    blurred: float = 0.3  # the share that have it
    sharpening: float = 0.0  # the most that the others get, to undo their resampling
    contrast: tuple[float, float] = (0.45, 1.35)
    noise: float = 4.0  # the largest deviation, in grey levels

    @classmethod
    def of_stage(cls, settings: AugmentSettings, zoom: float) -> "Lighting":
        """For crops in which a box spans `zoom` pixels."""
        fine = min(zoom / 128, 1)
        blur, contrast = (0.5 * fine, 2.2 * fine), (settings.contrast, 1.1)
        return cls(blur, settings.blurred, 0.7, contrast, settings.noise)

    def draw(self, random: KeyedRandom) -> tuple[Tensor, Tensor, Tensor]:
        """The `shifts`, `blur` and `tone` of a `Recipe`."""
        shifts = torch.stack([random.index(GRAIN) for _ in range(3)], dim=1)
        gain, curve = random.uniform(*self.contrast), random.uniform(-0.8, 0.8)
        noise = random.uniform(0, 1) ** 2 * self.noise
        lift = (1 - gain) * random.uniform(0, 200)
        tone = torch.stack([lift, gain * (1 + curve), -gain * curve / 255, noise], dim=1)
        return shifts, self._filters(random), tone

    def __call__(self, greys: Array, random: np.random.Generator) -> Array:
        """Light (N, S, S) crops that are cut already, some of them unevenly. Returns bytes."""
        greys, rows = greys.astype(np.float32), np.flatnonzero(random.random(len(greys)) < _SHADED)
        shades = _shades(greys.shape[1])[random.integers(256, size=len(rows))]
        greys[rows] *= 1 + _SHADE * random.random((len(rows), 1, 1), np.float32) * shades
        return relight(greys, *self.draw(KeyedRandom.from_numpy(random, len(greys))))

    def _filters(self, random: KeyedRandom) -> Tensor:
        blurred = random.chance(self.blurred, 1)
        deviation = torch.where(blurred, random.uniform(*self.blur, 1), 0.8)
        taps = torch.exp(
            -0.5 * (torch.arange(BLUR_REACH + 1, device=random.device) / deviation) ** 2
        )
        amount = torch.where(blurred, 1, random.uniform(-self.sharpening, 0, 1))
        taps = amount * taps / (2 * taps.sum(1, keepdim=True) - 1)
        taps[:, :1] += 1 - amount
        return taps


@functools.cache
def _shades(side: int) -> Array:
    """256 smooth normal random fields. Drawing them anew would be slow."""
    coarse = np.random.default_rng(4).standard_normal((256, 4, 4), np.float32)
    return np.array([cv2.resize(f, (side, side), interpolation=cv2.INTER_CUBIC) for f in coarse])
