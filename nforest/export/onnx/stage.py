"""The ONNX twins of the runtime's descriptors and stage."""

import numpy as np

from ...runtime.cascade.descriptor import FARTHEST
from ...runtime.cascade.orientations import CHANNELS, CONTRAST, FLOOR, Orientations
from ...runtime.cascade.stage import POSE, TABLE_REACH, TABLE_STEPS, Encoder, Stage
from ...runtime.forest import GreedyForest
from ...runtime.projection import Projection
from ...runtime.records import Array
from .frames import AS_MATRIX, Frame
from .graph import INT32, Value, f32
from .patch import Pyramid, warp

_SHALLOW = 15  # nodes in a tree, up to which one product with every split is the quickest way down
_STRAY = 8.0  # a shared canvas follows a landmark out to this many times the mean shape's radius


def moved(stage: Stage, source: Pyramid, mean: Array, shape: Value) -> Value:
    """The shape after a stage, in the patch's pixels."""
    graph, frame, basis = shape.graph, Frame.of(mean, shape), stage.basis
    outputs = _outputs(stage, source, mean, frame)
    turn = outputs.affine(basis[:, :2] @ AS_MATRIX, AS_MATRIX[0]).reshape(2, 2)
    local = frame.local + (outputs @ graph.floats(basis[:, POSE:])).reshape(-1, 2)
    return frame.to_image(local.affine(turn, outputs.affine(basis[:, 2:POSE])))


def scored(head: Stage, source: Pyramid, mean: Array, shape: Value) -> Value:
    outputs = _outputs(head, source, mean, Frame.of(mean, shape))
    return (outputs @ shape.graph.floats(head.basis)).reshape(-1)


def _outputs(stage: Stage, source: Pyramid, mean: Array, frame: Frame) -> Value:
    """(1, O). Runtimes work out the products of constants as they load."""
    graph, forest, descriptor = source.step.graph, stage.forest, stage.encoder.descriptor
    assert isinstance(descriptor, Orientations)
    described = _describe(descriptor, source, mean, frame)
    units = _units(stage.encoder, described, frame.local - f32(mean))
    linear = graph.floats(stage.linear.T) * stage.linear_scale
    return _leaf_sums(forest, units) * forest.scale + units.affine(linear, forest.bias)


def _describe(descriptor: Orientations, source: Pyramid, mean: Array, frame: Frame) -> Value:
    graph, cells, zoom = source.step.graph, descriptor.cells, descriptor.zoom
    span, limit = 2 * cells + 2, FARTHEST / zoom
    local, anchors = frame.local, descriptor.anchors
    if anchors:
        local, mean = local.take(np.array(anchors)), mean[list(anchors)]
    crowded = (np.ptp(mean, axis=0) * zoom / 2 + span).prod() <= len(mean) * span**2
    limit = min(limit, _STRAY * np.abs(mean).max()) if crowded else limit
    start = local.clip(-limit, limit).affine(np.eye(2) * zoom / 2, 0.25 - cells)
    first = start.floor()
    down, across, rows, columns = np.indices((2, 2, cells, cells)).reshape(4, -1)
    places = np.array([2 * columns + across, 2 * rows + down])
    *grid, index = (
        _shared(first, span, places) if crowded else _apart(first, span, places, len(mean))
    )
    shifted = _cells(warp(source, frame, zoom, *grid)).take(index)
    signs = np.array([[-1, 1, -1, 1, 0, 0, 0, 0], [0, 0, 0, 0, -1, -1, 1, 1]])
    sideways, upwards = (start - first).affine(signs, signs.sum(0) < 0).split(2, axis=1)
    sums = (sideways * upwards).reshape(-1, 1, 4) @ shifted.reshape(-1, 4, descriptor.length)
    sums = sums * graph.Div(CONTRAST, graph.ReduceMean(sums, axes=[2]) + FLOOR)
    return graph.Sqrt(sums).rounded().clip(0, 255)


def _shared(first: Value, span: int, places: Array) -> list[Value]:
    """The columns and rows of one canvas for all landmarks, and the indices of their cells."""
    graph = first.graph
    low, high = graph.ReduceMin(first, axes=[0]), graph.ReduceMax(first, axes=[0])
    ends = graph.Concat(low, high, axis=1)
    edges = ends.affine(2 * np.eye(4), np.array([0, 0, span, span]) * 2 - 1).reshape(-1)
    across, down = (graph.Range(edges.take(axis), edges.take(axis + 2), 1) for axis in (0, 1))
    strides = ends.affine([[0, -1], [0, 0], [0, 1], [0, 0]], [1, span - 2])
    index = ((first - low) * strides).affine(np.ones(places.shape), strides.affine(places))
    return [across, down.reshape(-1, 1), index.indices(INT32)]


def _apart(first: Value, span: int, places: Array, landmarks: int) -> list[Value]:
    """The same, with a canvas for each landmark."""
    line = f32(np.arange(2 * span) - 1)
    left, top = (first * 2).reshape(-1, 2, 1, 1).split(2, axis=1)
    index = np.arange(landmarks)[:, None] * (span - 2) ** 2 + [1, span - 2] @ places
    return [left + line, top + line[:, None], first.graph.Identity(index.astype(np.int32))]


