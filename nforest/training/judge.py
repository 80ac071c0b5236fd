"""Train the judge, which looks at a finished shape and says how far to trust it."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..runtime.blueprint import Calibration
from ..runtime.cascade import Cascade
from ..runtime.frames import fit_frame
from ..runtime.stage import Stage
from .augment.decoys import with_decoys
from .augment.dice import Dice
from .augment.scenes import Scenes
from .pool import Batch, join
from .regressor import Regressor
from .sampling import StageSampler
from .schedule import build_encoder, train_regressor
from .session import Session
from .viewer import Reached

_LOST = 0.3  # box sizes: the error of a shape that is on nothing, and the most that counts


class JudgeSampler(StageSampler):
    """Adds boxes with nothing in them, and fits that are worse than on training photos."""

    def draw(self, key: tuple[int, ...], count: int) -> Batch:
        scenes, empty = with_decoys(self.scenes(key, count), self.session.mean, (*key, 3))
        shapes = self.viewer.run(scenes).shapes
        dice = Dice((*key, 4), count, shapes.device)
        errors = (shapes - scenes.truth).roll(1, 0)
        errors = errors / errors.abs().mean(1, True).clamp_min(1e-6) * self.session.tolerance
        shapes = shapes + errors * scenes.zoom * dice.uniform(0, 1.5, 1) * dice.chance(0.15, 1)
        return self.judged(scenes, shapes, empty)

    def judged(self, scenes: Scenes, shapes: Tensor, empty: Tensor) -> Batch:
        batch = self.batch(scenes, Reached(shapes, scenes.weights))
        sizes = fit_frame(self.session.mean, shapes)[1].abs()
        distances = (shapes - scenes.truth).abs()
        labelled = scenes.weights >= 1
        mean = (distances * labelled).sum(1) / labelled.sum(1).clamp_min(1)
        good = (mean < self.session.tolerances(scenes)) & ~empty
        errors = torch.where(empty[:, None], _LOST, (distances / sizes).clamp(1e-4, _LOST))
        return {
            "described": batch["described"],
            "departure": batch["departure"],
            "good": good.float(),
            "errors": errors,
            "labelled": labelled.float(),
            "visible": torch.where(empty[:, None], torch.nan, scenes.visible),
        }


def train_judge(session: Session, cascade: Cascade) -> tuple[Stage, Calibration]:
    spec, landmarks = session.model.judge, len(cascade.mean)
    settings = session.judge_settings()
    earlier = session.initial.cascade.judge if session.initial else None
    earlier = earlier if session.model.descriptor == "orientations" else None
    sampler = JudgeSampler(
        session, cascade, spec, earlier.encoder.descriptor if earlier else None, settings
    )
    sample = sampler.sample()
    typical = float(sample["errors"].median())
    outputs = min(spec.outputs or 32, 1 + 2 * landmarks)
    basis = nn.Parameter(torch.randn(outputs, 1 + 2 * landmarks) / math.sqrt(outputs))
    encoder = build_encoder(settings, spec, sampler.descriptor, sample, earlier)
    regressor = Regressor(encoder, basis, max(1, round(settings.trees * spec.width)), settings)
    if earlier and session.initial:
        regressor.thaw(earlier, sample)
        regressor.basis = nn.Parameter(regressor.basis)
        typical = float(session.initial.calibration.error_gain.mean())

    def loss(batch: Batch) -> Tensor:
        return _loss(regressor(batch), batch, typical)

    train_regressor(
        session, "judge", regressor, spec, sampler.draw, loss, thawed=earlier is not None
    )
    regressor.eval().to(session.device).forest.anneal(1.0)
    return regressor.freeze(), _calibrate(session, sampler, regressor)


def _loss(verdicts: Tensor, batch: Batch, typical: float) -> Tensor:
    """Errors are taken as exponential, whose likelihood is highest at their mean."""
    good, log_errors, seen = verdicts.split([1, *[batch["errors"].shape[1]] * 2], dim=1)
    log_errors = log_errors.clamp_min(-5)
    surprise = batch["errors"] / typical * torch.exp(-log_errors) + log_errors
    known = batch["visible"].isfinite().float()
    return (
        functional.binary_cross_entropy_with_logits(good[:, 0], batch["good"])
        + 2 * (surprise * batch["labelled"]).mean()
        + 2
        * functional.binary_cross_entropy_with_logits(seen, batch["visible"].nan_to_num(), known)
    )


@torch.no_grad()
def _calibrate(session: Session, sampler: JudgeSampler, regressor: Regressor) -> Calibration:
    """Fit on validation photos: as they are, and augmented so that some fits fail."""

    def verdicts(batch: Batch) -> Batch:
        return {k: v for k, v in batch.items() if k != "described"} | {"verdicts": regressor(batch)}

    def unaltered(scenes: Scenes) -> Batch:
        nothing = torch.zeros_like(scenes.owners, dtype=torch.bool)
        return verdicts(sampler.judged(scenes, sampler.viewer.run(scenes).shapes, nothing))

    def altered(key: tuple[int, ...], count: int) -> Batch:
        scenes = sampler.scenes(key, count, session.validation_director)
        scenes, empty = with_decoys(scenes, session.mean, (*key, 3), share=0.05)
        return verdicts(sampler.judged(scenes, sampler.viewer.run(scenes).shapes, empty))

    plain = join(map(unaltered, session.validation_scenes(sampler.cascade)))
    mixed = join(iter([plain, session.common_sample(altered, 1000)]))
    slope, intercept = platt(mixed["verdicts"][:, 0], mixed["good"])
    expected = plain["verdicts"][:, 1 : 1 + plain["errors"].shape[1]].exp() * plain["labelled"]
    found = plain["errors"] * plain["labelled"]
    overall, prior = found.sum() / expected.sum(), 30 * expected.mean()
    gains = (found.sum(0) + prior * overall) / (expected.sum(0) + prior)
    hidden = bool((session.examples.visible == 0).any())
    return Calibration(slope, intercept, gains.cpu().numpy().astype(np.float32), hidden)


def platt(logits: Tensor, good: Tensor) -> tuple[float, float]:
    """The slope and intercept of a logistic fit, pulled gently towards 1 and 0."""
    design = torch.stack([logits, torch.ones_like(logits)], dim=1).double()
    start = design.new_tensor([1.0, 0.0])
    line = start.clone()
    for _ in range(100):
        chance = (design @ line).sigmoid()
        gradient = design.T @ (chance - good) + (line - start)
        curvature = design.T * (chance * (1 - chance)) @ design + torch.eye(2).to(design)
        line -= torch.linalg.solve(curvature, gradient).clamp(-0.2, 0.2)
    return max(float(line[0]), 0.05), float(line[1])
