"""The last passes: cut a patch round each point, count its cells' votes, and move the point."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..convnet import ConvNet, Convolution
from ..frames import as_complex, fit_frame
from ..records import Array, expect, require
from ..resampling import resample, standardised
from .cascade import Cascade, Fit
from .patch import Window, crop

SIDE, CELL = 48, 8  # a patch's pixels each way, and those of a cell, which casts one vote
CELLS = SIDE // CELL
# A cell gives the logit that the point is its own, against 0 for a point that is not in the patch;
# the shift from its middle to the point, in cells; and the logarithm of that shift's error.
WEIGHT, SHIFT, SPREAD, OUTPUTS = 0, 1, 3, 4
MOST_PASSES = 4
# A point's clues are its two scores from the confidence head, that head's score of the whole
# shape, and then, from each pass, the logarithms of the winning votes' support and spread.
FROM_HEAD, PER_PASS = 3, 2
ERROR, VISIBLE, LIKELY = 0, 1, 2  # what is made of the clues


@dataclass(frozen=True, eq=False)
class Pass:
    """One look at every point. Each point has a head of its own, as the network's last layer."""

    steps: Array  # (L,) box sizes from one of a patch's pixels to the next
    weights: Array  # (L, OUTPUTS, rows, columns, inputs)
    bias: Array  # (L, OUTPUTS)
    scale: Array  # (L, OUTPUTS)
    trust: float  # how far a point goes towards a vote that is close by

    def __post_init__(self) -> None:
        expect("steps", self.steps, "float64", None)
        count = len(self.steps)
        expect("weights", self.weights, "int8", count, OUTPUTS, None, None, None)
        expect("bias", self.bias, "int32", count, OUTPUTS)
        expect("scale", self.scale, "float32", count, OUTPUTS)
        require(((self.steps > 1e-6) & (self.steps < 1)).all(), "a step is not from 0 to 1")
        require(0 <= self.trust <= 1, "trust is not from 0 to 1")

    @functools.cached_property
    def heads(self) -> list[Convolution]:
        arrays = zip(self.weights, self.bias, self.scale, strict=True)
        return [Convolution(*head, 1, self.weights.shape[2] // 2) for head in arrays]


@dataclass(frozen=True, eq=False)
class FrozenRefiner:
    """`clues @ mix + offsets` gives each point's log error and logits, in place of the head's."""

    trunk: tuple[Convolution, ...]
    passes: tuple[Pass, ...]
    near: float  # box sizes: a vote this close agrees with an estimate, and a point with the truth
    mix: Array  # (clues, 3)
    offsets: Array  # (L, 3)
    # A shape's score becomes this mix of itself, its points' mean logit of likelihood, and 1.
    overall: Array

    def __post_init__(self) -> None:
        require(1 <= len(self.passes) <= MOST_PASSES, f"it needs 1 to {MOST_PASSES} passes")
        expect("mix", self.mix, "float32", FROM_HEAD + PER_PASS * len(self.passes), 3)
        expect("offsets", self.offsets, "float32", None, 3)
        expect("overall", self.overall, "float32", 3)
        require(1e-6 < self.near < 100, "near is collapsed or huge")
        alike = {(len(one.steps), one.weights.shape) for one in self.passes}
        fits = len(alike) == 1 and len(self.passes[0].steps) == len(self.offsets) > 0
        require(fits, "its passes differ in their landmarks or their heads")
        sides = self.networks[0][0].sides(SIDE)
        require(min(sides) == sides[-1] == CELLS, f"it must vote once for every {CELL} pixels")

    @functools.cached_property
    def networks(self) -> list[list[ConvNet]]:
        """By pass and then by point."""
        return [[ConvNet((*self.trunk, head)) for head in one.heads] for one in self.passes]


_LINE = np.arange(CELLS) - (CELLS - 1) / 2
MIDDLES = (_LINE + 1j * _LINE[:, None]).ravel()  # of the cells, in cells from the patch's middle
AGREEMENT = 0.6  # cells: the deviation within which a vote backs the best one
LONGEST = 2.0  # cells: the most that a vote's shift counts for, each way
SUREST = 8.0  # the most that a logit or a logarithm counts for
FAINT = 1e-3  # is added to a support, so that its logarithm is finite
SANE = 1e8  # pixels: a shape beyond this is left alone


class Refiner:
    def __init__(self, frozen: FrozenRefiner, cascade: Cascade) -> None:
        self.frozen, self.cascade = frozen, cascade

    def __call__(self, images: Sequence[Array], fit: Fit) -> Fit:
        """The scores are of the new points, and end with each one's logit of likelihood."""
        shapes, clues = self.run(images, fit)
        return Fit(shapes, scores_from(self.frozen, clues), fit.composition)

    def run(self, images: Sequence[Array], fit: Fit) -> tuple[Array, Array]:
        """The refined shapes, and each point's clues (N, L, clues)."""
        shapes, count = fit.shapes.copy(), fit.shapes.shape[1]
        clues = np.zeros((*shapes.shape, len(self.frozen.mix)), np.float32)
        given = np.minimum(np.maximum(fit.scores, -SUREST), SUREST)
        clues[..., 0], clues[..., 1] = given[:, 1 : 1 + count], given[:, 1 + count :]
        clues[..., 2] = given[:, :1]
        for image, shape, found in zip(images, shapes, clues, strict=True):
            if not abs(shape).max() < SANE:
                continue
            if image.dtype == np.uint8:
                self.improve(image, shape, found)
            else:
                window = self._window(shape)
                inside = (shape - window.origin) / window.step
                self.improve(crop(image, window)[..., None], inside, found)
                shape[:] = inside * window.step + window.origin
        return shapes, clues

    def _window(self, shape: Array) -> Window:
        """All that the passes read of a deep image, which is converted once."""
        centre, axis = fit_frame(self.cascade.mean, shape)
        steps = np.array([one.steps for one in self.frozen.passes])
        reach = self.cascade.reach + steps.max() * SIDE / 2
        return Window.around(centre[0], abs(axis[0]), reach, min(1 / steps.min(), 2000 / reach))

    def improve(self, image: Array, shape: Array, clues: Array) -> None:
        """Move the points of one shape, and fill in the passes' clues. Both change in place."""
        frozen, axis = self.frozen, fit_frame(self.cascade.mean, shape)[1]
        for index, (one, networks) in enumerate(zip(frozen.passes, frozen.networks, strict=True)):
            steps = axis * one.steps
            origins = shape - steps * ((SIDE - 1) / 2 * (1 + 1j))
            patches = standardised(resample(image, origins, steps, SIDE, SIDE))
            cells = [network(patch[None]) for network, patch in zip(networks, patches, strict=True)]
            place, present, support, spread = tally(np.reshape(cells, (len(shape), CELLS**2, -1)))
            shape += (
                steps
                * CELL
                * place
                * present
                * share(place * CELL * one.steps, frozen.near, one.trust)
            )
            first = FROM_HEAD + PER_PASS * index
            clues[:, first], clues[:, first + 1] = (
                np.log(support + FAINT),
                spread + np.log(one.steps),
            )


def tally(cells: Array) -> tuple[Array, Array, Array, Array]:
    """From (N, cells, outputs): the place that wins, in cells from the middle; the probability that
    the point is in the patch, and that it is at that place; and the log of that place's error."""
    logits = cells[..., WEIGHT].astype(float)
    votes = MIDDLES + as_complex(cells[..., SHIFT : SHIFT + 2].clip(-LONGEST, LONGEST))
    top = logits.max(1, keepdims=True)
    weights = np.exp(logits - top)
    best = np.take_along_axis(votes, logits.argmax(1)[:, None], 1)
    backing = weights * np.exp(-0.5 * abs(votes - best) ** 2 / AGREEMENT**2)
    backed, cast = backing.sum(1), weights.sum(1)
    total = cast + np.exp(np.minimum(-top[:, 0], 50))
    spread = (backing * cells[..., SPREAD].clip(-SUREST, SUREST)).sum(1) / backed
    return (backing * votes).sum(1) / backed, cast / total, backed / total, spread


def share(moves: Array, near: float, trust: float) -> Array:
    """Of each move. Two estimates that agree are averaged, and one that is far off is replaced."""
    return np.asarray(1 - (1 - trust) / (1 + (abs(moves) / (2 * near)) ** 2))


def scores_from(frozen: FrozenRefiner, clues: Array) -> Array:
    """(N, 1 + 3L), from (N, L, clues)."""
    points, (own, likely, constant) = clues @ frozen.mix + frozen.offsets, frozen.overall
    mean = np.minimum(np.maximum(points[..., LIKELY], -SUREST), SUREST).sum(1) / clues.shape[1]
    columns = points.transpose(0, 2, 1).reshape(len(points), 3 * clues.shape[1])
    return np.concatenate([(own * clues[:, 0, 2] + likely * mean + constant)[:, None], columns], 1)
