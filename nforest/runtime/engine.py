"""A model's whole job on numpy, in the order of the work: find, fit, restart, post-process.

This defines what the C engine computes. Its input has been checked by `Model`.
"""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from .cascade.cascade import Fit
from .cascade.doubt import WORST
from .cascade.refiner import Refiner
from .finder.finder import Finder, Query, logit
from .finder.specimens import NONE, Specimens, distinct, probability
from .frames import as_points, fit_frame
from .heatmaps.heatmaps import HeatMaps
from .records import Array
from .result import Landmarks, photo_sizes
from .spec import ModelSpec, place

SWAY = 4.0  # a fit's confidence counts towards its score up to this logit, for or against
SAME = 0.33  # of a box's sides: two fits whose centres are closer are of one specimen

FAR = 0.35  # a start this far from its fit, in relative size or in radians, was a hard one
TURNS = (0.6, -0.6)  # radians, for restarts
HEADINGS = tuple(eighth * math.pi / 4 for eighth in range(1, 8))  # the same, at any heading
LOWERED, LOWERED_SIZE = 0.15, 0.86  # a face, in a start whose box took in the forehead
MARGIN = 1.0  # in logits. The best of several tries flatters a box with nothing in it

NEAR = 0.1  # box sizes: how close to its true place a point must be, for its likelihood
LEAST = 1e-3  # the lowest likelihood inside the photo, so that rounding never gives outside's 0
DAMAGED = "the model gave non-finite points: its file is damaged"


