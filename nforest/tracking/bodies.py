"""An animal as a line from end to end: enough to tell it from the one beside it."""

import cmath
from typing import NamedTuple

import numpy as np

from ..runtime.records import Array
from .tracks import posing

_SAME = 0.33  # of a body's length and width: two whose middles are closer may be one
_CROSSING = 0.5  # the sine of the angle from which two sure fits in one place are two animals
_THINNEST, _THINNEST_UNSURE = 0.2, 0.6  # the least width that a body is given, in lengths
_REVERSAL = 0.5  # lengths: what it counts against a body that it has turned head for tail


class Body(NamedTuple):
    middle: complex
    span: complex  # from one end to the other

    def gap(self, other: "Body") -> float:
        """In lengths, about how far its ends must move to lie on the other's."""
        length = abs(self.span)
        turn = min(abs(self.span - other.span), abs(self.span + other.span) + _REVERSAL * length)
        return (abs(self.middle - other.middle) + turn / 2) / length


class Build:
    """Where the body lies in a mean shape: along its longest axis."""

    def __init__(self, mean: Array) -> None:
        along = cmath.exp(0.5j * cmath.phase(complex((mean * mean).sum())))
        local, self._to_pose = mean / along, posing(mean)
        middle = complex(local.real.min() + local.real.max(), local.imag.min() + local.imag.max())
        self._middle, self._span = along * middle / 2, along * float(np.ptp(local.real))
        self._width = float(np.ptp(local.imag) / np.ptp(local.real))

    def body(self, shape: Array) -> Body:
        """That of the mean shape, posed on a complex shape. A collapsed one gets a tiny span."""
        centre, axis = (self._to_pose @ shape).tolist()
        return Body(centre + axis * self._middle, axis * self._span or 1e-6)

    def pose(self, body: Body) -> tuple[complex, complex]:
        axis = body.span / self._span
        return body.middle - axis * self._middle, axis

    def are_one(self, better: Body, other: Body, sure: bool) -> bool:
        """Whether two fits are on one animal. If both are `sure`, they may be close, or crossed."""
        away, turn = (other.middle - better.middle) / better.span, other.span / better.span
        width = max(self._width, _THINNEST if sure else _THINNEST_UNSURE)
        near = abs(away.real) < _SAME and abs(away.imag) < _SAME * width
        return near and not (sure and abs(turn.imag) > _CROSSING * abs(turn))
