"""Train and calibrate the confidence head, which says how far to trust a finished shape."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...runtime.cascade.cascade import Cascade
from ...runtime.cascade.doubt import BY_DEPARTURE, BY_ERROR, BY_MOVE, LEAST_EYES, Doubt
from ...runtime.frames import fit_frame
from ...runtime.records import Array
from ...runtime.spec import Calibration
from ..augment.crops import Scenes
from ..augment.random import Key, KeyedRandom
from ..augment.starts import with_decoys, with_turned_starts
from ..config.settings import ModelSettings
from ..labels.plan import Plan
from ..networks.losses import platt
from ..networks.regressor import Regressor, stored_descriptor
from ..samples.buffer import Batch, join
from ..samples.frozen import Estimates, FrozenStages
from ..samples.sampler import StageSampler
from .method import Method, Objective

_LOST = 0.3  # box sizes: the error of a shape that is on nothing, and the most that counts
# With `marks_hidden`: the share of crops with a patch, and the weights of visible and hidden
# points. Real hands are harder to see than patches, so a missed point costs double.
_COVERED, _MARKED = 0.5, (4, 8)
_REAL, _MOST_COPIES = 0.08, 3  # the share to add of photos whose labels hide a point, and of each
_DROPOUT = 3  # times the stages', for faces. Their few real failures are soon learned by heart
_GOOD_FACE = 0.08  # the largest mean error, as a share of the distance between the eyes
_DEPARTURE, _MOVE = 0.05, 0.01  # box sizes, as they usually are in a fit with about that error
_NO_VISIBILITY = (
    "init gives visibility and this model will not, as the labels hide no point: "
    "to keep it, train with augment.marks_hidden=true"
)


class ConfidenceSampler(StageSampler):
    """Adds boxes with nothing in them, and fits that are worse than on training photos."""

    tolerance: float  # the largest mean error of a good fit, in box sizes
    finished: FrozenStages | None = None  # once it has a head, which then scores each sample

    def scenes(self, key: Key, count: int) -> Scenes:
        scenes, plan = super().scenes(key, count), self.source.plan
        return (
            with_turned_starts(scenes, self.mean, plan.offset, (*key, 5))
            if plan.any_pose
            else scenes
        )

    def draw(self, key: Key, count: int) -> Batch:
        scenes, empty = with_decoys(self.scenes(key, count), self.mean, (*key, 3))
        shapes = self.frozen.run(scenes).shapes
        random = KeyedRandom((*key, 4), count, shapes.device)
        errors = (shapes - scenes.truth).roll(1, 0)
        errors = errors / errors.abs().mean(1, True).clamp_min(1e-6) * self.tolerance
        shapes = shapes + errors * scenes.zoom * random.uniform(0, 1.5, 1) * random.chance(0.15, 1)
        return self.batch(scenes, Estimates(shapes, scenes.weights), empty)

    def draw_as_in_use(self, key: Key, count: int) -> Batch:
        """The cascade's own fits, with few empty boxes."""
        scenes, empty = with_decoys(self.scenes(key, count), self.mean, (*key, 3), share=0.05)
        return self.batch(scenes, self.frozen.run(scenes), empty)

    def batch(self, scenes: Scenes, estimates: Estimates, empty: Tensor | None = None) -> Batch:
        empty = torch.zeros_like(scenes.owners, dtype=torch.bool) if empty is None else empty
        batch, shapes = super().batch(scenes, estimates), estimates.shapes
        seen = {name: batch[name] for name in ("described", "departure")}
        seen = {"scores": self.finished.scores(scenes)} if self.finished else seen
        sizes = fit_frame(self.mean, shapes)[1].abs()
        distances, labelled = (shapes - scenes.truth).abs(), scenes.weights >= 1
        mean = (distances * labelled).sum(1) / labelled.sum(1).clamp_min(1)
        return seen | {
            "good": ((mean < self._tolerances(scenes)) & ~empty).float(),
            "errors": torch.where(empty[:, None], _LOST, (distances / sizes).clamp(1e-4, _LOST)),
            "labelled": labelled.float(),
            "visible": torch.where(empty[:, None], torch.nan, scenes.visible),
        }

    def _tolerances(self, scenes: Scenes) -> Tensor | float:
        """In each crop's pixels. A face's goes by the distance between its eyes."""
        ends = self.source.shapes.dataset.scheme.normalisers.get("inter-ocular")
        if not ends:
            return self.tolerance * scenes.zoom
        eyes = (scenes.truth[:, ends[0]].mean(1) - scenes.truth[:, ends[1]].mean(1)).abs()
        return _GOOD_FACE * eyes.clamp_min(
            LEAST_EYES * fit_frame(self.mean, scenes.truth)[1].abs()[:, 0]
        )


