"""What a run starts from: labels, splits and other models, checked against each other."""

import dataclasses
import hashlib
from pathlib import Path

import numpy as np

from ... import kinds
from ...data import splits
from ...data.dataset import Dataset
from ...data.naming import matched
from ...loading import load
from ...runtime.model import Model
from ...runtime.records import Array
from ...settings import check
from ..cascade.method import Method
from ..config.hardware import Hardware
from ..config.settings import DataSettings, Settings
from ..labels.plan import make_plan
from ..labels.reading import (
    Labels,
    LabelSource,
    configured,
    prepare,
    read,
    read_test,
    surveyed,
    with_paired_sides,
)
from ..labels.shapes import LabelledShapes
from ..networks.losses import LOSSES
from ..samples.source import SampleSource
from .scorer import Scorer

_ENOUGH = 50  # separate photos, to take the validation split from
_MOST_HELD = 0.1  # the share that validates, of a small set
_BRIEF = 250  # of model.steps: with fewer, a refiner learns too little to improve on the stages


class Inputs:
    """Making one checks everything that can be checked before training."""

    def __init__(self, settings: Settings, labels: LabelSource, hardware: Hardware) -> None:
        check(settings.model, "model.", loss=" ".join(LOSSES))
        self.settings, self.hardware, data = settings, hardware, settings.data
        as_read = _with_points(labels, data)
        self.initial, self.teacher = (
            _other_model(settings.init),
            _other_model(settings.model.teacher),
        )
        dataset = _in_their_order(configured(as_read, data), self.initial, self.teacher)
        self.labels = self._prepared(dataset)
        self.dataset, self.test = self.labels.dataset, None
        self.score = self.score_test = Scorer(dataset, data)
        self.dataset.notes.extend(self.score.notes)
        if data.test:
            boxes = "photo" if self.labels.whole_photo else data.boxes
            test = read_test(data, as_read.scheme, self.dataset.scheme)
            self.test = prepare(test, boxes, hardware.threads).dataset
            self.score_test = Scorer(test, data)
            notes = [*self.test.notes, *self.score_test.notes]
            self.dataset.notes.extend(f"in data.test, {note}" for note in notes)
        self.folds = None
        if data.folds:
            groups = self._groups(self.dataset, 1 / data.folds, data.folds)
            self.folds = splits.folds(groups, data.folds, settings.seed)
        self._method_type: type[Method] = kinds.resolve(settings.model.kind, "method")
        self._check_method()

    def _prepared(self, dataset: Dataset) -> Labels:
        data = self.settings.data
        if data.boxes == "pose" and self.settings.finder.train is False and not self.initial:
            raise ValueError("data.boxes=pose needs a finder: drop it, or drop finder.train=false")
        labels, roams = prepare(dataset, data.boxes, self.hardware.threads), None
        if data.mirror == "auto" and (not self.initial or self.initial.scheme.mirror):
            labels = dataclasses.replace(labels, dataset=with_paired_sides(labels.dataset))
        if self.initial:
            roams = self.initial.blueprint.roams
        elif data.boxes != "auto" or self.settings.finder.train is False:
            roams = data.boxes == "pose"
        return surveyed(labels, dataset, roams)

    @property
    def any_heading(self) -> bool:
        """What roams may turn, whichever way it faces in the labels."""
        asked = self.settings.finder.any_heading
        return self.labels.roams if asked is None else asked

    def choices(self) -> list[str]:
        """What the labels show and what follows from it, for the log."""
        if not self.labels.survey:
            return []
        choice = "no finder is trained (finder.train)"
        if self.trains_finder:
            heading = ", at any heading (finder.any_heading)" * self.any_heading
            choice = f"a finder will look for them (finder.train, data.boxes){heading}"
        return [f"{self.labels.survey}: {choice}"]

    @property
    def trains_finder(self) -> bool:
        """Unless it is asked for, faces share the shipped finder, and whole photos need none."""
        asked = self.settings.finder.train
        needed = self.labels.roams or not (self.dataset.scheme.face or self.labels.whole_photo)
        return needed if asked == "auto" else bool(asked)

    @property
    def refiner_steps(self) -> int:
        """0 for no refiner. Unless asked, faces have none, and fine-tuning keeps to its model."""
        settings = self.settings.refiner
        effort = min(max(7 + len(self.dataset.scheme), 20), 27) / 10  # for more heads
        steps = settings.steps or max(2, round(effort * self.settings.model.steps))
        if settings.train != "auto":
            return steps * bool(settings.train)
        wanted = self.initial.blueprint.refiner if self.initial else not self.dataset.scheme.face
        return steps if wanted and (settings.steps or self.settings.model.steps >= _BRIEF) else 0

    def digest(self) -> str:
        """Of the labels, the photos and the other models."""
        others = [m.path.read_bytes() for m in (self.initial, self.teacher) if m and m.path]
        return self.labels.digest + hashlib.sha256(b"".join(others)).hexdigest()

    def terms(self) -> str:
        """The data's own terms, and those of every model that the new one learns from."""
        inherited = [model.info.get("terms") for model in (self.initial, self.teacher) if model]
        every = [self.settings.terms, *(sample.terms for sample in self.dataset), *inherited]
        return "\n".join(dict.fromkeys("\n".join(dict.fromkeys(filter(None, every))).splitlines()))

    def method(self, rows: Array | None = None, scratch: Path | None = None) -> Method:
        """The method that trains on `rows`, less those held out to validate. Photos wait in a
        file in the folder `scratch`."""
        rows = np.arange(len(self.dataset)) if rows is None else rows
        held, shapes = self._held_out(rows), LabelledShapes.of(self.dataset.take(rows))
        parts = shapes.take(np.flatnonzero(~held)), shapes.take(np.flatnonzero(held))
        initial, teacher = (m.blueprint if m else None for m in (self.initial, self.teacher))
        form = {"roams": self.labels.roams, "refined": self.refiner_steps > 0}
        plan = make_plan(self.settings, parts[0], self.labels.whole_photo, initial, teacher, **form)
        asked, on_cpu = self.settings.trainer.scenes, self.hardware.device.type == "cpu"
        numba = self._method_type.needs_numba or asked == "numba" or (asked == "auto" and on_cpu)
        return self._method_type(SampleSource(plan, parts, self.hardware, numba, scratch))

    def _held_out(self, rows: Array) -> Array:
        """Where people labelled enough samples, only those validate: a teacher's labels would
        flatter the model, and make its confidence too high."""
        dataset, asked = self.dataset.take(rows), self.settings.data.validation
        groups = self._groups(dataset, asked or _MOST_HELD, 2)
        among = np.flatnonzero([sample.teacher is None for sample in dataset])
        among = among if len(np.unique(groups[among])) >= _ENOUGH else np.arange(len(rows))
        share = asked or float(np.clip(150 / len(among), 0.05, _MOST_HELD))
        numbers = np.unique(groups[among], return_inverse=True)[1]
        return np.isin(groups, groups[among[splits.hold_out(numbers, share, self.settings.seed)]])

    def _groups(self, dataset: Dataset, share: float, needed: int) -> Array:
        data = self.settings.data
        return splits.groups(dataset, data.specimen, data.close_frames, share, needed)

    def _check_method(self) -> None:
        if self.initial and not kinds.resolve(self.initial.kind, "method").fine_tunes:
            raise ValueError(f"a {self.initial.kind} model cannot be fine-tuned: train it afresh")
        if self.initial and self.initial.kind != self.settings.model.kind:
            raise ValueError(f"init is a {self.initial.kind} model: pass model={self.initial.kind}")
        everything = np.arange(len(self.dataset))
        parts = [] if self.folds is None else [everything[self.folds != f] for f in set(self.folds)]
        for rows in [everything, *parts]:
            training = rows[~self._held_out(rows)]
            self._method_type.check(self.settings, len(training))
            LabelledShapes.of(self.dataset.take(training)).mean_shape()


def _with_points(labels: LabelSource, settings: DataSettings) -> Dataset:
    try:
        return read(labels, settings)
    except ValueError as error:
        if "holds no labelled points" not in str(error):
            raise
        raise ValueError(f"{error}. Boxes alone can train a finder: finder.train=only") from None


def _other_model(path: str | None) -> Model | None:
    return None if path is None else load(None if path == "shipped" else path, backend="numpy")


def _in_their_order(dataset: Dataset, initial: Model | None, teacher: Model | None) -> Dataset:
    """A model that is learnt from has its landmarks in one order, which the labels take on."""
    orders = set()
    for setting, model in (("init", initial), ("model.teacher", teacher)):
        if model:
            dataset = matched(dataset, model.scheme, ("the labels", setting), some=False)
            orders.add(dataset.scheme.names)
    if len(orders) > 1:
        raise ValueError("init and model.teacher order their landmarks differently: drop one")
    return dataset
