"""The twin of `runtime.joined`."""

from typing import Any

import numpy as np

from nforest.kernels.engine import Engine, pyramid_for, row
from nforest.kernels.jit import helper, kernel
from nforest.kernels.pointers import Table, at, padded, pointer, record_type
from nforest.kernels.products import dot
from nforest.kernels.stage import carve, encode, expand, judge, move, regress
from nforest.runtime.cascade import Fit
from nforest.runtime.records import Array

from ..runtime.joined import JoinedCascade
from .simplex import compose, composer_table, scratch_length

_EXPERTS = record_type("weights scale bias exclusion")


class JoinedEngine(Engine):
    def __init__(self, cascade: JoinedCascade) -> None:
        stages = cascade.stages
        sizes = [scratch_length(cascade.domains), *(len(s.composer.forest.splits) for s in stages)]
        super().__init__(cascade, [stage.shared for stage in stages], max(sizes))
        self._composers = composer_table([stage.composer for stage in stages])
        rows = [
            {"weights": padded(s.experts), "scale": s.expert_scale, "bias": s.expert_bias}
            | {"exclusion": cascade.exclusion}
            for s in stages
        ]
        self._experts = Table(rows, _EXPERTS)

    def _align(self, images: Array, fit: Fit) -> None:
        tables = (self.plan, self.stages, self._experts, self._composers)
        _align(*(table.records for table in tables), images, *fit)


@helper
def _add_experts(stage: Any, experts: Any, composition: Any, domains: int, work: Any) -> None:
    weights = pointer(experts.weights, np.int8)
    scale, bias = pointer(experts.scale, np.float32), pointer(experts.bias, np.float32)
    for domain in range(domains):
        if composition[domain] > 0:
            for output in range(stage.outputs):
                index = domain * stage.outputs + output
                product = dot(at(weights, index * stage.features), work.units, stage.features)
                work.outputs[output] += composition[domain] * (product * scale[index] + bias[index])


@kernel
def _align(
    plans: Array,
    stages: Array,
    experts: Array,
    composers: Array,
    images: Array,
    shapes: Array,
    verdicts: Array,
    compositions: Array,
) -> Array:
    plan, domains = plans[0], compositions.shape[1]
    memory = np.empty(plan.bytes, np.uint8)
    work, mean, count = carve(memory, plan), pointer(plan.mean, np.complex128), plan.landmarks
    allowed, scratch = pointer(work.reduced, np.uint8), pointer(work.sums, np.float64)
    for face in range(len(shapes)):
        shape, weights = row(shapes, face, np.complex128), row(compositions, face, np.float32)
        pyramid = pyramid_for(plan, row(images, face, np.int64), shape, work)
        for index in range(len(experts)):
            frame = encode(stages[index], pyramid, mean, shape, count, work)
            for domain in range(domains):
                allowed[domain] = index == 0 or not experts[index].exclusion or weights[domain] > 0
            compose(composers[index], work.units, domains, allowed, work.reached, scratch, weights)
            regress(stages[index], work)
            _add_experts(stages[index], experts[index], weights, domains, work)
            expand(stages[index], work)
            move(frame, count, work, shape)
        if verdicts.shape[1]:
            judge(stages[-1], pyramid, mean, shape, count, work, row(verdicts, face, np.float32))
    return memory
