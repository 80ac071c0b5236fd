"""The kernels' matrix products, against numpy's, and on the oldest x86."""

import os
import platform

import numpy as np
import pytest
from helpers import python

from nforest.kernels.jit import kernel
from nforest.kernels.pointers import padded, pointer
from nforest.kernels.products import by_columns, by_rows, combine, dot, multiply


@kernel
def products(tiled, plain, values, out):
    numbers, count = pointer(values.ctypes.data, np.int16), len(values)
    results = pointer(out.ctypes.data, np.int32)
    multiply(pointer(tiled.ctypes.data, np.int8), len(plain), numbers, count, results)
    return dot(pointer(plain.ctypes.data, np.int8), numbers, count)


@kernel
def combined(vector, matrix, out):
    floats, results = pointer(vector.ctypes.data, np.float32), pointer(out.ctypes.data, np.float32)
    combine(floats, len(vector), np.int64(matrix.ctypes.data), len(out), results)


@pytest.mark.parametrize("rows, columns", [(1, 1), (8, 32), (10, 72), (19, 129)])
def test_integer_products(rows, columns):
    random = np.random.default_rng(0)
    matrix = random.integers(-128, 128, (rows, columns), np.int8)
    values, out = random.integers(-32768, 32768, columns, np.int16), np.empty(24, np.int32)
    first = products(by_rows(matrix).copy(), padded(matrix), padded(values), out)
    expected = matrix.astype(int) @ values
    assert out[:rows].tolist() == expected.tolist() and first == expected[0]


def test_every_finite_half_is_read_exactly():
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    matrix, out = np.array([halves, halves[::-1]]), np.empty(len(halves), np.float32)
    combined(np.float32([1, 3]), by_columns(matrix).copy().view(np.int16), out)
    wide = matrix.astype(np.float32)
    np.testing.assert_array_equal(out, wide[0] + 3 * wide[1])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86")
def test_also_with_no_instruction_for_halves(tmp_path):
    old = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    code = "import test_products; test_products.test_every_finite_half_is_read_exactly()"
    python("-c", code, cwd=os.path.dirname(__file__), env=os.environ | old)
