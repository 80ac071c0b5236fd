"""The frozen composition estimator f of CCL's Eq. 3, and what both kinds of cascade share."""

from dataclasses import dataclass

import numpy as np

from nforest.runtime import limits
from nforest.runtime.cascade.cascade import Cascade
from nforest.runtime.forest import GreedyForest
from nforest.runtime.records import Array, require

from .simplex import solve, trimmed


@dataclass(frozen=True, eq=False)
class Composer:
    """A forest whose leaves hold K x K Gram matrices for the QP or, as a baseline, K logits."""

    forest: GreedyForest
    quadratic: bool

    def expect_sizes(self, features: int, domains: int) -> None:
        forest = self.forest
        width = domains * domains if self.quadratic else domains
        fits = (
            forest.in_features == features
            and forest.leaves.shape[2] == forest.out_features == width
        )
        require(fits, f"a composer does not fit {domains} domains and {features} features")
        typed = forest.splits.dtype == np.int8 and forest.leaves.dtype == np.float32
        require(typed, "a composer needs int8 splits and float32 leaves")

    def __call__(self, features: Array, allowed: Array) -> Array:
        """(N, K) compositions."""
        sums, domains = self.forest(features).astype(np.float64), allowed.shape[1]
        if self.quadratic:
            grams = sums.reshape(-1, domains, domains)
            return trimmed(
                np.array([solve(*problem) for problem in zip(grams, allowed, strict=True)])
            )
        logits = np.where(allowed, sums, -np.inf)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return trimmed(odds / odds.sum(1, keepdims=True))


@dataclass(frozen=True, eq=False)
class ComposedCascade(Cascade):
    """With `exclusion`, a domain that gets no weight is left out of all later stages."""

    domain_count: int
    exclusion: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.domain_count <= limits.DOMAINS, f"it needs 1 to {limits.DOMAINS} domains")

    @property
    def domains(self) -> int:
        return self.domain_count

    def allowed(self, composition: Array) -> Array:
        return (composition > 0) | (not self.exclusion)
