"""Distances in the user's own units, and the figures that sum them up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ..runtime.records import Array

PIXELS, UNNAMED = "px", "units"
_USUAL = 5  # pixels: unasked, shares are given within a round distance near this, and each side


@dataclass(frozen=True)
class Units:
    """How errors are to be given.

    Attributes:
        scale: The user's units per pixel, for the samples that have no scale of their own.
        name: What those units are called, such as "mm".
        within: The distances at which to give the share of points. They are in the user's units
            if every sample has a scale, and otherwise in pixels.
    """

    scale: float | None = None
    name: str | None = None
    within: Sequence[float] | float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None and not _is_length(self.scale):
            raise ValueError(f"the scale is {self.scale!r}: give your units per pixel, above 0")
        if self.name is not None and not (isinstance(self.name, str) and self.name.strip()):
            raise ValueError(f"the unit is {self.name!r}: give its name, such as mm")
        if not all(map(_is_length, self._asked)):
            raise ValueError(f"within is {self.within!r}: give distances above 0")

    @property
    def _asked(self) -> list[Any]:
        return [] if self.within is None else np.ravel(np.array(self.within, object)).tolist()

    def scales(self, own: Array) -> Array:
        """(N,) units per pixel, from the samples' `own`, which are NaN where they have none."""
        return np.where(np.isfinite(own), own, self.scale or np.nan)

    def remarks(self, own: Array) -> list[str]:
        """What the user should know of how scales were applied. Raises if units have none."""
        stated, known = np.isfinite(own), np.isfinite(self.scales(own))
        if self.name not in (None, PIXELS) and not known.all():
            raise ValueError(
                f"{(~known).sum()} samples have no scale, so errors cannot be in {self.name}: give "
                f"the {self.name} per pixel with --scale (scale= in Python, data.scale in training)"
            )
        if self.name == PIXELS and known.any():
            raise ValueError("the unit names what the scale gives: errors in pixels come anyway")
        if self.scale and not np.allclose(own[stated], self.scale):
            return [f"{stated.sum()} samples keep the scale that their file gives them"]
        if known.any() and not known.all():
            return [f"{(~known).sum()} samples have no scale: most figures are in pixels only"]
        return []

    def limits(self, scale: float) -> list[float]:
        """`within`, or else round distances of a few pixels, at a typical `scale`."""
        chosen = self._asked or _round_about(_USUAL * scale)
        return sorted({float(limit) for limit in chosen})


def _is_length(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf


def _round_about(length: float) -> list[float]:
    """The nearest of ... 0.5, 1, 2, 5, 10 ..., with the one before it and the one after."""
    power = math.floor(math.log10(length))
    steps = [float(f"{step}e{power - 1}") for step in (5, 10, 20, 50, 100, 200)]
    middle = min(range(1, 5), key=lambda index: abs(math.log(steps[index] / length)))
    return steps[middle - 1 : middle + 2]


def spread(distances: Array, limits: Sequence[float] = ()) -> dict[str, Any]:
    """Of the finite distances: their count, mean, median and 95th percentile, and the percent
    that are no larger than each limit. With none, only the count."""
    known = distances[np.isfinite(distances)].astype(float)
    if not known.size:
        return {"points": 0}
    median, high = np.percentile(known, [50, 95]).tolist()
    within = {f"{limit:g}": float(100 * (known <= limit).mean()) for limit in limits}
    figures = {"mean": float(known.mean()), "median": median, "p95": high, "within": within}
    return {"points": known.size} | figures
