"""Ridge regression on binary features (CCL, Eq. 4), by conjugate gradients."""

import numba
import numpy as np
import torch
from torch.nn.functional import embedding_bag

from nforest.runtime.records import Array

_TREES = 24  # at a time, for all rows, which keeps their weights in the cache
_ROWS = 2048  # at a time, which keeps their sums there
_MISS, _PULL = 0.25, 1.7  # Huber's threshold, in radii, and a gain that makes up for the clipping
_PASSES, _ROUNDS = 3, 4  # of a robust fit, and of conjugate gradients in each


def padded(array: Array) -> Array:
    """In float32, with zeros that bring the last axis to a multiple of 16, for whole vectors."""
    result = np.zeros((*array.shape[:-1], -(-array.shape[-1] // 16) * 16), np.float32)
    result[..., : array.shape[-1]] = array
    return result


def predict(columns: Array, weights: Array) -> Array:
    """For each row of int32 `columns` (N, n), the sum of those rows of `weights`."""
    ready = weights.shape[1] % 16 == 0
    table = np.ascontiguousarray(weights, np.float32) if ready else padded(weights)
    return _product(_blocks(columns), table)[:, : weights.shape[1]]


def fit(
    columns: Array,
    targets: Array,
    features: int,
    ridge: float,
    rounds: int = 8,
    start: Array | float = 0.0,
) -> tuple[Array, Array]:
    """Weights (features, O) and an unpenalised bias (O,). With no rows, both are zero.

    With weights to `start` from, `targets` are what those leave, and the result is to be added.
    """
    width = targets.shape[1]
    if len(columns) == 0:
        return np.zeros((features, width), np.float32), np.zeros(width, np.float32)
    blocks = _blocks(columns)

    def back(values: Array) -> Array:
        out, centred = _zeros(features, values.shape[1]), values - values.mean(0)
        for block in blocks:
            _add_transposed(block, centred, out)
        return out

    counts = np.bincount(columns.ravel(), minlength=features).astype(np.float32)[:, None]
    residual = back(padded(targets))
    residual[:, :width] -= ridge * start
    weights, direction = np.zeros_like(residual), _zeros(*residual.shape)
    direction += residual / (counts + ridge)
    size = (residual * direction).sum(0)
    for _ in range(rounds):
        change = back(_product(blocks, direction)) + ridge * direction
        step = size / np.maximum((direction * change).sum(0), 1e-30)
        weights += step * direction
        residual -= step * change
        eased = residual / (counts + ridge)
        size, before = (residual * eased).sum(0), size
        direction[:] = eased + size / np.maximum(before, 1e-30) * direction
    weights = weights[:, :width]
    bias = targets.mean(0) - (counts * weights).sum(0) / len(columns)
    return weights, bias.astype(np.float32)


def fit_robustly(
    columns: Array, offsets: Array, features: int, ridge: float, radius: float
) -> tuple[Array, Array]:
    """`fit` to offsets (N, L, 2), and go on with far misses pulling no harder than near ones."""
    weights, bias = fit(columns, _clipped(offsets, 1.5 * radius), features, ridge, _ROUNDS)
    for _ in range(_PASSES - 1):
        misses = offsets - (predict(columns, weights) + bias).reshape(offsets.shape)
        pull = _PULL * _clipped(misses, _MISS * radius)
        more, shift = fit(columns, pull, features, ridge, _ROUNDS, weights)
        weights, bias = weights + more, bias + shift
    return weights, bias


def _clipped(offsets: Array, longest: float) -> Array:
    """(N, L, 2) offsets as (N, 2L), each no longer than `longest`."""
    lengths = np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-9
    return (offsets * np.minimum(1, longest / lengths)).reshape(-1, 2 * offsets.shape[1])


def _blocks(columns: Array) -> list[Array]:
    firsts = range(0, columns.shape[1], _TREES)
    return [np.ascontiguousarray(columns[:, first : first + _TREES]) for first in firsts]


def _product(blocks: list[Array], table: Array) -> Array:
    weights, out = torch.from_numpy(table), _zeros(len(blocks[0]), table.shape[1])
    for block in blocks:
        for first in range(0, len(out), _ROWS):
            columns = torch.from_numpy(block[first : first + _ROWS])
            out[first : first + _ROWS] += embedding_bag(columns, weights, mode="sum").numpy()
    return out


def _zeros(rows: int, width: int) -> Array:
    """Rows that start on cache lines, as torch's do and numpy's do not."""
    return torch.zeros(rows, width, dtype=torch.float32).numpy()


@numba.njit(cache=True, nogil=True)
def _add_transposed(columns: Array, values: Array, out: Array) -> None:
    """out += X.T @ values, where `columns` (N, n) are the ones in each row of the binary X."""
    on, count = columns.view(np.uint32), columns.shape[1]
    for n in range(len(on)):
        for i in range(0, count - 3, 4):  # a short loop over k costs as much to start as to run
            a, b, c, d = on[n, i], on[n, i + 1], on[n, i + 2], on[n, i + 3]
            for k in range(values.shape[1]):
                value = values[n, k]
                out[a, k] += value
                out[b, k] += value
                out[c, k] += value
                out[d, k] += value
        for i in range(count - count % 4, count):
            for k in range(values.shape[1]):
                out[on[n, i], k] += values[n, k]
