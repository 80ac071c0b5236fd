"""Unfold limbs that lie on each other, as a resting fly's wings do.

No bending of a picture can part two such limbs. So a faint copy of the pair swings out and takes
one of the points, and the original stands for the other.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ..random import KeyedRandom
from .ground import usual_grey

_TOGETHER = 0.25  # of a limb's length: tips that are closer lie on each other
_SHARE = 0.55  # of the shapes that have such limbs


class Unfolding:
    """Of (B, L) complex `shapes`, which lie as `mean` does, those in `rows` unfold one limb each.

    `self.shapes` are all the shapes afterwards.
    """

    def __init__(self, shapes: Tensor, mean: Tensor, random: KeyedRandom) -> None:
        middle = shapes.mean(1, True)
        limbs = shapes - middle
        gaps = (limbs[..., None] - limbs[:, None]).abs()
        gaps.diagonal(dim1=1, dim2=2).fill_(torch.inf)
        (gap, twins), lengths = gaps.min(2), limbs.abs()
        beyond = (limbs[:, None] * limbs[..., None].sgn().conj()).real.amax(2)
        folded = (gap < _TOGETHER * lengths) & (beyond < 1.1 * lengths)
        folded &= lengths > 0.5 * lengths.amax(1, True)
        chosen, points = (folded * random.uniform(0.1, 1, shapes.shape[1])).max(1, True)
        self.rows = ((chosen > 0) & random.chance(_SHARE, 1))[:, 0].nonzero()[:, 0]
        apart = (mean[points] * mean[twins.gather(1, points)].conj()).angle()
        widest = (1.7 - apart.abs()).clamp_min(1.1)
        turns = torch.exp(1j * apart.sign() * widest * random.uniform(0.2, 1, 1))[self.rows]
        points, limb = points[self.rows], limbs.gather(1, points)[self.rows]
        self._joints, self._before = middle[self.rows] + 0.1 * limb, 0.9 * limb
        self._after = self._before * turns * random.uniform(0.95, 1.35, 1)[self.rows]
        self._width = random.uniform(0.2, 0.4, 1)[self.rows]
        self._strength = random.uniform(0.4, 1, 1)[self.rows]
        self.shapes = shapes.clone()
        self.shapes[self.rows, points[:, 0]] = (self._joints + self._after)[:, 0]

    def source(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """For (rows, P) places: where the copy is read from, and how strongly it shows."""
        local = (places - self._joints) / self._after
        inside = 1 - torch.hypot((local.real - 0.6) / 0.6, local.imag / self._width)
        return self._joints + local * self._before, self._strength * (6 * inside).clamp(0, 1)

    def painted(self, tiles: Tensor, zoom: float) -> Tensor:
        """(B, S, S) bytes, in which the shapes' unit spans `zoom` pixels from the middle."""
        if not len(self.rows):
            return tiles
        greys, half = tiles[self.rows].float(), (tiles.shape[1] - 1) / 2
        line = (torch.arange(tiles.shape[1], device=tiles.device) - half) / zoom
        places, strength = self.source((line + 1j * line[:, None]).flatten())
        grid = torch.view_as_real(places * (zoom / half)).view(*greys.shape, 2)
        copies = functional.grid_sample(
            greys[:, None], grid, padding_mode="border", align_corners=True
        )
        both = overlaid(greys, copies[:, 0], strength.view(greys.shape), usual_grey(greys))
        return tiles.index_copy(0, self.rows, both.round().byte())


def overlaid(greys: Tensor, copies: Tensor, strength: Tensor, ground: Tensor) -> Tensor:
    """Whichever stands out more from the `ground`: the picture, or the faint copy."""
    faint = strength * (copies - ground)
    return torch.where(faint.abs() > (greys - ground).abs(), ground + faint, greys)
