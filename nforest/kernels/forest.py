"""The twin of `runtime.forest`."""

from typing import Any

import numpy as np

from ..runtime.forest import GreedyForest
from .jit import rolled
from .pointers import at, padded, pointer, prefetch, rounded_up
from .products import dot
from .vectors import convert, load, splat, store

FOREST_FIELDS = "trees depth features outputs single splits thresholds leaves leaf_scale leaf_bias"


def forest_fields(forest: GreedyForest) -> dict[str, Any]:
    single = forest.leaves.shape[2] != forest.out_features
    return {
        "trees": len(forest.splits),
        "depth": forest.depth,
        "features": rounded_up(forest.in_features),
        "outputs": forest.out_features,
        "single": single,
        "splits": padded(forest.splits),
        "thresholds": forest.thresholds,
        "leaves": forest.leaves if single else padded(forest.leaves),
        "leaf_scale": forest.scale,
        "leaf_bias": forest.bias,
    }


@rolled
def _fetch(row: Any, length: int) -> None:
    """Rows that a face picks are seldom in the cache, and the processor cannot foresee them."""
    for line in range(0, length, 64):
        prefetch(at(row, line))


@rolled
def descend(forest: Any, units: Any, reached: Any) -> None:
    """Write each tree's leaf, as a row of all the leaves. Trees step together, level by level,
    so that the processor overlaps their products and never has to guess a branch."""
    splits, thresholds = pointer(forest.splits, np.int8), pointer(forest.thresholds, np.float32)
    trees, features, nodes = forest.trees, forest.features, (1 << forest.depth) - 1
    for tree in range(trees):
        reached[tree] = 0
        _fetch(at(splits, tree * nodes * features), features)
    for level in range(1, forest.depth + 1):
        for tree in range(trees):
            index = tree * nodes + reached[tree]
            score = np.float32(dot(at(splits, index * features), units, features))
            reached[tree] = 2 * reached[tree] + 1 + (score > thresholds[index])
            if level < forest.depth:
                _fetch(at(splits, (tree * nodes + reached[tree]) * features), features)
    for tree in range(trees):
        reached[tree] += tree * (nodes + 1) - nodes


@rolled
def add_rows(table: Any, pitch: int, rows: Any, count: int, out: Any) -> None:
    """Sum `count` rows of an int8 table into floats. `pitch` is a multiple of 16."""
    for i in range(count):
        _fetch(at(table, rows[i] * pitch), pitch)
    for column in range(0, pitch, 16):
        sums = splat(np.int32(0), 16)
        for i in range(count):
            sums = sums + convert(load(table, rows[i] * pitch + column, 16), np.int32)
        store(out, column, convert(sums, np.float32))


@rolled
def predict(forest: Any, units: Any, reached: Any, out: Any) -> None:
    """The outputs of a forest with int8 leaves."""
    descend(forest, units, reached)
    leaves, outputs = pointer(forest.leaves, np.int8), forest.outputs
    if forest.single:
        for output in range(outputs):
            out[output] = 0
            for tree in range(output, forest.trees, outputs):
                out[output] += leaves[reached[tree]]
    else:
        add_rows(leaves, (outputs + 15) // 16 * 16, reached, forest.trees, out)
    scale, bias = pointer(forest.leaf_scale, np.float32), pointer(forest.leaf_bias, np.float32)
    for output in range(outputs):
        out[output] = out[output] * scale[output] + bias[output]
