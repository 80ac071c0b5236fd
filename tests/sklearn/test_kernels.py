"""The kernels that grow and tune the estimators' forests, against their definitions."""

import numpy as np
import pytest
import torch

from nforest.runtime.tabular.sparse_forest import SparseForest
from nforest.sklearn.growing import Bins, Booster
from nforest.sklearn.objective import Objective, Recipe, Rows
from nforest.sklearn.routing import gradients, hard_outputs, node_moments, soft_outputs


@pytest.fixture
def case():
    rng = np.random.default_rng(0)
    shapes = (4, 7, 3), (4, 8, 2), (70, 5)
    weights, leaves, rows = (rng.normal(size=shape).astype(np.float32) for shape in shapes)
    return SparseForest(rng.integers(5, size=(4, 7, 2), dtype=np.int32), weights, leaves), rows


def test_soft_outputs_and_gradients_are_autograds(case):
    forest, rows = case
    weights, leaves = (torch.tensor(x, requires_grad=True) for x in (forest.weights, forest.leaves))
    scores = (torch.tensor(rows[:, forest.units]) * weights[..., :-1]).sum(-1) - weights[..., -1]
    s = (0.4 * scores + 0.5).clamp(0, 1)

    def value(node):
        if node >= 7:
            return leaves[:, node - 7]
        right = (3 * s**2 - 2 * s**3)[..., node, None]
        return (1 - right) * value(2 * node + 1) + right * value(2 * node + 2)

    expected, slopes = value(0).sum(1), rows[:, :2].copy()
    expected.backward(torch.tensor(slopes))
    soft = rows, forest.units, forest.weights, forest.leaves, 0.4
    found = gradients(*soft, slopes)
    np.testing.assert_allclose(soft_outputs(*soft), expected.detach(), atol=1e-5)
    np.testing.assert_allclose(found[0], weights.grad, atol=1e-4)
    np.testing.assert_allclose(found[1], leaves.grad, atol=1e-4)


def test_hard_outputs_are_numpys_to_the_bit(case):
    forest, rows = case
    forest.weights[0, 0] = 0  # a score of exactly 0 goes left
    for count in (0, 1, 45):
        np.testing.assert_array_equal(hard_outputs(forest, rows[:count]), forest(rows[:count]))


def test_moments_are_those_of_the_rows_at_a_node(case):
    forest, rows = case
    counts, means, deviations = node_moments(forest, rows)
    there = rows[forest.apply(rows)[:, 1] >= 4][:, forest.units[1, 2]]  # right of the second root
    assert counts[1, 2] == len(there) == counts[1, 11:].sum() > 5
    np.testing.assert_allclose(means[1, 2], there.mean(0), atol=1e-6)
    variances = (there.var(0) * len(there) + 1 / 12) / (len(there) + 1)
    np.testing.assert_allclose(deviations[1, 2] ** 2, variances, rtol=1e-5)


def test_a_grown_tree_takes_the_best_split_at_every_node():
    rng = np.random.default_rng(0)
    x, y, w = (rng.random(shape, np.float32) for shape in ((80, 3), (2, 80), 80))
    y -= 0.5
    rows, start = Rows(x, y, w), np.zeros((2, 1), np.float32)
    booster = Booster(rows, rows, Bins(x), Objective(), start)

    def step(kept):
        return (y * w)[:, kept].sum(1) / (w[kept].sum() + 2)

    def worth(kept):
        return (step(kept) ** 2).sum() * (w[kept].sum() + 2)

    expected = np.zeros((80, 2))

    def split(kept, depth):
        sides = [(kept & (c <= cut), kept & (c > cut)) for c in x.T for cut in c[kept]]
        sides = [pair for pair in sides if min(map(np.sum, pair)) >= 2 and depth]
        best = max(sides, key=lambda pair: sum(map(worth, pair)), default=())
        expected[kept] = step(kept)
        for side in best if sum(map(worth, best)) > worth(kept) else ():
            split(side, depth - 1)

    forest, _ = booster.grow(Recipe(1, 3, 1, 0, 1, 1.0, 0.0, 3), 1.0, 1, rng)
    split(np.ones(80, bool), 3)
    assert len(np.unique(expected[:, 0])) >= 6
    np.testing.assert_allclose(forest(x), expected, atol=1e-5)
