"""Look for an animal where it is expected, and weigh up each fit."""

import cmath
import math
from typing import NamedTuple

from ..runtime.finder import THERE, UPRIGHT
from ..runtime.finding import corrected, logit
from ..runtime.frames import as_complex
from ..runtime.model import SWAY, Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..runtime.specimens import Specimens
from .bodies import Body, Build
from .tracks import can_start

SURE = 0.5  # the confidence from which a fit may be taken at its word
_CLEAR = 0.9  # and from which it may turn a track head for tail
_CHANGES = (cmath.rect(1, 0.6), cmath.rect(1, -0.6), 0.8)  # to further starts: it turned, or curled


class Sighting(NamedTuple):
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


class Sighter:
    """If the model's specimens roam, its finder gives a second opinion on every fit."""

    def __init__(self, model: Model) -> None:
        self._model, self._mean = model, model.blueprint.cascade.mean
        self.build, self._framing = Build(self._mean), model.blueprint.framing
        self.finder = model.finder if model.blueprint.roams else None

    def of(self, found: Landmarks) -> Sighting:
        """One shape, by its own figures."""
        shape, confidence = as_complex(found.points[0]), float(found.confidence[0])
        real = _sway(confidence)
        if self.finder and found.score is not None:
            real = logit(float(found.score[0]))
        return Sighting(found, shape, self.build.body(shape), confidence, real)

    def around(self, pixels: Array, expected: Body, longest: float) -> list[Sighting]:
        """The fit from where an animal should be and, if that is in doubt, any that may be better.

        One that is not under `longest` is the last resort. A curled or rearing animal looks much
        the same from either end, so a fit that is the other way round counts only if it is clear.
        """

        def rank(one: Sighting) -> tuple[bool, float]:
            return abs(one.body.span) < longest, one.merit

        fits = self._from(pixels, expected)
        if not (fits and self.finder):
            return fits
        first = best = fits[0]
        if first.is_sure and first.upright >= 0 and rank(first)[0]:
            return fits
        starts = [Body(expected.middle, expected.span * change) for change in _CHANGES]
        for start in [*starts, self._as_found(pixels, expected)]:
            for one in self._from(pixels, start):
                if (one.body.span / expected.span).real > 0 and rank(one) > rank(best):
                    best = one
        fits = [first, best] if best is not first and rank(first)[0] else [best]
        turned = self._from(pixels, Body(best.body.middle, -best.body.span))
        return fits + [one for one in turned if one.confidence >= _CLEAR and one.upright > 0]

    def _from(self, pixels: Array, start: Body) -> list[Sighting]:
        """The fit from a start, unless that is outside the frame or tiny."""
        centre, axis = self.build.pose(start)
        if not can_start(start.middle, axis, pixels):
            return []
        starts = (centre + axis * self._mean)[None]
        one = self.of(self._model.fit([pixels], starts, posed=self.finder is not None))
        if not (self.finder and self._framing):
            return [one]
        frames = self._framing.frames(self._mean, one.shape[None])
        outputs, weights = self.finder.look(pixels, *frames)[0], self.finder.frozen.evidence
        real = weights.verifier * float(outputs[THERE]) + weights.landmarks * one.real
        return [one._replace(real=real + weights.bias, upright=float(outputs[UPRIGHT]))]

    def _as_found(self, pixels: Array, body: Body) -> Body:
        """A body, moved to where the finder's verifier would put it."""
        assert self.finder and self._framing
        centre, axis = self.build.pose(body)
        frames = self._framing.frames(self._mean, (centre + axis * self._mean)[None])
        centres, axes = corrected(*frames, self.finder.look(pixels, *frames))
        found = Specimens(centres, axes, abs(axes), abs(axes))  # only its frame is used
        return self.build.body(self._framing.starts(self._mean, found)[0])
