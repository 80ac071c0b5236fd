"""Pack a model, or a part of one, in the order in which the C engine reads it.

Everything is little-endian. Arrays keep their types, and their sizes come before them.
"""

import cmath
import itertools
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..runtime.cascade.cascade import Cascade
from ..runtime.cascade.orientations import Orientations
from ..runtime.cascade.refiner import FrozenRefiner
from ..runtime.cascade.stage import Stage
from ..runtime.convnet import ConvNet, Convolution
from ..runtime.finder.frozen import FrozenFinder
from ..runtime.forest import GreedyForest
from ..runtime.heads import rigid_head
from ..runtime.heatmaps.heatmaps import HeatMaps
from ..runtime.pose import least_confidence
from ..runtime.projection import Projection
from ..runtime.records import Array
from ..runtime.scheme import Scheme
from ..runtime.spec import ModelSpec
from ..runtime.tabular.estimator import FrozenEstimator
from ..runtime.tabular.layers import ACTIVATIONS, Activation, Flattening, Normalisation, Scaling
from ..runtime.tabular.network import Encoding, FrozenNetwork
from ..runtime.tabular.sparse_forest import SparseForest

SIGNATURE, VERSION = b"nforest\0", 2
KINDS = ("gnf", "ccl", "ccl_paper", "heatmaps")
_TABULAR = -1  # a forest's file has it in place of a kind
_LAYERS = Encoding, Projection, Scaling, Normalisation, Activation, GreedyForest, SparseForest
Parts = Iterator[bytes]


def model_bin(spec: ModelSpec) -> bytes:
    """The file of a C export: a header, the model, and what Python leaves to numpy."""
    body = b"".join([*_model(spec), *_geometry(spec)])
    return _with_header(body)


def _with_header(body: bytes) -> bytes:
    return SIGNATURE + struct.pack("<II", VERSION, zlib.crc32(body)) + body


def model(spec: ModelSpec) -> bytes:
    return b"".join(_model(spec))


def stages(cascade: Cascade, refiner: FrozenRefiner | None = None) -> bytes:
    return b"".join([*_cascade(cascade), *_refiner(refiner)])


def finder(frozen: FrozenFinder) -> bytes:
    evidence = frozen.evidence
    return (
        b"".join([*_convnet(frozen.scanner), *_convnet(frozen.verifier)])
        + _ints(frozen.any_heading, frozen.symmetric)
        + _reals(frozen.aspect, frozen.smallest, frozen.pixels, frozen.propose_above)
        + _reals(evidence.scanner, evidence.verifier, evidence.landmarks, evidence.bias)
    )


def descriptor(given: Any, landmarks: int) -> bytes | None:
    """None for one that C does not have."""
    variant = vars(type(given)).get("variant")  # a subclass may compute anything
    if variant == "orientations":
        anchors = given.watched(landmarks)
        return _reals(given.zoom) + _ints(given.cells, len(anchors)) + _indices(anchors)
    if variant == "pixels":
        return _reals(given.zoom) + _ints(given.length) + _arrays(given.offsets)
    return None


