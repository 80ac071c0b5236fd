"""The finder's place in a run: with a model, or alone."""

import contextlib
import dataclasses
import time
from typing import Any

from ...data.dataset import Dataset, as_region
from ...data.formats.source import Options
from ...data.reading import read_dataset
from ...runtime.blueprint import Blueprint
from ...runtime.finding import Finder
from ..config.hardware import Hardware
from ..config.settings import DataSettings, Settings
from ..finder.labels import from_boxes, from_shapes
from ..finder.training import FinderTraining
from ..labels.reading import LabelSource, listed
from ..lightning.log import TrainingLog
from ..lightning.trainer import Attachments, StageTrainer
from ..samples.source import SampleSource
from .folder import RunFolder
from .inputs import Inputs

_FIT_WEIGHT = 0.5  # of a fit's confidence in an animal's score: it tells one from its reflection


def with_finder(
    blueprint: Blueprint,
    inputs: Inputs,
    dataset: Dataset,
    source: SampleSource,
    trainer: StageTrainer,
) -> Blueprint:
    """Train a finder if the settings call for one. A fine-tuned model otherwise keeps its own."""
    if not inputs.trains_finder:
        if not inputs.initial or (blueprint.whole_photo and not blueprint.roams):
            return blueprint
        initial = inputs.initial.blueprint
        return dataclasses.replace(blueprint, finder=initial.finder, framing=initial.framing)
    labels, framing = from_shapes(dataset, blueprint.cascade.mean, inputs.any_heading)
    labels.held_out = set(source.validation.tiles.labelled.dataset.by_image())
    labels.load(inputs.settings.data.memory_gb * 1e9)
    finder = FinderTraining(labels, inputs.settings, trainer, source.plan.model.steps).run()
    if blueprint.roams:
        evidence = dataclasses.replace(finder.evidence, landmarks=_FIT_WEIGHT)
        finder = dataclasses.replace(finder, evidence=evidence)
    return dataclasses.replace(blueprint, finder=finder, framing=framing)


class BoxInputs:
    """What a run of a finder alone starts from. Making one checks it."""

    def __init__(self, settings: Settings, labels: LabelSource, hardware: Hardware) -> None:
        data = settings.data
        unused = {"data.test": data.test, "data.folds": data.folds, "init": settings.init}
        if given := [name for name, value in unused.items() if value]:
            raise ValueError(f"{given[0]} is for landmarks: drop it, or drop finder.train=only")
        self.settings, self.hardware = settings, hardware
        self.labels = from_boxes([_boxes(source, data) for source in listed(labels)])
        if sum(len(photo.specimens) > 0 for photo in self.labels.photos.values()) < 2:
            raise ValueError("a finder needs boxes in at least 2 photos: label more")
        self.labels.load(data.memory_gb * 1e9)
        self._digest = self.labels.digest()

    def digest(self) -> str:
        return self._digest


def _boxes(source: Any, settings: DataSettings) -> Dataset:
    if isinstance(source, Dataset):
        return dataclasses.replace(source, regions=[*map(as_region, source), *source.regions])
    names = {"format", *(field.name for field in dataclasses.fields(Options))}
    options = {name: value for name, value in vars(settings).items() if name in names}
    return read_dataset(str(source), boxes_only=True, **options)


def finder_alone(inputs: BoxInputs, folder: RunFolder, attachments: Attachments) -> dict[str, Any]:
    """Train and save it. In the metrics, `error` is the percentage of specimens that it missed."""
    began, settings, hardware = time.monotonic(), inputs.settings, inputs.hardware
    with contextlib.closing(TrainingLog(folder.path, hardware, attachments.loggers)) as log:
        log.checkpoints.mkdir(parents=True, exist_ok=True)
        log.say(f"{len(inputs.labels.specimens)} boxes in {len(inputs.labels.photos)} photos")
        trainer = StageTrainer(hardware, log, attachments, settings.seed)
        frozen = FinderTraining(inputs.labels, settings, trainer, settings.model.steps).run()
    info: dict[str, Any] = frozen.info | ({"terms": settings.terms} if settings.terms else {})
    if hardware.writes:
        Finder(dataclasses.replace(frozen, info=info)).save(folder.model)
    metrics = {"finder": info["validation"], "error": 100 - info["validation"]["recall"]}
    return metrics | {
        "seconds": round(time.monotonic() - began, 1),
        "kind": frozen.kind,
        "stages": {},
    }
