"""The twins of `runtime.simplex` and `runtime.composer`."""

import math
from typing import Any

import numpy as np

from nforest.kernels.engine import row
from nforest.kernels.forest import FOREST_FIELDS, descend, forest_fields
from nforest.kernels.jit import helper, kernel
from nforest.kernels.pointers import Table, at, pointer, record_type
from nforest.kernels.vectors import load, splat, store
from nforest.runtime.records import Array

from ..runtime.composer import Composer
from ..runtime.simplex import RIDGE, SMALLEST, TOLERANCE

COMPOSER = record_type(f"quadratic {FOREST_FIELDS}")


def composer_table(composers: list[Composer]) -> Table:
    return Table(
        [forest_fields(c.forest) | {"quadratic": c.quadratic} for c in composers], COMPOSER
    )


def scratch_length(domains: int) -> int:
    """The float64 values that `compose` needs."""
    return 3 * domains * domains + 3 * domains + 16


@helper
def _free_optimum(matrix: Any, size: int, support: Any, count: int, factor: Any, out: Any) -> bool:
    """Solve `matrix @ x = 1` on the support by Cholesky's method, and scale x to sum to 1."""
    for i in range(count):
        for j in range(i + 1):
            value = matrix[support[i] * size + support[j]]
            for k in range(j):
                value -= factor[i * size + k] * factor[j * size + k]
            if i == j and not value > 0:
                return False
            factor[i * size + j] = math.sqrt(value) if i == j else value / factor[j * size + j]
        out[i] = 1.0
        for k in range(i):
            out[i] -= factor[i * size + k] * out[k]
        out[i] /= factor[i * size + i]
    total = 0.0
    for i in range(count - 1, -1, -1):
        for k in range(i + 1, count):
            out[i] -= factor[k * size + i] * out[k]
        out[i] /= factor[i * size + i]
        total += out[i]
    for i in range(count):
        out[i] /= total
    return True


@helper
def _condition(gram: Any, size: int, allowed: Any, matrix: Any) -> int:
    """Returns the best single domain."""
    total, count, best = 0.0, 0, -1
    for k in range(size):
        if allowed[k]:
            total, count = total + gram[k * size + k], count + 1
            if best < 0 or gram[k * size + k] < gram[best * size + best]:
                best = k
    gain = 0.5 * count / total if total > 1e-30 * count else 1.0
    for i in range(size):
        for j in range(size):
            matrix[i * size + j] = (np.float64(gram[i * size + j]) + gram[j * size + i]) * gain
        matrix[i * size + i] += RIDGE
    return max(best, 0)


@helper
def solve(gram: Any, size: int, allowed: Any, scratch: Any, weights: Any) -> None:
    matrix, factor, target = scratch, at(scratch, size * size), at(scratch, 2 * size * size)
    support, count = pointer(at(target, size), np.int64), 1
    support[0] = _condition(gram, size, allowed, matrix)
    for k in range(size):
        weights[k] = k == support[0]
    for _ in range(8 * size):
        if count == 0 or not _free_optimum(matrix, size, support, count, factor, target):
            return
        share, dropped = 1.0, -1
        for i in range(count):
            room = weights[support[i]] / (weights[support[i]] - target[i] + 1e-300)
            if target[i] <= 0 and (dropped < 0 or room < share):
                share, dropped = room, i
        for i in range(count):
            weights[support[i]] += share * (target[i] - weights[support[i]])
        if dropped >= 0:
            count -= 1
            weights[support[dropped]], support[dropped] = 0, support[count]
            continue
        level, lowest, best = 0.0, np.inf, -1
        for k in range(size):
            gradient = 0.0
            for i in range(count):
                gradient += matrix[k * size + support[i]] * target[i]
            level += weights[k] * gradient
            if allowed[k] and weights[k] == 0 and gradient < lowest:
                lowest, best = gradient, k
        if best < 0 or count == size or lowest > level - TOLERANCE:
            return
        support[count], count = best, count + 1


@helper
def _softmax(logits: Any, size: int, allowed: Any, weights: Any) -> None:
    highest, total = -np.inf, 0.0
    for k in range(size):
        if allowed[k]:
            highest = max(highest, logits[k])
    for k in range(size):
        weights[k] = math.exp(logits[k] - highest) if allowed[k] else 0.0
        total += weights[k]
    for k in range(size):
        weights[k] /= total


@helper
def compose(
    composer: Any, features: Any, size: int, allowed: Any, reached: Any, scratch: Any, out: Any
) -> None:
    descend(composer, features, reached)
    weights, sums = scratch, pointer(at(scratch, size), np.float32)
    leaves, pitch = pointer(composer.leaves, np.float32), (composer.outputs + 15) // 16 * 16
    for column in range(0, pitch, 16):
        store(sums, column, splat(np.float32(0), 16))
    for tree in range(composer.trees):
        leaf = at(leaves, reached[tree] * pitch)
        for column in range(0, pitch, 16):
            store(sums, column, load(sums, column, 16) + load(leaf, column, 16))
    scale, bias = pointer(composer.leaf_scale, np.float32), pointer(composer.leaf_bias, np.float32)
    for index in range(composer.outputs):
        sums[index] = sums[index] * scale[index] + bias[index]
    if composer.quadratic:
        solve(sums, size, allowed, at(scratch, size + pitch // 2), weights)
    else:
        _softmax(sums, size, allowed, weights)
    total = 0.0
    for k in range(size):
        weights[k] *= weights[k] >= SMALLEST
        total += weights[k]
    for k in range(size):
        out[k] = weights[k] / total


@kernel
def solve_many(grams: Array, allowed: Array, out: Array) -> Array:
    """float32 (N, K, K) and uint8 (N, K) to float64 (N, K)."""
    size = out.shape[1]
    memory = np.empty(2 * size * size + 2 * size)
    for n in range(len(out)):
        gram, mask = row(grams, n, np.float32), row(allowed, n, np.uint8)
        solve(gram, size, mask, row(memory, 0, np.float64), row(out, n, np.float64))
    return memory
