"""One training run, from settings to a finished run folder."""

import contextlib
import dataclasses
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from ...data.dataset import Dataset
from ...evaluation import crossval, scoring
from ...evaluation.wording import LISTED, landmark_table
from ...loading import from_spec, load
from ...runtime.atomic import write_text
from ...runtime.model import Model
from ...runtime.records import Array
from ...runtime.spec import ModelSpec
from ..cascade.loop import train_cascade
from ..config.hardware import Hardware, quiet_lightning, torch_to_ourselves
from ..config.settings import Settings
from ..labels.reading import LabelSource
from ..lightning.log import TrainingLog
from ..lightning.trainer import Attachments, StageTrainer
from ..refiner.training import with_refiner
from .finder import BoxInputs, finder_alone, with_finder
from .folder import RunFolder
from .inputs import Inputs
from .migrations import as_released, without_absence

_FINDER_HEADLINE = (
    "finder: by itself, at a score of 0.5, {recall} % found in {photos} validation photos, "
    "with {false_per_photo} false a photo"
)


def run(
    settings: Settings, output: Path, labels: LabelSource, attachments: Attachments
) -> dict[str, Any]:
    """Train what the folder `output` lacks. Returns what its metrics.json holds."""
    home, attachments = RunFolder(output), attachments.with_settings(settings.trainer)
    with quiet_lightning(), contextlib.ExitStack() as stack:
        hardware = Hardware(settings.trainer)
        hardware.on_first(lambda: home.check(settings))
        if record := home.for_run(settings).record() if settings.resume else None:
            settings = settings.of_kind(record["settings"]["model.kind"])
            kept = as_released(settings, record)
            if kept and hardware.writes:
                print(f"this older run keeps its own {', '.join(kept)}", file=sys.stderr)
        kind = BoxInputs if settings.finder.train == "only" else Inputs
        inputs = kind(settings, labels, hardware)
        if record and record["format"] < 3 and kind is Inputs and inputs.digest() != record["data"]:
            inputs = Inputs(settings, labels, hardware, without_absence)
        settings = inputs.settings
        digests = {"data": inputs.digest(), "details": inputs.details()}
        hardware.on_first(lambda: stack.enter_context(home.claim(settings, inputs.files())))
        folder = hardware.broadcast(home.for_run(settings))
        enter = folder.check_same if settings.resume else folder.begin
        hardware.on_first(lambda: enter(settings, digests))
        if hardware.broadcast(folder.metrics.exists() and folder.model.exists()):
            metrics = _tested_again(inputs, folder)
        else:
            for logger in attachments.loggers:
                logger.log_hyperparams(dataclasses.asdict(settings))
            train: Any = finder_alone if isinstance(inputs, BoxInputs) else _measured
            with torch_to_ourselves(hardware):
                metrics = train(inputs, folder, attachments)
        hardware.on_first(lambda: _finish(folder, metrics))
        return metrics


def _tested_again(inputs: Inputs | BoxInputs, folder: RunFolder) -> dict[str, Any]:
    """A finished run's metrics. No digest covers the test labels, which may have been corrected."""
    metrics: dict[str, Any] = json.loads(folder.metrics.read_text())
    if isinstance(inputs, Inputs) and inputs.test:
        metrics["test"] = inputs.score_test(load(folder.model), inputs.test).summary()
    return inputs.hardware.broadcast(metrics)  # so that all have read it before its files move


def _finish(folder: RunFolder, metrics: dict[str, Any]) -> None:
    write_text(folder.metrics, json.dumps(metrics, indent=1))
    folder.finish()
    test = metrics.get("test", {})
    if "within" in test and len(test["by_landmark"]) <= LISTED:
        print(f"each landmark in the test:\n{landmark_table(test)}")
    for name in ("validation", "cross_validation", "test"):
        if name in metrics:
            print(f"{name.replace('_', '-')}: {scoring.headline(metrics[name])}")
    if "finder" in metrics:
        print(_FINDER_HEADLINE.format(**metrics["finder"]))
    print(f"wrote {folder.home / folder.model.name}")


