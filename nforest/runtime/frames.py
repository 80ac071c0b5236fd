"""Similarity frames. Inside the runtime a point is the complex number x + iy.

A shape's *local* frame is the one in which the mean shape fits it best:
`image = centre + axis * local`, where `axis` holds both scale and rotation.
"""

from typing import Any

import numpy as np

from .records import Array


def as_complex(points: Any) -> Array:
    """(..., 2) real to (...) complex128."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def as_points(shapes: Array) -> Array:
    """(...) complex to (..., 2) float64."""
    return np.ascontiguousarray(shapes, np.complex128)[..., None].view(np.float64)


def fit_frame(mean: Any, shapes: Any) -> tuple[Any, Any]:
    """Least-squares centre and axis, each (..., 1), of shapes (..., L), in numpy or torch.

    `mean` is centred on zero. A collapsed shape gets a tiny axis, so that dividing is safe.
    """
    centre, across = shapes.sum(-1)[..., None] / len(mean), mean.conj()
    axis = ((shapes - centre) * across).sum(-1)[..., None] / (mean * across).real.sum()
    return centre, _safe(axis)


def localised(mean: Array, shapes: Array) -> tuple[list[complex], list[complex], Array]:
    """The frames of (N, L) shapes as Python's numbers, and each shape in its own.

    For one shape this takes a third of the numpy calls that `fit_frame` would.
    """
    centres, axes, local = [], [], np.empty(shapes.shape, complex)
    norm = complex(np.vdot(mean, mean)).real
    for face in range(len(shapes)):
        centres.append(complex(np.add.reduce(shapes[face])) / len(mean))
        centred = shapes[face] - centres[-1]
        axes.append(_safe(complex(np.vdot(mean, centred)) / norm))
        np.multiply(centred, 1 / axes[-1], local[face])
    return centres, axes, local


def _safe(axis: Any) -> Any:
    return axis + 1e-6 * (abs(axis) < 1e-7)
