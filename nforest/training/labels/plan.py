"""Fit the settings to the data: how much there is, what varies in it, and how fine it is."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...runtime import limits
from ...runtime.frames import fit_frame
from ...runtime.records import Array
from ...runtime.spec import ModelSpec
from ..config.settings import AugmentSettings, DataSettings, ModelSettings, Settings, StageSettings
from .shapes import LabelledShapes

_VIEWS_PER_PHOTO = 1500  # a stage gains little from seeing one photo more often than this
_VIEWS_IF_REFINED = 950  # as the last word is then not the stages'
_FEWEST_STEPS = 400
_FINEST = 640.0  # pixels to a box size
_PIXELS_OF_ERROR = (2.0, 5.0)  # a stage works best on errors that span this much of its canvas
_ANY_POSE_TOLERANCE = 0.12  # a fit is good if it is on its animal, the right way round


@dataclass(frozen=True)
class Plan:
    """The settings of one model, as they suit its labels. Lengths are in box sizes."""

    model: ModelSettings
    augment: AugmentSettings
    data: DataSettings
    seed: int
    mean: Array  # (L,) complex
    offset: complex  # from a box's centre to the mean shape's
    reach: float  # of the runtime's patch, to each side
    zoom: float  # of the runtime's patch
    crop_zoom: float
    whole_photo: bool
    adapt_zoom: bool
    initial: ModelSpec | None  # the model being fine-tuned
    teacher: ModelSpec | None
    tolerance: float = 0.05  # the largest mean error of a good fit
    any_pose: bool = False  # the stages start at the specimen's own heading
    mobility: Array | None = None  # (L,) for `Limbs`, if points are to swing on their own

    def stage(self, index: int, error: float) -> StageSettings:
        """A stage's settings, given the validation error before it, in box sizes."""
        spec = self.model.stages[index]
        if not self.adapt_zoom:
            return spec
        if self.any_pose:  # the held-out frames of a video are too like the others to judge by
            return dataclasses.replace(spec, zoom=float(round(min(spec.zoom, self.zoom))))
        low, high = (pixels / max(error, 1e-6) for pixels in _PIXELS_OF_ERROR)
        zoom = max(8.0, min(float(np.clip(spec.zoom, low, high)), self.zoom, 512.0))
        return dataclasses.replace(spec, zoom=float(round(zoom)))

    def for_confidence(self, error: float) -> "Plan":
        """With the confidence head fitted to the validation error of the last stage."""
        if self.any_pose:
            return dataclasses.replace(self, tolerance=_ANY_POSE_TOLERANCE)
        if not self.adapt_zoom:
            return self
        zoom = float(np.clip(round(1 / error), self.model.judge.zoom, max(self.zoom, 48)))
        head = dataclasses.replace(self.model.judge, zoom=zoom)
        model = dataclasses.replace(self.model, judge=head)
        return dataclasses.replace(self, model=model, tolerance=min(self.tolerance, 3 * error))

    def for_model_file(self) -> dict[str, Any]:
        """The settings to record, which hold no paths."""
        model, augment = dataclasses.asdict(self.model), dataclasses.asdict(self.augment)
        del model["teacher"]
        tuned = bool(self.initial)
        return {"model": model, "augment": augment, "seed": self.seed, "fine_tuned": tuned}


