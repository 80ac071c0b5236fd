"""From a fit and its judge's verdicts to what `predict` returns."""

import numpy as np

from .blueprint import Blueprint
from .cascade import Fit
from .frames import as_points
from .records import Array
from .result import Landmarks

WORST = 8.0  # the largest log error, in box sizes, that is reported


class Reporter:
    """An engine may name a faster subclass as its `reporter`."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.scheme, self.calibration = blueprint.scheme, blueprint.calibration
        mean = blueprint.cascade.mean
        self.to_axis = mean.conj() / (abs(mean) ** 2).sum()

    def __call__(self, fit: Fit) -> Landmarks | None:
        """None if the fit is not finite."""
        points, confidence, error, visibility, finite = self.measure(fit.shapes, fit.verdicts)
        if not finite:
            return None
        seen = visibility if self.calibration.visibility else None
        composition = fit.composition if fit.composition.shape[1] else None
        return Landmarks(points, confidence, error, seen, composition, self.scheme)

    def measure(self, shapes: Array, verdicts: Array) -> tuple[Array, Array, Array, Array, bool]:
        """Points, confidence, error and visibility, as float32, and whether all are finite."""
        calibration, count = self.calibration, len(self.to_axis)
        sizes = np.abs((shapes * self.to_axis).sum(1, keepdims=True)).astype(np.float32)
        points = as_points(shapes).astype(np.float32)
        return (
            points,
            _sigmoid(verdicts[:, 0] * calibration.slope + calibration.intercept),
            np.exp(np.minimum(verdicts[:, 1 : 1 + count], WORST)) * calibration.error_gain * sizes,
            _sigmoid(verdicts[:, 1 + count :]),
            np.isfinite(points.sum() + verdicts.sum()),
        )


def _sigmoid(logits: Array) -> Array:
    return np.tanh(logits * 0.5) * 0.5 + 0.5
