"""The paper's composition forest: each split is chosen for the composed shape's error (Eq. 6)."""

import numpy as np
import torch

from nforest.runtime.forest import GreedyForest
from nforest.runtime.records import Array
from nforest.training import Batch, Key

from ..native import solve_many
from ..runtime.composer import Composer

_TRIES = 64
_FEWEST = 5  # samples on each side of a split


def shape_grams(sample: Batch) -> Array:
    """(N, K * K) Gram matrices of the domains' residuals.

    A face that every domain misses would rule its leaves. So its residuals are clipped together,
    until the best of them is of the median length.
    """
    residuals = (sample["residuals"] * sample["weights"].sqrt()[:, None, :, None]).flatten(2)
    best = residuals.norm(dim=2).amin(1).clamp_min(1e-9)
    residuals = residuals * (best.median() / best).clamp_max(1)[:, None, None]
    return np.asarray((residuals @ residuals.mT).flatten(1))


def label_grams(sample: Batch) -> Array:
    """The same of each domain's distance from the label, which gives the paper's baseline.

    With these, Eq. 6 is the Gini impurity, and Eq. 7 is a classification forest's posterior. The
    share of an excluded domain goes to the others in equal parts, so it is exact without exclusion.
    """
    corners = torch.eye(sample["allowed"].shape[1])
    residuals = corners - corners[:, None]
    return np.asarray((residuals @ residuals.mT).flatten(1)[sample["domain"]])


def grow_composer(features: Array, grams: Array, trees: int, depth: int, key: Key) -> Composer:
    """A leaf keeps the sum of its samples' Gram matrices, which is all that Eq. 7 needs of them."""
    random, nodes = np.random.default_rng(key), 2**depth - 1
    splits = np.zeros((trees, nodes, features.shape[1]), np.int8)
    thresholds = np.zeros((trees, nodes), np.float32)
    leaves = np.zeros((trees, nodes + 1, grams.shape[1]), np.float32)
    for tree in range(trees):
        members = [random.integers(len(grams), size=len(grams) // 2 + 1)]
        for node in range(nodes):
            rows = members[node]
            right = np.zeros(len(rows), bool)
            if found := best_split(features[rows], grams[rows], random):
                splits[tree, node, found[0]], thresholds[tree, node] = 1, found[1]
                right = features[rows, found[0]] > found[1]
            members += [rows[~right], rows[right]]
        leaves[tree] = [grams[rows].sum(0) for rows in members[nodes:]]
    ones = np.ones(grams.shape[1], np.float32)
    return Composer(GreedyForest(splits, thresholds, leaves, ones, 0 * ones), quadratic=True)


def best_split(
    features: Array, grams: Array, random: np.random.Generator
) -> tuple[int, float] | None:
    """Of some random tests, the one whose sides' own best compositions leave the least error."""
    if len(features) < 2 * _FEWEST:
        return None
    columns = random.integers(features.shape[1], size=_TRIES)
    thresholds = features[random.integers(len(features), size=_TRIES), columns]
    right = (features[:, columns] > thresholds).T
    sums = right.astype(np.float32) @ grams
    errors = _least_error(sums) + _least_error(grams.sum(0) - sums)
    errors[np.minimum(right.sum(1), (~right).sum(1)) < _FEWEST] = np.inf
    best = errors.argmin()
    return (int(columns[best]), float(thresholds[best])) if np.isfinite(errors[best]) else None


def _least_error(flat: Array) -> Array:
    domains = round(flat.shape[1] ** 0.5)
    weights = solve_many(grams := flat.reshape(-1, domains, domains))
    return np.einsum("nk,nkj,nj->n", weights, grams, weights)
