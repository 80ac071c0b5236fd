"""Samples for the three things that a stage of `ccl_paper` learns in turn."""

from typing import Any, NamedTuple, cast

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
)

from ..native import binary_features
from ..runtime.local_features import SUBPIXELS, LocalForests, Pixels
from ..runtime.pixel import SURE, PixelCascade
from . import ridge
from .domains import Partition
from .settings import PixelSettings

_NEAR = 0.3  # of the radius: an estimate this near its landmark should score as visible
_CLOSER = 1.5  # the zoom at which estimates are scored, as a multiple of the stage's


def pixels_at(zoom: float, settings: Any, seed: int) -> Pixels:
    """Random places within the radius, which lie thicker near the landmark."""
    turn, distance = np.random.default_rng(seed).random((2, settings.pixels))
    places = settings.radius * distance**0.75 * np.exp(2j * np.pi * turn) * SUBPIXELS
    return Pixels(zoom, np.rint([places.real, places.imag]).astype(np.int32))


class Descent(NamedTuple):
    """A domain's forests, and its regressor on their features."""

    forests: LocalForests
    weights: Array
    bias: Array


class PixelSampler(StageSampler):
    """The domains descend on `pixels`, and their estimates are scored on `scored_pixels`.

    `descents`, and then the `forests` and `scorer` that score, are set as they are learned.
    """

    cascade: Any
    descents: list[Descent]
    forests: LocalForests
    scorer: Array

    def __init__(
        self, source: SampleSource, cascade: PixelCascade, spec: StageSettings, partition: Partition
    ) -> None:
        self._partition, self._settings = partition, cast(PixelSettings, source.plan.model)
        self.pixels = self.scored_pixels = pixels_at(spec.zoom, self._settings, len(cascade.stages))
        if self._settings.separate:
            zoom = max(spec.zoom, min(_CLOSER * spec.zoom, cascade.zoom))
            self.scored_pixels = pixels_at(zoom, self._settings, 100 + len(cascade.stages))
        super().__init__(source, cascade, self.pixels)
        self.radius = self._settings.radius / spec.zoom
        self._means = torch.from_numpy(as_complex(cascade.domain_means)).to(self.mean)

    def _begin(self, key: Key, count: int) -> tuple[Scenes, Tensor, Tensor]:
        """Scenes, the shapes (N, K or 1, L) that the domains descend from, and the last weights."""
        scenes = self.scenes(key, count)
        shapes, composition = self.estimates(key, scenes)
        return scenes, shapes[:, None] if self.cascade.stages else self._starts(scenes), composition

    def _starts(self, scenes: Scenes) -> Tensor:
        centres, axes = fit_frame(self.mean, scenes.starts)
        return centres[:, None] + axes[:, None] * self._means

    def _taught(self, key: Key, scenes: Scenes, composition: Tensor) -> Tensor:
        """(N, overlap) the domains that each sample teaches, and -1 for none.

        They are the face's own and its neighbours or, for a share of the samples, those with most
        weight in the last composition. A regressor that knew only its own faces would drag the
        others that it is given their way.
        """
        nearest = self._partition.nearest(scenes, self._settings.overlap)
        if not self.cascade.stages:
            return nearest
        weights, given = composition.topk(nearest.shape[1])
        random = KeyedRandom((*key, 5), len(given), given.device)
        followed = random.chance(self._settings.followed, 1)
        return torch.where(followed, given.masked_fill(weights == 0, -1), nearest)

    def for_regressors(self, key: Key, count: int) -> Batch:
        """Patches, and the `domains` whose regressors learn from each.

        In the first stage each domain has its own start, so a patch teaches only one.
        """
        scenes, shapes, composition = self._begin(key, count)
        domains = self._taught(key, scenes, composition)
        if self.cascade.stages:
            domains = domains[:, None]
        else:
            shapes, domains = shapes[torch.arange(count)[:, None], domains], domains[..., None]
        return self._patches(scenes, shapes, self.pixels, self.radius) | {"domains": domains}

    def negatives(self, key: Key, count: int) -> Batch:
        """Patches round any domain's start, moved by up to two radii. Most miss their landmarks."""
        scenes, random = self.scenes(key, count), KeyedRandom((*key, 5), count, self.mean.device)
        shapes = self._starts(scenes)[torch.arange(count), random.index(len(self._means))]
        shift = torch.polar(random.uniform(0, 2 * self.radius, 1), random.uniform(0, 2 * np.pi, 1))
        shapes = shapes + shift * fit_frame(self.mean, shapes)[1]
        reach = self.radius * (_NEAR if self._settings.separate else 1)
        return self._patches(scenes, shapes[:, None], self.scored_pixels, reach)

    def _patches(self, scenes: Scenes, shapes: Tensor, pixels: Pixels, reach: float) -> Batch:
        """(N, S, L, ...) for the shapes (N, S, L). A landmark beyond `reach` is hidden."""
        offsets = (scenes.truth[:, None] - shapes) / fit_frame(self.mean, shapes)[1]
        return {
            "greys": self.frozen.describe(scenes, shapes, pixels),
            "offsets": torch.view_as_real(offsets),
            "visible": (scenes.visible[:, None] != 0) & (offsets.abs() < reach),
        }

    def _estimates(self, scenes: Scenes, shapes: Tensor, wanted: Tensor) -> Tensor:
        """(N, K, L), from shapes (N, K or 1, L). A domain that is not `wanted` stays there."""
        read = shapes.masked_fill(~wanted[..., None], torch.nan) if shapes.shape[1] > 1 else shapes
        greys = self.frozen.describe(scenes, read, self.pixels).numpy()
        steps = np.zeros((*wanted.shape, 2 * len(self.mean)), np.float32)
        for domain, (forests, weights, bias) in enumerate(self.descents):
            if len(rows := np.flatnonzero(wanted[:, domain])):
                features = binary_features(forests, greys[rows, domain % greys.shape[1]])
                sums = ridge.predict(features.reshape(len(rows), -1), weights)
                steps[rows, domain] = sums[:, : len(bias)] + bias
        return shapes + fit_frame(self.mean, shapes)[1] * torch.from_numpy(steps.view(np.complex64))

    def for_scorer(self, key: Key, count: int) -> Batch:
        """Patches at two estimates of each face: its likeliest domain's, and any allowed one's."""
        scenes, shapes, composition = self._begin(key, count)
        allowed = self.cascade.allowed(composition)
        luck = KeyedRandom((*key, 6), count, shapes.device).uniform(1, 2, allowed.shape[1])
        likeliest = composition.argmax(1) if self.cascade.stages else self._partition(scenes)
        chosen = torch.stack([likeliest, (luck * allowed).argmax(1)], 1)
        wanted = torch.zeros_like(allowed).scatter(1, chosen, True)
        estimates = self._estimates(scenes, shapes, wanted)[torch.arange(count)[:, None], chosen]
        return self._patches(scenes, estimates, self.scored_pixels, _NEAR * self.radius)

    def for_composer(self, key: Key, count: int) -> Batch:
        """The K x L scores (section 3.2), and each domain's residuals in box sizes."""
        scenes, shapes, composition = self._begin(key, count)
        allowed = self.cascade.allowed(composition)
        # A grown forest's splits weigh every domain, even those that a sample has excluded.
        estimates = self._estimates(scenes, shapes, allowed | self._settings.grown)
        scored = estimates.masked_fill(~allowed[..., None], torch.nan)
        greys = self.frozen.describe(scenes, scored, self.scored_pixels)[allowed].numpy()
        votes = self.scorer.take(binary_features(self.forests, greys)).sum(2)
        scores = torch.zeros_like(estimates.real)
        scores[allowed] = torch.from_numpy(np.clip(votes, 0, SURE) / SURE).to(scores)
        return {
            "features": scores.flatten(1),
            "residuals": torch.view_as_real((estimates - scenes.truth[:, None]) / scenes.zoom),
            "weights": scenes.weights,
            "allowed": allowed,
            "domain": self._partition(scenes),
        }
