"""The classifier and the regressor: scikit-learn's interface round a `FrozenEstimator`."""

import dataclasses
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..native.tabular import on_c
from ..runtime.atomic import StrPath
from ..runtime.records import Array, require
from ..runtime.tabular.columns import Schema
from ..runtime.tabular.estimator import FrozenEstimator, labels_of, softmax
from ..runtime.tabular.sparse_forest import SparseForest
from .arguments import (
    checked_labels,
    checked_table,
    checked_values,
    checked_weights,
    class_weights,
    in_order_of,
)
from .committee import fit_committee
from .copies import Table, kept_apart, without_copies
from .objective import LogLoss, Objective, Recipe, Rows
from .pickles import frozen_from
from .ranks import fit_encoding
from .routing import importances
from .schema import infer_schema

_IMPORTANCE_ROWS = 2000
_SETTINGS = """

    It grows `folds` forests of `trees` trees, trains each soft, keeps what does best on rows that
    it held out, and joins them. After `fit`, `frozen_` is the whole of it without scikit-learn, and
    `feature_importances_` has each column's share.

    `fit` takes `sample_weight`, and a validation set as `X_val`, `y_val` and `sample_weight_val`.
    `apply`, `export_text` and `save` are those of a `FrozenEstimator`.

    Args:
        trees: In each forest.
        depth: Of every tree. On a small table, the last levels do not split.
        folds: The number of forests.
        max_steps: The most gradient steps of each forest. With 0, trees stay as they were grown.
        batch_size: The rows in a step.
        learning_rate: Of the gradient steps.
        l1: Pulls splits towards one column.
        random_state: A seed.
        max_split_features: The most columns in a split.
        categorical_features: Names, places or a mask of columns of numbers that are categories.
"""


class _NeuralForestEstimator(BaseEstimator):
    _objective: Objective

    def __init__(
        self,
        trees: int = 128,
        depth: int = 6,
        folds: int = 2,
        max_steps: int = 240,
        batch_size: int = 256,
        learning_rate: float = 0.025,
        l1: float = 0.15,
        random_state: Any = None,
        *,
        max_split_features: int = 3,
        categorical_features: Any = None,
    ) -> None:
        self.trees, self.depth, self.folds = trees, depth, folds
        self.max_steps, self.batch_size, self.learning_rate = max_steps, batch_size, learning_rate
        self.l1, self.random_state = l1, random_state
        self.max_split_features = max_split_features
        self.categorical_features = categorical_features

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """With `X_val` and `y_val`, every forest learns from `X` and is checked on those."""
        recipe = Recipe(**{f.name: getattr(self, f.name) for f in dataclasses.fields(Recipe)})
        require(y is not None, "this estimator requires y to be passed, but the target y is None")
        require((X_val is None) == (y_val is None), "give both X_val and y_val, or neither")
        require(X_val is not None or sample_weight_val is None, "sample_weight_val needs X_val")
        for name in ("frozen_", "forest_", "feature_names_in_"):  # of an earlier fit or a pickle
            self.__dict__.pop(name, None)
        y_val = in_order_of(y, y_val)
        X, y = checked_table(X), self._checked_targets(y)
        weights = checked_weights(sample_weight, len(y), "sample_weight")
        self._fit_targets(y, weights)
        targets, weights = self._targets(y, weights)
        schema = infer_schema(X, self.categorical_features, weights > 0)
        table, validation = Table(schema.read(X), targets, weights), None
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        if X_val is not None:
            held = self._validation(schema, X_val, y_val, sample_weight_val)
            table, held = kept_apart(schema, table, held, rng)
        table, groups = without_copies(schema, table)
        encoding, units = fit_encoding(schema, table, groups, self._objective, rng)
        if X_val is not None and len(held.weights):
            held = without_copies(schema, held)[0]
            validation = Rows(encoding(held.numbers), held.targets, held.weights)
        rows = Rows(units, table.targets, table.weights)
        forest, gain, bias = fit_committee(rows, groups, validation, self._objective, recipe, rng)
        earned = importances(forest, units[rng.permutation(len(units))[:_IMPORTANCE_ROWS]])
        shares = earned / (earned.sum() or 1)
        self.feature_importances_ = np.bincount(encoding.columns, shares, len(schema.columns))
        self.n_features_in_ = len(schema.columns)
        if schema.named:
            self.feature_names_in_ = np.array([column.name for column in schema.columns], object)
        self.frozen_ = on_c(FrozenEstimator(schema, encoding, *self._finish(forest, gain, bias)))
        return self

    def apply(self, X: Any) -> Array:
        """The leaf that each tree reaches: (n_samples, folds * trees)."""
        numbers = self._numbers(X)
        return self.frozen_.leaves(numbers)

    def export_text(self, tree: int = 0, max_depth: int | None = None) -> str:
        """One tree's splits, in the columns' own names, and what each leaf adds to the outputs."""
        check_is_fitted(self)
        return self.frozen_.export_text(tree, max_depth)

    def save(self, path: StrPath) -> None:
        """Write a file for `nforest.load_estimator`, which needs no torch or scikit-learn."""
        check_is_fitted(self)
        self.frozen_.save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "frozen_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of the first release lacks the later settings, and `frozen_`."""
        plain = (
            NeuralForestClassifier if isinstance(self, ClassifierMixin) else NeuralForestRegressor
        )
        super().__setstate__(vars(plain()) | state)
        if "forest_" in state and "frozen_" not in state:
            self.frozen_ = frozen_from(state)
        if hasattr(self, "frozen_"):
            self.frozen_ = on_c(self.frozen_)

    def _validation(self, schema: Schema, X: Any, y: Any, weights: Any) -> Table:
        numbers, y = schema.read(checked_table(X), type(self).__name__), self._checked_targets(y)
        require(len(numbers) == len(y), f"X_val has {len(numbers)} samples, and y_val {len(y)}")
        weights = checked_weights(weights, len(y), "sample_weight_val")
        return Table(numbers, *self._targets(y, weights))

    def _numbers(self, X: Any) -> Array:
        if not self.__sklearn_is_fitted__():  # the check takes as long as a row's prediction
            check_is_fitted(self)
        return self.frozen_.schema.read(checked_table(X), type(self).__name__)

    def _outputs(self, X: Any) -> Array:
        numbers = self._numbers(X)
        return np.asarray(self.frozen_.sums(numbers) * self.frozen_.scale + self.frozen_.bias)

    def _checked_targets(self, y: Any) -> Array:
        raise NotImplementedError

    def _fit_targets(self, y: Array, weights: Array) -> None:
        raise NotImplementedError

    def _targets(self, y: Array, weights: Array) -> tuple[Array, Array]:
        """What the forest learns (O, N) float32, and each row's whole weight."""
        raise NotImplementedError

    def _finish(self, forest: SparseForest, gain: float, bias: Array) -> tuple[Any, ...]:
        """The fields of a `FrozenEstimator`, from `forest` on."""
        raise NotImplementedError


