"""Samples for the next stage: fresh scenes, passed through the frozen stages before it."""

import torch
from torch import Tensor

from ..runtime.cascade import Cascade
from ..runtime.descriptor import Descriptor
from ..runtime.descriptors import DESCRIPTORS
from ..runtime.frames import fit_frame
from .augment.dice import Dice
from .augment.scenes import Director, Scenes
from .moves import in_frame
from .pool import Batch, join
from .session import Session
from .settings import ModelSettings, StageSettings
from .viewer import Reached, images_of, to_array

_TEACHER_SHARE = 0.5


class StageSampler:
    def __init__(
        self,
        session: Session,
        cascade: Cascade,
        spec: StageSettings,
        like: Descriptor | None = None,
        settings: ModelSettings | None = None,
    ) -> None:
        """`like` is the descriptor of a stage that is being fine-tuned."""
        self.session, self.cascade, self.viewer = session, cascade, session.viewer(cascade)
        settings = settings or session.model
        zoom, cells = spec.zoom, spec.cells or settings.cells
        if like is not None:
            zoom, cells = like.zoom, getattr(like, "cells", cells)
        self.descriptor = DESCRIPTORS[settings.descriptor].source(zoom, cells)
        self.among: Tensor | None = None  # the examples to draw from, if not all
        self._zoom = min(session.director.bank.zoom, 2.4 * max(zoom, 20))
        self._reach = cascade.reach * (1.3 if zoom < 36 else 1.0)

    def scenes(self, key: tuple[int, ...], count: int, director: Director | None = None) -> Scenes:
        return (director or self.session.director).draw(
            key, count, self._zoom, self._reach, self.among
        )

    def reach(self, key: tuple[int, ...], scenes: Scenes) -> Reached:
        """Where the frozen stages leave each shape, made as wrong as on unseen photos.

        Stages do better on the photos that they learned from. So some shapes borrow a random
        share of another sample's error.
        """
        reached = self.viewer.run(scenes)
        if not self.cascade.stages:
            return reached
        dice = Dice((*key, 2), len(reached.shapes), reached.shapes.device)
        axes = fit_frame(self.session.mean, scenes.truth)[1]
        errors = ((reached.shapes - scenes.truth) / axes).roll(1, 0)
        errors = errors * (
            3 * errors.abs().mean(1).median() / errors.abs().mean(1, True)
        ).clamp_max(1)
        share = dice.uniform(-1, 1, 1) * dice.chance(self.session.augment.borrowed, 1)
        return reached._replace(shapes=reached.shapes + share * errors.nan_to_num() * axes)

    def draw(self, key: tuple[int, ...], count: int) -> Batch:
        scenes = self.scenes(key, count)
        reached = self.reach(key, scenes)
        if self.session.teacher is not None:
            centres, axes = fit_frame(self.session.mean, scenes.truth)
            posed = to_array(centres + axes * self.session.mean)
            taught = self.session.teacher.run(images_of(scenes), posed).shapes
            truth = torch.lerp(
                scenes.truth, torch.from_numpy(taught).to(scenes.truth), _TEACHER_SHARE
            )
            scenes = scenes._replace(truth=truth)
        return self.batch(scenes, reached)

    def batch(self, scenes: Scenes, reached: Reached) -> Batch:
        batch = in_frame(
            self.session.mean, reached.shapes, scenes.truth, scenes.weights, scenes.zoom
        )
        batch["described"] = self.viewer.describe(scenes, reached.shapes, self.descriptor)
        return batch

    def sample(self) -> Batch:
        """Enough samples to set up a stage. Every process gets the same ones."""
        return self.session.common_sample(self.draw, len(self.cascade.stages))

    def validation(self) -> Batch:
        """The validation photos as they are, from their own boxes. Guessed points weigh nothing."""
        scenes = self.session.validation_scenes(self.cascade)
        return join(self.batch(part, self.viewer.run(part)) for part in scenes)
