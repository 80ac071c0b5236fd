"""Run a `SparseForest` through the kernels: soft or hard, and with statistics of its nodes."""

import numpy as np

from ..kernels.pointers import aligned, rounded_up
from ..kernels.tuning import LANES, add_moments, add_outputs, scratch_size
from ..runtime.chunks import in_chunks
from ..runtime.records import Array
from ..runtime.sparse_forest import SparseForest

_EVEN_VARIANCE = 1 / 12  # of a rank


def in_blocks(rows: Array) -> Array:
    """(N, C) to (blocks, C, LANES). The first rows fill up the last block."""
    full = np.resize(rows, (rounded_up(len(rows), LANES), rows.shape[1]))
    return aligned(full.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1))


def scratch_for(forest: SparseForest, blocks: int = 1) -> Array:
    return aligned(np.empty(scratch_size(forest.units.shape[1], blocks), np.float32))


def hard_outputs(forest: SparseForest, units: Array) -> Array:
    """`forest(units)`, to the bit, and quicker."""
    parts, scratch = (forest.units, forest.weights, forest.leaves), scratch_for(forest)

    def run(rows: Array) -> Array:
        blocks = in_blocks(rows)
        outputs = np.zeros((len(blocks), forest.leaves.shape[2], LANES), np.float32)
        add_outputs(blocks, *parts, np.float32(np.inf), scratch, outputs)
        return outputs.transpose(0, 2, 1).reshape(-1, outputs.shape[1])[: len(rows)]

    return in_chunks(run, units, 16 * units.shape[1])


def node_moments(forest: SparseForest, units: Array) -> tuple[Array, Array, Array]:
    """The rows that reach each node and leaf (T, 2 nodes + 1), and the mean and deviation of each
    term's unit among them (T, nodes, K). One more row of even ranks steadies the deviations."""
    trees, nodes, terms = forest.units.shape
    counts, sums = np.zeros((trees, 2 * nodes + 1)), np.zeros((trees, nodes, terms, 2))
    add_moments(np.ascontiguousarray(units), forest.units, forest.weights, counts, sums)
    rows = counts[:, :nodes, None]
    means = np.where(rows, sums[..., 0] / np.maximum(rows, 1), 0.5)
    variances = (np.maximum(sums[..., 1] - rows * means**2, 0) + _EVEN_VARIANCE) / (rows + 1)
    return counts, means.astype(np.float32), np.sqrt(variances).astype(np.float32)


def importances(forest: SparseForest, units: Array) -> Array:
    """(U,). Each split earns the variance between its two sides' outputs, and shares it among its
    terms by the variance that they add to its score."""
    counts, _, deviations = node_moments(forest, units)
    mass, values, gains = counts[:, forest.units.shape[1] :, None], forest.leaves, []
    for _ in range(forest.depth):
        left, right, first, second = mass[:, ::2], mass[:, 1::2], values[:, ::2], values[:, 1::2]
        mass = np.maximum(left + right, 1e-12)
        gains.append((left * right / mass * (first - second) ** 2).sum(2))
        values = (left * first + right * second) / mass
    shares = (forest.weights[..., :-1] * deviations) ** 2
    shares /= np.maximum(shares.sum(2, keepdims=True), 1e-30)
    earned = np.concatenate(gains[::-1], 1)[..., None] * shares
    return np.bincount(forest.units.ravel(), earned.ravel(), units.shape[1])
