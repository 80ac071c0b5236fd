"""A frozen forest for any task, with the projection or the encoding in front of it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .. import archive
from ..atomic import StrPath
from ..forest import KIND, GreedyForest
from ..projection import Projection
from ..records import Array, expect, expect_indices, require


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
        rows = np.asarray(inputs, float)
        if rows.shape[-1:] != (self.in_features,):
            raise ValueError(f"the forest takes (..., {self.in_features}), not {rows.shape}")
        read = rows[..., self.columns]
        units = np.empty(read.shape, np.float32)
        for unit, curve in enumerate(self.curves):
            units[..., unit] = np.interp(read[..., unit], *curve)
        return np.where(np.isnan(read), self.missing, units)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "none": lambda x: x,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
}


@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """`forest(activation(projection(x)))`, on numpy arrays of shape (..., in_features).

    One that was saved from an estimator's `forest_` has an `encoding` in place of the projection.
    """

    projection: Projection | None
    activation: str
    forest: GreedyForest
    encoding: Encoding | None = None

    def __post_init__(self) -> None:
        require(self.activation in ACTIVATIONS, f"unknown activation {self.activation!r}")
        require(not (self.projection and self.encoding), "it has a projection and an encoding")
        first = self.projection or self.encoding
        fits = not first or first.out_features == self.forest.in_features
        require(fits, "the forest does not fit the projection")

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Migrate a pickled `forest_` of format 2, which was a forest with an encoding."""
        if "splits" in state:
            forest = GreedyForest(*(state[part.name] for part in fields(GreedyForest)))
            state = vars(FrozenNetwork(None, "none", forest, state["encoding"]))
        vars(self).update(state)

    @property
    def in_features(self) -> int:
        return (self.projection or self.encoding or self.forest).in_features

    def __call__(self, inputs: Array) -> Array:
        return self.forest(self._units(inputs))

    def apply(self, inputs: Array) -> Array:
        """The leaf that each tree reaches."""
        return self.forest.apply(self._units(inputs))

    def save(self, path: StrPath) -> None:
        archive.write(path, KIND, self)

    def _units(self, inputs: Array) -> Array:
        values = self.encoding(inputs) if self.encoding else np.asarray(inputs, np.float32)
        units: Array = ACTIVATIONS[self.activation](
            self.projection(values) if self.projection else values
        )
        return units


def load_forest(path: StrPath) -> FrozenNetwork:
    """Load what a frozen forest's or network's `save` wrote."""
    network: FrozenNetwork = archive.read_kind(path, KIND, FrozenNetwork, "a forest")
    return network
