"""The stage loop that all kinds share: train a stage, freeze it, and go on from the frozen one."""

import dataclasses
import gc
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ... import kinds
from ...runtime import archive
from ...runtime.cascade.cascade import Cascade
from ...runtime.records import Array
from ...runtime.spec import ModelSpec
from ..labels.plan import Plan
from ..labels.shapes import mean_head
from ..lightning.trainer import StageTrainer
from ..samples.frozen import FrozenStages
from ..samples.source import SampleSource
from .confidence import train_confidence_head
from .depth import fit_depth
from .method import Method


def train_cascade(method: Method, trainer: StageTrainer) -> ModelSpec:
    """Train the stages that the run folder lacks, and then the confidence head."""
    method.trainer, source, model = trainer, method.source, method.settings
    log, broadcast, saved = trainer.log, source.hardware.broadcast, trainer.log.checkpoints
    if model.loss != "distance" and not method.follows_loss():
        log.say(f"model.loss={model.loss} has no effect: this form of model has a loss of its own")
    source.seed_torch("begin")
    cascade = method.empty_cascade()
    cascade = broadcast(_finished_stages(saved / "cascade.npz") or cascade)
    steps = np.cumsum([0, *map(model.steps_for, [*model.stages, model.judge])]).tolist()
    log.progress.begin(steps[-1], steps[len(cascade.stages)])
    errors = _errors(source, cascade)
    for index in range(len(cascade.stages), len(model.stages)):
        log.progress.announce(f"stage {index + 1} of {len(model.stages)}", steps[index])
        source.seed_torch(name := method.stage_name(cascade))
        stage = method.train_stage(cascade, source.plan.stage(index, float(np.median(errors))))
        cascade = dataclasses.replace(cascade, stages=(*cascade.stages, broadcast(stage)))
        gc.collect()  # Lightning's objects refer to each other, and to the stage's samples
        errors = _errors(source, cascade)
        log.record(name, {"frozen": 100 * float(errors.mean())})
        log.say(f"stage {index + 1}: validation error {100 * errors.mean():.3f} % of the box")
        if source.hardware.writes:
            archive.write(saved / "cascade.npz", cascade.variant, cascade)
    log.progress.announce("confidence", steps[-2])
    return with_confidence(method, cascade, source.plan.for_confidence(float(np.median(errors))))


def _finished_stages(path: Path) -> Cascade | None:
    return archive.read(path, lambda k: kinds.resolve(k, "cascade")) if path.exists() else None


def _errors(source: SampleSource, cascade: Cascade) -> Array:
    """Each validation example's error in box sizes, through the engine that users run."""
    stages = FrozenStages(cascade)
    errors = [
        ((stages.run(scene).shapes - scene.truth).abs() * scene.weights).mean() / scene.zoom
        for scene in source.unaltered.scenes(cascade)
    ]
    return torch.stack(errors).cpu().numpy()


def with_confidence(method: Method, cascade: Cascade, plan: Plan) -> ModelSpec:
    """The model of some finished stages, once it has a confidence head and its depth."""
    source = method.source
    source.seed_torch("judge")
    cascade, calibration = source.hardware.broadcast(train_confidence_head(method, cascade, plan))
    scheme = source.shapes.dataset.scheme
    head = mean_head(source.shapes.dataset) or (plan.initial.scheme.head if plan.initial else None)
    scheme = dataclasses.replace(scheme, head=head)
    solid = source.training.turns and plan.augment.hidden_points == "projected"
    depth = fit_depth(source.shapes.dataset, cascade.mean, solid * plan.augment.yaw)
    by_eyes = "inter-ocular" in scheme.normalisers
    info: dict[str, Any] = {
        "settings": plan.for_model_file(),
        "training_samples": len(source.shapes),
        "good_fit": "8 % inter-ocular" if by_eyes else f"{100 * plan.tolerance:.2g} % of the box",
        "stages": method.trainer.log.errors,
    }
    return ModelSpec(
        cascade,
        scheme,
        calibration,
        np.array([plan.offset.real, plan.offset.imag]),
        whole_photo=plan.whole_photo,
        mirrored=plan.model.mirrored and scheme.mirror is not None,
        retry_below=plan.model.retry_below,
        info=info,
        any_pose=plan.any_pose,
        depth=depth or (plan.initial.depth if plan.initial else None),
    )
