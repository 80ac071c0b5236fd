"""Migrate the estimators that the first release pickled, which had a dense forest."""

from typing import Any

import numpy as np

from ..runtime.tabular.columns import Column, Schema
from ..runtime.tabular.estimator import FrozenEstimator, labels_of
from ..runtime.tabular.network import Encoding
from ..runtime.tabular.sparse_forest import SparseForest

_CLIP = 1e6  # deviations, at which it clipped its input


def frozen_from(state: dict[str, Any]) -> FrozenEstimator:
    """Its splits weigh every column, and each unit is a column standardised."""
    scaler, dense, count = state["scaler_"], state["forest_"], state["n_features_in_"]
    names = state.get("feature_names_in_", [f"x{index}" for index in range(count)])
    schema = Schema(tuple(Column(name, "number") for name in names), "feature_names_in_" in state)
    every, values = np.arange(count + 1, dtype=np.int32), np.array([-_CLIP, _CLIP], np.float32)
    knots = scaler.mean_[:, None] + scaler.scale_[:, None] * values
    encoding = Encoding(
        count, every[:-1], 2 * every, knots.ravel(), np.tile(values, count), np.zeros(count, "f4")
    )
    weights = np.concatenate([dense.splits, dense.thresholds[..., None]], 2)
    forest = SparseForest(np.tile(every[:-1], (*dense.thresholds.shape, 1)), weights, dense.leaves)
    scale, bias = dense.scale.astype(float), dense.bias.astype(float)
    if targets := state.get("target_scaler_"):
        scale, bias = scale * targets.scale_, bias * targets.scale_ + targets.mean_
    labels = labels_of(state.get("classes_", np.zeros(0)))
    return FrozenEstimator(schema, encoding, forest, scale, bias, labels, state.get("_flat", False))
