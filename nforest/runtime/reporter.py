"""From a fit and its judge's verdicts to what `predict` returns."""

from collections.abc import Sequence

import numpy as np

from .blueprint import Blueprint
from .cascade import Fit
from .frames import as_points
from .records import Array
from .result import Landmarks

WORST = 8.0  # the largest log error, in box sizes, that is reported
NEAR = 0.1  # box sizes: how close to its true place a point must be, for its likelihood
LEAST = (
    1e-3  # the lowest likelihood inside the photo, so that rounding never gives the 0 of outside
)
Measures = tuple[Array, Array, Array, Array, Array, bool]


class Reporter:
    """An engine may name a faster subclass as its `reporter`."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.scheme, self.calibration = blueprint.scheme, blueprint.calibration
        mean = blueprint.cascade.mean
        self.to_axis = mean.conj() / (abs(mean) ** 2).sum()

    def __call__(self, fit: Fit, images: Sequence[Array]) -> Landmarks | None:
        """Shape n lies in image n. None if the fit is not finite."""
        sides = np.array([complex(image.shape[1], image.shape[0]) for image in images], complex)
        measures = self.measure(fit.shapes, fit.verdicts, sides)
        points, confidence, error, visibility, likelihood, finite = measures
        if not finite:
            return None
        if fit.verdicts.shape[1] > 1 + 2 * len(self.to_axis):  # a refiner's own figure
            own = _sigmoid(fit.verdicts[:, -len(self.to_axis) :])
            likelihood = np.maximum(own, LEAST) * (likelihood > 0)
        seen = visibility if self.calibration.visibility else None
        composition = fit.composition if fit.composition.shape[1] else None
        return Landmarks(
            points, confidence, error, seen, composition, self.scheme, likelihood=likelihood
        )

    def measure(self, shapes: Array, verdicts: Array, sides: Array) -> Measures:
        """Points, confidence, error, visibility and likelihood, as float32, and whether all are
        finite. `sides` is each image's width + i * height."""
        calibration, count = self.calibration, len(self.to_axis)
        sizes = np.abs((shapes * self.to_axis).sum(1, keepdims=True)).astype(np.float32)
        points = as_points(shapes).astype(np.float32)
        confidence = _sigmoid(verdicts[:, 0] * calibration.slope + calibration.intercept)
        error = np.exp(np.minimum(verdicts[:, 1 : 1 + count], WORST)) * calibration.error_gain
        visibility = _sigmoid(verdicts[:, 1 + count : 1 + 2 * count])
        near = chance_within(NEAR, error)
        likelihood = near * (near + (1 - near) * confidence[:, None])
        likelihood *= visibility if calibration.visibility else 1
        half = as_points(sides)[:, None] / 2
        likelihood = np.maximum(likelihood, LEAST) * (abs(points + 0.5 - half) <= half).all(2)
        finite = np.isfinite(points.sum() + verdicts.sum())
        return points, confidence, error * sizes, visibility, likelihood, finite


def chance_within(distance: float, error: Array) -> Array:
    """For errors in a plane whose density falls exponentially, and whose mean is `error`."""
    ratio = 2 * distance / (error + np.float32(1e-9))
    return np.asarray(1 - (1 + ratio) * np.exp(-ratio))


def _sigmoid(logits: Array) -> Array:
    return np.tanh(logits * 0.5) * 0.5 + 0.5
