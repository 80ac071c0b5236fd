"""The ONNX twins of the runtime's patch, descriptors and stage. Points are (..., 2) floats."""

from typing import Any, NamedTuple

import numpy as np

from ..runtime.canvas import GAIN
from ..runtime.cascade import Cascade
from ..runtime.orientations import CONTRAST, FLOOR, Orientations
from ..runtime.patch import COARSER_AT, LEVELS
from ..runtime.stage import TABLE_REACH, TABLE_STEPS, Stage
from .graph import FLOAT, INDEX, Graph, Value

_QUARTER_TURN = np.array([[0, 1], [-1, 0]], np.float32)


class Pyramid(NamedTuple):
    levels: Value  # flattened and joined
    side: Value
    step: Value
    origin: Value


def f32(array: Any) -> Any:
    return np.asarray(array, np.float32)


def turned(points: Value, axis: Value) -> Value:
    """The complex product of points and an axis (2,)."""
    return points * axis.take(0) + (points @ _QUARTER_TURN) * axis.take(1)


def length(vector: Value) -> Value:
    return vector.graph.Sqrt((vector * vector).sum(0))


def frame(mean: Any, shape: Value) -> tuple[Value, Value, Value]:
    """The centre, the axis, and the shape in that frame."""
    centre = shape.sum(0) / len(mean)
    solver = np.stack([mean.ravel(), (mean @ _QUARTER_TURN).ravel()], 1) / (mean**2).sum()
    axis = (shape - centre).reshape(-1) @ f32(solver)
    return centre, axis, turned(shape - centre, axis * f32([1, -1]) / (axis * axis).sum(0))


def pyramid(graph: Graph, cascade: Cascade, image: Value, start: Value, flipped: bool) -> Pyramid:
    centre, axis, _ = frame(cascade.mean_points, start)
    size, limits = length(axis), graph.Cast(graph.Shape(image), to=FLOAT) - 1
    step = graph.Max((size / cascade.zoom + 1e-6).floor(), 1)
    side = graph.Max(graph.Ceil(size * (cascade.reach / 4) / step - 1e-6) * 8, 32)
    corner, line = (centre + 1e-4).floor() - side * step / 2, graph.Range(0, side * step, 1)
    rows, columns = ((line + corner.take(1 - d)).clip(0, limits.take(d)) for d in (0, 1))
    columns = limits.take(1) - columns if flipped else columns
    pixels = image.take(rows.indices()).take(columns.indices(), 1)
    channels = graph.Min(f32([0, 1, 2]), limits.take(2)).indices()
    grey = ((graph.Cast(pixels.take(channels, 2), to=FLOAT) @ f32([1, 2, 1]) + 2) / 4).floor()
    levels = [_shrunk(grey, side, step)]
    for level in range(1, LEVELS):
        levels.append(_shrunk(levels[-1], side / 2**level, graph.Identity(2)))
    joined = graph.Concat(*(level.reshape(-1) for level in levels), axis=0)
    return Pyramid(joined, side, step, corner + (step - 1) / 2)


def _shrunk(grey: Value, side: Value, step: Value) -> Value:
    graph = grey.graph
    shape = graph.Concat(*(value.reshape(1) for value in (side, step, side, step)), axis=0)
    sums = graph.Reshape(grey, shape.indices()).sum(1).sum(2)
    return (sums / (step * step) + 0.5).floor()


def _fixed(value: Value) -> Value:
    """Rounded as the runtime rounds. A slightly different sample could flip a split."""
    return (value * 65536 + 0.5).floor()


def _windows(source: Pyramid, centre: Value, pixel: Value, corners: Value, size: int) -> Value:
    graph, pixel = centre.graph, pixel / source.step
    passed = graph.GreaterOrEqual(length(pixel), f32(COARSER_AT * 2 ** np.arange(LEVELS - 1)))
    shrink = graph.Pow(2, graph.Cast(passed, to=FLOAT).sum(0))
    width = source.side / shrink
    first = ((source.side * source.side - width * width) / 3 * 4 + 0.5).floor()
    grid = f32(np.stack(np.meshgrid(np.arange(size), np.arange(size)), -1))
    centre = ((centre - source.origin) / source.step + 0.5) / shrink - 0.5
    places = turned(corners.reshape(-1, 1, 1, 2) + grid, _fixed(pixel / shrink)) + _fixed(centre)
    places = (places / 256).floor().clip(0, (width - 1) * 256 - 1) / 256
    x, y = places.take(0, 3), places.take(1, 3)
    index = first.indices() + y.indices() * width.indices() + x.indices()
    rows = []
    for start in (index, index + width.indices()):
        left, right = source.levels.take(start), source.levels.take(start + np.int64(1))
        rows.append(left + (right - left) * (x - x.floor()))
    return ((rows[0] + (rows[1] - rows[0]) * (y - y.floor())) * GAIN).floor()


