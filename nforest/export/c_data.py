"""Pack a model into model.bin, in the order in which the C runtime reads it."""

import cmath
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..runtime.blueprint import Blueprint
from ..runtime.convnet import ConvNet, Convolution
from ..runtime.finder import FrozenFinder
from ..runtime.finding import MIN_SCORE, SECOND_CHANCE, SLACK
from ..runtime.forest import GreedyForest
from ..runtime.framing import Framing
from ..runtime.model import SAME, SWAY
from ..runtime.orientations import Orientations
from ..runtime.projection import Projection
from ..runtime.records import Array
from ..runtime.refiner import FrozenRefiner
from ..runtime.scheme import Scheme
from ..runtime.specimens import ALIKE, INSIDE, NEAR
from ..runtime.stage import Stage

SIGNATURE, VERSION = b"nforest\0", 1
KINDS = ("gnf", "ccl")
Parts = Iterator[bytes]


def pack(blueprint: Blueprint) -> bytes:
    """Everything is little-endian. Arrays keep their types, and their sizes come before them."""
    _refuse_other_kinds(blueprint)
    body = b"".join(_model(blueprint))
    return SIGNATURE + struct.pack("<II", VERSION, zlib.crc32(body)) + body


def _refuse_other_kinds(blueprint: Blueprint) -> None:
    cascade = blueprint.cascade
    if blueprint.kind not in KINDS:
        raise ValueError(f"C runs gnf and ccl models, not {blueprint.kind}: use format=module")
    stages = [*cascade.regressors, *filter(None, [cascade.judge])]
    if any(type(stage.encoder.descriptor) is not Orientations for stage in stages):
        raise ValueError("C has no learned descriptors, such as gnf_cnn's: use format=module")


def _ints(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def _reals(*values: float) -> bytes:
    return struct.pack(f"<{len(values)}d", *values)


def _arrays(*arrays: Array) -> bytes:
    return b"".join(array.astype(array.dtype.newbyteorder("<")).tobytes() for array in arrays)


def _indices(values: Any) -> bytes:
    return _arrays(np.asarray(values, np.int16))


def _text(text: str) -> bytes:
    encoded = text.replace("\0", "\ufffd").encode("utf-8", "backslashreplace")
    return _ints(len(encoded)) + encoded


def _model(blueprint: Blueprint) -> Parts:
    calibration = blueprint.calibration
    yield from _cascade(blueprint.cascade)
    yield _reals(*blueprint.offset) + _ints(blueprint.whole_photo) + _reals(blueprint.retry_below)
    yield _ints(blueprint.mirrored) + _indices(
        blueprint.scheme.mirror if blueprint.mirrored else ()
    )
    yield _reals(calibration.slope, calibration.intercept) + _arrays(calibration.error_gain)
    yield _ints(calibration.visibility, blueprint.finder is not None)
    if blueprint.finder and blueprint.framing:
        yield from _finder(blueprint.finder, blueprint.framing)
    yield _ints(blueprint.roams, len(blueprint.refiner.passes) if blueprint.refiner else 0)
    if blueprint.refiner:
        yield from _refiner(blueprint.refiner)
    yield from _scheme(blueprint.scheme)
    yield _text(blueprint.terms)


def _cascade(cascade: Any) -> Parts:
    exclusion = cascade.domains > 0 and cascade.exclusion
    yield _ints(len(cascade.mean), len(cascade.stages), cascade.domains, exclusion)
    yield _reals(cascade.reach, cascade.zoom) + _arrays(cascade.mean_points)
    for stage, shared in zip(cascade.stages, cascade.regressors, strict=True):
        yield from _stage(shared)
        if cascade.domains:
            yield _ints(stage.composer.quadratic) + _forest(stage.composer.forest)
            yield _arrays(stage.experts, stage.expert_scale, stage.expert_bias)
    yield from _stage(cascade.judge)


def _stage(stage: Stage) -> Parts:
    encoder, descriptor = stage.encoder, stage.encoder.descriptor
    assert isinstance(descriptor, Orientations)
    anchors = descriptor.watched(encoder.landmarks)
    yield _reals(descriptor.zoom) + _ints(descriptor.cells, len(anchors)) + _indices(anchors)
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
    sizes = _ints(len(forest.splits), forest.depth, forest.out_features, forest.leaves.shape[2])
    trees = _arrays(forest.splits, forest.thresholds, forest.leaves)
    return sizes + trees + _arrays(forest.scale, forest.bias)


def _finder(finder: FrozenFinder, framing: Framing) -> Parts:
    evidence, axis = finder.evidence, cmath.rect(framing.scale, framing.roll)
    yield from _convnet(finder.scanner)
    yield from _convnet(finder.verifier)
    yield _ints(finder.any_heading, finder.symmetric)
    yield _reals(finder.aspect, finder.smallest, finder.pixels, finder.propose_above)
    yield _reals(evidence.scanner, evidence.verifier, evidence.landmarks, evidence.bias)
    yield _reals(MIN_SCORE, SECOND_CHANCE, SLACK, NEAR, ALIKE, INSIDE, SAME, SWAY)
    yield _reals(framing.x, framing.y, axis.real, axis.imag)


def _convnet(network: ConvNet) -> Parts:
    yield _ints(len(network.layers))
    yield from map(_layer, network.layers)


def _layer(layer: Convolution) -> bytes:
    sizes = _ints(len(layer.weights), layer.size, layer.stride, layer.padding)
    return sizes + _arrays(layer.weights, layer.bias, layer.scale)


def _refiner(refiner: FrozenRefiner) -> Parts:
    yield from _convnet(ConvNet(refiner.trunk))
    for one in refiner.passes:
        for step, head in zip(one.steps, one.heads, strict=True):
            yield _reals(step) + _layer(head)
    yield _reals(*(one.trust for one in refiner.passes), refiner.near)
    yield _arrays(refiner.mix, refiner.offsets, refiner.overall)


def _scheme(scheme: Scheme) -> Parts:
    yield _ints(len(scheme.groups))
    yield from map(_text, scheme.names)
    for name, landmarks in scheme.groups.items():
        yield _text(name) + _ints(len(landmarks)) + _indices(landmarks)
