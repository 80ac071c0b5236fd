"""Move each point on its own, with the pixels round it, as legs, wings and tails move.

A point swings about a joint on the way to the specimen's middle. The picture follows in a few small
steps, so that it bends and does not tear.
"""

import torch
from torch import Tensor

from ..random import KeyedRandom

_STEPS = 4
_LIMB = 0.65  # of the way from a point to the middle: where its joint is
_GRIP = 0.22  # of the specimen's radius: how far round a point the pixels go with it
_WIDEST = 1.2  # radians that a point swings
_STRETCH = 0.35  # the most that a limb's length changes, as a logarithm
_LOOSE = 0.12  # the share of points that swing widely, however still they are in the labels


class Limbs:
    """A random pose for each of the (B, L) complex `shapes`.

    `mobility` (L,) is how far each point strays, as a share of the specimen's radius. If `loose`,
    any point may now and then swing widely.
    """

    def __init__(self, shapes: Tensor, mobility: Tensor, loose: bool, random: KeyedRandom) -> None:
        middle, count = shapes.mean(1, True), shapes.shape[1]
        radius = (shapes - middle).abs().amax(1, True)
        limbs = _LIMB * (shapes - middle)
        spread = mobility * radius / (limbs.abs() + 0.1 * radius)
        wide = random.chance(_LOOSE * loose, count)
        spread = torch.where(wide, 0.3 + 1.5 * spread, spread)
        stretch, swing = (random.normal(1, 2, count) * spread[:, None]).unbind(1)
        vigour = random.uniform(-0.1, 1.7, 1).clamp_min(0)
        rates = torch.complex(
            (0.6 * vigour * stretch).clamp(-_STRETCH, _STRETCH),
            (vigour * swing).clamp(-_WIDEST, _WIDEST),
        )
        still = torch.zeros_like(middle)  # the middle stays where it is
        self._joints = torch.cat([shapes - limbs, middle], 1)
        self._limbs, self._rates = torch.cat([limbs, still], 1), torch.cat([rates, still], 1)
        self._rates, self._sharpness = self._rates / _STEPS, -0.5 / (_GRIP * radius[..., None]) ** 2

    def source(self, places: Tensor) -> Tensor:
        """Where in the original picture each of the (B, P) places of the new one lies."""
        for step in range(_STEPS, 0, -1):
            places = places - self._flow(places, step)
        return places

    def moved(self, points: Tensor) -> Tensor:
        """The inverse: where (B, P) points of the original picture end."""
        for step in range(1, _STEPS + 1):
            before = points
            for _ in range(5):
                points = before + self._flow(points, step)
        return points

    def _flow(self, places: Tensor, step: int) -> Tensor:
        tips = (self._joints + self._limbs * (self._rates * step).exp())[:, None]
        across, down = places.real[..., None] - tips.real, places.imag[..., None] - tips.imag
        grips = ((across.square_() + down.square_()) * self._sharpness).clamp_min_(-30).exp_()
        terms = torch.view_as_real(torch.stack([self._rates, self._rates * self._joints], 2))
        means = grips @ terms.flatten(2) / (grips.sum(2, True) + 0.02)
        rate, offset = torch.view_as_complex(means.unflatten(2, (2, 2))).unbind(2)
        return rate * places - offset
