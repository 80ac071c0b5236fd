"""The ONNX twins of the runtime's pyramid and canvas."""

from typing import NamedTuple

import numpy as np

from ...runtime.cascade.cascade import Cascade
from ...runtime.cascade.patch import (
    COARSER_AT,
    DENSE_STEP,
    GAIN,
    LEVELS,
    TAP_PLACES,
    TAP_UNITS,
    TAPS,
)
from ...runtime.pixels import DIM, FEATURELESS, LIT
from .frames import Frame, length
from .graph import END, INT32, Value, f32

# The weight of each channel in a grey, by the number of channels.
_GREYS = f32([[4, 0, 0, 0], [4, 0, 0, 0], [1, 2, 1, 0], [1, 2, 1, 0]]) / 4
_SCALES = f32(0.5 ** np.arange(LEVELS))


class Pyramid(NamedTuple):
    greys: Value  # (1, S): every level, end to end
    step: Value
    origin: Value
    sides: Value  # (LEVELS,)
    lasts: Value  # (LEVELS,) the furthest place that is read, in 256ths of a pixel
    corners: Value  # (LEVELS, 4, 1) the indices of each level's first 2 x 2 pixels


def pyramid(cascade: Cascade, image: Value, start: Value, flipped: Value, stretch: bool) -> Pyramid:
    """Round a start in the image, or in its mirror image if `flipped`."""
    graph, frame = image.graph, Frame.of(cascade.mean_points, start)
    size = length(frame.axis)
    step = graph.Max((size / cascade.zoom + 1e-6).floor(), 1)
    side = graph.Max(graph.Ceil(size * (cascade.reach / 4) / step - 1e-6) * 8, 32)
    corner = (frame.centre.take(0) + 1e-4).floor() - side * step / 2
    (level,) = graph.choose(
        step <= DENSE_STEP,
        lambda: [_dense(image, corner, side, step, flipped)],
        lambda: [_tapped(image, corner, side, step, flipped)],
    )
    levels = [(stretched(level) if stretch else level).reshape(1, 1, side, side)]
    for _ in range(1, LEVELS):
        levels.append(graph.AveragePool(levels[-1], kernel_shape=[2, 2], strides=[2, 2]).rounded())
    sides = side * _SCALES
    firsts = ((sides * sides) @ f32(np.triu(np.ones((LEVELS, LEVELS)), 1))).reshape(-1, 1, 1)
    corners = sides.reshape(-1, 1, 1) * f32([[0], [0], [1], [1]]) + f32([[0], [1], [0], [1]])
    corners = corners.indices(INT32) + firsts.indices(INT32)
    greys, origin = graph.vector(*levels).reshape(1, -1), corner + (step - 1) / 2
    return Pyramid(greys, step, origin, sides, sides * 256 - 257, corners)


def stretched(greys: Value) -> Value:
    """The same greys or, if they are dim, with the contrast of an ordinary photo."""
    graph, black = greys.graph, greys.graph.ReduceMin(greys, keepdims=0)
    span = graph.ReduceMax(greys, keepdims=0) - black
    dim = (span >= FEATURELESS) & (span < DIM)
    return graph.choose(
        dim, lambda: [(greys - black) * graph.Div(LIT, span).floor()], lambda: [greys]
    )[0]


def greys_of(pixels: Value, channels: Value, offset: float = 0.0) -> Value:
    """(1, P) floats from P pixels. As pixels times a vector, this takes a hundred times as long."""
    graph = pixels.graph
    weights = graph.Gather(_GREYS, (channels - 1).indices().reshape(1))
    weights = graph.Slice(weights, [0], channels.indices().reshape(1), [1])
    return weights.affine(graph.floats(pixels).reshape(-1, channels), offset, transB=1)


def _dense(image: Value, corner: Value, side: Value, step: Value, flipped: Value) -> Value:
    """The patch, from every pixel under it."""
    graph, span, sides = image.graph, side * step, image.sides()
    left = graph.Where(flipped, sides.take(1) - corner.take(0) - span, corner.take(0))
    grey = _grey_region(image, graph.vector(corner.take(1), left), span)

    def shrunk() -> list[Value]:
        sums = grey
        for _ in range(2):
            sums = sums.reshape(side, step, -1).sum(1).transpose(1, 0)
        return [(sums / (step * step)).rounded()]

    (patch,) = graph.choose(step > 1, shrunk, lambda: [grey])
    return graph.choose(
        flipped, lambda: [graph.Slice(patch, [-1], [-END], [1], [-1])], lambda: [patch]
    )[0]


