"""The ONNX twin of the runtime's frames. A point is (x, y), and an axis a complex number (2,)."""

from typing import NamedTuple

import numpy as np

from ...runtime.records import Array
from .graph import Value, f32

QUARTER_TURN = f32([[0, 1], [-1, 0]])
AS_MATRIX = f32([np.eye(2).ravel(), QUARTER_TURN.ravel()])  # from an axis to what multiplies by it


class Frame(NamedTuple):
    """The frame in which the mean shape fits a shape best: `shape = centre + local @ matrix`."""

    centre: Value  # (1, 2)
    matrix: Value  # (2, 2)
    power: Value  # the matrix's sum of squares
    local: Value  # (L, 2)

    @staticmethod
    def of(mean: Array, shape: Value) -> "Frame":
        graph, centre = shape.graph, shape.graph.ReduceMean(shape, axes=[0])
        centred = shape - centre
        matrix = centred.reshape(1, -1).affine(_solver(mean) @ AS_MATRIX).reshape(2, 2)
        power = graph.ReduceSumSquare(matrix, keepdims=0)
        return Frame(centre, matrix, power, centred.affine(matrix / power, transB=1, alpha=2.0))

    @property
    def axis(self) -> Value:
        return self.matrix.take(0)

    def to_image(self, local: Value | Array) -> Value:
        return self.centre.graph.Gemm(local, self.matrix, self.centre)


def axes_of(mean: Array, shapes: Value) -> Value:
    """(N, 2) from (N, L, 2)."""
    return shapes.reshape(-1, mean.size) @ _solver(mean)


def _solver(mean: Array) -> Array:
    return np.asarray(np.stack([mean.ravel(), (mean @ QUARTER_TURN).ravel()], 1) / (mean**2).sum())


def matrix_of(axis: Value) -> Value:
    """`points @ matrix_of(axis)` is their complex product."""
    return (axis @ AS_MATRIX).reshape(2, 2)


def times(first: Value, second: Value) -> Value:
    """The complex product of (..., 2) values, which broadcast."""
    turned = first.take([1, 0], -1) * f32([-1, 1])
    return first * second.part(0, 1, -1) + turned * second.part(1, 2, -1)


def length(vectors: Value) -> Value:
    return vectors.graph.Sqrt(vectors.graph.ReduceSumSquare(vectors, axes=[-1], keepdims=0))
