"""A frozen refiner: the last passes of a model, which look for each point round its estimate."""

import functools
from dataclasses import dataclass

from .convnet import ConvNet, Convolution
from .records import Array, expect, require

SIDE, CELL = 48, 8  # a patch's pixels each way, and those of a cell, which casts one vote
CELLS = SIDE // CELL
# A cell gives the logit that the point is its own, against 0 for a point that is not in the patch;
# the shift from its middle to the point, in cells; and the logarithm of that shift's error.
WEIGHT, SHIFT, SPREAD, OUTPUTS = 0, 1, 3, 4
MOST_PASSES = 4
# A point's clues are its two verdicts from the judge, the judge's verdict on the whole shape, and
# then, from each pass, the logarithms of the support and the spread of the winning votes.
JUDGED, PER_PASS = 3, 2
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
    """`clues @ mix + offsets` gives each point's log error and logits, in place of the judge's."""

    trunk: tuple[Convolution, ...]
    passes: tuple[Pass, ...]
    near: float  # box sizes: a vote this close agrees with an estimate, and a point with the truth
    mix: Array  # (clues, 3)
    offsets: Array  # (L, 3)
    # A shape's verdict becomes this mix of itself, its points' mean logit of likelihood, and 1.
    overall: Array

    def __post_init__(self) -> None:
        require(1 <= len(self.passes) <= MOST_PASSES, f"it needs 1 to {MOST_PASSES} passes")
        expect("mix", self.mix, "float32", JUDGED + PER_PASS * len(self.passes), 3)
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
