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
    """`forests` score the domains' estimates. A domain descends on its `own_forests`, which all
    read the same pixels. If there are none, it descends on `forests` too, as in the paper."""

    forests: LocalForests
    regressors: Array  # (K, features, 2L) each domain's descent (Eq. 4), in the shape's frame
    regressor_scale: Array  # (K, 2L)
    regressor_bias: Array  # (K, 2L)
    scorer: Array  # what each feature of `forests` adds to its landmark's visibility score
    composer: Composer
    own_forests: tuple[LocalForests, ...] = ()

    def __post_init__(self) -> None:
        first, landmarks = self.forests_of(0), len(self.forests.nodes)
        expect("regressors", self.regressors, "int8", None, first.features, 2 * landmarks)
        domains = len(self.regressors)
        expect("regressor_scale", self.regressor_scale, "float32", domains, 2 * landmarks)
        expect("regressor_bias", self.regressor_bias, "float32", domains, 2 * landmarks)
        expect("scorer", self.scorer, "int16", self.forests.features)
        self.composer.expect_sizes(domains * landmarks, domains)
        require(domains * landmarks * SURE * 128 < 2**31, "too many domains times landmarks")
        require(len(self.own_forests) in (0, domains), "not every domain has its own forests")
        for own in self.own_forests:
            expect("own_forests", own.nodes, "int16", landmarks, *first.nodes.shape[1:])
            alike = np.array_equal(own.pixels.offsets, first.pixels.offsets)
            require(alike and own.pixels.zoom == first.pixels.zoom, "domains read other pixels")

    def forests_of(self, domain: int) -> LocalForests:
        return self.own_forests[domain] if self.own_forests else self.forests

    def descend(self, pyramid: Pyramid, mean: Array, shapes: Array, domains: Array) -> Array:
        """Each domain's estimate, from one shape for all or from one shape each."""
        greys = describe(self.forests_of(0).pixels, [pyramid] * len(shapes), mean, shapes)
        features = [self.forests_of(k)(greys[None, i % len(greys)]) for i, k in enumerate(domains)]
        rows = self.regressors[domains[:, None], np.reshape(features, (len(domains), -1))]
        steps = rows.sum(1, dtype=np.float32) * self.regressor_scale[domains]
        steps += self.regressor_bias[domains]
        return shapes + fit_frame(mean, shapes)[1] * as_complex(steps.reshape(len(domains), -1, 2))

    def scores(self, pyramid: Pyramid, mean: Array, estimates: Array) -> Array:
        """How surely each landmark of each estimate shows where it is put."""
        greys = describe(self.forests.pixels, [pyramid] * len(estimates), mean, estimates)
        return np.clip(self.scorer[self.forests(greys)].sum(2), 0, SURE)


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
            estimates = stage.descend(pyramid, self.mean, shapes, live)
            if len(live) > 1:
                scores = np.zeros((self.domains, len(self.mean)))
                scores[live] = stage.scores(pyramid, self.mean, estimates)
                composition = stage.composer(scores.reshape(1, -1), allowed[None])[0]
            shapes = composition[None, live] @ estimates
        return shapes[0], composition
