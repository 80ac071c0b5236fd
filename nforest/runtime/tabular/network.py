"""A frozen network for any task: forests, and the layers round them."""

import functools
import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .. import archive
from ..atomic import StrPath
from ..forest import KIND, NOT_FINITE, GreedyForest, checked_rows
from ..projection import Projection
from ..records import Array, expect, expect_indices, require
from .layers import Activation, Flattening, Normalisation, Scaling


@dataclass(frozen=True, eq=False)
class Encoding:
    """Unit u joins the points from `starts[u]` up to `starts[u + 1]` by straight lines, and is
    level beyond them. Where its column has NaN, it is `missing[u]`."""

    in_features: int
    columns: Array  # (U,) the column that each unit reads
    starts: Array  # (U + 1,)
    knots: Array  # (P,) in the column's own measure, rising within a unit
    values: Array  # (P,)
    missing: Array  # (U,)

    def __post_init__(self) -> None:
        expect("columns", self.columns, "int32", None)
        expect("starts", self.starts, "int32", len(self.columns) + 1)
        expect("values", self.values, "float32", None)
        expect("missing", self.missing, "float32", len(self.columns))
        expect_indices("columns", self.columns, self.in_features)
        expect_indices("starts", self.starts, len(self.values) + 1)
        fits = self.knots.dtype == np.float64 and self.knots.shape == self.values.shape
        require(fits and np.isfinite(self.knots).all(), "knots do not fit the values")
        require(self.columns.size and (np.diff(self.starts) > 0).all(), "a unit has no knots")

    @property
    def out_features(self) -> int:
        return len(self.columns)

    @functools.cached_property
    def curves(self) -> list[tuple[Array, Array]]:
        """Each unit's knots and values."""
        spans = map(slice, self.starts[:-1], self.starts[1:])
        return [(self.knots[span], self.values[span].astype(float)) for span in spans]

    def __call__(self, inputs: Array) -> Array:
        """(..., in_features) to (..., U) float32."""
        rows, leading = checked_rows(inputs, self.in_features, float)
        return self.of_rows(rows).reshape(*leading, self.out_features)

    def of_rows(self, rows: Array) -> Array:
        read = rows[:, self.columns]
        units = np.empty(read.shape, np.float32)
        for unit, curve in enumerate(self.curves):
            units[:, unit] = np.interp(read[:, unit], *curve)
        return np.where(np.isnan(read), self.missing, units)


Layer = Encoding | Flattening | Projection | Scaling | Normalisation | Activation | GreedyForest


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """Its `layers` in turn, on numpy arrays of shape (..., in_features). Call it for the outputs.

    Its `backend` is "c" or "numpy". It never changes, so threads may share it.
    """

    layers: tuple[Layer, ...]

    backend = "numpy"

    def __post_init__(self) -> None:
        sized = [layer for layer in self.layers if layer.in_features]
        require(sized, "no layer has a size")
        for first, second in zip(sized, sized[1:], strict=False):
            fits = first.out_features == second.in_features
            require(fits, f"a layer of {second.in_features} inputs follows {first.out_features}")
        late = any(isinstance(layer, Encoding | Flattening) for layer in self.layers[1:])
        require(not late, "only the first layer may be an encoding or a flattening")

    def __repr__(self) -> str:
        sizes = f"{self.in_features} to {self.out_features}"
        return f"<FrozenNetwork, {sizes}: {', '.join(map(_layer_name, self.layers))}>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A release's pickle names each part. Its `forest_` was a forest with an encoding."""
        if "splits" in state:
            forest = GreedyForest(*(state[part.name] for part in fields(GreedyForest)))
            state = {"layers": (state["encoding"], forest)}
        elif "forest" in state:
            first, name = state["projection"] or state.get("encoding"), state["activation"]
            parts = first, name != "none" and Activation(name), state["forest"]
            state = {"layers": tuple(filter(None, parts))}
        vars(self).update(state)

    @functools.cached_property
    def in_features(self) -> int:
        return next(layer.in_features for layer in self.layers if layer.in_features)

    @functools.cached_property
    def out_features(self) -> int:
        return next(layer.out_features for layer in self.layers[::-1] if layer.out_features)

    @property
    def forest(self) -> GreedyForest:
        """The last forest among its layers."""
        return self.layers[self._last_forest]  # type: ignore[return-value]

    def __call__(self, inputs: Array) -> Array:
        rows, leading = self._rows(inputs)
        return self._outputs(rows).reshape(*leading, self.out_features)

    def apply(self, inputs: Array) -> Array:
        """The leaf that each tree of the last forest reaches: (..., trees)."""
        rows, leading = self._rows(inputs)
        return self._leaves(rows).reshape(*leading, len(self.forest.splits))

    def save(self, path: StrPath) -> None:
        """`nforest.load_forest` reads it back."""
        archive.write(path, KIND, self)

    @functools.cached_property
    def _last_forest(self) -> int:
        places = [at for at, layer in enumerate(self.layers) if isinstance(layer, GreedyForest)]
        require(places, "this network has no forest")
        return places[-1]

    def _rows(self, inputs: Array) -> tuple[Array, tuple[int, ...]]:
        if isinstance(self.layers[0], Flattening) and len(shape := np.shape(inputs)) > 2:
            inputs = np.reshape(np.asarray(inputs), (shape[0], math.prod(shape[1:])))
        exact = isinstance(self.layers[0], Encoding)
        return checked_rows(inputs, self.in_features, np.float64 if exact else np.float32)

    def _outputs(self, rows: Array) -> Array:
        return self.through(len(self.layers), rows)

    def through(self, count: int, inputs: Array) -> Array:
        """The outputs of the first `count` layers, on numpy, with a row for each sample."""
        rows, _ = self._rows(inputs)
        gaps = isinstance(self.layers[0], Encoding)  # which takes NaN
        require(not np.isinf(rows).any() if gaps else np.isfinite(rows).all(), NOT_FINITE)
        for layer in self.layers[:count]:
            rows = layer(rows) if isinstance(layer, GreedyForest) else layer.of_rows(rows)
        return rows

    def _leaves(self, rows: Array) -> Array:
        return self.forest.apply(self.through(self._last_forest, rows))


def _layer_name(layer: Layer) -> str:
    if isinstance(layer, GreedyForest):
        return f"{len(layer.splits)} trees of depth {layer.depth}"
    return layer.name if isinstance(layer, Activation) else type(layer).__name__.lower()


def load_forest(path: StrPath) -> FrozenNetwork:
    """Load what a frozen forest's or network's `save` wrote."""
    network: FrozenNetwork = archive.read_kind(path, KIND, FrozenNetwork, "a forest")
    return network
