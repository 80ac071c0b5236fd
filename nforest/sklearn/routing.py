"""Send rows through a `SparseForest` on numba: soft with gradients, or hard with statistics.

The kernels take a block of LANES rows at a time, so their inputs are (blocks, U, LANES) and their
outputs (blocks, O, LANES). A row goes right by the smooth step of `s = sharpness * score + 1 / 2`,
which is 3s² - 2s³ between 0 and 1. With infinite sharpness, it goes as in the `SparseForest`.
"""

import math
from typing import Any

import numba
import numpy as np

from ..runtime.records import Array, in_chunks
from ..runtime.tabular.sparse_forest import SparseForest
from .compiling import LANES, kernel, register, vectorised

_SIZE = 4 * LANES  # of a vector, in bytes
_ONE = np.float32(1)
_EVEN_VARIANCE = 1 / 12  # of a rank


@vectorised(LANES)
def _set(target: Any, source: Any) -> list[Any]:
    return [source]


@vectorised(LANES)
def _add(target: Any, first: Any, second: Any) -> list[Any]:
    return [target + first * second]


@vectorised(LANES)
def _total(target: Any, source: Any) -> list[Any]:
    return [source.total()]


@vectorised(LANES)
def _split(s: Any, left: Any, right: Any, share: Any, score: Any, sharpness: Any) -> list[Any]:
    s = (score * sharpness + 0.5).clipped()  # 0 · ∞ goes left
    onward = share * (s * s * (s * -2 + 3))
    return [s, share - onward, onward]


@vectorised(LANES)
def _merge(share: Any, worth: Any, left: Any, right: Any, s: Any, sharpness: Any) -> list[Any]:
    """Backwards. A node's share gives way to the loss's slope by its score. Its worth is the slope
    by its share, and comes from its children's."""
    gap = right - left
    return [share * gap * ((s - s * s) * (sharpness * 6)), left + gap * (s * s * (s * -2 + 3))]


@numba.njit(inline="always")
def _address(array: Array) -> Any:
    return np.intp(array.ctypes.data)


@numba.njit
def _route(
    block: int, units: Array, weights: Array, sharpness: Any, ramps: int, reach: int
) -> None:
    """Write each node's s at `ramps`, and the share that reaches each node and leaf at `reach`."""
    nodes, terms = units.shape
    _set((reach, _ONE))
    for node in range(nodes):
        score, left = register(), reach + (2 * node + 1) * _SIZE
        _set((score, -weights[node, terms]))
        for term in range(terms):
            _add((score, block + units[node, term] * _SIZE, weights[node, term]))
        _split((ramps + node * _SIZE, left, left + _SIZE, reach + node * _SIZE, score, sharpness))


@numba.njit
def _dot(target: int, first: int, pitch: int, second: int, second_pitch: int, blocks: int) -> None:
    """Over all rows, of two values that each lie a pitch of vectors apart from block to block."""
    sums = register()
    for block in range(blocks):
        _add((sums, first + block * pitch * _SIZE, second + block * second_pitch * _SIZE))
    _total((target, sums))


@kernel
def _add_outputs(
    inputs: Array,
    units: Array,
    weights: Array,
    leaves: Array,
    sharpness: Any,
    scratch: Array,
    outputs: Array,
) -> None:
    (trees, nodes, _), (blocks, features, _), width = units.shape, inputs.shape, leaves.shape[2]
    ramps, reach = _address(scratch), _address(scratch) + nodes * _SIZE
    for tree in range(trees):
        splits = units[tree], weights[tree], sharpness
        for block in range(blocks):
            _route(_address(inputs) + block * features * _SIZE, *splits, ramps, reach)
            for output in range(width):
                left, right = register(), register()  # two sums, which overlap
                for leaf in range(0, nodes + 1, 2):
                    share = reach + (nodes + leaf) * _SIZE
                    _add((left, share, leaves[tree, leaf, output]))
                    _add((right, share + _SIZE, leaves[tree, leaf + 1, output]))
                _add((left, right, _ONE))
                _add((_address(outputs) + (block * width + output) * _SIZE, left, _ONE))


