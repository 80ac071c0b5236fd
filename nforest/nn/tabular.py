"""A way to train forests on tables that needs no tuning."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..runtime.forest import GreedyForest
from ..runtime.records import Array
from .forest import NeuralForest

_CHECK_EVERY = 10
_MOST_HELD_OUT = 2000
_SHRINKAGE = 700  # the leaves' weight decay, times the number of samples


@dataclass(frozen=True)
class Recipe:
    trees: int
    depth: int
    folds: int
    max_steps: int
    batch_size: int
    learning_rate: float
    l1: float

    def __post_init__(self) -> None:
        if (
            min(self.folds, self.max_steps, self.batch_size) < 1
            or self.learning_rate <= 0
            or self.l1 < 0
        ):
            raise ValueError(
                "folds, max_steps, batch_size and learning_rate must be positive, l1 not negative"
            )


def fit_committee(
    inputs: Tensor, targets: Tensor, outputs: int, recipe: Recipe
) -> tuple[GreedyForest, Array]:
    """One frozen forest, and feature importances. Integer `targets` are classes."""
    parts = max(recipe.folds, 8)
    fold, forests = torch.randperm(len(inputs)) % parts, []
    for index in range(recipe.folds):
        held = fold == index
        rows = torch.arange(len(inputs))
        fitted, checked = (rows[~held], rows[held]) if len(inputs) >= 5 * parts else (rows, rows)
        forests.append(_fit(inputs, targets, fitted, checked, outputs, recipe))
    frozen = [forest.freeze() for forest in forests]
    arrays = (
        np.concatenate([getattr(f, name) for f in frozen])
        for name in ("splits", "thresholds", "leaves")
    )
    importances = torch.stack(
        [f.feature_importances(inputs[:_MOST_HELD_OUT]) for f in forests]
    ).mean(0)
    joined = GreedyForest(*arrays, scale=frozen[0].scale / recipe.folds, bias=frozen[0].bias)  # type: ignore[misc]
    return joined, importances.double().numpy()


def _loss(outputs: Tensor, targets: Tensor) -> Tensor:
    if targets.is_floating_point():
        return functional.mse_loss(outputs, targets)
    return functional.cross_entropy(outputs, targets, label_smoothing=0.02)


def _fit(
    inputs: Tensor, targets: Tensor, rows: Tensor, held: Tensor, outputs: int, recipe: Recipe
) -> NeuralForest:
    forest = NeuralForest(inputs.shape[1], outputs, recipe.trees, recipe.depth, tree_dropout=0.1)
    with torch.no_grad():  # each split starts on one feature, through one sample
        columns = torch.randint(inputs.shape[1], forest.threshold.shape)
        forest.weight.mul_(0.1).scatter_(2, columns[..., None], 1.0)
        forest.threshold.copy_(
            (forest.weight * inputs[rows[torch.randint(len(rows), columns.shape)]]).sum(2)
        )
        forest.leaves.zero_()
    steps, held = min(recipe.max_steps, 30 + 2 * len(rows)), held[:_MOST_HELD_OUT]
    optimizer, best = torch.optim.Adam(forest.parameters(), fused=True), (np.inf, forest)
    for step in range(steps):
        progress, batch = (
            step / steps,
            rows[torch.randint(len(rows), (min(recipe.batch_size, len(rows)),))],
        )
        optimizer.param_groups[0]["lr"] = rate = recipe.learning_rate * min(1, 2 * (1 - progress))
        forest.anneal(0.4 + 0.6 * progress, coldest=0.1, hard_from=0.6)
        optimizer.zero_grad()
        _loss(forest.train()(inputs[batch]), targets[batch]).backward()
        optimizer.step()
        with torch.no_grad():
            forest.weight.copy_(functional.softshrink(forest.weight, rate * recipe.l1))
            forest.leaves.mul_(1 - min(rate * _SHRINKAGE / len(rows), 0.5))
            if (steps - 1 - step) % _CHECK_EVERY == 0:
                forest.eval().hard.fill_(1)
                if (loss := float(_loss(forest(inputs[held]), targets[held]))) < best[0]:
                    best = (loss, copy.deepcopy(forest))
    return best[1]
