"""The twin of `runtime.pixel`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nforest.kernels.engine import Engine, pyramid_for, row
from nforest.kernels.forest import add_rows
from nforest.kernels.jit import helper, kernel
from nforest.kernels.patch import fit_frame
from nforest.kernels.pointers import Table, at, padded, pointer, record_type
from nforest.kernels.shortcuts import image_table
from nforest.kernels.stage import carve, judge, localise
from nforest.runtime.cascade import Fit
from nforest.runtime.descriptor import Descriptor
from nforest.runtime.records import Array

from ..runtime.local_features import Pixels
from ..runtime.pixel import SURE, PixelCascade, PixelStage
from .local_features import descend, describe_many, pixel_fields, read_pixels
from .simplex import compose, composer_table, scratch_length

_STAGE = record_type(
    "pixels offsets nodes trees depth features regressors scale bias scorer exclusion means", "zoom"
)


class PixelEngine(Engine):
    def __init__(self, cascade: PixelCascade) -> None:
        count, stages = len(cascade.mean), cascade.stages
        sizes = [scratch_length(cascade.domains), 2 * cascade.domains * count, 32 * count]
        sizes += [
            max(len(s.composer.forest.splits), s.forests.nodes[..., 0, 0].size) for s in stages
        ]
        super().__init__(cascade, [], max(sizes))
        self._composers = composer_table([stage.composer for stage in stages])
        shared = {"exclusion": cascade.exclusion, "means": cascade.domain_means}
        self._stages = Table([_fields(stage) | shared for stage in stages], _STAGE)

    def _align(self, images: Array, fit: Fit) -> None:
        tables = (self.plan, self.stages, self._stages, self._composers)
        _align(*(table.records for table in tables), images, *fit)

    def describe(
        self, images: Sequence[Array], starts: Array, shapes: Array, descriptor: Descriptor
    ) -> Array:
        """For pixels, `shapes` may also be (N, S, L): several in each image."""
        if not isinstance(descriptor, Pixels):
            return super().describe(images, starts, shapes, descriptor)
        several = np.ascontiguousarray(shapes).reshape(len(shapes), -1, shapes.shape[-1])
        out = np.zeros((*several.shape, descriptor.length), np.uint8)
        stage, starts = Table([pixel_fields(descriptor)], _STAGE), np.ascontiguousarray(starts)
        describe_many(self.plan.records, stage.records, image_table(images), starts, several, out)
        return out.reshape(*shapes.shape, -1)


def _fields(stage: PixelStage) -> dict[str, Any]:
    forests = stage.forests
    return pixel_fields(forests.pixels) | {
        "nodes": forests.nodes,
        "trees": forests.nodes.shape[1],
        "depth": forests.depth,
        "features": forests.features,
        "regressors": padded(stage.regressors),
        "scale": stage.regressor_scale,
        "bias": stage.regressor_bias,
        "scorer": stage.scorer,
    }


@helper
def _features(stage: Any, pyramid: Any, mean: Any, shape: Any, count: int, work: Any) -> complex:
    """Fill `work.reached`. Returns the shape's axis."""
    frame, greys = localise(mean, shape, count, work.local), pointer(work.reduced, np.uint8)
    read_pixels(stage, pyramid, frame, work.local, count, greys)
    nodes = pointer(stage.nodes, np.int16)
    descend(nodes, stage.trees, stage.depth, greys, stage.pixels, count, work.reached)
    return frame[1]


@helper
def _step(
    stage: Any, domain: int, axis: complex, shape: Any, count: int, work: Any, out: Any
) -> None:
    pitch, sums = (2 * count + 15) // 16 * 16, work.sums
    table = pointer(stage.regressors + domain * stage.features * pitch, np.int8)
    add_rows(table, pitch, work.reached, count * stage.trees, sums)
    scale = at(pointer(stage.scale, np.float32), 2 * count * domain)
    bias = at(pointer(stage.bias, np.float32), 2 * count * domain)
    for point in range(count):
        x, y = 2 * point, 2 * point + 1
        step = complex(sums[x] * scale[x] + bias[x], sums[y] * scale[y] + bias[y])
        out[point] = shape[point] + axis * step


@helper
def _score(stage: Any, count: int, features: Any, out: Any) -> None:
    scorer = pointer(stage.scorer, np.int16)
    for point in range(count):
        votes = 0
        for tree in range(point * stage.trees, (point + 1) * stage.trees):
            votes += scorer[features[tree]]
        out[point] = min(max(votes, 0), SURE)


@helper
def _estimate(
    stage: Any, first: bool, pyramid: Any, plan: Any, shape: Any, allowed: Any, size: int, work: Any
) -> int:
    """Write each allowed domain's estimate to `work.outputs`. Returns how many there are."""
    mean, count, live = pointer(plan.mean, np.complex128), plan.landmarks, 0
    centre, axis = fit_frame(mean, shape, count)
    if not first:
        _features(stage, pyramid, mean, shape, count, work)
    for domain in range(size):
        estimate = at(pointer(work.outputs, np.complex128), domain * count)
        live += allowed[domain]
        if first:
            own = at(pointer(stage.means, np.complex128), domain * count)
            for point in range(count):
                estimate[point] = centre + axis * own[point]
            own_axis = _features(stage, pyramid, mean, estimate, count, work)
            _step(stage, domain, own_axis, estimate, count, work, estimate)
        elif allowed[domain]:
            _step(stage, domain, axis, shape, count, work, estimate)
    return live


@kernel
def _align(
    plans: Array,
    judges: Array,
    stages: Array,
    composers: Array,
    images: Array,
    shapes: Array,
    verdicts: Array,
    compositions: Array,
) -> Array:
    plan, size = plans[0], compositions.shape[1]
    memory = np.empty(plan.bytes, np.uint8)
    work, mean, count = carve(memory, plan), pointer(plan.mean, np.complex128), plan.landmarks
    allowed, scratch = pointer(work.results, np.uint8), pointer(work.sums, np.float64)
    estimates = pointer(work.outputs, np.complex128)
    for face in range(len(shapes)):
        shape, weights = row(shapes, face, np.complex128), row(compositions, face, np.float32)
        pyramid = pyramid_for(plan, row(images, face, np.int64), shape, work)
        for domain in range(size):
            weights[domain] = 1
        for index in range(len(stages)):
            stage = stages[index]
            for domain in range(size):
                allowed[domain] = not stage.exclusion or weights[domain] > 0
            if _estimate(stage, index == 0, pyramid, plan, shape, allowed, size, work) > 1:
                for i in range(size * count):
                    work.units[i] = 0
                for domain in range(size):
                    if allowed[domain]:
                        _features(stage, pyramid, mean, at(estimates, domain * count), count, work)
                        _score(stage, count, work.reached, at(work.units, domain * count))
                compose(composers[index], work.units, size, allowed, work.reached, scratch, weights)
            for point in range(count):
                shape[point] = 0
                for domain in range(size):
                    if allowed[domain]:
                        shape[point] += weights[domain] * estimates[domain * count + point]
        if verdicts.shape[1]:
            judge(judges[0], pyramid, mean, shape, count, work, row(verdicts, face, np.float32))
    return memory
