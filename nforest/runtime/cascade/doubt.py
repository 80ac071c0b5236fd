"""A face's score, from three signs of a failed fit.

The head's errors are taught densely, so they rank fits better than its own logit does. On photos
that the stages never saw, an unusual shape and one that was still moving also fail more often.
"""

from dataclasses import dataclass

import numpy as np

from ..frames import localised
from ..records import Array, require

LATE = 2  # the last stages, whose move counts
# For each sign, the weight of its logarithm. They were chosen on faces that no stage learned from.
BY_ERROR, BY_DEPARTURE, BY_MOVE = 4.0, 0.8, 1.2
# In box sizes: less than these says nothing more. Eyes come closer only in profile.
LEAST_DEPARTURE, LEAST_MOVE, LEAST_EYES = 0.02, 0.003, 0.5
WORST = 8.0  # the largest log error that counts


@dataclass(frozen=True)
class Doubt:
    """Its score takes the place of the confidence head's first."""

    eyes: tuple[int, ...]  # the two landmarks whose distance a good fit is measured by
    bias: float

    def __post_init__(self) -> None:
        require(len(self.eyes) == 2 and min(self.eyes) >= 0, "eyes must be two landmarks")

    def __call__(self, mean: Array, earlier: Array, shapes: Array, log_errors: Array) -> Array:
        """(N,) for (N, L) shapes, which were at `earlier` before the late stages."""
        _, axes, local = localised(mean, shapes)
        eyes = np.maximum(abs(local[:, self.eyes[0]] - local[:, self.eyes[1]]), LEAST_EYES)
        error = np.exp(log_errors.clip(-WORST, WORST)).mean(1) / eyes
        departure = _log_size(local - mean, LEAST_DEPARTURE)
        move = _log_size((shapes - earlier) / axes, LEAST_MOVE)
        doubt = BY_ERROR * np.log(error) + BY_DEPARTURE * departure + BY_MOVE * move
        return np.asarray(self.bias - doubt)


def _log_size(offsets: Array, least: float) -> Array:
    return np.asarray(np.log((abs(offsets) ** 2).mean(1) + least**2) / 2)
