"""The ONNX twin of the runtime's refiner. A pass takes all the points at once."""

import numpy as np

from ...runtime.cascade.refiner import (
    AGREEMENT,
    CELL,
    CELLS,
    FAINT,
    LIKELY,
    LONGEST,
    MIDDLES,
    OUTPUTS,
    SHIFT,
    SIDE,
    SPREAD,
    SUREST,
    WEIGHT,
    FrozenRefiner,
    Pass,
)
from ...runtime.convnet import MID_GREY
from ...runtime.frames import as_points
from ...runtime.records import Array
from ...runtime.resampling import TAPS
from .finder import convolved, standardised
from .frames import Frame, times
from .graph import Value, f32
from .patch import greys_of, pixels_at


def refined(
    refiner: FrozenRefiner, mean: Array, image: Value, shape: Value, outcome: Value
) -> list[Value]:
    """The shape (L, 2), and its outcome, which ends with each point's logit of likelihood."""
    graph, count, axis = image.graph, len(mean), Frame.of(mean, shape).axis
    scored = outcome.clip(-SUREST, SUREST)
    clues = [*scored.part(1, 1 + 2 * count).split(2), scored.take(0) * f32(np.ones(count))]
    for one in refiner.passes:
        steps = axis * f32(one.steps[:, None])
        cells = _cells(refiner, one, _patches(image, shape, steps))
        place, present, support, spread = _tally(cells)
        apart = graph.ReduceSumSquare(
            place * f32(CELL * one.steps[:, None] / (2 * refiner.near)), axes=[1]
        )
        share = present * (graph.Div(one.trust - 1, apart + 1) + 1)
        shape = shape + times(steps, place) * (share * CELL)
        clues += [graph.Log(support + FAINT), spread + f32(np.log(one.steps[:, None]))]
    points = graph.vector(*clues).reshape(-1, count).affine(refiner.mix, refiner.offsets, transA=1)
    likely = graph.ReduceMean(points.take(LIKELY, 1).clip(-SUREST, SUREST))
    whole = graph.vector(scored.take(0), likely, 1) @ refiner.overall
    return [shape, graph.vector(whole, points.transpose(1, 0))]


def _patches(image: Value, shape: Value, steps: Value) -> Value:
    """(L, 1, SIDE, SIDE), standardised."""
    line, sides = np.arange(SIDE) - (SIDE - 1) / 2, image.sides()
    offsets = TAPS[:, None] + (line + 1j * line[:, None]).ravel()
    x, y = (
        (steps @ f32(np.stack(parts, 1)) + (shape.part(axis, axis + 1, 1) + 0.5)).clip(
            0, sides.take(1 - axis) - 1
        )
        for axis, parts in enumerate([(offsets.real, -offsets.imag), (offsets.imag, offsets.real)])
    )
    taps = greys_of(pixels_at(image, y, x), sides.take(2)).reshape(len(TAPS), -1, SIDE * SIDE)
    return standardised((taps.sum(0) / len(TAPS)).rounded()).reshape(-1, 1, SIDE, SIDE)


def _cells(refiner: FrozenRefiner, one: Pass, patches: Value) -> Value:
    """(L, cells, OUTPUTS). Each point's features are a group of channels, with its own head."""
    graph, values = patches.graph, patches - MID_GREY
    for layer in refiner.trunk:
        values = convolved(layer, values)
    count, _, size, _, inputs = one.weights.shape
    weights = graph.floats(one.weights.reshape(-1, size, size, inputs).transpose(0, 3, 1, 2))
    outputs = graph.Conv(
        graph.Reshape(values, graph.Concat([1, -1], graph.Shape(values, start=2), axis=0)),
        weights * one.scale.reshape(-1, 1, 1, 1),
        (one.bias * one.scale.astype(float)).ravel(),
        pads=[size // 2] * 4,
        group=count,
    )
    return outputs.reshape(count, OUTPUTS, CELLS**2).transpose(0, 2, 1)


def _tally(cells: Value) -> tuple[Value, Value, Value, Value]:
    """The place (L, 2), and the presence, support and spread, each (L, 1)."""
    graph, logits = cells.graph, cells.part(WEIGHT, WEIGHT + 1, 2)
    votes = cells.part(SHIFT, SHIFT + 2, 2).clip(-LONGEST, LONGEST) + f32(as_points(MIDDLES))
    top = graph.ReduceMax(logits, axes=[1])
    weights = graph.Exp(logits - top)
    best = (votes * graph.Hardmax(logits, axis=1)).sum(1).reshape(-1, 1, 2)
    backing = weights * graph.Exp(
        graph.ReduceSumSquare(votes - best, axes=[2]) * (-0.5 / AGREEMENT**2)
    )
    backed, cast = backing.sum(1), weights.sum(1)
    total = cast + graph.Exp(graph.Min(-top.sum(1), 50))
    spread = (backing * cells.part(SPREAD, SPREAD + 1, 2).clip(-SUREST, SUREST)).sum(1) / backed
    return (backing * votes).sum(1) / backed, cast / total, backed / total, spread
