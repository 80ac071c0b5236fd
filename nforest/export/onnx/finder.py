"""The ONNX twin of the runtime's finder. It scans each octave whole."""

import numpy as np

from ...runtime.convnet import BRIGHTEST, MID_GREY, ConvNet, Convolution
from ...runtime.finder.finder import MIRRORED, SECOND_CHANCE, SLACK, TURNED_AWAY
from ...runtime.finder.frozen import (
    ALWAYS_FOUND,
    ASPECT,
    CELL,
    CROP,
    SCANNER_OUTPUTS,
    SPAN,
    THERE,
    TYPICAL,
    UPRIGHT,
    VERIFIER_OUTPUTS,
    VIEW,
    FrozenFinder,
)
from ...runtime.finder.specimens import INSIDE
from ...runtime.finder.tiles import LEAST_SIDE
from ...runtime.resampling import TAPS
from .frames import QUARTER_TURN, times
from .graph import END, INT32, Value, f32
from .patch import greys_of, stretched
from .specimens import NONE, Specimens, distinct, if_any, peaks


class Finder:
    def __init__(self, frozen: FrozenFinder, image: Value) -> None:
        self.graph, self.frozen, self.sides = image.graph, frozen, image.sides().take([1, 0])
        self.grey = stretched(greys_of(image, image.sides().take(2))).reshape(
            image.sides().part(0, 2)
        )

    def search(self, smallest: Value, bar: Value, rotated: Value) -> Value:
        """A table of those with a logit of `bar` or more. A `smallest` of 0 is the default."""
        turned = rotated | np.bool_(self.frozen.any_heading)
        proposed = self._propose(self._step(smallest), self.graph.Where(turned, 4, 1))
        likely = if_any(proposed, lambda: self._first_look(peaks(proposed), bar))

        def verified() -> Value:
            found, upright = self._second_look(likely)
            merit = found.logits + self.graph.Where(turned, upright, 0)
            if not self.frozen.any_heading:
                away = rotated & (found.axes.part(0, 1, 1) < abs(found.axes.part(1, 2, 1)))
                found = found._replace(logits=found.logits - self.graph.floats(away) * TURNED_AWAY)
            wide = found.sides().part(0, 1, 1) >= smallest * SLACK
            wanted = ((found.logits >= bar) & wide).reshape(-1)
            table = found.table().where(wanted)
            return if_any(table, lambda: table.take(distinct(table, merit.where(wanted), INSIDE)))

        return if_any(likely, verified)

    def _step(self, smallest: Value) -> Value:
        graph, frozen = self.graph, self.frozen
        asked = graph.Max(graph.Round(smallest * (4 / min(frozen.aspect, 1) / SPAN)) / 4, 0.5)
        affordable = graph.Round(graph.Sqrt(graph.ReduceProd(self.sides) / frozen.pixels) * 4) / 4
        usual = graph.Max(
            graph.Min(affordable.reshape(), frozen.step(ALWAYS_FOUND)), frozen.step(frozen.smallest)
        )
        return graph.Where(smallest > 0, asked, usual)

    def _propose(self, step: Value, turns: Value) -> Value:
        graph, (width, height) = self.graph, (self.sides.take(axis) for axis in (0, 1))

        def octave(
            grey: Value, origin: Value, finer: Value, step: Value, table: Value
        ) -> list[Value]:
            ratio, sides = (
                step / finer,
                graph.Max(graph.Ceil(self.sides / step / CELL) * CELL, LEAST_SIDE),
            )
            first = ((grey.sides().take([1, 0]) - ratio * sides) / 2).floor() + (ratio - 1) / 2
            grey, origin = _upright_grid(grey, first, ratio, sides), origin + finer * first
            more = step * (2 * SPAN) < graph.Sqrt(width * height) * 1.4
            return [
                more,
                grey,
                origin,
                step,
                step * 2,
                self._scans(grey, origin, step, turns, table),
            ]

        fits = (graph.Max(width, height) >= step * (0.75 * SPAN)) & (
            graph.Min(width, height) >= step * (SPAN / 4)
        )
        return graph.repeat(octave, fits, self.grey, f32([0, 0]), 1, step, NONE)[-1]

    def _scans(self, grey: Value, origin: Value, step: Value, turns: Value, table: Value) -> Value:
        """The table, with the candidates of each quarter turn of an octave."""
        graph = self.graph

        def scan(left: Value, grey: Value, origin: Value, step: Value, table: Value) -> list[Value]:
            table = graph.Concat(table, self._scan(grey, origin, step), axis=0)
            origin = origin + step * (grey.sides().take(1) - 1)
            grey = graph.Slice(grey.transpose(1, 0), [-1], [-END], [0], [-1])
            return [left > 1, left - 1, grey, origin, step @ QUARTER_TURN, table]

        return graph.repeat(scan, np.True_, turns, grey, origin, step * f32([1, 0]), table)[-1]

    def _scan(self, grey: Value, origin: Value, step: Value) -> Value:
        graph = self.graph
        cells = _network(self.frozen.scanner, graph.Unsqueeze(grey, [0, 1])).take(0)
        passed = graph.NonZero(cells.take(THERE) > self.frozen.propose_above).transpose(1, 0)

        def candidates() -> Value:
            outputs = graph.GatherND(cells.transpose(1, 2, 0), passed).reshape(-1, SCANNER_OUTPUTS)
            centres = origin + times(graph.floats(passed).take([1, 0], 1) * CELL + 0.5, step)
            logits = outputs.part(THERE, THERE + 1, 1)
            ones = logits * 0 + 1
            found = Specimens(centres, ones * step * TYPICAL, ones * self.frozen.aspect, logits)
            return found.corrected(outputs).table()

        return if_any(passed, candidates)

    def _first_look(self, table: Value, bar: Value) -> Value:
        """The likely ones, moved, with the part of their logits that is known so far."""
        proposed, evidence = Specimens.of(table), self.frozen.evidence
        outputs, prior = (
            self._look(proposed, False),
            proposed.logits * evidence.scanner + evidence.bias,
        )
        there = outputs.part(THERE, THERE + 1, 1) * evidence.verifier
        moved = proposed.corrected(outputs)._replace(logits=prior + there / 2)
        return moved.table().where((prior + there >= bar - SECOND_CHANCE).reshape(-1))

    def _second_look(self, table: Value) -> tuple[Specimens, Value]:
        """Also gives the logarithm of the probability that each is the right way up."""
        graph, likely = self.graph, Specimens.of(table)
        outputs = self._look(likely, self.frozen.symmetric)
        there, aspect, upright = (outputs.part(at, at + 1, 1) for at in (THERE, ASPECT, UPRIGHT))
        logits = likely.logits + there * (self.frozen.evidence.verifier / 2)
        found = likely.corrected(outputs)._replace(
            aspects=graph.Exp(aspect.clip(-4, 4)), logits=logits
        )
        return found, -graph.Softplus(-upright)

    def _look(self, found: Specimens, mirrored: bool) -> Value:
        line = np.arange(CROP) - (CROP - 1) / 2
        grid = (-line if mirrored else line) + 1j * line[:, None]
        offsets = (TAPS[:, None] + grid.ravel()) / VIEW
        x, y = (
            found.axes @ f32(np.stack(parts, 1)) + (found.centres.part(axis, axis + 1, 1) + 0.5)
            for axis, parts in enumerate(
                [(offsets.real, -offsets.imag), (offsets.imag, offsets.real)]
            )
        )
        crops = standardised(_tap_means(self.grey, x, y)).reshape(-1, 1, CROP, CROP)
        outputs = _network(self.frozen.verifier, crops).reshape(-1, VERIFIER_OUTPUTS)
        return outputs * MIRRORED if mirrored else outputs