def _cells(canvas: Value) -> Value:
    """(R, 1, 2H, 2W) canvases to (R (H - 2) (W - 2), 8) sums of 4 x 4 pixels.

    Convolutions are what runtimes do fastest. The first gives how far a gradient points right,
    down, left and up. The second adds how far each exceeds the next, which leaves their minimum.
    """
    graph, one = canvas.graph, np.eye(4)
    gradients = np.zeros((CHANNELS, 1, 3, 3))
    for channel, (row, column) in enumerate([(1, 2), (2, 1), (1, 0), (0, 1)]):
        gradients[channel, 0, row, column], gradients[channel, 0, 2 - row, 2 - column] = 1, -1
    excesses = np.block([[one, 0 * one], [one - np.roll(one, 1, 1), 0 * one]])
    diagonals = np.hstack([one, -one])
    axes = np.hstack([one, 0 * one]) - diagonals - np.roll(diagonals, 1, 0)
    channels = np.stack([axes, diagonals], 1).reshape(CHANNELS, CHANNELS)
    planes = graph.Relu(graph.Conv(canvas, f32(gradients)))
    planes = graph.Relu(graph.Conv(planes, f32(excesses[..., None, None])))
    sums = graph.Conv(planes, f32(np.ones((CHANNELS, 1, 4, 4))), strides=[2, 2], group=CHANNELS)
    sums = graph.Conv(sums, f32(channels[..., None, None]))
    return sums.transpose(0, 2, 3, 1).reshape(-1, CHANNELS)


def _units(encoder: Encoder, described: Value, departure: Value) -> Value:
    """(1, U)."""
    graph, projection = described.graph, encoder.projection
    index = _projected(projection, described, TABLE_STEPS)
    offset = projection.bias[None] * TABLE_STEPS + (TABLE_REACH + 0.5)
    if len(encoder.context):
        modes = departure.reshape(1, -1) @ graph.floats(encoder.modes)
        offset = modes.affine(graph.floats(encoder.context) * TABLE_STEPS, offset)
    index = (index + offset).clip(0, 2 * TABLE_REACH).indices(INT32)
    return graph.GatherElements(graph.floats(encoder.activation[None]), index, axis=1)


def _projected(projection: Projection, described: Value, gain: float) -> Value:
    """Without its bias. Each unit gathers its blocks' sums, which is quicker than scattering."""
    graph, (groups, _, block) = described.graph, projection.weights.shape
    parts = graph.floats(projection.weights) @ described.reshape(groups, block, 1)
    used, units = projection.weights.any(2).ravel(), projection.units.ravel()
    slots = [np.flatnonzero(used & (units == unit)) for unit in range(projection.out_features)]
    counts = np.array([len(own) for own in slots])
    filled = np.arange(max(counts.max(), 1)) < counts[:, None]
    sources = np.zeros(filled.shape, np.int32)
    sources[filled] = np.concatenate(slots)
    gathered = graph.GatherElements(parts.reshape(-1), sources.T.ravel()).reshape(*filled.T.shape)
    return (gathered * (graph.floats(filled.T) * (projection.scale * gain))).sum(0)


def _leaf_sums(forest: GreedyForest, units: Value) -> Value:
    graph, (trees, nodes, _) = units.graph, forest.splits.shape
    reached = _look_up(forest, units) if nodes <= _SHALLOW else _descend(forest, units)
    index = reached + np.arange(trees, dtype=np.int64) * (nodes + 1)
    leaves = graph.Gather(forest.leaves.reshape(trees * (nodes + 1), -1), index)
    return graph.floats(leaves).reshape(-1, forest.out_features).sum(0)


def _look_up(forest: GreedyForest, units: Value) -> Value:
    """The leaf that each tree reaches: the one with whose path no split disagrees."""
    graph, (trees, nodes, features) = units.graph, forest.splits.shape
    paths = np.zeros((nodes, nodes + 1))
    for leaf in range(nodes + 1):
        node = nodes + leaf
        while node:
            node, side = divmod(node - 1, 2)
            paths[node, leaf] = 2 * side - 1
    scores = units @ graph.floats(forest.splits.reshape(-1, features).T)
    right = graph.floats(scores > forest.thresholds.ravel()).reshape(trees, nodes)
    return graph.ArgMax(right.affine(paths, (paths < 0).sum(0)), axis=1, keepdims=0)


def _descend(forest: GreedyForest, units: Value) -> Value:
    """The same, from only the splits on each path."""
    graph, (trees, nodes, features) = units.graph, forest.splits.shape
    node = graph.Identity(np.zeros(trees, np.float32))
    for _ in range(forest.depth):
        index = (node + f32(np.arange(trees) * nodes)).indices()
        splits = graph.floats(graph.Gather(forest.splits.reshape(-1, features), index))
        scores = graph.Gemm(units, splits, transB=1).reshape(-1)
        right = scores > graph.Gather(forest.thresholds.ravel(), index)
        node = node * 2 + 1 + graph.floats(right)
    return (node - nodes).indices()
