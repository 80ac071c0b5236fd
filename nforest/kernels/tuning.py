"""Soft routing through trees with sparse splits, and its gradients, for a block of rows at a time.

Units are (blocks, U, LANES) and outputs (blocks, O, LANES). `columns`, `weights` and `leaves` are
the arrays of a `SparseForest`. A row goes right by the smooth step of `sharpness * score + 1 / 2`,
which is 3s² - 2s³ between 0 and 1. With infinite sharpness, it goes as in the `SparseForest`.
"""

from typing import Any

import numpy as np

from .jit import helper, kernel
from .pointers import at, pointer
from .vectors import greater, lesser, load, splat, store, total

LANES = 32


@helper
def _floats(array: Any) -> Any:
    return pointer(array.ctypes.data, np.float32)


@helper
def _get(base: Any, index: int) -> Any:
    return load(base, index * LANES, LANES)


@helper
def _add(base: Any, index: int, vector: Any) -> None:
    store(base, index * LANES, load(base, index * LANES, LANES) + vector)


@helper
def _route(
    units: Any,
    columns: Any,
    weights: Any,
    nodes: int,
    terms: int,
    sharpness: Any,
    ramps: Any,
    reach: Any,
) -> None:
    """Write each node's s to `ramps`, and the share that reaches each node and leaf to `reach`."""
    store(reach, 0, splat(np.float32(1), LANES))
    for node in range(nodes):
        own = at(weights, node * (terms + 1))
        score = splat(-own[terms], LANES)
        for term in range(terms):
            score = score + _get(units, columns[node * terms + term]) * own[term]
        s = greater(score * sharpness + np.float32(0.5), np.float32(0))  # 0 · ∞ goes left
        s = lesser(s, np.float32(1))
        right = _get(reach, node) * _smooth(s)
        store(reach, (2 * node + 1) * LANES, _get(reach, node) - right)
        store(reach, (2 * node + 2) * LANES, right)
        store(ramps, node * LANES, s)


@helper
def _smooth(s: Any) -> Any:
    return s * s * (s * np.float32(-2) + np.float32(3))


@helper
def _dot(first: Any, first_pitch: int, second: Any, second_pitch: int, blocks: int) -> Any:
    """Over all rows, of two values that lie a pitch of vectors apart from block to block."""
    sums = splat(np.float32(0), LANES)
    for block in range(blocks):
        sums = sums + _get(first, block * first_pitch) * _get(second, block * second_pitch)
    return total(sums)


@kernel
def add_outputs(
    units: Any, columns: Any, weights: Any, leaves: Any, sharpness: Any, scratch: Any, outputs: Any
) -> None:
    """Add every tree's output. `scratch` holds `scratch_size(nodes, 1)` floats."""
    trees, nodes, terms = columns.shape
    features, width, ramps = units.shape[1], leaves.shape[2], _floats(scratch)
    inputs, results, reach = _floats(units), _floats(outputs), at(ramps, nodes * LANES)
    for tree in range(trees):
        read = at(pointer(columns.ctypes.data, np.int32), tree * nodes * terms)
        splits = at(_floats(weights), tree * nodes * (terms + 1))
        values = at(_floats(leaves), tree * (nodes + 1) * width)
        for block in range(units.shape[0]):
            rows = at(inputs, block * features * LANES)
            _route(rows, read, splits, nodes, terms, sharpness, ramps, reach)
            for output in range(width):
                left = right = splat(np.float32(0), LANES)  # two sums, which overlap
                for leaf in range(0, nodes + 1, 2):
                    own = at(values, leaf * width + output)
                    left = left + _get(reach, nodes + leaf) * own[0]
                    right = right + _get(reach, nodes + leaf + 1) * own[width]
                _add(results, block * width + output, left + right)


@kernel
def back_propagate(
    units: Any,
    columns: Any,
    weights: Any,
    leaves: Any,
    sharpness: Any,
    scratch: Any,
    by_outputs: Any,
    by_weights: Any,
    by_leaves: Any,
) -> None:
    """Write the gradients of the weights and leaves, given those of the outputs. `scratch` holds
    `scratch_size(nodes, blocks)` floats."""
    (trees, nodes, terms), (blocks, features, _) = columns.shape, units.shape
    width, pitch, ramps = leaves.shape[2], 2 * nodes + 1, _floats(scratch)
    inputs, incoming, zeros = _floats(units), _floats(by_outputs), splat(np.float32(0), LANES)
    worth = at(ramps, nodes * LANES)  # the loss's slope by the share that reaches a node or leaf
    kept = at(worth, pitch * LANES)  # for each block: the slope by each score, each leaf's share
    for tree in range(trees):
        read = at(pointer(columns.ctypes.data, np.int32), tree * nodes * terms)
        splits = at(_floats(weights), tree * nodes * (terms + 1))
        values = at(_floats(leaves), tree * (nodes + 1) * width)
        for block in range(blocks):
            rows, reach = at(inputs, block * features * LANES), at(kept, block * pitch * LANES)
            _route(rows, read, splits, nodes, terms, sharpness, ramps, reach)
            for leaf in range(nodes + 1):
                value = zeros
                for output in range(width):
                    slope = _get(incoming, block * width + output)
                    value = value + slope * values[leaf * width + output]
                store(worth, (nodes + leaf) * LANES, value)
            for node in range(nodes - 1, -1, -1):
                left, s = _get(worth, 2 * node + 1), _get(ramps, node)
                gap = _get(worth, 2 * node + 2) - left
                store(worth, node * LANES, left + gap * _smooth(s))
                slope = (s - s * s) * (sharpness * np.float32(6))
                store(reach, node * LANES, _get(reach, node) * gap * slope)
        for node in range(nodes):
            by_score, sums = at(kept, node * LANES), zeros
            for term in range(terms):
                unit = at(inputs, read[node * terms + term] * LANES)
                by_weights[tree, node, term] = _dot(by_score, pitch, unit, features, blocks)
            for block in range(blocks):
                sums = sums + _get(by_score, block * pitch)
            by_weights[tree, node, terms] = -total(sums)
        for leaf in range(nodes + 1):
            for output in range(width):
                share, slopes = at(kept, (nodes + leaf) * LANES), at(incoming, output * LANES)
                by_leaves[tree, leaf, output] = _dot(share, pitch, slopes, width, blocks)


@kernel
def add_moments(rows: Any, columns: Any, weights: Any, counts: Any, sums: Any) -> None:
    """Send `rows` (N, U) down hard. Count them at each node and leaf, and at each node add up each
    term's unit and its square, in `sums` (T, nodes, K, 2)."""
    trees, nodes, terms = columns.shape
    for tree in range(trees):
        for row in range(len(rows)):
            node = 0
            while node < nodes:
                counts[tree, node] += 1
                score = -weights[tree, node, terms]
                for term in range(terms):
                    unit = rows[row, columns[tree, node, term]]
                    score += unit * weights[tree, node, term]
                    sums[tree, node, term, 0] += unit
                    sums[tree, node, term, 1] += unit * unit
                node = 2 * node + 1 + (score > 0)
            counts[tree, node] += 1


def scratch_size(nodes: int, blocks: int) -> int:
    return (nodes + (blocks + 1) * (2 * nodes + 1)) * LANES
