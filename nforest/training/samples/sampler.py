"""Samples for the next stage: augmented crops, passed through the frozen stages before it."""

import copy
import dataclasses
from typing import Any, Self

import torch
from torch import Tensor

from ...runtime.cascade.cascade import Cascade
from ...runtime.cascade.descriptor import Descriptor
from ...runtime.frames import fit_frame
from ..augment.crops import Scenes
from ..augment.random import Key, KeyedRandom
from .buffer import Batch, join
from .frozen import Estimates, in_frame
from .source import SampleSource

_TEACHER_SHARE = 0.5


class StageSampler:
    """Draws what the stage after those of `cascade` learns from, as `descriptor` sees it.

    A batch has `described`, the descriptors, and the fields of `in_frame`. Override `batch` to add
    to it. Set `among` to draw from some of the training examples only.
    """

    among: Tensor | None = None

    def __init__(self, source: SampleSource, cascade: Cascade, descriptor: Descriptor) -> None:
        self.source, self.cascade, self.descriptor = source, cascade, descriptor
        self.mean, self.frozen, self._augmenter = (
            source.mean,
            source.frozen(cascade),
            source.training,
        )
        self._zoom = min(source.training.crops.zoom, 2.4 * max(descriptor.zoom, 20))
        self._reach = cascade.reach * (1.3 if descriptor.zoom < 36 else 1.0)

    def held_out(self) -> Self:
        """The same sampler, on the validation photos."""
        other = copy.copy(self)
        other._augmenter, other.among = self.source.validation, None
        return other

    def alter(self, **settings: Any) -> None:
        """Augment the training crops with some other `augment` settings."""
        self._augmenter = copy.copy(self._augmenter)
        self._augmenter.settings = dataclasses.replace(self._augmenter.settings, **settings)

    def scenes(self, key: Key, count: int) -> Scenes:
        """`count` starts in augmented crops, at a resolution that suits the descriptor."""
        return self._augmenter.draw(key, count, self._zoom, self._reach, self.among)

    def estimates(self, key: Key, scenes: Scenes) -> Estimates:
        """Where the frozen stages leave each shape, made as wrong as on unseen photos.

        Stages do better on the photos that they learned from. So some shapes borrow a random
        share of another sample's error.
        """
        estimates = self.frozen.run(scenes)
        if not self.cascade.stages:
            return estimates
        random = KeyedRandom((*key, 2), len(scenes.truth), scenes.truth.device)
        axes = fit_frame(self.mean, scenes.truth)[1]
        errors = ((estimates.shapes - scenes.truth) / axes).roll(1, 0)
        lengths = errors.abs().mean(1, True)
        errors = errors * (3 * lengths.median() / lengths).clamp_max(1)
        share = random.uniform(-1, 1, 1) * random.chance(self.source.plan.augment.borrowed, 1)
        return estimates._replace(shapes=estimates.shapes + share * errors.nan_to_num() * axes)

    def draw(self, key: Key, count: int) -> Batch:
        """`count` training samples. A teacher's points are blended into their labels."""
        scenes = self.scenes(key, count)
        estimates = self.estimates(key, scenes)
        if teacher := self.source.teacher:
            mean = self.mean.new_tensor(teacher.cascade.mean)  # it knows no other start
            centres, axes = fit_frame(mean, scenes.truth)
            taught = teacher.run(scenes._replace(starts=centres + axes * mean)).shapes
            scenes = scenes._replace(truth=torch.lerp(scenes.truth, taught, _TEACHER_SHARE))
        return self.batch(scenes, estimates)

    def batch(self, scenes: Scenes, estimates: Estimates) -> Batch:
        """The samples for some crops, given where the frozen stages left their shapes."""
        described = self.frozen.describe(scenes, estimates.shapes, self.descriptor)
        return in_frame(self.mean, estimates.shapes, scenes) | {"described": described}

    def validation(self) -> Batch:
        """The validation photos as they are, from their own boxes. Guessed points weigh nothing."""
        scenes = self.source.unaltered.scenes(self.cascade)
        return join(self.batch(scene, self.frozen.run(scene)) for scene in scenes)