def _ints(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def _reals(*values: float) -> bytes:
    return struct.pack(f"<{len(values)}d", *values)


def _arrays(*arrays: Array) -> bytes:
    return b"".join(np.asarray(array, array.dtype.newbyteorder("<")).tobytes() for array in arrays)


def _indices(values: Any) -> bytes:
    return _arrays(np.asarray(values, np.int16))


def _text(text: str) -> bytes:
    encoded = text.replace("\0", "\ufffd").encode("utf-8", "backslashreplace")
    return _ints(len(encoded)) + encoded


def _model(spec: ModelSpec) -> Parts:
    calibration = spec.calibration
    yield from _cascade(spec.cascade)
    yield _reals(*spec.offset) + _ints(spec.whole_photo) + _reals(spec.retry_below)
    yield _ints(spec.mirrored) + _indices(spec.scheme.mirror if spec.mirrored else ())
    yield _reals(calibration.slope, calibration.intercept) + _arrays(calibration.error_gain)
    yield _ints(calibration.visibility, spec.finder is not None)
    if spec.finder and (framing := spec.framing):
        axis = cmath.rect(framing.scale, framing.roll)
        yield finder(spec.finder) + _reals(framing.x, framing.y, axis.real, axis.imag)
    yield _ints(spec.any_pose, spec.scheme.face)
    yield from _refiner(spec.refiner)
    yield from _scheme(spec.scheme)
    yield _text(spec.terms)


def _cascade(cascade: Any) -> Parts:
    kind, count = vars(type(cascade)).get("variant"), len(cascade.mean)
    if kind not in KINDS:
        raise ValueError(f"C does not run {cascade.variant} models: use format=module")
    exclusion = cascade.domains > 0 and cascade.exclusion
    yield _ints(KINDS.index(kind), count, len(cascade.stages), cascade.domains, exclusion)
    yield _ints(cascade.confidence_head is not None) + _reals(cascade.reach, cascade.zoom)
    yield _arrays(cascade.mean_points, *[cascade.domain_means] if kind == "ccl_paper" else [])
    if kind == "heatmaps":
        yield from _heatmaps(cascade)
        return
    for stage in cascade.stages:
        yield from {"gnf": _stage, "ccl": _joined_stage, "ccl_paper": _pixel_stage}[kind](stage)
    if cascade.confidence_head:
        yield from _stage(cascade.confidence_head)
        doubt = cascade.doubt
        yield _ints(1) + _indices(doubt.eyes) + _reals(doubt.bias) if doubt else _ints(0)


def _heatmaps(maps: HeatMaps) -> Parts:
    (network,) = maps.stages
    yield _ints(*maps.sides, maps.turns, maps.relative, maps.mirror is not None)
    yield _indices(maps.mirror or ()) + _reals(maps.size, *maps.photo, maps.usual)
    yield _ints(len(maps.links))
    for link in maps.links:
        yield _ints(link.landmark, link.partner, link.vertical) + _reals(link.gap, link.deviation)
    yield _arrays(maps.lines, network.tone) + _ints(len(network.layers))
    for layer in network.layers:
        yield _ints(layer.source, layer.skip or 0, layer.dilation)
        yield _layer(layer.convolution) + _arrays(layer.gain)
    yield _arrays(network.offsets, network.offset_bias)


def _joined_stage(stage: Any) -> Parts:
    yield from _stage(stage.shared)
    yield _composer(stage.composer) + _arrays(stage.experts, stage.expert_scale, stage.expert_bias)


def _pixel_stage(stage: Any) -> Parts:
    yield from _local_forests([stage.forests])
    yield _ints(bool(stage.own_forests))
    yield from _local_forests(stage.own_forests)
    yield _arrays(stage.regressors, stage.regressor_scale, stage.regressor_bias, stage.scorer)
    yield _composer(stage.composer)


def _local_forests(group: Any) -> Parts:
    """They all read the first one's pixels."""
    for index, forests in enumerate(group):
        if index == 0:
            yield descriptor(forests.pixels, len(forests.nodes)) or b""
        yield _ints(forests.nodes.shape[1], forests.depth) + _arrays(forests.nodes)


def _composer(composer: Any) -> bytes:
    return _ints(composer.quadratic) + _forest(composer.forest)


def _stage(stage: Stage) -> Parts:
    encoder = stage.encoder
    if type(encoder.descriptor) is not Orientations:
        raise ValueError("C has no learned descriptors, such as gnf_cnn's: use format=module")
    yield descriptor(encoder.descriptor, encoder.landmarks) or b""
    yield _projection(encoder.projection)
    yield _ints(len(encoder.context)) + _arrays(encoder.modes, encoder.context, encoder.activation)
    yield _forest(stage.forest) + _arrays(stage.linear, stage.linear_scale, stage.basis)


def _projection(projection: Projection) -> bytes:
    _, slots, block = projection.weights.shape
    used = (projection.weights.any(2) * np.arange(1, slots + 1)).max(1).astype(np.int32)
    sparse = _arrays(projection.weights, used) + _indices(projection.units)
    scales = _arrays(projection.scale, projection.bias)
    return _ints(block, projection.out_features, slots) + sparse + scales


def _forest(forest: GreedyForest) -> bytes:
    if forest.oblivious or forest.linear:
        raise ValueError("a stage in C has no oblivious trees or linear leaves: use format=module")
    sizes = _ints(len(forest.splits), forest.depth, forest.out_features, forest.leaves.shape[2])
    trees = _arrays(forest.splits, forest.thresholds, forest.leaves)
    return sizes + trees + _arrays(forest.scale, forest.bias)


def _convnet(network: ConvNet) -> Parts:
    yield _ints(len(network.layers))
    yield from map(_layer, network.layers)


def _layer(layer: Convolution) -> bytes:
    sizes = _ints(len(layer.weights), layer.size, layer.stride, layer.padding)
    return sizes + _arrays(layer.weights, layer.bias, layer.scale)


def _refiner(refiner: FrozenRefiner | None) -> Parts:
    yield _ints(len(refiner.passes) if refiner else 0)
    if not refiner:
        return
    yield from _convnet(ConvNet(refiner.trunk))
    for one in refiner.passes:
        for step, head in zip(one.steps, one.heads, strict=True):
            yield _reals(step) + _layer(head)
    yield _reals(*(one.trust for one in refiner.passes), refiner.near)
    yield _arrays(refiner.mix, refiner.offsets, refiner.overall)


def _scheme(scheme: Scheme) -> Parts:
    yield _ints(len(scheme.groups))
    yield from map(_text, scheme.names)
    yield from itertools.starmap(_group, scheme.groups.items())


def _group(name: str, landmarks: Any) -> bytes:
    return _text(name) + _ints(np.size(landmarks)) + _indices(landmarks)


def _geometry(spec: ModelSpec) -> Parts:
    """Depth, the rigid head, and the connections."""
    depth, scheme = spec.depth, spec.scheme
    yield _ints(len(depth.basis)) + _arrays(depth.modes, depth.basis) if depth else _ints(0)
    if head := rigid_head(scheme):
        landmarks, body = head
        yield _ints(len(landmarks)) + _indices(landmarks)
        yield _arrays((body - body.mean(0)).astype(np.float32))
        yield _reals(*body.mean(0), *least_confidence(scheme))
    else:
        yield _ints(0)
    joined = [_group(name, pairs) for name, pairs in scheme.connections.items() if pairs]
    yield _ints(len(joined)) + b"".join(joined)


def forest_bin(frozen: FrozenNetwork | FrozenEstimator) -> bytes:
    """A forest, network or estimator as C reads it, in Python and in an export."""
    if isinstance(frozen, FrozenNetwork):
        layers = tuple(x for x in frozen.layers if not isinstance(x, Flattening))  # C takes rows
        return _tabular(frozen.in_features, layers, _ints(0))
    parts = [_ints(len(frozen.schema.columns))]
    for column in frozen.schema.columns:
        levels = column.levels if column.kind == "category" else ()
        parts += [_text(column.name), _text(column.kind), _texts(levels)]
    parts += [_texts(list(map(str, frozen.classes.tolist()))), _arrays(frozen.scale, frozen.bias)]
    return _tabular(frozen.encoding.in_features, (frozen.encoding, frozen.forest), b"".join(parts))


def _tabular(inputs: int, layers: tuple[Any, ...], rest: bytes) -> bytes:
    parts = (part for layer in layers for part in _tabular_layer(layer))
    return _with_header(b"".join([_ints(_TABULAR, inputs, len(layers)), *parts, rest]))


def _tabular_layer(x: Any) -> Parts:
    yield _ints([isinstance(x, kind) for kind in _LAYERS].index(True))
    match x:
        case Encoding():
            yield _ints(x.out_features, len(x.knots))
            yield _arrays(x.columns, x.starts, x.knots, x.values, x.missing)
        case Projection():
            yield _ints(x.weights.shape[2], x.weights.shape[1], x.out_features) + _floats(x.weights)
            yield _arrays(x.units.astype(np.int32), x.scale, x.bias)
        case Scaling():
            yield _arrays(x.scale, x.bias)
        case Normalisation():
            yield _ints(x.centred) + _reals(x.epsilon)
        case Activation():
            yield _ints(list(ACTIVATIONS).index(x.name), len(x.parameters)) + _reals(*x.parameters)
        case GreedyForest():
            yield _ints(len(x.splits), x.depth, x.oblivious, x.out_features, x.leaves.shape[2])
            yield _ints(x.linear) + _floats(x.splits, x.thresholds, x.leaves, x.scale, x.bias)
        case SparseForest():
            yield _ints(len(x.units), x.depth, x.units.shape[2], x.leaves.shape[2])
            units = np.pad(x.units, ((0, 0), (0, 0), (0, 1)))
            nodes = np.stack([units, x.weights.view(np.int32)], -1)
            yield _arrays(*np.split(nodes, 2 ** np.arange(1, x.depth) - 1, 1), x.leaves)


def _floats(*arrays: Array) -> bytes:
    return _arrays(*(array.astype(np.float32, copy=False) for array in arrays))


def _texts(texts: Any) -> bytes:
    return _ints(len(texts)) + b"".join(map(_text, texts))
