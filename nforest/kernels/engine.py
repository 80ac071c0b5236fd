"""The numba engine: one kernel call for a batch of faces, with one allocation before its loops."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..runtime.cascade import Cascade, Fit
from ..runtime.descriptor import Descriptor
from ..runtime.orientations import Orientations
from ..runtime.records import Array
from ..runtime.stage import Stage
from .jit import helper, kernel
from .orientations import canvas_bytes, describe
from .patch import build, fit_frame, patch_bytes
from .pointers import Table, at, pointer, record_type, rounded_up
from .refining import CompiledRefiner
from .reporter import CompiledReporter
from .shortcuts import OneBox, all_easy, image_table
from .stage import (
    STAGE,
    VECTORS,
    carve,
    descriptor_fields,
    encode,
    expand,
    judge,
    localise,
    move,
    regress,
    stage_fields,
)

_PLAN = record_type(
    "landmarks mean bytes patch_bytes canvas_bytes described_bytes vector_bytes", "reach zoom"
)


class Engine:
    """What the engines of all kinds share. Has the `run` and `describe` of `Cascade`."""

    reporter, refiner = CompiledReporter, CompiledRefiner
    one_box, all_easy = OneBox, staticmethod(all_easy)

    def __init__(self, cascade: Cascade, stages: Sequence[Stage], longest: int = 0) -> None:
        """`longest` is the longest scratch vector that a kind needs beyond its `stages`."""
        self.cascade = cascade
        every = [*stages, *([cascade.judge] if cascade.judge else [])]
        self.stages = Table([stage_fields(stage) for stage in every], STAGE)
        lengths = ["features", "slots", "trees", "outputs", "results", "rank"]
        sizes = self.stages.records[lengths].tolist()
        longest = max([longest, 2 * len(cascade.mean), *map(max, sizes)])
        self.plan = self._plan(int(self.stages.records["cells"].max(initial=2)), longest)
        self._verdict = 1 + 2 * len(cascade.mean) if cascade.judge else 0
        self._domains = cascade.domains

    def _plan(self, cells: int, longest: int) -> Table:
        cascade, count = self.cascade, len(self.cascade.mean)
        sizes = {
            "patch_bytes": patch_bytes(cascade.reach, cascade.zoom),
            "canvas_bytes": canvas_bytes(count, cells),
            "described_bytes": rounded_up(2 * count * (8 * cells * cells + 8), 64),
            "vector_bytes": 8 * rounded_up(longest),
        }
        size = sum(sizes.values()) + (VECTORS - 1) * sizes["vector_bytes"] + 64
        fields = {"landmarks": count, "mean": cascade.mean, "reach": cascade.reach}
        return Table([sizes | fields | {"zoom": cascade.zoom, "bytes": size}], _PLAN)

    def run(self, images: Sequence[Array], starts: Array) -> Fit:
        count = len(starts)
        fit = Fit(
            np.array(starts, np.complex128, order="C"),
            np.empty((count, self._verdict), np.float32),
            np.empty((count, self._domains), np.float32),
        )
        self._align(image_table(images), fit)
        return fit

    def _align(self, images: Array, fit: Fit) -> None:
        raise NotImplementedError

    def describe(
        self, images: Sequence[Array], starts: Array, shapes: Array, descriptor: Descriptor
    ) -> Array:
        if type(descriptor) is not Orientations:
            return self.cascade.describe(images, starts, shapes, descriptor)
        fields = descriptor_fields(descriptor, shapes.shape[1]) | {"pitch": descriptor.length}
        plan = self._plan(descriptor.cells, 2 * shapes.shape[1])
        out = np.empty((len(shapes), fields["watched"], descriptor.length), np.uint8)
        starts, shapes = np.ascontiguousarray(starts), np.ascontiguousarray(shapes)
        stage = Table([fields], STAGE)
        _describe(plan.records, stage.records, image_table(images), starts, shapes, out)
        return out


class GnfEngine(Engine):
    def __init__(self, cascade: Cascade) -> None:
        super().__init__(cascade, cascade.stages)

    def _align(self, images: Array, fit: Fit) -> None:
        _align(self.plan.records, self.stages.records, images, fit.shapes, fit.verdicts)


def gnf_engine(cascade: Cascade) -> Engine | Cascade:
    """Descriptors that have no kernel run on numpy."""
    compiled = all(type(stage.encoder.descriptor) is Orientations for stage in cascade.stages)
    return GnfEngine(cascade) if compiled else cascade


@helper
def row(array: Any, index: int, dtype: Any) -> Any:
    return pointer(np.int64(array.ctypes.data) + index * array.strides[0], dtype)


@helper
def pyramid_for(plan: Any, image: Any, start: Any, work: Any) -> Any:
    centre, axis = fit_frame(pointer(plan.mean, np.complex128), start, plan.landmarks)
    return build(image, centre, axis, plan.reach, plan.zoom, work.patch)


@kernel
def _align(plans: Array, stages: Array, images: Array, shapes: Array, verdicts: Array) -> Array:
    plan, judged = plans[0], verdicts.shape[1] > 0
    memory = np.empty(plan.bytes, np.uint8)
    work, mean, count = carve(memory, plan), pointer(plan.mean, np.complex128), plan.landmarks
    for face in range(len(shapes)):
        shape = row(shapes, face, np.complex128)
        pyramid = pyramid_for(plan, row(images, face, np.int64), shape, work)
        for index in range(len(stages) - judged):
            frame = encode(stages[index], pyramid, mean, shape, count, work)
            regress(stages[index], work)
            expand(stages[index], work)
            move(frame, count, work, shape)
        if judged:
            judge(stages[-1], pyramid, mean, shape, count, work, row(verdicts, face, np.float32))
    return memory  # numba frees an array after its last use, and pointers do not count as one


@kernel
def _describe(
    plans: Array, stages: Array, images: Array, starts: Array, shapes: Array, out: Array
) -> Array:
    plan = plans[0]
    memory = np.empty(plan.bytes, np.uint8)
    work, mean, count = carve(memory, plan), pointer(plan.mean, np.complex128), plan.landmarks
    for face in range(len(shapes)):
        start = row(starts, face, np.complex128)
        pyramid = pyramid_for(plan, row(images, face, np.int64), start, work)
        frame = localise(mean, row(shapes, face, np.complex128), count, work.local)
        describe(pyramid, frame, work.local, stages[0], work.canvas, work.described)
        target = row(out, face, np.uint8)
        for index in range(stages[0].watched * stages[0].pitch):
            target[index] = at(work.described, index)[0]
    return memory
