"""The composition's quadratic program (CCL, Eq. 7), solved exactly by an active set."""

import numpy as np

from nforest.runtime.records import Array

RIDGE = 1e-4  # on the normalised Gram matrix. It makes the solution unique: ties share equally
TOLERANCE = 1e-9
SMALLEST = 0.005  # a lesser weight counts as zero, in training and in use


def conditioned(gram: Array, allowed: Array) -> Array:
    scale = gram.diagonal()[allowed].mean()
    return (gram + gram.T) / (2 * scale if scale > 1e-30 else 1) + RIDGE * np.eye(len(gram))


def solve(gram: Array, allowed: Array | None = None) -> Array:
    """The weights p >= 0 that sum to 1, are 0 where not `allowed`, and minimise `p @ gram @ p`.

    From the best single domain, keep adding the domain that would help most, and drop any whose
    weight falls to zero on the way to the new optimum.
    """
    allowed = np.ones(len(gram), bool) if allowed is None else np.asarray(allowed, bool)
    if not allowed.any():
        raise ValueError("no domain is allowed: allow at least one")
    matrix = conditioned(np.asarray(gram, np.float64), allowed)
    weights = np.zeros(len(gram))
    weights[np.where(allowed, matrix.diagonal(), np.inf).argmin()] = 1
    support = weights > 0
    for _ in range(8 * len(gram)):
        target = _free_optimum(matrix, support)
        if target is None:
            break
        if (blocked := np.flatnonzero(support & (target <= 0))).size:
            shares = weights[blocked] / (weights[blocked] - target[blocked] + 1e-300)
            weights += shares.min() * (target - weights)
            dropped = blocked[shares.argmin()]
            weights[dropped], support[dropped] = 0, False
            continue
        weights, gradient = target, matrix @ target
        best = np.where(allowed & ~support, gradient, np.inf).argmin()
        if support[best] or not allowed[best] or gradient[best] > weights @ gradient - TOLERANCE:
            break
        support[best] = True
    return np.maximum(weights, 0)


def _free_optimum(matrix: Array, support: Array) -> Array | None:
    """The minimum on the support with no bounds, or None if the matrix is no Gram matrix there."""
    block, target = matrix[np.ix_(support, support)], np.zeros(len(matrix))
    try:
        np.linalg.cholesky(block)
    except np.linalg.LinAlgError:
        return None
    target[support] = np.linalg.solve(block, np.ones(len(block)))
    return target / target.sum()


def trimmed(weights: Array) -> Array:
    """Zero the negligible weights along the last axis."""
    kept = np.where(weights >= SMALLEST, weights, 0)
    return kept / kept.sum(-1, keepdims=True)
