"""Points such as (-1, -1) or (0, 0): only a whole file shows whether they are places or gaps."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...runtime.records import Array
from ..dataset import Sample

_MARKS = (-1, -999, -9999)  # as both x and y, these stand for a missing point
_OTHERS, _NEAR = 3, 10  # records, and pixels: what it takes to judge a point at (0, 0)


class Placeholders:
    def __init__(self) -> None:
        self._marked: dict[int, Array] = {}  # for some samples, the points that may be missing
        self._zeros: dict[int, Array] = {}  # and those that were written as (0, 0)
        self._negative = False

    def note(self, row: int, written: Array) -> None:
        """A sample's points, as its file has them."""
        if not (written <= 0).any():
            return
        marks = (written[:, 0] == written[:, 1]) & np.isin(written[:, 0], _MARKS)
        self._negative |= bool((written[~marks] < 0).any())
        if marks.any():
            self._marked[row] = np.where(marks, written[:, 0], 0)
        if (zeros := (written == 0).all(1)).any():
            self._zeros[row] = zeros

    def missing(self, samples: Sequence[Sample], counted: Counter[str]) -> dict[int, Array]:
        """For some rows, which points are gaps. `counted` gets what became of each."""
        gone = self._missing_zeros(samples, counted)
        for row, marks in self._marked.items():
            for mark in marks[marks < 0]:
                kept = mark == -1 and self._negative
                fate = "kept, as others are negative too" if kept else "taken as unlabelled"
                counted[f"points at ({mark:g}, {mark:g}), {fate}"] += 1
            gone[row] = gone.get(row, False) | (marks < (-1 if self._negative else 0))
        return gone

    def _missing_zeros(self, samples: Sequence[Sample], counted: Counter[str]) -> dict[int, Array]:
        """A landmark that other records have, and never near that corner, is not there."""
        if not self._zeros or len({len(sample.points) for sample in samples}) > 1:
            return {}
        points = np.array([sample.points for sample in samples])
        others, corner = points.copy(), next(points[r][z][0] for r, z in self._zeros.items())
        for row, zeros in self._zeros.items():
            others[row, zeros] = np.nan
        gaps = np.linalg.norm(others - corner, axis=2)
        never = (np.isfinite(gaps).sum(0) >= _OTHERS) & ~(gaps < _NEAR).any(0)
        for missing in (never[zeros] for zeros in self._zeros.values()):
            fates = np.where(
                missing, "taken as unlabelled", "kept (empty them if they are missing)"
            )
            counted.update(f"points at (0, 0), {fate}" for fate in fates)
        return {row: zeros & never for row, zeros in self._zeros.items()}
