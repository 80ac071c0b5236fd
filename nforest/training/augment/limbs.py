"""Animals on the move: limbs that swing and unfold, and other ground under them."""

import torch
from torch import Tensor
from torch.nn import functional

from .random import KeyedRandom

_STEPS = 4
_LIMB = 0.65  # of the way from a point to the middle: where its joint is
_GRIP = 0.22  # of the specimen's radius: how far round a point the pixels go with it
_WIDEST = 1.2  # radians that a point swings
_STRETCH = 0.35  # the most that a limb's length changes, as a logarithm
_LOOSE = 0.12  # the share of points that swing widely, however still they are in the labels
_TOGETHER = 0.25  # of a limb's length: tips that are closer lie on each other
_UNFOLDED = 0.55  # the share of shapes with such limbs that unfold one
MOVED = 0.4  # the share of crops that stand on other ground
_MARKS = 20  # grey levels: the most that is taken from the other place, so that it covers nothing


class Limbs:
    """A random pose for each of the (B, L) complex `shapes`.

    `mobility` (L,) is how far each point strays, as a share of the specimen's radius. If `loose`,
    any point may now and then swing widely. A point swings about a joint on the way to the middle.
    The picture follows in a few small steps, so that it bends and does not tear.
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


class Unfolding:
    """Of (B, L) complex `shapes`, which lie as `mean` does, those in `rows` unfold one limb each.

    No bending of a picture can part two limbs that lie on each other, as a resting fly's wings do.
    So a faint copy of the pair swings out and takes one of the points, and the original stands for
    the other. `self.shapes` are all the shapes afterwards.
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
        self.rows = ((chosen > 0) & random.chance(_UNFOLDED, 1))[:, 0].nonzero()[:, 0]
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

    def painted(self, crops: Tensor, zoom: float) -> Tensor:
        """(B, S, S) bytes, in which the shapes' unit spans `zoom` pixels from the middle."""
        if not len(self.rows):
            return crops
        greys, half = crops[self.rows].float(), (crops.shape[1] - 1) / 2
        line = (torch.arange(crops.shape[1], device=crops.device) - half) / zoom
        places, strength = self.source((line + 1j * line[:, None]).flatten())
        grid = torch.view_as_real(places * (zoom / half)).view(*greys.shape, 2)
        copies = functional.grid_sample(
            greys[:, None], grid, padding_mode="border", align_corners=True
        )
        both = overlaid(greys, copies[:, 0], strength.view(greys.shape), usual_grey(greys))
        return crops.index_copy(0, self.rows, both.round().byte())


def overlaid(greys: Tensor, copies: Tensor, strength: Tensor, ground: Tensor) -> Tensor:
    """Whichever stands out more from the `ground`: the picture, or the faint copy."""
    faint = strength * (copies - ground)
    return torch.where(faint.abs() > (greys - ground).abs(), ground + faint, greys)


def usual_grey(greys: Tensor) -> Tensor:
    """(B, 1, 1): the median of each (H, W) picture."""
    ranked = greys[:, ::4, ::4].flatten(1).sort(1).values
    return ranked[:, ranked.shape[1] // 2, None, None]


def marked(greys: Tensor, others: Tensor, strength: Tensor) -> Tensor:
    """Add the faint marks of `others` to byte crops. `strength` (B, 1, 1) is from 0 to 1."""
    marks = (others.float() - usual_grey(others)).clamp_(-_MARKS, _MARKS)
    return marks.mul_(0.4 + strength).add_(greys).clamp_(0, 255).round_().byte()


def on_other_ground(crops: Tensor, random: KeyedRandom) -> Tensor:
    """The marks are another crop's, shifted so that its specimen lies in the corners."""
    rows, half = random.chance(MOVED).nonzero()[:, 0], crops.shape[1] // 2
    others = crops[rows - 1].mT.roll((half, half), (1, 2))
    return crops.index_copy(0, rows, marked(crops[rows], others, random.uniform(0, 1, 1, 1)[rows]))
