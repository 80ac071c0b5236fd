"""The frozen sparse projection (GNF, section 2.2.2)."""

import functools
from dataclasses import dataclass

import numpy as np

from .records import Array, expect, expect_indices, in_chunks, require


@dataclass(frozen=True, eq=False)
class Projection:
    """An affine map that stores only its non-zero blocks.

    The input is cut into G groups. Slot k of group g adds `weights[g, k] @ group` to the output
    `units[g, k]`. Groups with fewer than K blocks are padded with zeros.
    """

    weights: Array  # (G, K, block)
    units: Array  # (G, K)
    scale: Array  # (U,) multiplies each output's sum
    bias: Array  # (U,)

    def __post_init__(self) -> None:
        expect("weights", self.weights, "int8 float32", None, None, None)
        expect("units", self.units, "int16 int32", *self.weights.shape[:2])
        expect("scale", self.scale, "float32", None)
        expect("bias", self.bias, "float32", len(self.scale))
        require(self.weights.size and self.scale.size, "the projection is empty")
        expect_indices("units", self.units, len(self.scale))

    @property
    def in_features(self) -> int:
        return int(self.weights.shape[0] * self.weights.shape[2])

    @property
    def out_features(self) -> int:
        return len(self.scale)

    @property
    def sparsity(self) -> float:
        """The share of the dense matrix that is zero."""
        return 1 - int(np.count_nonzero(self.weights)) / (self.in_features * self.out_features)

    @functools.cached_property
    def _floats(self) -> Array:
        return self.weights.astype(np.float32)

    @functools.cached_property
    def _units(self) -> Array:
        return self.units.astype(np.intp)

    def __call__(self, inputs: Array) -> Array:
        """(..., in_features) to (..., U) float32."""
        shape = np.shape(inputs)
        if shape[-1:] != (self.in_features,):
            raise ValueError(f"expected (..., {self.in_features}), not {shape}")
        return self.of_rows(np.reshape(inputs, (-1, shape[-1]))).reshape(
            *shape[:-1], len(self.bias)
        )

    def of_rows(self, rows: Array) -> Array:
        """The same for (N, in_features), unchecked."""
        return in_chunks(self._sums, rows, self.units.size) * self.scale + self.bias

    def _sums(self, rows: Array) -> Array:
        groups, _, block = self.weights.shape
        count, width = len(rows), self.out_features
        parts = self._floats @ rows.astype(np.float32).reshape(count, groups, block).transpose(
            1, 2, 0
        )
        slots = self._units if count == 1 else self._units[:, :, None] + np.arange(count) * width
        sums = np.bincount(slots.ravel(), parts.ravel(), count * width)
        return sums.reshape(count, width).astype(np.float32)

    def quantised(self) -> "Projection":
        """The same map with int8 weights, scaled for each output."""
        largest = np.zeros(self.out_features, np.float32)
        np.maximum.at(largest, self.units, np.abs(self.weights).max(2))
        step = np.where(largest > 0, largest / 127, 1).astype(np.float32)
        weights = np.rint(self.weights / step[self.units][..., None]).astype(np.int8)
        return Projection(weights, self.units, self.scale * step, self.bias)
