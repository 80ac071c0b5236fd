"""The paper's composition forest: each split is chosen for the composed shape's error (Eq. 6)."""

import numpy as np

from nforest.runtime.forest import GreedyForest
from nforest.runtime.records import Array
from nforest.training import Batch, Key

from ..kernels.simplex import solve_many
from ..runtime.composer import Composer

_TREES, _DEPTH, _TRIES = 16, 7, 48
_FEWEST = 20  # samples on each side of a split


def grow_composer(sample: Batch, unit: float, key: Key) -> Composer:
    """A leaf keeps the sum of its samples' Gram matrices, which is all that Eq. 7 needs of them."""
    residuals = (sample["residuals"] * sample["weights"].sqrt()[:, None, :, None]).flatten(2)
    grams = (residuals @ residuals.mT).flatten(1).numpy()
    features = np.rint(sample["features"].float().numpy() * unit)
    random, nodes = np.random.default_rng(key), 2**_DEPTH - 1
    splits = np.zeros((_TREES, nodes, features.shape[1]), np.int8)
    thresholds = np.zeros((_TREES, nodes), np.float32)
    leaves = np.zeros((_TREES, nodes + 1, grams.shape[1]), np.float32)
    for tree in range(_TREES):
        members = [random.integers(len(grams), size=len(grams) // 2 + 1)]
        for node in range(nodes):
            rows = members[node]
            if found := best_split(features[rows], grams[rows], random):
                splits[tree, node, found[0]], thresholds[tree, node] = 1, found[1]
            right = features[rows] @ splits[tree, node] > thresholds[tree, node]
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
    grams, weights = flat.reshape(-1, domains, domains), np.empty((len(flat), domains))
    solve_many(np.ascontiguousarray(grams, np.float32), np.ones(weights.shape, np.uint8), weights)
    return np.einsum("nk,nkj,nj->n", weights, grams, weights)
