"""Train a refiner on the errors that a finished cascade leaves."""

import dataclasses

import numpy as np
import torch

from ...runtime.cascade.refiner import FROM_HEAD, PER_PASS, FrozenRefiner
from ...runtime.records import Array
from ...runtime.spec import ModelSpec
from ..config.settings import RefinerSettings
from ..lightning.convnets import MuonModule, fit
from ..lightning.trainer import StageTrainer
from ..samples.source import SampleSource
from .calibration import calibrated, mean_error, trusted
from .network import PatchNetwork, patch_loss
from .patches import Patches, Variation
from .trials import Trials, patch_steps, usual_error

_NEAR = 3.0  # usual errors: how close to its true place a point must be, for its likelihood
_NEAR_LIMB = 0.07  # box sizes: and the least that is asked of a freely moving specimen's
_FEW = 6  # landmarks, which a narrow network can tell apart
_WORSE = 1.05  # a refiner that multiplies the validation error by more than this is left out


def with_refiner(
    spec: ModelSpec,
    source: SampleSource,
    trainer: StageTrainer,
    settings: RefinerSettings,
    length: int,
) -> ModelSpec:
    """`length` is the number of training steps."""
    plan, log, broadcast = source.plan, trainer.log, source.hardware.broadcast
    trials, size = Trials.of(source, spec.cascade), float(np.median(source.shapes.sizes))
    steps = broadcast(patch_steps(trials, size, plan.any_pose, settings.reach))
    if plan.initial and plan.initial.refiner:  # its heads know patches of their own sizes
        steps = np.array([one.steps for one in plan.initial.refiner.passes[:2]])
    log.progress.close()
    log.progress.begin(length, 0)
    log.progress.announce("refiner", 0)
    usual = usual_error(trials)
    frozen = _trained(
        source, trainer, settings, steps, length, max(_NEAR * usual, _NEAR_LIMB * plan.any_pose)
    )
    frozen = trusted(frozen, spec, trials)
    frozen = broadcast(calibrated(frozen, spec, trials, plan.for_confidence(usual).tolerance))
    before = float(np.nanmean(trials.plain.errors(trials.plain.fit.shapes)))
    after = mean_error(frozen, spec, trials.plain)
    log.record("refiner", {"frozen": 100 * after})
    log.say(f"refiner: validation error {100 * after:.3f} % of the box")
    # The stages learn a still animal's poses by heart, and validation frames then flatter them.
    bar = max(_WORSE * before, _NEAR_LIMB / 2 * plan.any_pose)
    if settings.train == "auto" and broadcast(after > bar):
        log.say("the stages did better alone, so the model has no refiner (refiner.train)")
        return spec
    info = {
        "refiner": dataclasses.asdict(settings) | {"steps": length},
        "near": f"{100 * frozen.near:.2g} % of the box",
    }
    return dataclasses.replace(spec, refiner=frozen, info=spec.info | info)


def variation_for(source: SampleSource) -> Variation:
    plan = source.plan
    mobility = plan.augment.limbs * source.shapes.mobility(plan.mean)
    if plan.any_pose:
        return Variation(turn=0.2, growth=0.1, mobility=mobility, loose=plan.augment.limbs > 0)
    return Variation(turn=0.1, growth=0.08, mobility=mobility, loose=False)


def _trained(
    source: SampleSource,
    trainer: StageTrainer,
    settings: RefinerSettings,
    steps: Array,
    length: int,
    near: float,
) -> FrozenRefiner:
    plan, variation = source.plan, variation_for(source)
    memory = plan.data.memory_gb * 1e9 / source.hardware.size / 2
    training, validation = (
        Patches(augmenter.crops.labelled, plan, steps, variation, memory)
        for augmenter in (source.training, source.validation)
    )
    source.seed_torch("refiner")
    earlier = plan.initial.refiner if plan.initial else None
    width = settings.width or (32 if len(plan.mean) <= _FEW else 64)
    network = PatchNetwork(len(earlier.trunk[-1].bias) if earlier else width, steps.size)
    if earlier:
        random = np.random.default_rng(source.key("refiner start"))
        greys = training.vary(training.draw(random, 256), random)["greys"]
        network.start_from(earlier, torch.from_numpy(greys))
    module = MuonModule(network, patch_loss, [{"lr": settings.learning_rate}], "refiner")
    batch = max(2, settings.batch // source.hardware.size)
    typical = fit(module, (training, validation), length, batch, trainer, plan.seed)
    shapes = (FROM_HEAD + PER_PASS * len(steps), 3), (steps.shape[1], 3), (3,)
    blanks = (np.zeros(shape, np.float32) for shape in shapes)
    return FrozenRefiner(*network.freeze(typical, steps), near, *blanks)