def make_plan(
    settings: Settings,
    examples: LabelledShapes,
    whole_photo: bool,
    initial: ModelSpec | None,
    teacher: ModelSpec | None,
    any_pose: bool = False,
    refined: bool = False,
) -> Plan:
    model, augment, face = settings.model, settings.augment, examples.dataset.scheme.face
    (mean, offset), alone = examples.mean_shape(), whole_photo
    native = float(np.median(examples.sizes))
    farthest = abs((examples.shapes - offset).view(float)).max(1)
    if any_pose:
        farthest, whole_photo = abs(examples.shapes).max(1) + 0.1, False
    reach = float(np.clip(np.quantile(farthest, 0.99) + 0.2, 0.9, 6))
    zoom = max(spec.zoom for spec in model.stages)
    adapt_zoom = model.adapt and not initial and (whole_photo or not face)
    if adapt_zoom:
        zoom = max(min(native, _FINEST), 32.0)
    if (
        adapt_zoom and refined and not any_pose
    ):  # finer stages are slow to train, and it does their job
        model = dataclasses.replace(model, stages=model.stages[: settings.refiner.after])
    zoom = min(zoom, 0.999 * limits.PATCH_RADIUS / reach)
    if initial:
        mean, reach, zoom = initial.cascade.mean, initial.cascade.reach, initial.cascade.zoom
        specs = [
            StageSettings(stage.encoder.descriptor.zoom) for stage in initial.cascade.regressors
        ]
        model = dataclasses.replace(model, stages=specs)
        if initial.marks_hidden:
            augment = dataclasses.replace(augment, marks_hidden=True)
    if model.adapt:
        model = _adapt_model(model, examples, _VIEWS_IF_REFINED if refined else _VIEWS_PER_PHOTO)
        augment = _adapt_augment(augment, examples, mean, whole_photo)
        augment = _from_any_frame(augment) if any_pose else augment
    mobility = None
    if any_pose:
        offset = -complex(mean.real.min() + mean.real.max(), mean.imag.min() + mean.imag.max()) / 2
        mobility = augment.limbs * examples.mobility(mean) if augment.limbs else None
    crop_zoom = min(max(native, 48.0), 1.15 * zoom)
    groups, sizes = (model, augment, settings.data, settings.seed), (reach, float(zoom), crop_zoom)
    plan = Plan(*groups, mean, offset, *sizes, alone, adapt_zoom, initial, teacher)
    return dataclasses.replace(plan, any_pose=any_pose, mobility=mobility)


def _from_any_frame(augment: AugmentSettings) -> AugmentSettings:
    """Starts as wrong as a finder's, a tracker's, or the nearest of eight headings in a box."""
    return dataclasses.replace(
        augment,
        rotation=1.5 * augment.rotation,
        scale=2 * augment.scale,
        shift=2 * augment.shift,
        loose=augment.loose / 3,
        bend=2 * augment.bend,
    )


def _adapt_model(model: ModelSettings, examples: LabelledShapes, views: int) -> ModelSettings:
    """Few photos need few steps. Each of few landmarks must feed more of the units."""
    enough = max(_FEWEST_STEPS, views * len(examples) // model.batch)
    landmarks = examples.shapes.shape[1]
    sparsity = min(model.sparsity, max(1 - 3 / landmarks, 0.0))
    dropout = model.landmark_dropout * min(1.0, landmarks / 20)
    steps = min(model.steps, enough)
    return dataclasses.replace(model, steps=steps, sparsity=sparsity, landmark_dropout=dropout)


def _adapt_augment(
    augment: AugmentSettings, examples: LabelledShapes, mean: Array, whole_photo: bool
) -> AugmentSettings:
    """Photos of specimens come from no detector, and vary much as the labelled ones do."""
    if examples.dataset.scheme.face and not whole_photo:
        return augment
    centres, axes = fit_frame(mean, examples.shapes)
    gentle = dataclasses.replace(
        augment,
        occluded=augment.occluded / 3,
        blurred=augment.blurred / 2,
        bend=augment.bend / 2,
        starts=2 * augment.starts,
    )
    if not whole_photo:
        return gentle
    return dataclasses.replace(
        gentle,
        loose=0.0,
        rolled=0.0,
        rotation=float(np.clip(1.2 * np.angle(axes).std(), 0.05, 3.2)),
        scale=float(np.clip(np.log(abs(axes)).std(), 0.05, 0.3)),
        shift=float(np.clip(centres.std(), 0.03, 0.2)),
    )
