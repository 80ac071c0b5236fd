"""scikit-learn estimators that train soft and predict from the frozen forest."""

from typing import Any, Self

import numpy as np

from .extras import require_extra

require_extra("sklearn", "sklearn", "torch")

import torch  # noqa: E402
from scipy.special import softmax  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

from .nn.tabular import Recipe, fit_committee  # noqa: E402
from .runtime.records import Array  # noqa: E402


class _NeuralForestEstimator(BaseEstimator):
    """`folds` forests of `trees` trees each, joined into one. Each stops early on its own fold.

    `l1` pulls splits towards few features. `max_steps` bounds each forest's training. After `fit`,
    `forest_` is the frozen forest, which takes features standardised by `scaler_`.
    """

    def __init__(
        self,
        trees: int = 64,
        depth: int = 4,
        folds: int = 4,
        max_steps: int = 800,
        batch_size: int = 128,
        learning_rate: float = 0.02,
        l1: float = 0.03,
        random_state: Any = None,
    ) -> None:
        self.trees, self.depth, self.folds = trees, depth, folds
        self.max_steps, self.batch_size, self.learning_rate = max_steps, batch_size, learning_rate
        self.l1, self.random_state = l1, random_state

    def _fit(self, X: Array, targets: torch.Tensor, outputs: int) -> Self:
        recipe = Recipe(**{k: v for k, v in self.get_params().items() if k != "random_state"})
        self.scaler_ = StandardScaler().set_output(transform="default").fit(X)
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.manual_seed(check_random_state(self.random_state).randint(2**31 - 1))
            inputs = torch.tensor(self.scaler_.transform(X), dtype=torch.float32)
            self.forest_, self.feature_importances_ = fit_committee(
                inputs, targets, outputs, recipe
            )
        return self

    def _standardised(self, X: Any) -> Array:
        check_is_fitted(self)
        return np.clip(
            self.scaler_.transform(validate_data(self, X, reset=False, dtype=float)), -1e6, 1e6
        )

    def _outputs(self, X: Any) -> Array:
        inputs = self._standardised(X)
        return self.forest_(inputs).astype(float)

    def apply(self, X: Any) -> Array:
        """The leaf that each tree reaches: (n_samples, folds * trees)."""
        inputs = self._standardised(X)
        return self.forest_.apply(inputs)


class NeuralForestClassifier(ClassifierMixin, _NeuralForestEstimator):
    __doc__ = _NeuralForestEstimator.__doc__

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return self._fit(X, torch.tensor(labels), len(self.classes_))

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(softmax(self._outputs(X), axis=1))

    def predict(self, X: Any) -> Array:
        best = self._outputs(X).argmax(1)
        return np.asarray(self.classes_[best])


class NeuralForestRegressor(RegressorMixin, _NeuralForestEstimator):
    __doc__ = _NeuralForestEstimator.__doc__

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=float, multi_output=True, y_numeric=True)
        columns, self._flat = np.asarray(y, float).reshape(len(y), -1), y.ndim == 1
        self.target_scaler_ = StandardScaler().set_output(transform="default").fit(columns)
        targets = torch.tensor(self.target_scaler_.transform(columns), dtype=torch.float32)
        return self._fit(X, targets, columns.shape[1])

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(X)
        values: Array = self.target_scaler_.inverse_transform(outputs)
        return values[:, 0] if self._flat else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
