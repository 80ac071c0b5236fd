"""The ONNX twin of the engine's restarts: a loop of passes, so that a graph holds one cascade."""

import numpy as np

from ...runtime.cascade import doubt
from ...runtime.engine import FAR, MARGIN, restart_shapes
from ...runtime.finder.finder import logit
from ...runtime.frames import as_points
from ...runtime.spec import ModelSpec
from .frames import Frame, length
from .graph import Value, f32
from .patch import pyramid
from .refiner import refined
from .stage import moved, scored

# The passes, in order. The retries start from the fit, and then from near the start.
# The mirror image comes last.
_FIRST, _SETTLE, _RETRY = 0, 1, 2
_FLIP = f32([-1, 1])


def placed(spec: ModelSpec, boxes: Value) -> Value:
    """(N, L, 2): the mean shape in each box."""
    low, high = boxes.reshape(-1, 2, 2).split(2, axis=1)
    width, height = (high - low).split(2, axis=2)
    mean = spec.cascade.mean_points + spec.offset
    return boxes.graph.Sqrt(width * height) * mean + (low + high) / 2


class Search:
    def __init__(self, spec: ModelSpec, image: Value) -> None:
        self.graph, self.spec, self.image = image.graph, spec, image
        self.mean = spec.cascade.mean_points
        self._restarts = f32(as_points(restart_shapes(spec)))
        self._mirror = _RETRY + 1 + len(self._restarts)

    def __call__(self, start: Value, retries: Value) -> list[Value]:
        """The shape and its scores. An unsure fit gets further starts only if `retries`."""
        graph, last = self.graph, self._mirror if self.spec.mirrored else self._mirror - 1

        def one_pass(number: Value, shape: Value, outcome: Value) -> list[Value]:
            other = self._run(self._start(number, start, shape), number >= self._mirror)
            shape, outcome = self._kept(number, [shape, outcome], other)
            number = self._next(number, start, shape, outcome, retries)
            return [number <= last, number, shape, outcome]

        nothing = f32(np.zeros(1 + self.mean.size))
        fit, refiner = (
            graph.repeat(one_pass, np.True_, _FIRST, start, nothing)[1:],
            self.spec.refiner,
        )
        return refined(refiner, self.mean, self.image, *fit) if refiner else fit

    def _run(self, start: Value, flipped: Value) -> list[Value]:
        cascade, mean = self.spec.cascade, self.mean
        source = pyramid(cascade, self.image, start, flipped, self.spec.scheme.face)
        path = [(start - source.origin) / source.step]
        for stage in cascade.stages:
            path.append(moved(stage, source, mean, path[-1]))
        assert cascade.confidence_head
        outcome = scored(cascade.confidence_head, source, mean, path[-1])
        if cascade.doubt:
            outcome = self._doubted(cascade.doubt, path[-1 - doubt.LATE :][0], path[-1], outcome)
        return [path[-1] * source.step + source.origin, outcome]

    def _doubted(self, own: doubt.Doubt, earlier: Value, shape: Value, outcome: Value) -> Value:
        graph, frame, count = self.graph, Frame.of(self.mean, shape), len(self.mean)

        def log_size(offsets: Value, least: float) -> Value:
            return graph.Log((offsets * offsets).sum(0, 1) / float(count) + least**2) * 0.5

        eyes = length(frame.local.take(own.eyes[0]) - frame.local.take(own.eyes[1]))
        errors = graph.Exp(outcome.part(1, 1 + count).clip(-doubt.WORST, doubt.WORST))
        error = graph.Log(errors.sum(0) / float(count) / graph.Max(eyes, doubt.LEAST_EYES))
        departure = log_size(frame.local - f32(self.mean), doubt.LEAST_DEPARTURE)
        move = log_size((shape - earlier) / length(frame.axis), doubt.LEAST_MOVE)
        total = error * doubt.BY_ERROR + departure * doubt.BY_DEPARTURE + move * doubt.BY_MOVE
        return graph.Concat((-total + own.bias).reshape(1), outcome.part(1, 1 + 2 * count), axis=0)

    def _start(self, number: Value, start: Value, shape: Value) -> Value:
        def later() -> list[Value]:
            frame, posed = Frame.of(self.mean, start), self._posed_like(shape)
            starts = [start, posed, posed, *map(frame.to_image, self._restarts)]
            if self.spec.mirrored:
                starts.append(self._posed_like(self._mirrored(shape)))
            return [self.graph.vector(*starts).reshape(len(starts), -1, 2).take(number.indices())]

        return self.graph.choose(number > _FIRST, later, lambda: [start])[0]

    def _posed_like(self, shape: Value) -> Value:
        return Frame.of(self.mean, shape).to_image(f32(self.mean))

    def _mirrored(self, shape: Value) -> Value:
        edge = (self.image.sides().take(1) - 1) * f32([1, 0])
        return shape.take(list(self.spec.scheme.mirror or ())) * _FLIP + edge

    def _kept(self, number: Value, fit: list[Value], other: list[Value]) -> list[Value]:
        """What a pass makes of the fit so far."""
        graph, margin = self.graph, MARGIN / self.spec.calibration.slope

        def best() -> list[Value]:
            outcome = other[1] - f32(np.eye(1, 1 + self.mean.size)[0] * margin)
            better = outcome.take(0) > fit[1].take(0)
            return [graph.Where(better, other[0], fit[0]), graph.Where(better, outcome, fit[1])]

        def later() -> list[Value]:
            if not self.spec.mirrored:
                return best()
            return graph.choose(number < self._mirror, best, lambda: self._averaged(fit, other))

        return graph.choose(number < _RETRY, lambda: other, later)

    def _averaged(self, fit: list[Value], other: list[Value]) -> list[Value]:
        order, errors = list(self.spec.scheme.mirror or ()), (1, 1 + len(self.mean))
        gap = other[1].part(*errors).take(order) - fit[1].part(*errors)
        share = (self.graph.Tanh(gap) * -0.5 + 0.5).reshape(-1, 1)
        return [fit[0] + share * (self._mirrored(other[0]) - fit[0]), fit[1]]

    def _next(
        self, number: Value, start: Value, shape: Value, outcome: Value, retries: Value
    ) -> Value:
        graph = self.graph
        if not self.spec.retry_below:
            return graph.Max(number + 1, self._mirror)
        began, ended = (Frame.of(self.mean, one).axis for one in (start, shape))
        far = (number < _SETTLE) & (length(ended - began) > length(ended) * FAR)
        calibration = self.spec.calibration
        bar = (logit(self.spec.retry_below) - calibration.intercept) / calibration.slope
        unsure = retries & (outcome.take(0) < bar)
        early = graph.Where(far, _SETTLE, graph.Where(unsure, _RETRY, self._mirror))
        return graph.Where(number < _RETRY, early, number + 1)
