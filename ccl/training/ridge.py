"""Ridge regression on binary features (CCL, Eq. 4), by conjugate gradients."""

import numpy as np

from nforest.kernels.pointers import padded
from nforest.runtime.records import Array

from ..kernels.sparse import add_transposed, multiply


def predict(columns: Array, weights: Array) -> Array:
    """For each row of int32 `columns` (N, n), the sum of those rows of `weights`."""
    ready = weights.shape[1] % 16 == 0
    table = np.ascontiguousarray(weights, np.float32) if ready else padded(weights, np.float32)
    out = np.empty((len(columns), table.shape[1]), np.float32)
    multiply(np.ascontiguousarray(columns), table, out)
    return out[:, : weights.shape[1]]


def fit(
    columns: Array, targets: Array, features: int, ridge: float, rounds: int = 8
) -> tuple[Array, Array]:
    """Weights (features, O) and an unpenalised bias (O,). With no rows, both are zero."""
    width = targets.shape[1]
    if len(columns) == 0:
        return np.zeros((features, width), np.float32), np.zeros(width, np.float32)
    columns = np.ascontiguousarray(columns)

    def back(values: Array) -> Array:
        out = np.zeros((features, values.shape[1]), np.float32)
        add_transposed(columns, values - values.mean(0), out)
        return out

    counts = np.bincount(columns.ravel(), minlength=features).astype(np.float32)[:, None]
    residual = back(padded(targets, np.float32))
    weights, direction = np.zeros_like(residual), residual / (counts + ridge)
    size = (residual * direction).sum(0)
    for _ in range(rounds):
        change = back(predict(columns, direction)) + ridge * direction
        step = size / np.maximum((direction * change).sum(0), 1e-30)
        weights += step * direction
        residual -= step * change
        eased = residual / (counts + ridge)
        size, before = (residual * eased).sum(0), size
        direction = eased + size / np.maximum(before, 1e-30) * direction
    weights = weights[:, :width]
    bias = targets.mean(0) - (counts * weights).sum(0) / len(columns)
    return weights, bias.astype(np.float32)
