"""The two papers joined: domain regressors on GNF's units, composed by CCL's QP."""

import functools
from dataclasses import dataclass

import numpy as np

from nforest.runtime.cascade.patch import Pyramid
from nforest.runtime.cascade.stage import POSE, Stage, moved
from nforest.runtime.records import Array, expect, variant

from .composer import ComposedCascade, Composer


@dataclass(frozen=True, eq=False)
class JoinedStage:
    """Domain k's outputs are the shared stage's, plus a linear map of its units."""

    shared: Stage
    experts: Array  # (K, O, U)
    expert_scale: Array  # (K, O)
    expert_bias: Array  # (K, O)
    composer: Composer

    def __post_init__(self) -> None:
        expect("experts", self.experts, "int8", None, *self.shared.linear.shape)
        expect("expert_scale", self.expert_scale, "float32", *self.experts.shape[:2])
        expect("expert_bias", self.expert_bias, "float32", *self.experts.shape[:2])
        self.composer.expect_sizes(self.experts.shape[2], len(self.experts))

    @functools.cached_property
    def _floats(self) -> Array:
        return self.experts.astype(np.float32) * self.expert_scale[..., None]

    def moves(self, units: Array, composition: Array) -> Array:
        outputs = self.shared.outputs(units)
        for domain in np.flatnonzero(composition.any(0)):
            own = units @ self._floats[domain].T + self.expert_bias[domain]
            outputs += composition[:, domain, None] * own
        return self.shared.expand(outputs)


@variant("ccl")
@dataclass(frozen=True, eq=False)
class JoinedCascade(ComposedCascade):
    stages: tuple[JoinedStage, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        for stage in self.stages:
            stage.shared.expect_sizes(len(self.mean), POSE + 2 * len(self.mean))
            expect("experts", stage.experts, "int8", self.domains, None, None)

    @property
    def regressors(self) -> list[Stage]:
        return [stage.shared for stage in self.stages]

    def align(self, pyramids: list[Pyramid], shapes: Array) -> tuple[Array, Array]:
        composition = np.ones((len(shapes), self.domains), np.float32)
        for stage in self.stages:
            units = stage.shared.encoder(pyramids, self.mean, shapes)
            composition = stage.composer(units, self.allowed(composition)).astype(np.float32)
            shapes = moved(self.mean, shapes, stage.moves(units, composition))
        return shapes, composition