def _grey_region(image: Value, first: Value, span: Value) -> Value:
    """A square of the image, whose edges repeat outwards, from the row and column `first`."""
    graph, last = image.graph, image.sides().part(0, 2) - 1
    start, end = (graph.Min(graph.Max(edge, 0), last) for edge in (first, first + (span - 1)))
    before = (start - first).clip(0, span - 1)
    after = span - 1 - before - (end - start)
    inside = graph.Slice(image, start.indices(), (end + 1).indices(), [0, 1])
    grey = greys_of(inside, image.sides().take(2), 0.5).floor().reshape(end - start + 1)
    return graph.Pad(grey, graph.vector(before, after).indices(), mode="edge")


def _tapped(image: Value, corner: Value, side: Value, step: Value, flipped: Value) -> Value:
    """The patch, from a few pixels under each of its own."""
    graph, sides = image.graph, image.sides()
    taps = (step * f32(TAP_PLACES.T[..., None]) / TAP_UNITS).floor() + graph.Range(
        0, side, 1
    ) * step
    rows, columns = (
        (taps.take(axis) + corner.take(1 - axis)).clip(0, sides.take(axis) - 1) for axis in (0, 1)
    )
    columns = graph.Where(flipped, sides.take(1) - 1 - columns, columns)
    pixels = pixels_at(image, rows.reshape(TAPS, -1, 1), columns.reshape(TAPS, 1, -1))
    greys = greys_of(pixels, sides.take(2), 0.5).floor()
    return (greys.reshape(TAPS, -1).sum(0) / TAPS).rounded()


def pixels_at(image: Value, rows: Value, columns: Value) -> Value:
    """(P, C) bytes at whole places in the image, which broadcast together."""
    graph, sides = image.graph, image.sides()
    index = rows.indices() * sides.take(1).indices() + columns.indices()
    return graph.Gather(image.reshape(-1, sides.take(2)), index.reshape(-1))


def warp(source: Pyramid, frame: Frame, zoom: float, across: Value, down: Value) -> Value:
    """(R, 1, H, W) canvases, from their columns (R, 1, 1, W) and rows (R, 1, H, 1) in the frame.

    The frame is in the patch's pixels, and its unit spans `zoom` of the canvas's.
    """
    graph, bars = across.graph, 2 * (zoom * COARSER_AT / _SCALES[:-1]) ** 2
    level = (frame.power >= f32(bars)).indices().sum(0)
    scale, shift = graph.Gather(_SCALES * 256, level), graph.Gather(_SCALES * 128 - 128, level)
    matrix = graph.Round(frame.matrix * (scale * (256 / zoom))) * 2**-8
    *steps, x, y = (
        graph.Concat(matrix, frame.centre * scale + shift, axis=0).reshape(6, 1, 1, 1).split(6)
    )
    x, y = (
        steps[axis] * across + start + steps[2 + axis] * down for axis, start in enumerate((x, y))
    )
    last, sides = source.lasts.take(level), graph.Shape(x)
    x, y = (place.reshape(1, -1).floor().clip(0, last) * 2**-8 for place in (x, y))
    return graph.Reshape((_bilinear(source, level, x, y) * GAIN).floor(), sides)


def _bilinear(source: Pyramid, level: Value, x: Value, y: Value) -> Value:
    """Under onnxruntime, this takes half the time of GridSample."""
    graph, left, top = x.graph, x.floor(), y.floor()
    index, across = (top * source.sides.take(level) + left).indices(INT32), x - left
    a, b, c, d = (
        graph.GatherElements(source.greys, index + corner, axis=1)
        for corner in source.corners.take(level).split(4)
    )
    upper, lower = a + (b - a) * across, c + (d - c) * across
    return upper + (lower - upper) * (y - top)