@kernel
def _write_gradients(
    inputs: Array,
    units: Array,
    weights: Array,
    leaves: Array,
    sharpness: Any,
    scratch: Array,
    by_outputs: Array,
    by_weights: Array,
    by_leaves: Array,
) -> None:
    (trees, nodes, terms), (blocks, features, _), width = units.shape, inputs.shape, leaves.shape[2]
    rows, slopes, pitch = _address(inputs), _address(by_outputs), 2 * nodes + 1
    minus = _address(scratch)
    ramps, worth, kept = (
        minus + _SIZE,
        minus + (1 + nodes) * _SIZE,
        minus + (1 + nodes + pitch) * _SIZE,
    )
    by_weight, by_leaf = _address(by_weights), _address(by_leaves)
    _set((minus, -_ONE))
    for tree in range(trees):
        splits = units[tree], weights[tree], sharpness
        for block in range(blocks):
            reach = kept + block * pitch * _SIZE
            _route(rows + block * features * _SIZE, *splits, ramps, reach)
            for leaf in range(nodes + 1):
                value = register()
                for output in range(width):
                    _add(
                        (
                            value,
                            slopes + (block * width + output) * _SIZE,
                            leaves[tree, leaf, output],
                        )
                    )
                _set((worth + (nodes + leaf) * _SIZE, value))
            for at in range((nodes - 1) * _SIZE, -1, -_SIZE):
                left = worth + 2 * at + _SIZE
                _merge((reach + at, worth + at, left, left + _SIZE, ramps + at, sharpness))
        for node in range(nodes):
            for term in range(terms):
                unit = rows + units[tree, node, term] * _SIZE
                _dot(by_weight + 4 * term, kept + node * _SIZE, pitch, unit, features, blocks)
            _dot(by_weight + 4 * terms, kept + node * _SIZE, pitch, minus, 0, blocks)
            by_weight += 4 * (terms + 1)
        for leaf in range(nodes, pitch):
            for output in range(width):
                _dot(by_leaf, kept + leaf * _SIZE, pitch, slopes + output * _SIZE, width, blocks)
                by_leaf += 4


@kernel
def _add_moments(rows: Array, units: Array, weights: Array, counts: Array, sums: Array) -> None:
    """Send `rows` (N, U) down hard. Count them at each node and leaf, and at each node add up each
    term's unit and its square, in `sums` (T, nodes, K, 2)."""
    trees, nodes, terms = units.shape
    for tree in range(trees):
        for row in range(len(rows)):
            node = 0
            while node < nodes:
                counts[tree, node] += 1
                score = -weights[tree, node, terms]
                for term in range(terms):
                    unit = rows[row, units[tree, node, term]]
                    score += unit * weights[tree, node, term]
                    sums[tree, node, term, 0] += unit
                    sums[tree, node, term, 1] += unit * unit
                node = 2 * node + 1 + (score > 0)
            counts[tree, node] += 1


def soft_outputs(
    rows: Array, units: Array, weights: Array, leaves: Array, sharpness: float
) -> Array:
    """(N, U) to (N, O), for the three arrays of a `SparseForest`."""
    inputs, scratch = _in_blocks(rows), _vectors(3 * units.shape[1] + 1)
    outputs = _vectors(len(inputs), leaves.shape[2])
    _add_outputs(inputs, units, weights, leaves, np.float32(sharpness), scratch, outputs)
    return outputs.transpose(0, 2, 1).reshape(-1, leaves.shape[2])[: len(rows)]


def gradients(
    rows: Array, units: Array, weights: Array, leaves: Array, sharpness: float, by_outputs: Array
) -> tuple[Array, Array]:
    """Those of the weights and the leaves, given those of `soft_outputs`."""
    inputs, nodes = _in_blocks(rows), units.shape[1]
    scratch = _vectors(1 + nodes + (len(inputs) + 1) * (2 * nodes + 1))
    found = np.empty(weights.shape, np.float32), np.empty(leaves.shape, np.float32)
    given = inputs, units, weights, leaves, np.float32(sharpness), scratch
    _write_gradients(*given, _in_blocks(by_outputs), *found)
    return found


def hard_outputs(forest: SparseForest, units: Array) -> Array:
    """`forest(units)`, to the bit, and quicker."""
    parts = forest.units, forest.weights, forest.leaves, np.inf
    return in_chunks(lambda rows: soft_outputs(rows, *parts), units, 16 * units.shape[1])


def _vectors(*shape: int) -> Array:
    """Zeros (..., LANES) that start on a cache line."""
    memory = np.zeros(LANES * (math.prod(shape) + 1), np.float32)
    start = -memory.ctypes.data % _SIZE // 4
    return memory[start : start + len(memory) - LANES].reshape(*shape, LANES)


def _in_blocks(rows: Array) -> Array:
    """(N, C) to (blocks, C, LANES). Zeros fill up the last block."""
    blocks = _vectors(-(-len(rows) // LANES), rows.shape[1])
    full = np.concatenate([rows, np.zeros((-len(rows) % LANES, rows.shape[1]), rows.dtype)])
    blocks[:] = full.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1)
    return blocks


def node_moments(forest: SparseForest, units: Array) -> tuple[Array, Array, Array]:
    """The rows that reach each node and leaf (T, 2 nodes + 1), and the mean and deviation of each
    term's unit among them (T, nodes, K). One more row of even ranks steadies the deviations."""
    trees, nodes, terms = forest.units.shape
    counts, sums = np.zeros((trees, 2 * nodes + 1)), np.zeros((trees, nodes, terms, 2))
    _add_moments(np.ascontiguousarray(units), forest.units, forest.weights, counts, sums)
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
