"""The finder's place in a run: with a model, or alone."""

import contextlib
import dataclasses
import hashlib
import json
import time
from collections.abc import Iterator
from typing import Any

from ...data.dataset import Dataset, joined_terms
from ...data.writing import files_of
from ...loading import load_finder
from ...runtime.atomic import StrPath
from ...runtime.finder.finder import Finder
from ...runtime.finder.frozen import FrozenFinder
from ...runtime.spec import ModelSpec
from ...shipped import model_file
from ..config.hardware import Hardware
from ..config.settings import Settings
from ..finder.labels import from_boxes, from_shapes, from_upright
from ..finder.training import FinderTraining
from ..labels.reading import LabelSource, read_boxes
from ..lightning.log import TrainingLog
from ..lightning.trainer import Attachments, StageTrainer
from .folder import RunFolder
from .inputs import Inputs

_FIT_WEIGHT = 0.5  # of a fit's confidence in an animal's score: it tells one from its reflection


def with_finder(
    spec: ModelSpec,
    inputs: Inputs,
    dataset: Dataset,
    held: Dataset,
    trainer: StageTrainer,
) -> ModelSpec:
    """Train a finder if the settings call for one. A fine-tuned model otherwise keeps its own."""
    if not inputs.trains_finder:
        if not inputs.initial or (spec.whole_photo and not spec.any_pose):
            return spec
        initial = inputs.initial.spec
        return dataclasses.replace(spec, finder=initial.finder, framing=initial.framing)
    if inputs.view and not inputs.view.turns:
        labels, framing = from_upright(dataset, inputs.view.mirror is not None)
    else:
        labels, framing = from_shapes(dataset, spec.cascade.mean, inputs.any_heading)
    labels.held_out = set(held.by_image())
    labels.load(inputs.settings.data.memory_gb * 1e9)
    finder = FinderTraining(
        labels, inputs.settings, trainer, spec.info["settings"]["model"]["steps"]
    ).run()
    if spec.any_pose:
        evidence = dataclasses.replace(finder.evidence, landmarks=_FIT_WEIGHT)
        finder = dataclasses.replace(finder, evidence=evidence)
    return dataclasses.replace(spec, finder=_with_terms(finder, inputs.terms()), framing=framing)


def _with_terms(finder: FrozenFinder, terms: str | None) -> FrozenFinder:
    """A finder has its own copy, as it can be saved without its model."""
    return dataclasses.replace(finder, info=finder.info | {"terms": terms}) if terms else finder


class BoxInputs:
    """What a run of a finder alone starts from. Making one checks it."""

    def __init__(self, settings: Settings, labels: LabelSource, hardware: Hardware) -> None:
        data = settings.data
        unused = {"data.test": data.test, "data.folds": data.folds}
        if given := [name for name, value in unused.items() if value]:
            raise ValueError(f"{given[0]} is for landmarks: drop it, or drop finder.train=only")
        self.settings, self.hardware = settings, hardware
        self._boxes = boxes = read_boxes(labels, data)
        self.initial = load_finder(settings.init, "numpy").frozen if settings.init else None
        inherited = self.initial.info.get("terms") if self.initial else None
        self.labels = from_boxes(boxes)
        self.terms = joined_terms([settings.terms, boxes.terms, inherited])
        if not data.validation:
            self.labels.held_out = boxes.splits.get("val", ())
        if sum(len(photo.specimens) > 0 for photo in self.labels.photos.values()) < 2:
            raise ValueError("a finder needs boxes in at least 2 photos: label more")
        self.labels.load(data.memory_gb * 1e9)

    def digest(self) -> str:
        if not self.initial:
            return self.labels.digest()
        layers = *self.initial.scanner.layers, *self.initial.verifier.layers
        weights = b"".join(layer.weights.tobytes() for layer in layers)
        return hashlib.sha256(self.labels.digest().encode() + weights).hexdigest()

    def details(self) -> str:
        held_out = [path in self.labels.held_out for path in self.labels.photos]
        return hashlib.sha256(json.dumps([held_out, self.terms]).encode()).hexdigest()

    def files(self) -> Iterator[StrPath | None]:
        yield from files_of(self._boxes)
        yield self.settings.init and model_file(self.settings.init)


def finder_alone(inputs: BoxInputs, folder: RunFolder, attachments: Attachments) -> dict[str, Any]:
    """Train and save it. In the metrics, `error` is the percentage of specimens that it missed."""
    began, settings, hardware = time.monotonic(), inputs.settings, inputs.hardware
    with contextlib.closing(
        TrainingLog(folder.path, hardware, attachments.loggers, folder.home)
    ) as log:
        log.checkpoints.mkdir(parents=True, exist_ok=True)
        log.say(f"{len(inputs.labels.specimens)} boxes in {len(inputs.labels.photos)} photos")
        trainer = StageTrainer(hardware, log, attachments, settings.seed)
        steps = settings.model.steps or 0
        frozen = FinderTraining(inputs.labels, settings, trainer, steps, inputs.initial).run()
    info: dict[str, Any] = frozen.info
    if hardware.writes:
        Finder(_with_terms(frozen, inputs.terms)).save(folder.model)
    metrics = {"finder": info["validation"], "error": 100 - info["validation"]["recall"]}
    return metrics | {
        "seconds": round(time.monotonic() - began, 1),
        "kind": frozen.kind,
        "stages": {},
    }