def _measured(inputs: Inputs, folder: RunFolder, attachments: Attachments) -> dict[str, Any]:
    """`error` is the validation error, or the cross-validated one, in percent of the box."""
    began, model = time.monotonic(), _model(inputs, folder, attachments)
    metrics: dict[str, Any] = {key: model.info[key] for key in ("validation", "stages")}
    if inputs.trains_finder and model.finder:
        metrics["finder"] = model.finder.info["validation"]
    if inputs.folds is not None:
        metrics["cross_validation"] = _cross_validate(inputs, folder, attachments)
    metrics["error"] = metrics.get("cross_validation", metrics["validation"])["error"]["box"]
    if inputs.test:
        metrics["test"] = inputs.score_test(model, inputs.test).summary()
    return metrics | {"seconds": round(time.monotonic() - began, 1), "kind": model.kind}


def _cross_validate(inputs: Inputs, folder: RunFolder, attachments: Attachments) -> dict[str, Any]:
    scores = []
    for fold in range(inputs.settings.data.folds):
        own, rows = folder.fold(fold + 1), inputs.folds != fold
        model = _model(inputs, own, attachments, np.flatnonzero(rows), f"fold {fold + 1}: ")
        scores.append(inputs.score(model, inputs.dataset.take(np.flatnonzero(~rows))))
    if inputs.hardware.writes:
        crossval.write_tables(scores, folder.path)
        print(crossval.landmark_table(scoring.join(scores)))
    return scoring.join(scores).summary()


def _model(
    inputs: Inputs,
    folder: RunFolder,
    attachments: Attachments,
    rows: Array | None = None,
    title: str = "",
) -> Model:
    """Train on some of the samples, unless an earlier attempt finished that."""
    hardware = inputs.hardware
    if hardware.broadcast(folder.model.exists()):
        return load(folder.model)
    log = TrainingLog(
        folder.path, hardware, attachments.loggers if rows is None else [], folder.home
    )
    log.checkpoints.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(log):
        trainer = StageTrainer(hardware, log, attachments, inputs.settings.seed)
        train = _heat_maps if inputs.view else _cascade
        spec, held = train(inputs, rows, trainer, folder.path, title)
        if rows is None or spec.any_pose:  # other folds are scored from their boxes
            dataset = inputs.dataset if rows is None else inputs.dataset.take(rows)
            spec = with_finder(spec, inputs, dataset, held, trainer)
    names = spec.scheme.names
    if bones := [[*map(names.index, pair)] for pair in inputs.dataset.edges if {*pair} <= {*names}]:
        scheme = dataclasses.replace(
            spec.scheme, connections=spec.scheme.connections | {"skeleton": bones}
        )
        spec = dataclasses.replace(spec, scheme=scheme)
    scores = inputs.score(from_spec(spec), held)
    brief = {key: value for key, value in scores.summary().items() if key != "by_landmark"}
    info = spec.info | {"validation": brief}
    info |= {"terms": inputs.terms()} if inputs.terms() else {}
    model = from_spec(dataclasses.replace(spec, info=info), path=folder.model)
    if hardware.writes:
        model.save(folder.model)
    return model


def _cascade(
    inputs: Inputs, rows: Array | None, trainer: StageTrainer, scratch: Path, title: str
) -> tuple[ModelSpec, Dataset]:
    """Also gives the samples that were held out."""
    method = inputs.method(rows, scratch)
    with contextlib.closing(method.source) as source:
        held = source.validation.crops.labelled.dataset
        trainer.log.say(title + _introduction(inputs, len(source.shapes), len(held)))
        spec = train_cascade(method, trainer)
        if steps := inputs.refiner_steps:
            spec = with_refiner(spec, source, trainer, inputs.settings.refiner, steps)
    return spec, held


def _heat_maps(
    inputs: Inputs, rows: Array | None, trainer: StageTrainer, scratch: Path, title: str
) -> tuple[ModelSpec, Dataset]:
    method = inputs.maps_method(rows, scratch)
    trainer.log.say(title + _introduction(inputs, len(method.learnt), len(method.held)))
    return method.train(trainer), method.held


def _introduction(inputs: Inputs, learnt: int, held: int) -> str:
    scheme, labels = inputs.dataset.scheme, inputs.labels
    starts = "from whole photos" if labels.whole_photo else "from boxes"
    facts = [
        f"{learnt} training and {held} validation samples",
        f"{len(scheme)} landmarks (scheme: {scheme.name})",
        "mirrored" if (inputs.view or scheme).mirror else "not mirrored",
        "from a finder's frames" if labels.any_pose else starts,
    ]
    notes = [*inputs.choices(), *inputs.dataset.notes, *inputs.hardware.notes]
    return "\n".join([", ".join(facts), *notes])
