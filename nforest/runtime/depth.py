"""How far each landmark is from the camera, read from the fitted shape alone."""

from dataclasses import dataclass

import numpy as np

from . import limits
from .frames import as_complex, as_points, localised
from .records import Array, expect, require


@dataclass(frozen=True, eq=False)
class DepthModel:
    """A linear map of low rank. As a solid turns, its points' depths are linear in their places."""

    mean_points: Array  # (L, 2) the cascade's
    modes: Array  # (2L, M)
    basis: Array  # (M, L)

    def __post_init__(self) -> None:
        expect("mean_points", self.mean_points, "float64", None, 2)
        expect("modes", self.modes, "float16", self.mean_points.size, None)
        expect("basis", self.basis, "float16", self.modes.shape[1], len(self.mean_points))
        require(0 < len(self.basis) <= limits.UNITS, f"it needs 1 to {limits.UNITS} modes")

    def __call__(self, points: Array) -> Array:
        """(N, L) pixels behind the mean of (N, L, 2) points."""
        local, sizes = in_own_frames(as_complex(self.mean_points), points)
        return np.asarray(sizes * (local @ self.modes @ self.basis), np.float32)


def in_own_frames(mean: Array, points: Array) -> tuple[Array, Array]:
    """(N, 2L) shapes with their place, roll and size taken out, and (N, 1) those sizes."""
    with np.errstate(invalid="ignore"):  # a tracker's lost shape stays NaN
        _, axes, local = localised(mean, as_complex(points))
        return as_points(local).reshape(-1, 2 * len(mean)), abs(axes)
