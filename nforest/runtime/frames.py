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


def localised(mean: Array, shapes: Array) -> tuple[Array, Array, Array]:
    """The centres and axes (N, 1) of shapes (N, L), and each shape in its own frame."""
    if len(shapes) != 1:
        centres, axes = fit_frame(mean, shapes)
        return centres, axes, (shapes - centres) / axes
    centre = complex(np.add.reduce(shapes, None)) / len(mean)  # half the time, for one shape
    centred = shapes - centre
    axis = _safe(complex(np.vdot(mean, centred)) / complex(np.vdot(mean, mean)).real)
    return np.array([[centre]]), np.array([[axis]]), centred * (1 / axis)


def _safe(axis: Any) -> Any:
    return axis + 1e-6 * (abs(axis) < 1e-7)
