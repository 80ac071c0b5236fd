"""The paper's cascade (CCL, Eqs. 2 and 3), on pixel features."""

from dataclasses import dataclass

import numpy as np

from nforest.runtime.cascade.patch import Pyramid
from nforest.runtime.cascade.stage import describe
from nforest.runtime.frames import as_complex, fit_frame
from nforest.runtime.records import Array, expect, require, variant

from .composer import ComposedCascade, Composer
from .local_features import LocalForests

SURE = 1024  # the score of a landmark that is surely visible; scores are clipped to 0 to this


@dataclass(frozen=True, eq=False)
class PixelStage:
    forests: LocalForests
    regressors: Array  # (K, features, 2L) each domain's descent (Eq. 4), in the shape's frame
    regressor_scale: Array  # (K, 2L)
    regressor_bias: Array  # (K, 2L)
    scorer: Array  # (features,) what each adds to its landmark's visibility score
    composer: Composer

    def __post_init__(self) -> None:
        features, landmarks = self.forests.features, len(self.forests.nodes)
        expect("regressors", self.regressors, "int8", None, features, 2 * landmarks)
        domains = len(self.regressors)
        expect("regressor_scale", self.regressor_scale, "float32", domains, 2 * landmarks)
        expect("regressor_bias", self.regressor_bias, "float32", domains, 2 * landmarks)
        expect("scorer", self.scorer, "int16", features)
        self.composer.expect_sizes(domains * landmarks, domains)
        require(domains * landmarks * SURE * 128 < 2**31, "too many domains times landmarks")

    def features(self, pyramid: Pyramid, mean: Array, shapes: Array) -> Array:
        return self.forests(describe(self.forests.pixels, [pyramid] * len(shapes), mean, shapes))

    def descend(self, mean: Array, shapes: Array, features: Array, domains: Array) -> Array:
        """Each domain's estimate, from one shape for all or from one shape each."""
        rows = self.regressors[domains[:, None], features.reshape(len(features), -1)]
        steps = rows.sum(1, dtype=np.float32) * self.regressor_scale[domains]
        steps += self.regressor_bias[domains]
        return shapes + fit_frame(mean, shapes)[1] * as_complex(steps.reshape(len(domains), -1, 2))


@variant("ccl_paper")
@dataclass(frozen=True, eq=False)
class PixelCascade(ComposedCascade):
    stages: tuple[PixelStage, ...]
    domain_means: Array  # (K, L, 2) where each domain starts, in the starting shape's frame

    def __post_init__(self) -> None:
        super().__post_init__()
        expect("domain_means", self.domain_means, "float64", self.domains, len(self.mean), 2)
        for stage in self.stages:
            expect("regressors", stage.regressors, "int8", self.domains, None, 2 * len(self.mean))

    def align(self, pyramids: list[Pyramid], shapes: Array) -> tuple[Array, Array]:
        fits = [self._align_one(*face) for face in zip(pyramids, shapes, strict=True)]
        return np.array([fit[0] for fit in fits]), np.array([fit[1] for fit in fits], np.float32)

    def _align_one(self, pyramid: Pyramid, start: Array) -> tuple[Array, Array]:
        """Only the domains that are still allowed cost anything. The others score zero."""
        centre, axis = fit_frame(self.mean, start)
        shapes, composition = centre + axis * as_complex(self.domain_means), np.ones(self.domains)
        for stage in self.stages:
            allowed = self.allowed(composition)
            live = np.flatnonzero(allowed)
            estimates = stage.descend(
                self.mean, shapes, stage.features(pyramid, self.mean, shapes), live
            )
            if len(live) > 1:
                scores = np.zeros((self.domains, len(self.mean)))
                votes = stage.scorer[stage.features(pyramid, self.mean, estimates)]
                scores[live] = np.clip(votes.sum(2), 0, SURE)
                composition = stage.composer(scores.reshape(1, -1), allowed[None])[0]
            shapes = composition[None, live] @ estimates
        return shapes[0], composition
