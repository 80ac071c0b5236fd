"""A heat-map model: find the animal, crop it, look at the crop twice, and count the votes."""

import cmath
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..cascade.cascade import Cascade, Fit
from ..cascade.stage import Stage
from ..frames import fit_frame
from ..records import Array, expect, require, variant
from ..resampling import resample
from .links import Link, linked
from .network import COARSEST, MapNetwork, Votes

LARGEST_CROP = 1024  # pixels each way
AGREEMENT = 5.0  # crop pixels: the deviation within which votes back each other
STEADINESS, STRIDE = 4.0, 12.0  # how much more a vote counts near last frame's point, and how near
MEDIAN_STEPS = 8
CONFIDENT = 0.3  # of the best point's likelihood: the points that say where the animal is
SETTLED = 0.1  # a crop that moves, turns or grows by less than this is looked at no further
OVERLAP = 0.3  # of the crops that scan a photo
ALIKE = 0.1  # scales that differ by less need only one look
SHRUNK = 4  # the most times that an animal may be smaller in its photo than the labelled ones
SCANNED = 2e8  # the most pixels of crops that a labelled photo may fill
SUREST = 12.0  # the largest logit
Frame = tuple[complex, complex]  # a crop's centre, and its pixel: both in the photo's pixels


@variant("heatmaps")
@dataclass(frozen=True, eq=False)
class HeatMaps(Cascade):
    """Its one stage is the network, and it needs no confidence head.

    A crop reaches `reach` box sizes to each side and `reach_down` up and down, at `zoom` pixels to
    a box size. It follows the animal's heading if it `turns`, and otherwise stays upright. The mean
    shape only says how large an animal is, and which way it faces.
    """

    stages: tuple[MapNetwork, ...]
    reach_down: float
    turns: bool
    mirror: tuple[int, ...] | None  # with it, the second look is at the mirror image
    size: float  # of a box in pixels, if the camera fixes it: then no finder is needed. Otherwise 0
    photo: tuple[float, ...]  # the labelled photos' width and height, for which `size` holds
    relative: bool  # they had many sizes, and `size` went with them
    usual: float  # how many landmarks show
    lines: Array  # (2, 2) the slope and intercept that calibrate visibility, and likelihood
    links: tuple[Link, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        count = len(self.mean)
        sized = all(2 * COARSEST <= side <= LARGEST_CROP for side in self.sides)
        require(sized, f"a crop's sides must be from {2 * COARSEST} to {LARGEST_CROP} pixels")
        fits = len(self.stages) <= 1 and all(len(one.offsets) == count for one in self.stages)
        require(fits and not self.confidence_head, f"the network does not fit {count} landmarks")
        require(self.mirror is None or sorted(self.mirror) == [*range(count)], "mirror is no map")
        require(len(self.photo) == 2 and min(self.photo) >= 1, "photo is no width and height")
        require(self.size >= 0 and not (self.size and self.turns), "a fixed size cannot turn")
        filled = math.prod(self.photo) * self.zoom**2
        require(
            not self.size or filled <= SCANNED * self.size**2, "the animal is a speck in its photo"
        )
        require(self.usual > 0, "no landmark usually shows")
        ends = [end for link in self.links for end in (link.landmark, link.partner)]
        sound = len(self.links) <= count and all(0 <= end < count for end in ends)
        require(sound, f"the links do not fit {count} landmarks")
        expect("lines", self.lines, "float32", 2, 2)

    @property
    def sides(self) -> tuple[int, int]:
        """A crop's width and height, in its own pixels."""
        across, down = (round(2 * r * self.zoom / COARSEST) for r in (self.reach, self.reach_down))
        return COARSEST * across, COARSEST * down

    @property
    def is_finished(self) -> bool:
        return bool(self.stages)

    @property
    def regressors(self) -> list[Stage]:
        return []

    @property
    def score_count(self) -> int:
        return 1 + 3 * len(self.mean)

    # Finding

    def start_in(self, image: Array, box: Sequence[float]) -> Array:
        """With a fixed `size`: scan the box with crops, and give the shape in the best of them."""
        crops = []
        for step in self.steps_in(*image.shape[:2]):
            spans = zip(box[:2], box[2:], image.shape[1::-1], self.sides, strict=True)
            across, down = (_centres(low, high, end, side * step) for low, high, end, side in spans)
            crops += [(complex(x, y), step) for y, x in itertools.product(down, across)]
        if len(crops) == 1:
            return self._mean_at(*crops[0])
        shape, likelihood, step = self._best_of(image, crops)
        return self._mean_at(self.frame(shape, likelihood, step, *image.shape[:2])[0], step)

    def _best_of(self, image: Array, crops: Sequence[Frame]) -> tuple[Array, Array, float]:
        """The shape, the likelihoods and the step of the crop that shows the animal best."""
        steps = [abs(pixel) for _, pixel in crops]
        seen = (
            (*self._peaks(self._look(image, crop, False), step), step)
            for crop, step in zip(crops, steps, strict=True)
        )
        return max(seen, key=lambda each: each[1].sum())

    def _mean_at(self, centre: complex, step: float) -> Array:
        return np.asarray(centre + step * self.zoom * (self.mean - _middle(self.mean)))

    def steps_in(self, height: int, width: int) -> list[float]:
        """With a fixed `size`: what a crop's pixel may be in this photo's, the likeliest first.

        A photo of another size than the labelled ones may have been cropped, or resized, or both.
        """
        wide, high = width / self.photo[0], height / self.photo[1]
        both, scales = math.sqrt(wide * high), list[float]()
        for scale in (both if self.relative else 1, 1, max(wide, high), min(wide, high)):
            if scale >= both / SHRUNK and all(abs(math.log(scale / s)) > ALIKE for s in scales):
                scales.append(scale)
        return [max(scale * self.size, 1) / self.zoom for scale in scales]

    def _expected(self, shape: Array, weights: Array, step: float) -> tuple[Array, complex]:
        """A shape that was seen at `step`, with the points that `weights` do not trust where the
        others would have them. Also gives the mean shape's axis.

        Points that lie a whole crop from the others are strays. An upright animal may face either
        way, if it was learnt in the mirror too.
        """
        core = shape[(abs(shape[:, None] - shape) @ weights).argmin()]
        weights = weights * (abs(shape - core) < max(self.sides) * step)
        shares = (weights / (weights.max() + 1e-30)) ** 2 + 1e-4
        centre, usual = (shares @ x / shares.sum() for x in (shape, self.mean))
        own, mean = shape - centre, self.mean - usual
        size = math.sqrt(shares @ abs(own) ** 2 / (shares @ abs(mean) ** 2 + 1e-12))
        size = min(max(size, 0.6 * step * self.zoom), 1.6 * step * self.zoom)
        turn = cmath.rect(1, cmath.phase(shares @ (own * mean.conj()))) if self.turns else 1
        if self.mirror and not self.turns and shares @ (own.real * mean.real) < 0:
            mean = -mean.conj()
        axis = turn * (step * self.zoom if self.size else size)
        return np.where(weights >= CONFIDENT * weights.max(), shape, centre + axis * mean), axis

    def frame(self, shape: Array, weights: Array, step: float, height: int, width: int) -> Frame:
        """The crop that holds a shape's trusted points, and has room for the others."""
        expected, axis = self._expected(shape, weights, step)
        turn, pixel = axis / abs(axis), axis / self.zoom
        centre = turn * _middle(expected / turn)
        if not self.size:
            return centre, pixel
        x, y = (abs(pixel) * side for side in self.sides)
        return complex(_inside(centre.real, x, width), _inside(centre.imag, y, height)), pixel

    # Fitting

    def run(
        self,
        images: Sequence[Array],
        starts: Array,
        stretch: bool = False,
        previous: Array | None = None,
    ) -> Fit:
        fit = self.unfitted(np.array(starts, complex))
        for row, (image, start) in enumerate(zip(images, starts, strict=True)):
            last = None if previous is None else previous[row]
            fit.shapes[row], fit.scores[row] = self._fit(image, start, last)
        return fit

    def _fit(self, image: Array, start: Array, previous: Array | None) -> tuple[Array, Array]:
        """The first look says where the crop should be. It is repeated there if that is far off."""
        sides = image.shape[:2]
        own = abs(fit_frame(self.mean, start)[1][0]) / self.zoom
        steps = self.steps_in(*sides) if self.size else [own]
        crops = [self.frame(start, np.ones(len(start)), step, *sides) for step in steps]
        first = crops[0]
        if len(crops) > 1:
            first = self.frame(start, np.ones(len(start)), self._best_of(image, crops)[2], *sides)
        votes = self._look(image, first, False)
        shape, likelihood = self._peaks(votes, abs(first[1]), previous)
        centre, pixel = self.frame(shape, likelihood, abs(first[1]), *sides)
        move, change = (centre - first[0]) / pixel, abs(first[1] / pixel - 1)
        if max(abs(move.real) / self.sides[0], abs(move.imag) / self.sides[1], change) > SETTLED:
            votes = self._look(image, (centre, pixel), False)
        other = self._look(image, (centre + pixel * (2 + 2j), pixel), self.mirror is not None)
        places, shares = (np.hstack(pair) for pair in zip(votes[:2], other[:2], strict=True))
        pooled = Votes(places, shares / 2, (votes.presence + other.presence) / 2)
        pooled = linked(pooled, self.links, abs(pixel))
        shape, likelihood = self._peaks(pooled, abs(pixel), previous)
        return shape, self._scores(pooled, shape, likelihood, abs(pixel))

    def _look(self, image: Array, frame: Frame, mirrored: bool) -> Votes:
        """The votes of one crop, in the photo's pixels."""
        (centre, pixel), (width, height) = frame, self.sides
        origin = centre - pixel * complex(width - 1, height - 1) / 2
        crop = resample(image, np.array([origin]), np.array([pixel], complex), height, width)[0]
        votes = self.stages[0](crop[:, ::-1] if mirrored else crop)
        if mirrored:
            places, shares, presence = (part[list(self.mirror or ())] for part in votes)
            votes = Votes(width - 1 - places.conj(), shares, presence)
        return votes._replace(places=origin + pixel * votes.places)

    def _peaks(
        self, votes: Votes, step: float, previous: Array | None = None
    ) -> tuple[Array, Array]:
        """Each landmark's place, and the chance that it shows there.

        It starts at the best-backed vote, and goes by Weiszfeld's steps towards the votes'
        geometric median, which is the place with the least expected error.
        """
        places, weights = votes.places, votes.shares
        if previous is not None:
            weights = weights * (1 + STEADINESS * _bell(places - previous[:, None], STRIDE * step))
        backing = _bell(places[:, :, None] - places[:, None], AGREEMENT * step)
        shape = places[np.arange(len(places)), (backing * weights[:, None]).sum(2).argmax(1)]
        for _ in range(MEDIAN_STEPS):
            pulls = weights / np.hypot(abs(places - shape[:, None]), step)
            shape = (pulls * places).sum(1) / pulls.sum(1)
        share = (_bell(places - shape[:, None], AGREEMENT * step) * votes.shares).sum(1) + 1e-30
        return shape, share / (1 + np.exp(-_clipped(votes.presence)))

    def _scores(self, votes: Votes, shape: Array, likelihood: Array, step: float) -> Array:
        """As a confidence head's, and then each landmark's logit of likelihood."""
        spread = (votes.shares * abs(votes.places - shape[:, None])).sum(1) / votes.shares.sum(1)
        errors = np.log((spread + step / 2) / abs(fit_frame(self.mean, shape)[1]))
        logits = [
            votes.presence,
            np.log(likelihood + 1e-30) - np.log(np.maximum(1 - likelihood, 1e-30)),
        ]
        calibrated = _clipped(np.array(logits)) * self.lines[:, :1] + self.lines[:, 1:]
        whole = 3 + 4 * math.log(likelihood.sum() / self.usual + 0.02)
        return np.concatenate([[whole], errors, *calibrated])


def _bell(gaps: Array, deviation: float) -> Array:
    return np.asarray(np.exp(-0.5 * (abs(gaps) / deviation) ** 2))


def _clipped(logits: Array) -> Array:
    return np.asarray(logits.clip(-SUREST, SUREST))


def _middle(points: Array) -> complex:
    """Of the box that is tight round them."""
    return complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max()) / 2


def _inside(centre: float, span: float, end: int) -> float:
    """Along one axis, the nearest centre at which a crop stays in the photo, or else covers it."""
    spare = max(end - span, 0) / 2
    return (end - 1) / 2 + min(max(centre - (end - 1) / 2, -spare), spare)


def _centres(low: float, high: float, end: int, span: float) -> list[float]:
    """Along one axis, those of overlapping crops that cover a box's part of the photo."""
    low, high = max(low, -0.5), min(high, end - 0.5)
    spare = max(high - low - span, 0)
    gaps = math.ceil(spare / ((1 - OVERLAP) * span) - SETTLED)
    return [(low + high) / 2 + (spare * (n / gaps - 0.5) if gaps else 0) for n in range(gaps + 1)]
