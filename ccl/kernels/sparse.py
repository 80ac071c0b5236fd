"""Products with a binary matrix X, given as the columns (N, n) that are on in each row."""

import numpy as np

from nforest.kernels.engine import row
from nforest.kernels.jit import kernel
from nforest.kernels.vectors import load, store
from nforest.runtime.records import Array


@kernel
def add_product(columns: Array, weights: Array, out: Array) -> None:
    """out += X @ weights, in float32. Rows of both are a multiple of 16 long."""
    table, width = row(weights, 0, np.float32), weights.shape[1]
    for n in range(len(columns)):
        on = row(columns, n, np.int32)
        for first in range(0, width, 16):
            sums = load(row(out, n, np.float32), first, 16)
            for i in range(columns.shape[1]):
                sums = sums + load(table, on[i] * width + first, 16)
            store(row(out, n, np.float32), first, sums)


@kernel
def add_transposed(columns: Array, values: Array, out: Array) -> None:
    """out += X.T @ values."""
    table, width = row(out, 0, np.float32), out.shape[1]
    for n in range(len(columns)):
        on = row(columns, n, np.int32)
        for first in range(0, width, 16):
            value = load(row(values, n, np.float32), first, 16)
            for i in range(columns.shape[1]):
                store(table, on[i] * width + first, load(table, on[i] * width + first, 16) + value)
