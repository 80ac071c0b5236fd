"""The steps of CCL that training runs on many samples at once, in nforest's C engine."""

import numpy as np

from nforest.native.library import check, loaded
from nforest.runtime import limits
from nforest.runtime.records import Array, require

from .runtime.local_features import LocalForests
from .runtime.simplex import solve


def solve_many(grams: Array) -> Array:
    """The (N, K) compositions for (N, K, K) Gram matrices, with every domain allowed."""
    grams = np.ascontiguousarray(grams, np.float32)
    out = np.empty(grams.shape[:2])
    require(grams.shape[1:] == (out.shape[1],) * 2, "the Gram matrices are not square")
    if not (loaded() and 1 <= out.shape[1] <= limits.DOMAINS):
        return np.reshape([solve(gram) for gram in grams], out.shape)
    check(loaded().nf_py_solve(grams.ctypes.data, *out.shape, out.ctypes.data))
    return out


def binary_features(forests: LocalForests, greys: Array) -> Array:
    """The twin of `LocalForests.__call__`: from (N, L, P) grey levels to (N, L, T) features."""
    if not loaded():
        return forests(greys).astype(np.int32)
    nodes, greys = np.ascontiguousarray(forests.nodes), np.ascontiguousarray(greys, np.uint8)
    require(greys.shape[1:] == (len(nodes), forests.pixels.length), "the greys do not fit")
    out = np.empty((len(greys), *nodes.shape[:2]), np.int32)
    trees = nodes.ctypes.data, *nodes.shape[:2], forests.depth, forests.pixels.length
    check(loaded().nf_py_local_features(*trees, greys.ctypes.data, len(out), out.ctypes.data))
    return out
