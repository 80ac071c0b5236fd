"""The twin of `runtime.local_features`."""

import math
from typing import Any

import numpy as np

from nforest.kernels.canvas import clipped, fixed, sample
from nforest.kernels.engine import pyramid_for, row
from nforest.kernels.jit import helper, kernel
from nforest.kernels.patch import view
from nforest.kernels.pointers import at, pointer
from nforest.kernels.stage import carve, localise
from nforest.kernels.vectors import convert, load, store
from nforest.runtime.descriptor import FARTHEST
from nforest.runtime.records import Array

from ..runtime.local_features import SUBPIXELS, Pixels


def pixel_fields(pixels: Pixels) -> dict[str, Any]:
    return {"zoom": pixels.zoom, "pixels": pixels.length, "offsets": pixels.offsets}


@helper
def read_pixels(stage: Any, pyramid: Any, frame: Any, local: Any, count: int, out: Any) -> None:
    level, side, centre, pixel = view(pyramid, frame[0], frame[1] * (1 / stage.zoom))
    a, b = fixed(pixel.real / SUBPIXELS), fixed(pixel.imag / SUBPIXELS)
    offsets, pixels = pointer(stage.offsets, np.int32), stage.pixels
    x0, y0 = fixed(centre.real), fixed(centre.imag)
    for point in range(count):
        across = math.floor(clipped(local[point].real * stage.zoom, FARTHEST) * SUBPIXELS + 0.5)
        down = math.floor(clipped(local[point].imag * stage.zoom, FARTHEST) * SUBPIXELS + 0.5)
        for i in range(0, pixels, 8):
            u, v = load(offsets, i, 8) + across, load(offsets, pixels + i, 8) + down
            greys = sample(level, side, u * a - v * b + x0, u * b + v * a + y0)
            store(out, point * pixels + i, convert(greys >> 16, np.uint8))


@helper
def descend(
    nodes: Any, trees: int, depth: int, greys: Any, pixels: int, count: int, out: Any
) -> None:
    """Write the feature that each tree of each landmark turns on."""
    size = (1 << depth) - 1
    for point in range(count):
        values, first = at(greys, point * pixels), point * trees
        for tree in range(first, first + trees):
            out[tree] = 0
        for _ in range(depth):
            for tree in range(first, first + trees):
                split = at(nodes, 3 * (tree * size + out[tree]))
                difference = np.int64(values[split[0]]) - np.int64(values[split[1]])
                out[tree] = 2 * out[tree] + 1 + (difference > split[2])
        for tree in range(first, first + trees):
            out[tree] += tree * (size + 1) - size


@kernel
def describe_many(
    plans: Array, stages: Array, images: Array, starts: Array, shapes: Array, out: Array
) -> Array:
    """(N, S, L, P) grey levels, for S shapes in each image. Shapes of NaN are skipped."""
    plan = plans[0]
    memory = np.empty(plan.bytes, np.uint8)
    work, mean, count = carve(memory, plan), pointer(plan.mean, np.complex128), plan.landmarks
    for face in range(len(shapes)):
        start = row(starts, face, np.complex128)
        pyramid = pyramid_for(plan, row(images, face, np.int64), start, work)
        for index in range(shapes.shape[1]):
            shape = at(row(shapes, face, np.complex128), index * count)
            if not math.isnan(shape[0].real):
                frame = localise(mean, shape, count, work.local)
                greys = at(row(out, face, np.uint8), index * count * stages[0].pixels)
                read_pixels(stages[0], pyramid, frame, work.local, count, greys)
    return memory


@kernel
def descend_many(nodes: Array, depth: int, greys: Array, out: Array) -> None:
    """(N, L, P) grey levels to (N, L, T) int32 features."""
    count, trees, splits = nodes.shape[0], nodes.shape[1], row(nodes, 0, np.int16)
    for n in range(len(out)):
        values = row(greys, n, np.uint8)
        descend(splits, trees, depth, values, greys.shape[2], count, row(out, n, np.int32))