class Engine:
    backend = "numpy"

    def __init__(self, spec: ModelSpec, finder: Finder | None) -> None:
        self.spec, self.finder, self.mean = spec, finder, spec.cascade.mean

    # Finding

    def find(self, pixels: Array, query: Query, known: Array | None) -> Landmarks:
        """Fit what the finder gives. `known` holds (N, L) shapes to pass over."""
        assert self.finder
        bar, sway = logit(query.min_score), self.finder.frozen.evidence.landmarks * SWAY
        passed, most = NONE if known is None else self._specimens(known), query.most
        search = query.smallest, bar - sway, query.rotated, query.part
        likely = self.finder.search(pixels, *search, passed)
        if most and len(likely) > most:  # first fit only those that can end among the best
            contenders = likely.logits >= likely.logits[most - 1] - 2 * sway
            found = self._fit_found(pixels, likely.take(contenders), bar, passed)
            if len(found) >= most or contenders.all():
                return found.take(slice(most))
        return self._fit_found(pixels, likely, bar, passed).take(slice(most))

    def _fit_found(
        self, pixels: Array, likely: Specimens, bar: float, passed: Specimens
    ) -> Landmarks:
        spec, images = self.spec, [pixels] * len(likely)
        assert spec.finder and spec.framing
        posed = not spec.any_pose  # else the finder may have taken a tail for a head
        fit = self._fitted(images, spec.framing.starts(self.mean, likely), posed)
        sway = self._confidence_logits(fit).clip(-SWAY, SWAY)
        logits = likely.logits + spec.finder.evidence.landmarks * sway
        found = self._post_process(fit, images)
        found.score = probability(logits)
        ended = Specimens.join([passed, self._specimens(fit.shapes)])  # two may end on one specimen
        order = distinct(ended, np.append(np.full(len(passed), np.inf), logits), SAME)
        rows = [row - len(passed) for row in order if row >= len(passed)]
        return found.take([row for row in rows if logits[row] >= bar])

    def _specimens(self, shapes: Array) -> Specimens:
        """The frames that a faultless finder would have given for (N, L) shapes."""
        assert self.spec.finder and self.spec.framing
        centres, axes = self.spec.framing.frames(self.mean, shapes)
        aspects = np.full(len(axes), self.spec.finder.aspect)
        return Specimens(centres, axes, aspects, np.zeros(len(axes)))

    # Fitting

    def fit_boxes(self, images: Sequence[Array], boxes: Sequence[Sequence[float]]) -> Landmarks:
        if isinstance(maps := self.spec.cascade, HeatMaps) and maps.size and len(images):
            return self.fit(images, np.array(list(map(maps.start_in, images, boxes))), False)
        return self.fit(images, place(self.mean, complex(*self.spec.offset), boxes), False)

    def fit(
        self, images: Sequence[Array], starts: Array, posed: bool, previous: Array | None = None
    ) -> Landmarks:
        """Fit a shape to image n from the pose of start n."""
        return self._post_process(
            self._fitted(images, self._posed(starts), posed, previous), images
        )

    def _fitted(
        self, images: Sequence[Array], starts: Array, posed: bool, previous: Array | None = None
    ) -> Fit:
        """Starts that a finder or a tracker has `posed` have their roll, so no other is tried."""
        spec = self.spec
        fit = self._run(images, starts, previous)
        if not len(starts):
            return fit
        if spec.retry_below:
            self._settle(images, starts, fit)
            unsure = self._confidence_logits(fit) < logit(spec.retry_below)
            for row in np.flatnonzero(unsure & (not posed)).tolist():
                self._restart(images[row], starts[row], fit, row)
        if spec.mirrored:
            self._average_with_mirror(images, fit)
        if spec.refiner:
            return Refiner(spec.refiner, spec.cascade)(images, fit)
        return fit

    def _run(self, images: Sequence[Array], starts: Array, previous: Array | None = None) -> Fit:
        """Face models learn from well-lit photos. Any other may have learned from dim ones."""
        return self.spec.cascade.run(images, starts, self.spec.scheme.face, previous)

    def _posed(self, shapes: Array, fallback: Array | float = 0) -> Array:
        """The mean shape in each shape's pose, whatever a model has made of its points."""
        centres, axes = fit_frame(self.mean, np.where(abs(shapes) < 1e8, shapes, fallback))
        return np.asarray(centres + axes * self.mean)

    def _settle(self, images: Sequence[Array], starts: Array, fit: Fit) -> None:
        """A fit that had far to go has spent its stages on the way. Run it again from its pose."""
        began, ended = (shapes @ self.mean.conj() for shapes in (starts, fit.shapes))
        if len(far := np.flatnonzero(abs(ended - began) > FAR * abs(ended))):
            reached = self._posed(fit.shapes[far], starts[far])
            again = self._run([images[row] for row in far], reached)
            for kept, found in zip(fit, again, strict=True):
                kept[far] = found

    def _restart(self, image: Array, start: Array, fit: Fit, row: int) -> None:
        """Start again from where the fit ended, and from near the start. Keep the best."""
        centre, axis = fit_frame(self.mean, start)
        near = centre + axis * restart_shapes(self.spec)
        starts = np.array([self._posed(fit.shapes[row], start), *near])
        others = self._run([image] * len(starts), starts)
        others.scores[:, 0] -= MARGIN / self.spec.calibration.slope
        best = int(others.scores[:, 0].argmax())
        if others.scores[best, 0] > fit.scores[row, 0]:
            for kept, found in zip(fit, others, strict=True):
                kept[row] = found[best]

    def _average_with_mirror(self, images: Sequence[Array], fit: Fit) -> None:
        """Fit the mirrored photo from the pose just found, and weigh the two by expected error."""
        order, errors = list(self.spec.scheme.mirror or ()), slice(1, 1 + len(self.mean))
        edges = np.array([[image.shape[1] - 1] for image in images])
        starts = self._posed(edges - fit.shapes[:, order].conj())
        other = self._run([image[:, ::-1] for image in images], starts)
        share = _sigmoid(2 * (fit.scores[:, errors] - other.scores[:, errors][:, order]))
        fit.shapes[:] += share * (edges - other.shapes[:, order].conj() - fit.shapes)

    # Post-processing

    def _confidence_logits(self, fit: Fit) -> Array:
        calibration = self.spec.calibration
        return fit.scores[:, 0] * calibration.slope + calibration.intercept

    def _post_process(self, fit: Fit, images: Sequence[Array]) -> Landmarks:
        """From a fit and its scores to what the caller gets. Shape n lies in image n."""
        calibration, scores, count = self.spec.calibration, fit.scores, len(self.mean)
        points = as_points(fit.shapes).astype(np.float32)
        if not np.isfinite(points.sum() + scores.sum()):
            raise ValueError(DAMAGED)
        confidence = _sigmoid(self._confidence_logits(fit))
        error = np.exp(np.minimum(scores[:, 1 : 1 + count], WORST)) * calibration.error_gain
        visibility = _sigmoid(scores[:, 1 + count : 1 + 2 * count])
        if scores.shape[1] > 1 + 2 * count:  # a refiner and heat maps have their own
            likelihood = _sigmoid(scores[:, -count:])
        else:
            near = chance_within(NEAR, error)
            likelihood = near * (near + (1 - near) * confidence[:, None])
            likelihood *= visibility if calibration.visibility else 1
        sizes = photo_sizes(images)
        half = sizes[:, None] / 2
        return Landmarks(
            points,
            confidence,
            error * abs(fit_frame(self.mean, fit.shapes)[1]).astype(np.float32),
            visibility if calibration.visibility else None,
            fit.composition if fit.composition.shape[1] else None,
            self.spec.scheme,
            likelihood=np.maximum(likelihood, LEAST) * (abs(points + 0.5 - half) <= half).all(2),
            photo_size=sizes,
            depth_model=self.spec.depth,
        )


def restart_shapes(spec: ModelSpec) -> Array:
    """(R, L) further starts, in the first one's frame. It is turned, and a face's also lowered."""
    mean, offset = spec.cascade.mean, complex(*spec.offset)
    if spec.any_pose:
        return np.array([cmath.rect(1, turn) * (mean + offset) - offset for turn in HEADINGS])
    turned = [cmath.rect(1, turn) * mean for turn in TURNS]
    lowered = [1j * LOWERED + LOWERED_SIZE * shape for shape in (mean, *turned) if spec.scheme.face]
    return np.array(turned + lowered)


def chance_within(distance: float, error: Array) -> Array:
    """For errors in a plane whose density falls exponentially, and whose mean is `error`."""
    ratio = 2 * distance / (error + np.float32(1e-9))
    return np.asarray(1 - (1 + ratio) * np.exp(-ratio))


def _sigmoid(logits: Array) -> Array:
    return np.tanh(logits * 0.5) * 0.5 + 0.5
