"""The units that a forest sees of a table: piecewise-linear functions of single columns."""

import functools
from dataclasses import dataclass

import numpy as np

from .records import Array, expect, expect_indices, require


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
