"""Steady a tracked shape without making it lag."""

import numpy as np

from .runtime.frames import fit_frame
from .runtime.records import Array

_STILL = 0.06  # the share of a new fit that a still shape takes on
_POSE_NOISE = 0.28  # of a fit's expected error: how far its pose wanders under noise
_POINT_NOISE = 0.8  # and how far a single point does


class Smoother:
    """Follows a change in full once it stands out from the noise, and averages what does not.

    The pose is filtered apart from the points. It rests on all of them, so a small movement of
    the whole shape already stands out; a blink shows in its own points.
    """

    def __init__(self, shape: Array | None = None) -> None:
        self.shape = shape  # the last one that it gave

    def __call__(self, shape: Array, error: Array) -> Array:
        """`shape` is complex, and `error` each point's expected error in pixels."""
        if self.shape is None:
            self.shape = shape
            return shape
        centred = self.shape - self.shape.mean()
        centre, axis = fit_frame(centred, shape)
        posed = centre + axis * centred
        move, change = posed - self.shape, shape - posed
        pose_share = _share(np.abs(move).mean() / (_POSE_NOISE * error.mean()))
        point_share = _share(np.abs(change) / (_POINT_NOISE * error))
        self.shape = (
            self.shape + pose_share * move + np.maximum(point_share, 0.5 * pose_share) * change
        )
        return self.shape


def _share(ratio: Array) -> Array:
    return _STILL + (1 - _STILL) * ratio**4 / (1 + ratio**4)