def train_confidence_head(
    method: Method, cascade: Cascade, plan: Plan
) -> tuple[Cascade, Calibration]:
    """`plan` is the method's, with the head's settings fitted to the finished stages."""
    source = method.source
    eyes = source.shapes.dataset.scheme.normalisers.get("inter-ocular")
    spec, settings, results = (
        plan.model.judge,
        _compact(plan.model, bool(eyes)),
        1 + 2 * len(cascade.mean),
    )
    initial = plan.initial if plan.model.descriptor == settings.descriptor else None
    earlier = initial.cascade.confidence_head if initial else None
    descriptor = stored_descriptor(settings, spec, cascade.mean, earlier)
    sampler = ConfidenceSampler(source, cascade, descriptor)
    sampler.tolerance, marks = plan.tolerance, plan.augment.marks_hidden
    if marks and plan.augment.occluded:
        sampler.alter(occluded=_COVERED, occluders="lifelike")
        sampler.among = _favouring_hidden(source.training.crops.labelled.visible).to(source.device)
    sample, validation = source.common(sampler.draw, len(cascade.stages)), sampler.validation()
    typical = initial.calibration.error_gain.mean() if initial else sample["errors"].median()
    outputs = min(spec.outputs or 32, results)
    basis = nn.Parameter(torch.randn(outputs, results) / math.sqrt(outputs))
    head = Regressor(settings, spec, sampler.descriptor, sample, basis, earlier)
    loss = functools.partial(_loss, float(typical), _MARKED if marks else (2, 2))
    objective = Objective(loss, sampler.draw, validation)
    method.fit(head, "judge", spec, objective)
    doubt = None
    if eyes and cascade.variant == "gnf" and len(eyes[0]) == len(eyes[1]) == 1:
        borderline = np.log([_GOOD_FACE / float(typical), _DEPARTURE, _MOVE])
        doubt = Doubt((*eyes[0], *eyes[1]), float(borderline @ (BY_ERROR, BY_DEPARTURE, BY_MOVE)))
    cascade = dataclasses.replace(cascade, confidence_head=head.freeze(), doubt=doubt)
    held_out = sampler.held_out()
    held_out.finished = FrozenStages(cascade)
    hidden = marks or bool((source.shapes.visible == 0).any())
    if plan.initial and plan.initial.calibration.visibility and not hidden:
        method.trainer.log.say(_NO_VISIBILITY)
    altered = source.common(held_out.draw_as_in_use, 1000)
    return cascade, calibrate(held_out.validation(), altered, hidden)


def _favouring_hidden(visible: Array) -> Tensor:
    """Rows to draw from. Real coverings teach more than drawn ones, so rare ones are repeated."""
    covered = np.flatnonzero((visible == 0).any(1))
    copies = min(int(_REAL * len(visible) / max(len(covered), 1)), _MOST_COPIES)
    return torch.from_numpy(np.r_[np.arange(len(visible)), np.tile(covered, copies)])


def _compact(model: ModelSettings, face: bool) -> ModelSettings:
    """The head is a compact regressor, whatever form the stages take."""
    form: dict[str, Any] = {"descriptor": "orientations", "truncation": "blocks"}
    form |= {"depth": 3, "trees": 64} if model.leaves == "constant" else {}
    form |= {"landmark_dropout": min(_DROPOUT * model.landmark_dropout, 0.5)} if face else {}
    return dataclasses.replace(
        model, **form, regressor="forest", leaves="learned", linear=True, anneal=True
    )


def _loss(typical: float, weights: tuple[int, int], head: Regressor, batch: Batch) -> Tensor:
    """Errors are taken as exponential, whose likelihood is highest at their mean."""
    good, log_errors, seen = head(batch).float().split([1, *[batch["errors"].shape[1]] * 2], dim=1)
    log_errors = log_errors.clamp_min(-5)
    surprise = batch["errors"] / typical * torch.exp(-log_errors) + log_errors
    entropy, visible = functional.binary_cross_entropy_with_logits, batch["visible"]
    known = weights[0] * (visible == 1).float() + weights[1] * (visible == 0).float()
    return (
        entropy(good[:, 0], batch["good"])
        + 2 * (surprise * batch["labelled"]).mean()
        + entropy(seen, visible.nan_to_num(), known)
    )


def calibrate(plain: Batch, altered: Batch, hidden: bool) -> Calibration:
    """Fit to the `scores` on validation photos: as they are, and `altered` so that some fits
    fail. `hidden` says whether the labels had hidden points."""
    mixed = join([plain, altered])
    slope, intercept = platt(mixed["scores"][:, 0], mixed["good"])
    expected = plain["scores"][:, 1 : 1 + plain["errors"].shape[1]].exp() * plain["labelled"]
    found = plain["errors"] * plain["labelled"]
    overall, prior = found.sum() / expected.sum(), 30 * expected.mean()
    gains = (found.sum(0) + prior * overall) / (expected.sum(0) + prior)
    return Calibration(slope, intercept, gains.cpu().numpy().astype(np.float32), hidden)