class NeuralForestClassifier(ClassifierMixin, _NeuralForestEstimator):
    __doc__ = f"""A forest for classes, with calibrated probabilities.{_SETTINGS}\
        class_weight: "balanced", or a weight for each class. It multiplies `sample_weight`.
    """
    _objective = LogLoss()

    def __init__(
        self,
        trees: int = 128,
        depth: int = 6,
        folds: int = 2,
        max_steps: int = 240,
        batch_size: int = 256,
        learning_rate: float = 0.025,
        l1: float = 0.15,
        random_state: Any = None,
        *,
        max_split_features: int = 3,
        categorical_features: Any = None,
        class_weight: Any = None,
    ) -> None:
        super().__init__(
            *(trees, depth, folds, max_steps, batch_size, learning_rate, l1, random_state),
            max_split_features=max_split_features,
            categorical_features=categorical_features,
        )
        self.class_weight = class_weight

    def predict_proba(self, X: Any) -> Array:
        """(n_samples, classes), in the order of `classes_`."""
        return softmax(self._outputs(X))

    def predict_log_proba(self, X: Any) -> Array:
        return np.asarray(log_softmax(self._outputs(X), axis=1))

    def predict(self, X: Any) -> Array:
        best = self._outputs(X).argmax(1)
        return np.asarray(self.classes_[best])

    def _checked_targets(self, y: Any) -> Array:
        return checked_labels(y)

    def _fit_targets(self, y: Array, weights: Array) -> None:
        self.classes_, labels = np.unique(y, return_inverse=True)
        totals = np.bincount(labels, weights)
        self.class_weight_ = class_weights(self.class_weight, self.classes_, totals)

    def _targets(self, y: Array, weights: Array) -> tuple[Array, Array]:
        places = {label: place for place, label in enumerate(self.classes_.tolist())}
        unknown = set(y.tolist()) - set(places)
        require(not unknown, f"y_val has classes that y lacks: {sorted(unknown)}")
        labels = np.array([places[label] for label in y.tolist()])
        targets = (np.arange(len(places))[:, None] == labels).astype(np.float32)
        weights = checked_weights(weights * self.class_weight_[labels], len(y), "class_weight")
        return targets[1:] if len(places) == 2 else targets, weights

    def _finish(self, forest: SparseForest, gain: float, bias: Array) -> tuple[Any, ...]:
        if len(self.classes_) == 2:  # the log-odds become a logit for each
            halves = np.array([-0.5, 0.5], np.float32)
            forest, bias = dataclasses.replace(forest, leaves=forest.leaves * halves), bias * halves
        return forest, np.full(len(bias), gain), bias, labels_of(self.classes_), False


class NeuralForestRegressor(RegressorMixin, _NeuralForestEstimator):
    __doc__ = f"""A forest for one value a row, or several.{_SETTINGS}    """
    _objective = Objective()

    def predict(self, X: Any) -> Array:
        values = self._outputs(X)
        return values[:, 0] if self.frozen_.flat else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _checked_targets(self, y: Any) -> Array:
        return checked_values(y)

    def _fit_targets(self, y: Array, weights: Array) -> None:
        self._flat, kept = y.ndim == 1, weights > 0
        self.target_scaler_ = StandardScaler().set_output(transform="default")
        self.target_scaler_.fit(y.reshape(len(y), -1)[kept], sample_weight=weights[kept])

    def _targets(self, y: Array, weights: Array) -> tuple[Array, Array]:
        values = self.target_scaler_.transform(y.reshape(len(y), -1))
        values[weights == 0] = 0
        return np.ascontiguousarray(values.T, np.float32), weights

    def _finish(self, forest: SparseForest, gain: float, bias: Array) -> tuple[Any, ...]:
        scale, mean = self.target_scaler_.scale_, self.target_scaler_.mean_
        return forest, gain * scale, bias * scale + mean, (), self._flat
