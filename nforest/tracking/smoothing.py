"""Steady a tracked shape without making it lag."""

from typing import Any

import numpy as np

from ..runtime.records import Array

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

    def __setstate__(self, fields: dict[str, Any]) -> None:
        self.shape = fields.get("shape", fields.get("_shape"))  # the first release's name

    def __call__(self, shape: Array, error: Array, leash: float | None = None) -> Array:
        """`shape` is complex, and `error` each point's expected error in pixels.

        With a `leash`, no point is given farther than that from its place in `shape`.
        """
        if self.shape is None:
            self.shape = shape
            return shape
        total, count = np.add.reduce, len(shape)  # `mean` takes several times as long
        centred = self.shape - complex(total(self.shape)) / count
        axis = complex(np.vdot(centred, shape)) / (complex(np.vdot(centred, centred)).real + 1e-12)
        posed = axis * centred + complex(total(shape)) / count
        move, change = posed - self.shape, shape - posed
        pose_share = _share(float(total(abs(move))) / (_POSE_NOISE * float(total(error)) + 1e-12))
        point_share = _share(abs(change) / (_POINT_NOISE * error))
        change *= np.maximum(point_share, 0.5 * pose_share)
        self.shape = self.shape + pose_share * move + change
        if leash:
            lag = self.shape - shape
            self.shape = shape + lag * (leash / np.maximum(abs(lag), leash))
        return self.shape


def _share(ratio: Any) -> Any:
    """From `_STILL` where a change is well within the noise, to 1 where it stands out."""
    square = ratio * ratio
    return 1 - (1 - _STILL) / (1 + square * square)
