"""The twins of `runtime.projection` and `runtime.stage`."""

from typing import Any, NamedTuple

import numpy as np

from ..runtime.orientations import Orientations
from ..runtime.stage import POSE, TABLE_REACH, TABLE_STEPS, Stage
from .forest import FOREST_FIELDS, forest_fields, predict
from .jit import helper, rolled
from .orientations import describe
from .patch import fit_frame, inverse
from .pointers import at, padded, pointer, record_type, rounded_up
from .products import ROWS, by_columns, by_rows, combine, multiply

STAGE = record_type(
    "cells pitch watched anchors groups slots block counts weights targets units scale bias rank "
    f"modes context activation linear linear_scale results basis {FOREST_FIELDS}",
    floats="zoom",
)


class Work(NamedTuple):
    """Scratch memory for one call. The vectors each hold the longest that any stage needs."""

    patch: Any
    canvas: Any
    described: Any
    local: Any
    units: Any
    reached: Any
    sums: Any
    reduced: Any
    outputs: Any
    results: Any


VECTORS = 7


@helper
def carve(memory: Any, plan: Any) -> Any:
    patch = pointer((np.int64(memory.ctypes.data) + 63) & -64, np.uint8)
    canvas = at(patch, plan.patch_bytes)
    described = at(canvas, plan.canvas_bytes)
    vectors, size = at(described, plan.described_bytes), plan.vector_bytes
    return Work(
        patch,
        canvas,
        pointer(described, np.int16),
        pointer(vectors, np.complex128),
        pointer(at(vectors, size), np.int16),
        pointer(at(vectors, 2 * size), np.int64),
        pointer(at(vectors, 3 * size), np.float32),
        pointer(at(vectors, 4 * size), np.float32),
        pointer(at(vectors, 5 * size), np.float32),
        pointer(at(vectors, 6 * size), np.float32),
    )


def descriptor_fields(descriptor: Orientations, landmarks: int) -> dict[str, Any]:
    anchors = np.array(descriptor.watched(landmarks), np.int32)
    sizes = {"zoom": descriptor.zoom, "cells": descriptor.cells}
    return sizes | {"watched": len(anchors), "anchors": anchors}


def stage_fields(stage: Stage) -> dict[str, Any]:
    encoder, projection = stage.encoder, stage.encoder.projection
    descriptor = encoder.descriptor
    assert isinstance(descriptor, Orientations)
    groups, slots, block = projection.weights.shape
    pitch, stored = (1, slots) if block == 1 else (rounded_up(block), rounded_up(slots, ROWS))
    used = projection.weights.any(2) * np.arange(1, slots + 1)
    shared = forest_fields(stage.forest) | descriptor_fields(descriptor, encoder.landmarks)
    return shared | {
        "pitch": descriptor.length if block == 1 else pitch,
        "groups": groups,
        "slots": stored,
        "block": pitch,
        "counts": used.max(1).astype(np.int32),
        "weights": projection.weights if block == 1 else by_rows(projection.weights),
        "targets": padded(projection.units, np.int32, stored),
        "units": projection.out_features,
        "scale": projection.scale,
        "bias": projection.bias,
        "rank": len(encoder.context),
        "modes": by_columns(encoder.modes),
        "context": by_columns(encoder.context),
        "activation": encoder.activation,
        "linear": by_rows(stage.linear),
        "linear_scale": stage.linear_scale,
        "results": rounded_up(stage.basis.shape[1]),
        "basis": by_columns(stage.basis),
    }


@rolled
def localise(mean: Any, shape: Any, count: int, local: Any) -> Any:
    """Write the shape in its own frame, and return that frame."""
    centre, axis = fit_frame(mean, shape, count)
    local_from_image = inverse(axis)
    for point in range(count):
        local[point] = (shape[point] - centre) * local_from_image
    return centre, axis


@rolled
def _project(stage: Any, described: Any, products: Any, sums: Any) -> None:
    counts, block, slots = pointer(stage.counts, np.int32), stage.block, stage.slots
    for unit in range(stage.units):
        sums[unit] = 0
    for group in range(stage.groups):
        weights = pointer(stage.weights + group * slots * block, np.int8)
        targets = at(pointer(stage.targets, np.int32), group * slots)
        values = at(described, group * block)
        if block == 1:
            for slot in range(counts[group]):
                sums[targets[slot]] += weights[slot] * values[0]
        else:
            multiply(weights, np.int64(counts[group]), values, block, products)
            for slot in range(counts[group]):
                sums[targets[slot]] += products[slot]


@rolled
def encode(stage: Any, pyramid: Any, mean: Any, shape: Any, count: int, work: Any) -> Any:
    """Fill `work.local` and `work.units`. Returns the shape's frame."""
    frame = localise(mean, shape, count, work.local)
    describe(pyramid, frame, work.local, stage, work.canvas, work.described)
    _project(stage, work.described, pointer(work.sums, np.int32), work.reached)
    for point in range(count):
        departure = work.local[point] - mean[point]
        work.sums[2 * point], work.sums[2 * point + 1] = departure.real, departure.imag
    combine(work.sums, 2 * count, stage.modes, stage.rank, work.reduced)
    combine(work.reduced, stage.rank, stage.context, stage.units, work.sums)
    scale, bias = pointer(stage.scale, np.float32), pointer(stage.bias, np.float32)
    table = pointer(stage.activation, np.int16)
    for unit in range(stage.units):
        value = np.float32(work.reached[unit]) * scale[unit] + bias[unit] + work.sums[unit]
        index = value * TABLE_STEPS + (TABLE_REACH + 0.5)
        work.units[unit] = table[int(min(index, 2.0 * TABLE_REACH) if index > 0 else 0.0)]
    return frame


@rolled
def regress(stage: Any, work: Any) -> None:
    """From `work.units` to `work.outputs`."""
    predict(stage, work.units, work.reached, work.outputs)
    products, scale = pointer(work.reached, np.int32), pointer(stage.linear_scale, np.float32)
    multiply(pointer(stage.linear, np.int8), stage.outputs, work.units, stage.features, products)
    for output in range(stage.outputs):
        work.outputs[output] += np.float32(products[output]) * scale[output]


@rolled
def expand(stage: Any, work: Any) -> None:
    """From `work.outputs` to `work.results`."""
    combine(work.outputs, stage.outputs, stage.basis, stage.results, work.results)


@rolled
def move(frame: Any, count: int, work: Any, shape: Any) -> None:
    """Apply the move in `work.results` to `work.local`, and write the shape in the image."""
    step = work.results
    turn, shift = complex(1.0 + step[0], step[1]), complex(step[2], step[3])
    for point in range(count):
        offset = complex(step[POSE + 2 * point], step[POSE + 2 * point + 1])
        shape[point] = frame[0] + frame[1] * (turn * (work.local[point] + offset) + shift)


@rolled
def judge(stage: Any, pyramid: Any, mean: Any, shape: Any, count: int, work: Any, out: Any) -> None:
    encode(stage, pyramid, mean, shape, count, work)
    regress(stage, work)
    expand(stage, work)
    for index in range(1 + 2 * count):
        out[index] = work.results[index]
