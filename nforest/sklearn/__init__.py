"""scikit-learn estimators that train soft and predict from the frozen forest."""

from ..extras import require_extra

require_extra("sklearn", "sklearn", "numba")

from .estimators import NeuralForestClassifier, NeuralForestRegressor  # noqa: E402

__all__ = ["NeuralForestClassifier", "NeuralForestRegressor"]
