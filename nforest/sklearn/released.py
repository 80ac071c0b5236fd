"""`scaler_` and `forest_` as release 0.1 had them, and estimators that it pickled."""

import dataclasses
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ..runtime.columns import Column, Schema
from ..runtime.encoding import Encoding
from ..runtime.network import EncodedForest
from ..runtime.records import Array
from ..runtime.sparse_forest import SparseForest
from ..runtime.table import FrozenEstimator, labels_of

_CLIP = 1e6  # deviations, at which release 0.1 clipped its input


def fit_scaler(schema: Schema, numbers: Array) -> StandardScaler | Pipeline:
    """A table that is not all numbers has a step before its `StandardScaler`, which reads it."""
    with np.errstate(all="ignore"):  # a column may be all gaps
        scaler = StandardScaler().set_output(transform="default").fit(numbers)
    if all(column.kind in ("number", "flag") for column in schema.columns):
        return scaler
    return make_pipeline(FunctionTransformer(schema.read), scaler)


def dense_forest(frozen: FrozenEstimator, scaler: Any, target_scaler: Any) -> EncodedForest:
    """Takes standardised features, and gives logits or standardised targets."""
    scaler, encoding = scaler[-1] if isinstance(scaler, Pipeline) else scaler, frozen.encoding
    columns = np.repeat(encoding.columns, np.diff(encoding.starts))
    knots = np.nan_to_num((encoding.knots - scaler.mean_[columns]) / scaler.scale_[columns])
    forest, scale, bias = frozen.forest, frozen.scale, frozen.bias
    splits = np.zeros((*forest.units.shape[:2], encoding.out_features), np.float32)
    np.put_along_axis(splits, forest.units, forest.weights[..., :-1], 2)
    if target_scaler:
        scale, bias = (
            scale / target_scaler.scale_,
            (bias - target_scaler.mean_) / target_scaler.scale_,
        )
    return EncodedForest(
        splits,
        forest.weights[..., -1].copy(),
        forest.leaves,
        scale.astype(np.float32),
        bias.astype(np.float32),
        dataclasses.replace(encoding, knots=knots),
    )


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