def _upright_grid(grey: Value, first: Value, step: Value, sides: Value) -> Value:
    x, y = (
        (grey.graph.Range(0, sides.take(axis), 1) + taps[:, None, None]) * step
        + (first.take(axis) + 0.5)
        for axis, taps in enumerate([TAPS.real, TAPS.imag])
    )
    return _tap_means(grey, x, y.transpose(0, 2, 1))


def _tap_means(grey: Value, x: Value, y: Value) -> Value:
    """Whole greys, from places whose first axis is the tap. The image's edges repeat outwards."""
    graph, sides = grey.graph, grey.sides()
    rows, columns = (
        at.clip(0, sides.take(axis) - 1).indices(INT32) for axis, at in enumerate((y, x))
    )
    index = rows * sides.take(1).indices(INT32) + columns
    taps = graph.Reshape(
        graph.GatherElements(grey.reshape(-1), index.reshape(-1)), graph.Shape(index)
    )
    return (taps.sum(0) / len(TAPS)).rounded()


def standardised(greys: Value) -> Value:
    graph = greys.graph
    centred = greys - graph.Round(graph.ReduceMean(greys, axes=[1]))
    gain = graph.Div(36, graph.ReduceMean(abs(centred), axes=[1]) + 3)
    return (centred * gain + 128.5).clip(0, 255).floor()


def _network(network: ConvNet, greys: Value) -> Value:
    """(N, 1, H, W) to (N, outputs, h, w)."""
    values = greys - MID_GREY
    for layer in network.layers:
        values = convolved(layer, values, rectified=layer is not network.layers[-1])
    return values


def convolved(layer: Convolution, values: Value, rectified: bool = True) -> Value:
    graph = values.graph
    weights = graph.floats(layer.weights.transpose(0, 3, 1, 2)) * layer.scale[:, None, None, None]
    shape = {"strides": [layer.stride] * 2, "pads": [layer.padding] * 4}
    values = graph.Conv(values, weights, layer.bias * layer.scale.astype(float), **shape)
    return values.clip(0, BRIGHTEST).floor() if rectified else values