def _describe(
    descriptor: Orientations, source: Pyramid, centre: Value, axis: Value, local: Value
) -> Value:
    graph, cells, size = centre.graph, descriptor.cells, 4 * descriptor.cells + 4
    start = local * (descriptor.zoom / 2) + (0.25 - cells)
    canvas = _windows(source, centre, axis / descriptor.zoom, start.floor() * 2 - 1, size)
    canvas = canvas.reshape(-1, 1, size, size)
    x = (canvas.part(2, size, 3) - canvas.part(0, -2, 3)).part(1, -1, 2)
    y = (canvas.part(2, size, 2) - canvas.part(0, -2, 2)).part(1, -1, 3)
    planes = []
    for along, other in ((x, y), (y, -x), (-x, -y), (-y, x)):
        planes += [along - graph.Abs(other), graph.Min(along, other)]
    gap = f32(np.arange(size - 2) // 2 - 2 * np.arange(cells)[:, None] - 0.5)
    shares = (-graph.Abs((start - start.floor()).reshape(-1, 2, 1, 1) - gap) + 1.5).clip(0, 1)
    across = graph.Transpose(shares.part(0, 1, 1), perm=[0, 1, 3, 2])
    sums = shares.part(1, 2, 1) @ graph.Relu(graph.Concat(*planes, axis=1)) @ across
    sums = graph.Transpose(sums, perm=[0, 2, 3, 1]).reshape(-1, descriptor.length)
    sums = sums * CONTRAST / (sums.sum(1).reshape(-1, 1) / descriptor.length + FLOOR)
    return graph.Min((graph.Sqrt(sums) + 0.5).floor(), 255)


def _units(stage: Stage, described: Value, departure: Value) -> Value:
    graph, encoder, projection = described.graph, stage.encoder, stage.encoder.projection
    groups, _, block = projection.weights.shape
    parts = (graph.floats(projection.weights) @ described.reshape(groups, block, 1)).reshape(-1)
    targets = graph.Cast(projection.units.ravel(), to=INDEX)
    sums = graph.ScatterElements(np.zeros_like(projection.bias), targets, parts, reduction="add")
    sums = sums * projection.scale + projection.bias
    if len(encoder.context):
        sums = sums + departure.reshape(-1) @ graph.floats(encoder.modes) @ graph.floats(
            encoder.context
        )
    index = (sums * TABLE_STEPS).clip(-TABLE_REACH, TABLE_REACH) + (TABLE_REACH + 0.5)
    return graph.floats(encoder.activation).take(index.indices())


def run_stage(stage: Stage, source: Pyramid, mean: Any, shape: Value) -> Value:
    """The stage's move, or the judge's verdict."""
    graph, forest, descriptor = shape.graph, stage.forest, stage.encoder.descriptor
    assert isinstance(descriptor, Orientations)
    centre, axis, local = frame(mean, shape)
    units = _units(stage, _describe(descriptor, source, centre, axis, local), local - f32(mean))
    trees, nodes, features = forest.splits.shape
    node = graph.Identity(np.zeros(trees, np.float32))
    for _ in range(forest.depth):
        index = (node + f32(np.arange(trees) * nodes)).indices()
        scores = graph.floats(graph.Gather(forest.splits.reshape(-1, features), index)) @ units
        right = graph.Greater(scores, graph.Gather(forest.thresholds.ravel(), index))
        node = node * 2 + 1 + graph.Cast(right, to=FLOAT)
    index = (node + f32(np.arange(trees) * (nodes + 1) - nodes)).indices()
    leaves = graph.floats(graph.Gather(forest.leaves.reshape(trees * (nodes + 1), -1), index))
    outputs = leaves.reshape(-1, forest.out_features).sum(0) * forest.scale + forest.bias
    outputs = outputs + graph.floats(stage.linear) @ units * stage.linear_scale
    return outputs @ graph.floats(stage.basis)
