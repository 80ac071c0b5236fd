"""Find the columns whose effect on the target depends on a category's level.

Levels that are ranked only by their mean target would hide that: those that act alike lie far
apart, and trees need a split for each.
"""

import numpy as np

from ..runtime.records import Array
from .objective import Objective

_NUMBER_BINS, _LEVEL_BINS = 4, 16
_FEWEST_LEVELS = 5  # trees can part fewer by themselves
_OUTPUTS = 3  # of the targets' principal components
_PARTNERS = 3  # the most for one category
_PASSES = 3
_MARGIN = 1.5  # over the strength that noise would reach


class Interactions:
    """`numbers` is (N, F) with NaN for gaps, `categories` a mask (F,), and `targets` (O, N)."""

    def __init__(
        self,
        numbers: Array,
        categories: list[bool],
        targets: Array,
        weights: Array,
        objective: Objective,
    ) -> None:
        self.bins = [_binned(*pair) for pair in zip(numbers.T, categories, strict=True)]
        residuals = _additive_residuals(self.bins, targets, weights, objective)
        axes = np.linalg.eigh((residuals * weights) @ residuals.T)[1][:, -_OUTPUTS:]
        self.residuals, self.weights = axes.T @ residuals, weights

    def contrasts(self, column: int, slots: Array) -> list[Array]:
        """For each strong partner, a value (N,) whose mean in a level says how that level acts."""
        levels = int(slots.max()) + 1
        if levels <= _FEWEST_LEVELS:
            return []
        residuals, found = _less_means(self.residuals, slots, self.weights), []
        weighted = residuals * self.weights
        for partner, bins in enumerate(self.bins):
            if partner != column:
                found.append((*_pattern(slots, levels, bins, weighted), bins))
        found.sort(key=lambda item: -item[0])
        strong = [item for item in found[:_PARTNERS] if item[0] > _MARGIN]
        return [(pattern[:, bins] * residuals).sum(0) for _, pattern, bins in strong]


def _binned(values: Array, category: bool) -> Array:
    """A number's quarter, or one of the commonest levels. Gaps and other levels come last."""
    gaps = np.isnan(values)
    if not category:
        shares = np.arange(1, _NUMBER_BINS) / _NUMBER_BINS
        cuts = np.quantile(values[~gaps], shares) if not gaps.all() else shares
        return np.where(gaps, _NUMBER_BINS, np.searchsorted(cuts, values))
    slots = np.where(gaps, 0, values + 2).astype(np.intp)
    places = np.argsort(-np.bincount(slots), kind="stable").argsort()
    return np.asarray(np.minimum(places, _LEVEL_BINS)[slots])


def _additive_residuals(
    columns: list[Array], targets: Array, weights: Array, objective: Objective
) -> Array:
    """What is left of the targets after each column's effect alone, fitted by Newton steps."""
    start = objective.link(np.average(targets, 1, weights, keepdims=True))
    outputs = np.repeat(start, len(weights), 1)
    for bins in columns * _PASSES:
        means = objective.mean(outputs)
        slopes, bends = (
            np.stack([np.bincount(bins, row * weights) for row in rows])
            for rows in (targets - means, objective.curvature(means))
        )
        outputs += np.clip(slopes / (bends + 1), -2, 2).astype(np.float32).take(bins, 1)
    return np.asarray(targets - objective.mean(outputs))


def _less_means(residuals: Array, groups: Array, weights: Array) -> Array:
    totals = np.maximum(np.bincount(groups, weights), 1e-30)
    return np.stack(
        [row - (np.bincount(groups, row * weights) / totals)[groups] for row in residuals]
    )


def _pattern(slots: Array, levels: int, bins: Array, weighted: Array) -> tuple[float, Array]:
    """The first singular value of the cells' t statistics, over that of noise with as many filled
    cells, and its vector (outputs, bins)."""
    width = int(bins.max()) + 1
    cells = slots * width + bins
    sums, squares = (
        np.hstack([np.bincount(cells, row, levels * width).reshape(levels, width) for row in rows])
        for rows in (weighted, weighted**2)
    )
    scores, filled = sums / np.sqrt(squares + 1e-12), squares > 0
    values, vectors = np.linalg.eigh(scores.T @ scores)
    noise = filled.sum(0).max() ** 0.5 + filled.sum(1).max() ** 0.5
    return abs(values[-1]) ** 0.5 / max(noise, 1), vectors[:, -1].reshape(-1, width)
