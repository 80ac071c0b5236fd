"""The greedy forest: each tree follows one path (GNF, section 2.2.1)."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np

from . import archive, limits
from .atomic import StrPath
from .records import Array, expect, in_chunks, require

KIND = "forest"  # of a file that holds a `FrozenNetwork`
NOT_FINITE = "the forest's input has NaN or infinite values: fill them in first"
_SHALLOW = (7, 63)  # the most nodes a tree that `_look_up` is quicker for: with one row, with many
_BITS = 8  # in the byte that holds every answer of a tree of depth 3 or less


@dataclass(frozen=True, eq=False)
class GreedyForest:
    """Oblique trees in heap order: node n goes to 2n + 2 if `splits[n] @ x > thresholds[n]`,
    and to 2n + 1 otherwise. The output is `scale * (sum of the leaves reached) + bias`.

    Oblivious trees have one split for each level instead. Leaves hold all O outputs, or a single
    value: then tree t adds to output t % O. A linear leaf holds each as F slopes and a constant.
    """

    splits: Array  # (T, nodes or depth, F)
    thresholds: Array  # (T, nodes or depth)
    leaves: Array  # (T, nodes + 1, O or 1), or (T, nodes + 1, O, F + 1)
    scale: Array  # (O,)
    bias: Array  # (O,)

    backend = "numpy"

    def __post_init__(self) -> None:
        expect("splits", self.splits, "int8 float32", None, None, None)
        trees, nodes, features = self.splits.shape
        expect("thresholds", self.thresholds, "float32", trees, nodes)
        expect(
            "leaves", self.leaves, "int8 float32", trees, None, None, *[features + 1] * self.linear
        )
        expect("scale", self.scale, "float32", None)
        expect("bias", self.bias, "float32", len(self.scale))
        require(self.splits.size and self.scale.size, "the forest is empty")
        count = self.leaves.shape[1]
        full = count > 1 and count == 1 << self.depth and nodes in (count - 1, self.depth)
        require(full, f"{nodes} nodes and {count} leaves do not make a full tree")
        require(self.depth <= limits.TREE_DEPTH, f"trees are deeper than {limits.TREE_DEPTH}")
        single = self.leaves.shape[2] == 1 and trees % self.out_features == 0
        require(single or self.leaves.shape[2] == self.out_features, "leaves do not fit outputs")

    @property
    def depth(self) -> int:
        return int(self.leaves.shape[1]).bit_length() - 1

    @property
    def oblivious(self) -> bool:
        return bool(self.splits.shape[1] + 1 < self.leaves.shape[1])

    @property
    def linear(self) -> bool:
        return self.leaves.ndim == 4

    @property
    def in_features(self) -> int:
        return int(self.splits.shape[2])

    @property
    def out_features(self) -> int:
        return len(self.scale)

    def apply(self, inputs: Array) -> Array:
        """The leaf that each tree reaches: (..., F) to (..., T)."""
        rows, leading = checked_rows(inputs, self.in_features)
        require(np.isfinite(rows).all(), NOT_FINITE)
        return in_chunks(self._descend, rows, self._cost).reshape(*leading, len(self.splits))

    def __call__(self, inputs: Array) -> Array:
        """(..., F) to (..., O) float32."""
        rows, leading = checked_rows(inputs, self.in_features)
        require(np.isfinite(rows).all(), NOT_FINITE)
        return self.of_rows(rows).reshape(*leading, self.out_features)

    def of_rows(self, rows: Array) -> Array:
        """The same for finite float32 rows (N, F), unchecked."""
        return in_chunks(self._sums, rows, self._cost) * self.scale + self.bias

    def save(self, path: StrPath) -> None:
        """`nforest.load_forest` reads it back."""
        archive.write(path, KIND, {"layers": (self,)})

    def quantised(self, leaves: bool = True) -> "GreedyForest":
        """The same forest with int8 splits and, if asked, int8 leaves, unless they are linear."""
        splits, step = to_int8(self.splits, axis=2)
        thresholds = self.thresholds / step[..., 0]
        if not leaves or self.linear:
            return dataclasses.replace(self, splits=splits, thresholds=thresholds)
        by_output = self.leaves.transpose(1, 0, 2).reshape(-1, self.out_features)
        values, leaf_step = to_int8(by_output, axis=0)
        values = values.reshape(self.leaves.shape[1], len(splits), -1).transpose(1, 0, 2).copy()
        scale = self.scale * leaf_step[0]
        return dataclasses.replace(
            self, splits=splits, thresholds=thresholds, leaves=values, scale=scale
        )

    @functools.cached_property
    def _cost(self) -> int:
        return len(self.splits) * max(self.splits.shape[2], self.leaves[0, 0].size, _SHALLOW[-1])

    def _descend(self, rows: Array) -> Array:
        trees, nodes, features = self.splits.shape
        if self.oblivious:
            right = (rows @ self._floats.T > self.thresholds.ravel()).reshape(-1, trees, nodes)
            return np.asarray(right @ (1 << np.arange(nodes, dtype=np.intp)[::-1]))
        if nodes <= min(_SHALLOW[0] * len(rows), _SHALLOW[1]):
            return self._look_up(rows)
        splits, roots = self.splits.reshape(-1, features), np.arange(trees) * nodes
        node = np.zeros((len(rows), trees), np.intp)
        for _ in range(self.depth):
            index = roots + node
            scores = splits.take(index, 0).astype(np.float32, copy=False) @ rows[:, :, None]
            node = 2 * node + 1 + (scores[..., 0] > self.thresholds.take(index))
        return node - nodes

    @functools.cached_property
    def _floats(self) -> Array:
        return self.splits.reshape(-1, self.splits.shape[2]).astype(np.float32, copy=False)

    def _look_up(self, rows: Array) -> Array:
        """The same leaves, from every split at once. One matrix product is quicker than gathering
        the few splits on the paths of shallow trees."""
        trees, nodes = self.thresholds.shape
        right = (rows @ self._floats.T > self.thresholds.ravel()).ravel()
        if nodes <= _BITS:
            answers = np.packbits(right.reshape(-1, trees, nodes), 2, "little")
            return _leaf_table(self.depth).take(answers[..., 0])
        roots = np.arange(0, len(right), nodes)
        node = right[::nodes] + np.intp(1)
        for _ in range(self.depth - 1):
            node += node + 1 + right.take(roots + node)
        return (node - nodes).reshape(-1, trees)

    @functools.cached_property
    def _first_leaves(self) -> Array:
        return np.arange(len(self.leaves))[None] * self.leaves.shape[1]

    def _sums(self, rows: Array) -> Array:
        reached, (trees, _, width, *terms) = self._descend(rows), self.leaves.shape
        values = self.leaves.reshape(-1, width, *terms).take(reached + self._first_leaves, 0)
        if terms:
            values = (values[..., :-1] @ rows[:, None, :, None])[..., 0] + values[..., -1]
        shape = (len(reached), trees * width // self.out_features, self.out_features)
        return np.add.reduce(values.reshape(shape).astype(np.float32, copy=False), 1)


def checked_rows(
    inputs: Array, features: int, dtype: type = np.float32
) -> tuple[Array, tuple[int, ...]]:
    """(..., features) as (N, features), and those leading dimensions."""
    rows: Array = np.asarray(inputs, dtype)
    if rows.shape[-1:] != (features,):
        raise ValueError(f"the forest takes (..., {features}), not {rows.shape}")
    return rows.reshape(-1, features), rows.shape[:-1]


@functools.cache
def _leaf_table(depth: int) -> Array:
    """The leaf for each byte whose bit n says that node n goes right."""
    node = np.zeros(1 << _BITS, np.intp)
    for _ in range(depth):
        node = 2 * node + 1 + (np.arange(1 << _BITS) >> node & 1)
    return node + 1 - (1 << depth)


def to_int8(values: Array, axis: int) -> tuple[Array, Array]:
    """int8 values and the float32 step of each slice along `axis`, which keeps that axis."""
    largest = np.abs(values).max(axis, keepdims=True)
    step = np.where(largest > 1e-9, largest / 127, 1).astype(np.float32)
    return np.rint(values / step).astype(np.int8), step
