"""The twin of `runtime.reporter`. A fit leaves the caches cold, and numpy's twenty small steps
would then take a sixth as long as the fit."""

import math

import numpy as np

from ..runtime.records import Array
from ..runtime.reporter import LEAST, NEAR, WORST, Measures, Reporter
from .jit import helper, kernel
from .patch import magnitude


class CompiledReporter(Reporter):
    def measure(self, shapes: Array, verdicts: Array, sides: Array) -> Measures:
        size, known = shapes.shape, self.calibration
        points, confidence = np.empty((*size, 2), np.float32), np.empty(size[0], np.float32)
        error, visibility = np.empty(size, np.float32), np.empty(size, np.float32)
        out = points, confidence, error, visibility, np.empty(size, np.float32)
        scales = self.to_axis, known.error_gain, float(known.slope), float(known.intercept)
        return *out, _measure(shapes, verdicts, sides, *scales, known.visibility, *out)


@helper
def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


@kernel
def _measure(
    shapes: Array,
    verdicts: Array,
    sides: Array,
    to_axis: Array,
    gains: Array,
    slope: float,
    intercept: float,
    hides: bool,
    points: Array,
    confidence: Array,
    error: Array,
    visibility: Array,
    likelihood: Array,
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
            expected = math.exp(WORST if doubt > WORST else doubt) * gains[point]
            error[face, point], visibility[face, point] = expected * size, _sigmoid(seen)
            ratio = 2 * NEAR / (expected + 1e-9)
            near = 1 - (1 + ratio) * math.exp(-ratio)
            near *= near + (1 - near) * confidence[face]
            near *= visibility[face, point] if hides else 1.0
            across, down = place.real + 0.5, place.imag + 0.5
            inside = 0 <= across <= sides[face].real and 0 <= down <= sides[face].imag
            likelihood[face, point] = max(near, LEAST) if inside else 0.0
            total += points[face, point, 0] + points[face, point, 1] + doubt + seen
    return math.isfinite(total)
