"""A forest to start from: trees with one unit to a split, boosted by Newton steps."""

import math

import numpy as np

from ..runtime.records import Array
from ..runtime.tabular.sparse_forest import SparseForest
from .histograms import BINS, add_tree, grow_tree
from .objective import Objective, Recipe, Rows

NEVER = 1e3  # the threshold of a node that does not split
_ROW_SHARE, _MOST_ROWS = 0.7, 50_000  # that a tree sees
_UNIT_SHARE = 0.5  # that a node chooses among
_LEAF_ROWS, _LEAF_SHARE = 10, 1 / 40  # a leaf needs the lesser of these
_RIDGE = 2.0
_LONGEST_STEP = 8.0  # of a logit. A rare class has too little curvature to bound it


class Bins:
    """Each unit's candidate thresholds, which lie halfway between values of the training rows."""

    def __init__(self, units: Array) -> None:
        self.cuts = np.full((units.shape[1], BINS), NEVER, np.float32)
        for cuts, column in zip(self.cuts, units.T, strict=True):
            values = np.unique(column)
            middles = (values[1:] + values[:-1]) / 2
            if len(middles) >= BINS:
                even = np.linspace(middles[0], middles[-1], BINS + 1)[1:-1]
                middles = middles[np.unique(np.searchsorted(middles, even))]
            cuts[: len(middles)] = middles

    def __call__(self, units: Array) -> Array:
        """(N, U) uint8: how many of its unit's thresholds each value passes."""
        columns = [np.searchsorted(*pair) for pair in zip(self.cuts, units.T, strict=True)]
        return np.stack(columns, 1, dtype=np.uint8, casting="unsafe")


class Booster:
    """Grows forests on `fitted`, and follows their loss on `held`, which may be the same rows."""

    def __init__(
        self, fitted: Rows, held: Rows, bins: Bins, objective: Objective, start: Array
    ) -> None:
        self.fitted, self.held, self.cuts = fitted, held, bins.cuts
        self.objective, self.start = objective, start
        self.binned, self.held_binned = bins(fitted.units), bins(held.units)

    def grow(
        self, recipe: Recipe, shrinkage: float, patience: int, rng: np.random.Generator
    ) -> tuple[SparseForest, Array]:
        """The forest, and the held rows' loss after each tree. If that has not fallen for
        `patience` trees, the rest stay empty.

        A split's further terms have the weight 0. They are the units that came next in gain.
        """
        (count, features), width = self.binned.shape, len(self.start)
        nodes, terms = 2**recipe.depth - 1, min(recipe.max_split_features, features)
        choices = max(terms, math.ceil(_UNIT_SHARE * features))
        units = np.zeros((recipe.trees, nodes, terms), np.int32)
        weights = np.zeros((recipe.trees, nodes, terms + 1), np.float32)
        weights[..., -1] = NEVER
        leaves, losses = np.zeros((recipe.trees, nodes + 1, width), np.float32), []
        outputs, held = (np.repeat(self.start, n, 1) for n in (count, len(self.held)))
        statistics = np.ones((count, 4 * (width // 2 + 1)), np.float32)
        share = 1 if self.held is self.fitted else min(_ROW_SHARE, _MOST_ROWS / count)
        fewest = int(np.clip(share * count * _LEAF_SHARE, 1, _LEAF_ROWS))
        for tree in range(recipe.trees):
            means = self.objective.mean(outputs)
            slopes, bends = statistics.T[1 : 1 + width], statistics.T[1 + width : 1 + 2 * width]
            slopes[:] = (means - self.fitted.targets) * self.fitted.weights
            bends[:] = self.objective.curvature(means) * self.fitted.weights
            rows = np.flatnonzero(rng.random(count, np.float32) < share)
            offered = rng.random((nodes, features)).argsort(1)[:, :choices].copy()
            sums, gains, splits = grow_tree(
                self.binned, statistics, width, rows, offered, _RIDGE, fewest
            )
            steps = -sums[nodes:, 1 : 1 + width] / (
                sums[nodes:, 1 + width : 1 + 2 * width] + _RIDGE
            )
            leaves[tree] = shrinkage * np.clip(steps, -_LONGEST_STEP, _LONGEST_STEP)
            best = np.argsort(-gains, 1, kind="stable")[:, :terms]
            units[tree] = np.take_along_axis(offered, best, 1)
            weights[tree, :, 0] = splits[:, 1] < BINS - 1
            weights[tree, :, -1] = self.cuts[splits[:, 0], splits[:, 1]]
            add_tree(self.binned, splits, leaves[tree], outputs)
            add_tree(self.held_binned, splits, leaves[tree], held)
            losses.append(self.objective.loss(held, self.held))
            if tree - np.argmin(losses) >= patience:
                break
        curve = np.pad(losses, (0, recipe.trees - len(losses)), "edge")
        return SparseForest(units, weights, leaves), curve
