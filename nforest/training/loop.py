"""The stage loop that all kinds share: train a stage, freeze it, and go on from the frozen one."""

import dataclasses
import gc

import numpy as np
import torch

from .. import kinds
from ..runtime.blueprint import Blueprint
from ..runtime.cascade import Cascade
from ..runtime.frames import as_points
from ..runtime.records import Array
from .judge import train_judge
from .schedule import stage_steps
from .session import Session
from .viewer import Viewer


def train_cascade(session: Session) -> Blueprint:
    design, journal, model = session.design, session.journal, session.model
    method = kinds.resolve(model.kind, "method")(session)
    session.seed("begin")
    cascade = method.begin(
        mean_points=as_points(design.mean),
        reach=design.reach,
        zoom=design.zoom,
        judge=None,
        stages=(),
    )
    cascade = session.cluster.agree(journal.folder.load_cascade() or cascade)
    steps = np.cumsum([0, *(stage_steps(model, spec) for spec in [*model.stages, model.judge])])
    journal.begin(int(steps[-1]), int(steps[len(cascade.stages)]))
    errors = _errors(session, cascade)
    for index in range(len(cascade.stages), len(model.stages)):
        name = f"stage{index + 1}"
        journal.announce(f"stage {index + 1} of {len(model.stages)}", int(steps[index]))
        session.seed(name)
        stage = method.train_stage(cascade, design.stage(index, float(np.median(errors))))
        cascade = dataclasses.replace(
            cascade, stages=(*cascade.stages, session.cluster.agree(stage))
        )
        gc.collect()  # Lightning's objects refer to each other, and to the stage's samples
        errors = _errors(session, cascade)
        journal.record(name, {"frozen": 100 * float(errors.mean())})
        journal.say(f"stage {index + 1}: validation error {100 * errors.mean():.3f} % of the box")
        if session.cluster.writes:
            journal.folder.save_cascade(cascade)
    journal.announce("confidence", int(steps[-2]))
    return _finish(session, cascade, float(np.median(errors)))


def _finish(session: Session, cascade: Cascade, error: float) -> Blueprint:
    design, model, scheme = session.design, session.model, session.examples.dataset.scheme
    if design.adapt_zoom:
        session.tolerance = min(session.tolerance, 3 * error)
        model.judge.zoom = float(np.clip(round(1 / error), model.judge.zoom, max(design.zoom, 48)))
    session.seed("judge")
    judge, calibration = session.cluster.agree(train_judge(session, cascade))
    return Blueprint(
        dataclasses.replace(cascade, judge=judge),
        scheme,
        calibration,
        np.array([design.offset.real, design.offset.imag]),
        whole_photo=design.whole_photo,
        mirrored=model.mirrored and scheme.mirror is not None,
        retry_below=model.retry_below,
    )


def _errors(session: Session, cascade: Cascade) -> Array:
    """Each validation example's error in box sizes, through the engine that users run."""
    viewer = Viewer(cascade)
    errors = [
        ((viewer.run(scene).shapes - scene.truth).abs() * scene.weights).mean() / scene.zoom
        for scene in session.validation_scenes(cascade)
    ]
    return torch.stack(errors).cpu().numpy()
