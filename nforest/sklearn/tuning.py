"""Train a grown forest soft: gradients tilt its splits and move its thresholds and leaves."""

import numpy as np

from ..runtime.records import Array
from ..runtime.tabular.sparse_forest import SparseForest
from .compiling import LANES
from .objective import Objective, Recipe, Rows
from .routing import gradients, hard_outputs, node_moments, soft_outputs

_WIDEST, _NARROWEST = 0.6, 0.15  # a soft split's width, in deviations of the rows that reach it
_EPOCHS, _FEWEST_STEPS = 6, 30
_CHECKS = 10
_LEAST_WEIGHT = 0.08  # beside the first term's 1. A lighter term would only clutter a split
_SAMPLED_ROWS = 1000
_SHRINKAGE = 200  # the leaves' weight decay, times the number of rows


class _Adam:
    """Adam, but a parameter whose gradients are small beside the mean takes short steps: few rows
    reach it. `damping` is that share of the mean."""

    def __init__(self, values: Array, damping: float) -> None:
        self.values, self.damping, self.steps = values, damping, 0
        self.mean, self.square = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: Array, rate: float) -> None:
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.01 * (gradient * gradient - self.square)
        size = np.sqrt(self.square)
        size += self.damping * float(size.mean()) + 1e-12
        rate *= (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.values -= rate * self.mean / size


class _Splits:
    """Weights for units that are standardised among the rows at each node. A weight then tilts a
    split about those rows, and one width and one learning rate suit every depth."""

    def __init__(self, forest: SparseForest, units: Array) -> None:
        _, means, deviations = node_moments(forest, units)
        self.means, self.deviations = (np.moveaxis(x, 2, 0).copy() for x in (means, deviations))
        self.values = np.moveaxis(forest.weights, 2, 0).copy()  # (K + 1, T, nodes)
        self.values[-1] = (self.values[-1] - self.values[0] * self.means[0]) / self.deviations[0]

    def weights(self, least: float = 0.0) -> Array:
        """For the units as they are, without terms that weigh under `least`."""
        factors = self.values[:-1] * (np.abs(self.values[:-1]) >= least) / self.deviations
        return np.stack([*factors, self.values[-1] + (factors * self.means).sum(0)], 2)

    def gradient(self, by_weights: Array) -> Array:
        """The first term keeps its weight, so that a split cannot change its own width."""
        gradient = np.moveaxis(by_weights, 2, 0).copy()
        gradient[:-1] = (gradient[:-1] + gradient[-1] * self.means) / self.deviations
        gradient[0] = 0
        return gradient

    def shrink(self, amount: float) -> None:
        self.values[1:-1] -= np.clip(self.values[1:-1], -amount, amount)


def tune(
    forest: SparseForest,
    fitted: Rows,
    held: Rows,
    rng: np.random.Generator,
    objective: Objective,
    start: Array,
    recipe: Recipe,
) -> SparseForest:
    """The forest that did best on `held`, routed hard, of those on the way, the first included."""

    def held_loss(candidate: SparseForest) -> float:
        return objective.loss(hard_outputs(candidate, held.units).T + start, held)

    best, lowest = forest, held_loss(forest)
    size = LANES * -(-min(int(recipe.batch_size), len(fitted)) // LANES)
    steps = int(min(recipe.max_steps, _FEWEST_STEPS + _EPOCHS * len(fitted) // size))
    splits = _Splits(forest, fitted.units[rng.permutation(len(fitted))[:_SAMPLED_ROWS]])
    leaves, leaf_size = forest.leaves.copy(), float(np.sqrt(np.square(forest.leaves).mean()))
    split_adam, leaf_adam = _Adam(splits.values, 0.1), _Adam(leaves, 1.0)
    ends = np.cumsum(fitted.weights, dtype=float)
    for step in range(steps):
        progress = step / steps
        batch = fitted.take(np.searchsorted(ends, rng.random(size) * ends[-1]))
        sharpness = (_WIDEST / _NARROWEST) ** progress / _WIDEST
        soft = batch.units, forest.units, splits.weights(), leaves, sharpness
        slopes = (objective.mean(soft_outputs(*soft).T + start) - batch.targets) / size
        by_weights, by_leaves = gradients(*soft, slopes.T)
        rate = float(recipe.learning_rate) * min(1, (step + 1) / 10, 2 * (1 - progress))
        split_adam.step(splits.gradient(by_weights), rate)
        leaf_adam.step(by_leaves, rate * leaf_size)
        splits.shrink(rate * recipe.l1)
        leaves *= 1 - min(rate * _SHRINKAGE / len(fitted), 0.5)
        if (steps - 1 - step) % max(10, steps // _CHECKS) == 0:
            candidate = SparseForest(forest.units, splits.weights(_LEAST_WEIGHT), leaves.copy())
            if (loss := held_loss(candidate)) < lowest:
                best, lowest = candidate, loss
    return best
