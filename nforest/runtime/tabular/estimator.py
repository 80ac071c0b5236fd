"""A fitted scikit-learn estimator, preprocessing included, on numpy alone."""

import functools
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import archive, limits
from ..atomic import StrPath
from ..records import Array, expect_indices, flatten, require
from .columns import Schema
from .network import Encoding
from .rules import rank_names, tree_text
from .sparse_forest import SparseForest

KIND = "table"


@dataclass(frozen=True, eq=False)
class FrozenEstimator:
    """A fitted `NeuralForestClassifier` or `NeuralForestRegressor`, as `load_estimator` gives it.

    A table is a DataFrame, a dictionary of columns, a dictionary that is one row, a list of such
    rows, or a 2-D array in the order of `feature_names`. Its `backend` is "c" or "numpy".
    """

    schema: Schema
    encoding: Encoding
    forest: SparseForest
    scale: Array  # (O,) float64. The outputs are `scale * forest + bias`: logits, or values
    bias: Array  # (O,)
    labels: tuple[str, ...]  # each class as JSON. A regressor has none
    flat: bool  # whether a regressor's target was 1-D

    backend = "numpy"

    def __post_init__(self) -> None:
        outputs = self.forest.leaves.shape[2]
        for part in (self.scale, self.bias):
            fits = part.dtype == np.float64 and part.shape == (outputs,)
            require(fits and np.isfinite(part).all(), "scale and bias do not fit the leaves")
        require(len(self.classes) in (0, outputs), "the classes do not fit the leaves")
        require(self.encoding.in_features == len(self.schema.columns), "the columns do not fit")
        expect_indices("the forest's units", self.forest.units, self.encoding.out_features)

    @functools.cached_property
    def classes(self) -> Array:
        """A classifier's classes, in the order of `predict_proba`. A regressor has none."""
        return np.array([json.loads(label) for label in self.labels])

    @property
    def feature_names(self) -> list[str]:
        """The columns' names. Those of an array are x0, x1 and so on."""
        return [column.name for column in self.schema.columns]

    def predict(self, table: Any) -> Array:
        """Each row's likeliest class, or its values."""
        outputs = self._outputs(table)
        if self.labels:
            return np.asarray(self.classes[outputs.argmax(1)])
        return outputs[:, 0] if self.flat else outputs

    def predict_proba(self, table: Any) -> Array:
        """(N, classes)."""
        require(self.labels, "a regressor gives no probabilities: use predict")
        return softmax(self._outputs(table))

    def apply(self, table: Any) -> Array:
        """The leaf that each tree reaches: (N, trees)."""
        return self.leaves(self.schema.read(table))

    def ranks(self, table: Any) -> dict[str, Array]:
        """The terms that `export_text` weighs, such as "rank(age)", from 0 to 1 for each row."""
        units = self.encoding(self.schema.read(table))
        return dict(zip(rank_names(self.schema, self.encoding), units.T, strict=True))

    def export_text(self, tree: int = 0, max_depth: int | None = None) -> str:
        """One tree's splits, in the columns' own names, and what each leaf adds to the outputs."""
        trees = len(self.forest.units)
        require(0 <= tree < trees, f"tree is {tree}, not from 0 to {trees - 1}")
        parts = self.forest.units[tree], self.forest.weights[tree]
        leaves = self.forest.leaves[tree] * self.scale
        return tree_text(self.schema, self.encoding, *parts, leaves, self.classes, max_depth)

    def save(self, path: StrPath) -> None:
        """`nforest.load_estimator` reads it back."""
        size = len(json.dumps([flatten(self.schema, {}, ""), self.labels]))
        require(
            size < limits.HEADER_BYTES - 4096,
            f"the names of the columns and categories take over {limits.HEADER_BYTES:,} bytes, "
            "which a file cannot hold: leave out columns of free text",
        )
        archive.write(path, KIND, self)

    def sums(self, numbers: Array) -> Array:  # of the leaves, for what `schema` has read
        return self.forest(self.encoding(numbers))

    def leaves(self, numbers: Array) -> Array:
        return self.forest.apply(self.encoding(numbers))

    def _outputs(self, table: Any) -> Array:
        return np.asarray(self.sums(self.schema.read(table)) * self.scale + self.bias)


def labels_of(classes: Array) -> tuple[str, ...]:
    """Each class as JSON. Times become text."""
    plain = classes.astype(str) if classes.dtype.kind in "mM" else classes
    return tuple(json.dumps(label, default=str) for label in plain.tolist())


def softmax(logits: Array, axis: int = 1) -> Array:
    powers = np.exp(logits - np.maximum.reduce(logits, axis, keepdims=True))
    return np.asarray(powers / np.add.reduce(powers, axis, keepdims=True))


def load_estimator(path: StrPath) -> FrozenEstimator:
    """Load what a scikit-learn estimator's `save` wrote. It needs no torch or scikit-learn."""
    estimator: FrozenEstimator = archive.read_kind(path, KIND, FrozenEstimator, "an estimator")
    return estimator
