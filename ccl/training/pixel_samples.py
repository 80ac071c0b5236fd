"""Samples for the three things that a stage of `ccl_paper` learns in turn."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from nforest.runtime.frames import as_complex, fit_frame
from nforest.runtime.records import Array
from nforest.training import (
    Batch,
    Key,
    KeyedRandom,
    SampleSource,
    Scenes,
    StageSampler,
    StageSettings,
    in_frame,
)

from ..native import binary_features
from ..runtime.local_features import SUBPIXELS, LocalForests, Pixels
from ..runtime.pixel import SURE, PixelCascade
from . import ridge
from .domains import Partition

_NEAR = 0.3  # of the radius: an estimate this near its landmark should score as visible


class PixelSampler(StageSampler):
    """`forests`, `regressors` and `scorer` are set as they are learned."""

    cascade: Any
    forests: LocalForests
    regressors: list[tuple[Array, Array]]
    scorer: Array

    def __init__(
        self, source: SampleSource, cascade: PixelCascade, spec: StageSettings, partition: Partition
    ) -> None:
        settings: Any = source.plan.model
        self._partition, self._visibility = partition, settings.visibility
        self._followed = settings.followed
        turn, distance = np.random.default_rng(len(cascade.stages)).random((2, settings.pixels))
        places = settings.radius * distance**0.75 * np.exp(2j * np.pi * turn) * SUBPIXELS
        self.pixels = Pixels(spec.zoom, np.rint([places.real, places.imag]).astype(np.int32))
        super().__init__(source, cascade, self.pixels)
        self.radius = settings.radius / spec.zoom
        self._means = torch.from_numpy(as_complex(cascade.domain_means)).to(self.mean)

    def _begin(self, key: Key, count: int) -> tuple[Scenes, Tensor, Tensor]:
        """Scenes, the shapes (N, K or 1, L) that the domains descend from, and the last weights."""
        scenes = self.scenes(key, count)
        shapes, composition = self.estimates(key, scenes)
        return scenes, shapes[:, None] if self.cascade.stages else self._starts(scenes), composition

    def _starts(self, scenes: Scenes) -> Tensor:
        centres, axes = fit_frame(self.mean, scenes.starts)
        return centres[:, None] + axes[:, None] * self._means

    def for_regressors(self, key: Key, count: int) -> Batch:
        """Patches, and the domain whose regressor learns from each.

        That is the face's own or, for a share of them, one drawn from the last composition. A
        regressor that knew only its own faces would drag the others that it is given their way.
        """
        scenes, shapes, composition = self._begin(key, count)
        domain, random = self._partition(scenes), KeyedRandom((*key, 5), count, shapes.device)
        if self.cascade.stages:
            given = (composition.cumsum(1)[:, :-1] < random.uniform(0, 1, 1)).sum(1)
            domain = torch.where(random.chance(self._followed), given, domain)
        own = shapes[torch.arange(count), domain % shapes.shape[1]]
        return self._patches(scenes, own) | {"domain": domain}

    def negatives(self, key: Key, count: int) -> Batch:
        """Patches round any domain's start, moved by up to two radii. Most miss their landmarks."""
        scenes, random = self.scenes(key, count), KeyedRandom((*key, 5), count, self.mean.device)
        shapes = self._starts(scenes)[torch.arange(count), random.index(len(self._means))]
        shift = torch.polar(random.uniform(0, 2 * self.radius, 1), random.uniform(0, 2 * np.pi, 1))
        return self._patches(scenes, shapes + shift * fit_frame(self.mean, shapes)[1])

    def _patches(self, scenes: Scenes, shapes: Tensor) -> Batch:
        frame = in_frame(self.mean, shapes, scenes)
        offsets = frame["target"] - frame["local"]
        return {
            "greys": self.frozen.describe(scenes, shapes, self.pixels),
            "offsets": offsets,
            "visible": (scenes.visible != 0) & (offsets.norm(dim=2) < self.radius),
        }

    def _features(self, scenes: Scenes, shapes: Tensor, wanted: Tensor) -> Array:
        """(n, L, T) features of the shapes (N, S, L) that are `wanted` (N, S)."""
        greys = self.frozen.describe(
            scenes, shapes.masked_fill(~wanted[..., None], torch.nan), self.pixels
        )
        return binary_features(self.forests, greys[wanted].cpu().numpy())

    def _estimates(self, scenes: Scenes, shapes: Tensor) -> Tensor:
        """(N, K, L), every domain's."""
        features = self._features(scenes, shapes, torch.ones_like(shapes[..., 0], dtype=torch.bool))
        features = features.reshape(*shapes.shape[:2], -1)
        steps = [
            ridge.predict(features[:, domain % shapes.shape[1]], weights)[:, : len(bias)] + bias
            for domain, (weights, bias) in enumerate(self.regressors)
        ]
        moves = torch.from_numpy(
            as_complex(np.stack(steps, 1).reshape(len(shapes), len(steps), -1, 2))
        )
        return shapes + fit_frame(self.mean, shapes)[1] * moves.to(shapes)

    def for_scorer(self, key: Key, count: int) -> Batch:
        """Features at one allowed domain's estimate, and whether each landmark shows there.

        Without visibility, the label is what plain LBF encodes: the way to the landmark, along x.
        """
        scenes, shapes, composition = self._begin(key, count)
        allowed = self.cascade.allowed(composition)
        choice = (
            KeyedRandom((*key, 6), count, shapes.device).uniform(1, 2, allowed.shape[1]) * allowed
        ).argmax(1)
        estimates = self._estimates(scenes, shapes)[torch.arange(count), choice]
        offsets = (scenes.truth - estimates) / fit_frame(self.mean, estimates)[1] / self.radius
        visible = (offsets.abs() < _NEAR) & (scenes.visible != 0)
        label = visible.float() if self._visibility else (offsets.real.clamp(-1, 1) + 1) / 2
        features = self._features(scenes, estimates[:, None], torch.ones_like(allowed[:, :1]))
        return {"features": torch.from_numpy(features), "label": label}

    def for_composer(self, key: Key, count: int) -> Batch:
        """The K x L scores (section 3.2), and each domain's residuals in box sizes."""
        scenes, shapes, composition = self._begin(key, count)
        allowed, estimates = self.cascade.allowed(composition), self._estimates(scenes, shapes)
        votes = self.scorer[self._features(scenes, estimates, allowed)].sum(2)
        scores = torch.zeros_like(estimates.real)
        scores[allowed] = torch.from_numpy(np.clip(votes, 0, SURE) / SURE).to(scores)
        return {
            "features": scores.flatten(1),
            "residuals": torch.view_as_real((estimates - scenes.truth[:, None]) / scenes.zoom),
            "weights": scenes.weights,
            "allowed": allowed,
            "domain": self._partition(scenes),
        }
