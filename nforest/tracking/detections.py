"""Detections for identity tracking: fit an animal where it is expected, and weigh up each fit."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from ..runtime.engine import SWAY
from ..runtime.finder.finder import corrected, logit
from ..runtime.finder.frozen import THERE, UPRIGHT
from ..runtime.finder.specimens import Specimens
from ..runtime.frames import as_complex
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from .tracks import Box, around, can_start, posing

SURE = 0.5  # the confidence from which a fit may be taken at its word
_CLEAR = 0.9  # and from which it may turn a track head for tail
_CHANGES = (cmath.rect(1, 0.6), cmath.rect(1, -0.6), 0.8)  # to further starts: it turned, or curled
_SAME = 0.33  # of a body's length and width: two whose middles are closer may be one
_CROSSING = 0.5  # the sine of the angle from which two sure fits in one place are two animals
_THINNEST, _THINNEST_UNSURE = 0.2, 0.6  # the least width that a body is given, in lengths
_REVERSAL = 0.5  # lengths: what it counts against a body that it has turned head for tail


class Body(NamedTuple):
    """An animal as a line from end to end: enough to tell it from the one beside it."""

    middle: complex
    span: complex  # from one end to the other

    def gap(self, other: "Body") -> float:
        """In lengths, about how far its ends must move to lie on the other's."""
        length = abs(self.span)
        turn = min(abs(self.span - other.span), abs(self.span + other.span) + _REVERSAL * length)
        return (abs(self.middle - other.middle) + turn / 2) / length


class BodyAxis:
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

    def ground(self, body: Body) -> Box:
        """Where the middle of another fit may lie, if the two `are_one`."""
        width = max(self._width, _THINNEST_UNSURE)
        return around(body.middle, _SAME * math.hypot(1, width) * abs(body.span))

    def are_one(self, better: Body, other: Body, sure: bool) -> bool:
        """Whether two fits are on one animal. If both are `sure`, they may be close, or crossed."""
        away, turn = (other.middle - better.middle) / better.span, other.span / better.span
        width = max(self._width, _THINNEST if sure else _THINNEST_UNSURE)
        near = abs(away.real) < _SAME and abs(away.imag) < _SAME * width
        return near and not (sure and abs(turn.imag) > _CROSSING * abs(turn))


class Detection(NamedTuple):
    found: Landmarks  # one shape
    shape: Array
    body: Body
    confidence: float
    real: float  # the logit that a specimen is there
    upright: float = math.inf  # the logit that its head is at the right end

    @property
    def is_sure(self) -> bool:
        return self.confidence >= SURE

    @property
    def merit(self) -> float:
        """Of two fits on one animal, the one with more is kept."""
        return _sway(self.confidence) + min(self.upright, 0) + min(self.real, 0)


def _sway(confidence: float) -> float:
    return min(max(logit(confidence), -SWAY), SWAY)


class Detector:
    """If specimens take any position and heading, the finder also judges every fit."""

    def __init__(self, model: Model) -> None:
        self._model, self._mean = model, model.spec.cascade.mean
        self.body_axis, self._framing = BodyAxis(self._mean), model.spec.framing
        self.finder = model.finder if model.spec.any_pose else None

    def of(self, found: Landmarks) -> Detection:
        """One shape, by its own figures."""
        shape, confidence = as_complex(found.points[0]), float(found.confidence[0])
        real = _sway(confidence)
        if self.finder and found.score is not None:
            real = logit(float(found.score[0]))
        return Detection(found, shape, self.body_axis.body(shape), confidence, real)

    def near(
        self, pixels: Array, expected: Body, longest: float, previous: Array | None
    ) -> list[Detection]:
        """The fit from where an animal should be and, if that is in doubt, any that may be better.

        One that is not under `longest` is the last resort. A curled or rearing animal looks much
        the same from either end, so a fit that is the other way round counts only if it is clear.
        """

        def rank(one: Detection) -> tuple[bool, float]:
            return abs(one.body.span) < longest, one.merit

        fits = self._from(pixels, expected, previous)
        if not (fits and self.finder):
            return fits
        first = best = fits[0]
        if first.is_sure and first.upright >= 0 and rank(first)[0]:
            return fits
        starts = [Body(expected.middle, expected.span * change) for change in _CHANGES]
        for start in [*starts, self._as_found(pixels, expected)]:
            for one in self._from(pixels, start, previous):
                if (one.body.span / expected.span).real > 0 and rank(one) > rank(best):
                    best = one
        fits = [first, best] if best is not first and rank(first)[0] else [best]
        turned = self._from(pixels, Body(best.body.middle, -best.body.span), previous)
        return fits + [one for one in turned if one.confidence >= _CLEAR and one.upright > 0]

    def _from(self, pixels: Array, start: Body, previous: Array | None) -> list[Detection]:
        """The fit from a start, unless that is outside the frame or tiny."""
        centre, axis = self.body_axis.pose(start)
        if not can_start(start.middle, axis, pixels):
            return []
        starts = (centre + axis * self._mean)[None]
        one = self.of(self._model.fit([pixels], starts, self.finder is not None, previous))
        if not (self.finder and self._framing):
            return [one]
        frames = self._framing.frames(self._mean, one.shape[None])
        outputs, weights = self.finder.look(pixels, *frames)[0], self.finder.frozen.evidence
        real = weights.verifier * float(outputs[THERE]) + weights.landmarks * one.real
        return [one._replace(real=real + weights.bias, upright=float(outputs[UPRIGHT]))]

    def _as_found(self, pixels: Array, body: Body) -> Body:
        """A body, moved to where the finder's verifier would put it."""
        assert self.finder and self._framing
        centre, axis = self.body_axis.pose(body)
        frames = self._framing.frames(self._mean, (centre + axis * self._mean)[None])
        centres, axes = corrected(*frames, self.finder.look(pixels, *frames))
        found = Specimens(centres, axes, abs(axes), abs(axes))  # only its frame is used
        return self.body_axis.body(self._framing.starts(self._mean, found)[0])
