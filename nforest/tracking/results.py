"""What a tracker gives for a frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime.records import Array
from ..runtime.result import Landmarks


@dataclass(eq=False)
class Tracked(Landmarks):
    """The shapes in one frame: `Landmarks`, with `ids`."""

    ids: Array  # (N,) one number for each specimen, the same in every frame

    @property
    def lost(self) -> Array:
        """(N,) whether each row has no shape. Only a tracker with `count` gives such rows."""
        return np.asarray(np.isnan(self.points[:, 0, 0]))


def spread_out(found: Landmarks, rows: Sequence[int], count: int) -> Landmarks:
    """The shapes in these of `count` rows. The others have NaN points, and probabilities of 0."""
    fields = dict(vars(found))
    for name, values in fields.items():
        if isinstance(values, np.ndarray):
            blank = np.nan if name in ("points", "error") else 0
            fields[name] = np.full((count, *values.shape[1:]), blank, values.dtype)
            fields[name][list(rows)] = values
    return Landmarks(**fields)
