"""A greedy forest that stores only the few terms of each split."""

import functools
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..records import Array, expect, in_chunks, require


@dataclass(frozen=True, eq=False)
class SparseForest:
    """Trees in heap order: node n goes to 2n + 2 if the sum of its K weights times their units
    passes its threshold, and to 2n + 1 otherwise. The output is the sum of the leaves reached.

    Sums are taken in a fixed order, so a row's output does not depend on its batch.
    """

    units: Array  # (T, nodes, K)
    weights: Array  # (T, nodes, K + 1): the last is the threshold
    leaves: Array  # (T, nodes + 1, O)

    def __post_init__(self) -> None:
        expect("units", self.units, "int32", None, None, None)
        trees, nodes, terms = self.units.shape
        expect("weights", self.weights, "float32", trees, nodes, terms + 1)
        expect("leaves", self.leaves, "float32", trees, nodes + 1, None)
        require(self.units.size and self.leaves.size, "the forest is empty")
        parts = self.units, self.weights, self.leaves  # kernels read them by address
        require(all(part.flags.c_contiguous for part in parts), "its arrays are not in C order")
        require(nodes + 1 == 1 << self.depth, f"{nodes} nodes do not make a full tree")
        require(self.depth <= limits.TREE_DEPTH, f"trees are deeper than {limits.TREE_DEPTH}")

    @property
    def depth(self) -> int:
        return int(self.units.shape[1]).bit_length()

    def apply(self, rows: Array) -> Array:
        """The leaf that each tree reaches: (N, U) float32 to (N, T)."""
        return in_chunks(self._descend, rows, self._cost)

    def __call__(self, rows: Array) -> Array:
        """(N, U) to (N, O), both float32."""
        return in_chunks(self._sums, rows, self._cost)

    @property
    def _cost(self) -> int:
        return (
            32 * len(self.units) * max(self.units.shape[2], self.leaves.shape[2])
        )  # to fit a cache

    @functools.cached_property
    def _by_term(self) -> tuple[Array, Array]:
        """(K, T nodes) and (K + 1, T nodes)."""
        units, weights = (a.reshape(-1, a.shape[2]).T.copy() for a in (self.units, self.weights))
        return units.astype(np.intp), weights

    def _descend(self, rows: Array) -> Array:
        (trees, nodes, _), (units, weights) = self.units.shape, self._by_term
        roots, starts = np.arange(trees) * nodes, np.arange(len(rows))[:, None] * rows.shape[1]
        node, values = np.zeros((len(rows), trees), np.intp), rows.ravel()
        for _ in range(self.depth):
            index = roots + node
            own = weights.take(index, 1)
            score = -own[-1]
            for term in values.take(units.take(index, 1) + starts) * own[:-1]:
                score += term
            node += node + 1 + (score > 0)
        return node - nodes

    def _sums(self, rows: Array) -> Array:
        trees, leaves, outputs = self.leaves.shape
        reached = self._descend(rows) + np.arange(trees) * leaves
        return self.leaves.reshape(-1, outputs).take(reached, 0).cumsum(1)[:, -1].copy()
