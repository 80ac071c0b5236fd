"""The twin of `runtime.reporter`. A fit leaves the caches cold, and numpy's twenty small steps
would then take a sixth as long as the fit."""

import math

import numpy as np

from ..runtime.records import Array
from ..runtime.reporter import WORST, Reporter
from .jit import helper, kernel
from .patch import magnitude


class CompiledReporter(Reporter):
    def measure(self, shapes: Array, verdicts: Array) -> tuple[Array, Array, Array, Array, bool]:
        size, known = shapes.shape, self.calibration
        points, confidence = np.empty((*size, 2), np.float32), np.empty(size[0], np.float32)
        error, visibility = np.empty(size, np.float32), np.empty(size, np.float32)
        scales = self.to_axis, known.error_gain, float(known.slope), float(known.intercept)
        finite = _measure(shapes, verdicts, *scales, points, confidence, error, visibility)
        return points, confidence, error, visibility, finite


@helper
def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


@kernel
def _measure(
    shapes: Array,
    verdicts: Array,
    to_axis: Array,
    gains: Array,
    slope: float,
    intercept: float,
    points: Array,
    confidence: Array,
    error: Array,
    visibility: Array,
) -> bool:
    count, total = len(to_axis), 0.0
    for face in range(len(shapes)):
        axis = 0j
        for point in range(count):
            axis += shapes[face, point] * to_axis[point]
        size = magnitude(axis)
        confidence[face] = _sigmoid(verdicts[face, 0] * slope + intercept)
        total += verdicts[face, 0]
        for point in range(count):
            place = shapes[face, point]
            doubt, seen = verdicts[face, 1 + point], verdicts[face, 1 + count + point]
            points[face, point, 0], points[face, point, 1] = place.real, place.imag
            error[face, point] = math.exp(WORST if doubt > WORST else doubt) * gains[point] * size
            visibility[face, point] = _sigmoid(seen)
            total += points[face, point, 0] + points[face, point, 1] + doubt + seen
    return math.isfinite(total)
