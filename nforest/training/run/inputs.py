"""What a run starts from: labels, splits and other models, checked against each other."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ... import kinds
from ...data import splits
from ...data.dataset import Dataset, Sample, joined_terms
from ...data.naming import matched
from ...data.origins import Origin
from ...data.writing import files_of
from ...evaluation.scoring import Scores, score
from ...evaluation.units import Units
from ...loading import load
from ...runtime.atomic import StrPath
from ...runtime.model import Model
from ...runtime.records import Array
from ...settings import check
from ..cascade.method import Method
from ..config.hardware import Hardware
from ..config.settings import DataSettings, Settings
from ..heatmaps.training import HeatMapMethod
from ..heatmaps.views import MOST_LANDMARKS, View
from ..labels.plan import make_plan
from ..labels.reading import (
    Labels,
    LabelSource,
    as_test,
    configured,
    prepare,
    read,
    shared_photos,
    surveyed,
    with_paired_sides,
)
from ..labels.shapes import LabelledShapes
from ..labels.survey import Survey
from ..networks.losses import LOSSES
from ..samples.source import SampleSource

_ENOUGH = 50  # separate photos, to take the validation split from
_MOST_HELD = 0.1  # the share that validates, of a small set
_BRIEF = 250  # of model.steps: with fewer, a refiner learns too little to improve on the stages


class Inputs:
    """Making one checks everything that can be checked before training.

    `revised` changes the labels as soon as they are read.
    """

    def __init__(
        self,
        settings: Settings,
        labels: LabelSource,
        hardware: Hardware,
        revised: Callable[[Dataset], Dataset] = lambda same: same,
    ) -> None:
        if settings.model.kind != "heatmaps":
            check(settings.model, "model.", loss=" ".join(LOSSES))
        self.settings, self.hardware, data = settings, hardware, settings.data
        as_read, test = splits.for_training(revised(_with_points(labels, data)))
        self.initial, self.teacher = (
            _other_model(settings.init),
            _other_model(getattr(settings.model, "teacher", None)),
        )
        dataset = _in_their_order(configured(as_read, data), self.initial, self.teacher)
        self.view: View | None = None  # for heat maps
        self._family = ""
        self.labels = self._prepared(dataset)
        self.dataset, augment = self.labels.dataset, self.settings.augment
        theirs = self.initial.info.get("settings", {}).get("augment", {}) if self.initial else {}
        hidden = augment.hidden_points or theirs.get("hidden_points", "outline")
        if not self.view:
            self.settings.augment = dataclasses.replace(augment, hidden_points=hidden)
        self.test: Dataset | None = None
        self.score = self.score_test = Scorer(dataset, data)
        self.dataset.notes.extend(self.score.notes)
        if not data.validation:
            self._refuse_shared_validation()
        if data.test:
            self.dataset.notes.extend(["data.test takes the test split's place"] * bool(test))
            test = splits.for_scoring(read(data.test, data))
        if test:
            self._add_test(as_test(test, data, as_read.scheme, self.dataset.scheme))
        self.folds = None
        if data.folds:
            groups = self._groups(self.dataset, 1 / data.folds, data.folds)
            self.folds = splits.folds(groups, data.folds, settings.seed)
        self._method_type: type[Method] = kinds.resolve(self.settings.model.kind, "method")
        self._check_method()

    def _refuse_shared_validation(self) -> None:
        if val := self.dataset.splits.get("val"):
            sides = map(self.dataset.in_photos, (val.__contains__, lambda photo: photo not in val))
            held, learnt = (dataclasses.replace(self.labels, dataset=side) for side in sides)
            splits.refuse_shared("the val split", "the train split", shared_photos(held, learnt))

    def _add_test(self, test: Dataset) -> None:
        data = self.settings.data
        name = "data.test" if data.test else "the test split"
        boxes = "photo" if self.labels.whole_photo else data.boxes
        labels = prepare(test, boxes, self.hardware.threads)
        splits.refuse_shared(name, "data.train", shared_photos(labels, self.labels))
        self.test, self.score_test = labels.dataset, Scorer(test, data)
        notes = [*labels.dataset.notes, *self.score_test.notes]
        self.dataset.notes.extend(f"in {name}, {note}" for note in notes)

    def _prepared(self, dataset: Dataset) -> Labels:
        data = self.settings.data
        if data.boxes == "pose" and self.settings.finder.train is False and not self.initial:
            raise ValueError("data.boxes=pose needs a finder: drop it, or drop finder.train=false")
        labels, any_pose = prepare(dataset, data.boxes, self.hardware.threads), None
        self._choose_family(labels.dataset, dataset)
        pairs = data.mirror == "auto" and not (self.view and self.view.side)
        if pairs and (not self.initial or self.initial.scheme.mirror):
            labels = dataclasses.replace(labels, dataset=with_paired_sides(labels.dataset))
        if self.initial:
            any_pose = self.initial.spec.any_pose
        elif data.boxes != "auto" or self.settings.finder.train is False:
            any_pose = data.boxes == "pose"
        if not self.view:
            return surveyed(labels, dataset, any_pose)
        if any_pose is None:
            asked = self.settings.finder.any_heading
            any_pose = self.view.turns if asked is None else asked
        mirror = self.view.mirror if data.mirror == "auto" else labels.dataset.scheme.mirror
        if self.initial and data.mirror == "auto":
            mirror = getattr(self.initial.spec.cascade, "mirror", None)
        self.view = View.of(labels.dataset, any_pose, mirror)
        return surveyed(labels, dataset, any_pose)

    def _choose_family(self, dataset: Dataset, as_given: Dataset) -> None:
        """Settle the settings, and say why. `as_given` are the labels before they got boxes."""
        kind, many = self.settings.model.kind, len(dataset.scheme) > MOST_LANDMARKS
        if kind == "heatmaps" and many:
            raise ValueError(f"heat maps take at most {MOST_LANDMARKS} landmarks: use model=gnf")
        is_open = self.settings.for_maps and not (self.initial or dataset.scheme.face or many)
        if kind == "heatmaps" or is_open or (self.initial and self.initial.kind == "heatmaps"):
            boxed = any(sample.labelled_box is not None for sample in as_given)
            self.view = View.inferred(dataset, Survey.of(dataset, boxed))
        if setting := self.settings.cascade_for:
            if self.initial and self.initial.kind == "heatmaps":
                raise ValueError(
                    f"init has heat maps, and {setting} is for cascades alone: drop it"
                )
            self._family = f"training a cascade (model=gnf), as only that has {setting}"
        if is_open and self.view:
            kind, reason = self.view.family()
            names = "heat maps (model=heatmaps)" if kind == "heatmaps" else "a cascade (model=gnf)"
            self._family = f"training {names}, as {reason}"
        self.settings = self.settings.of_kind(self.initial.kind if self.initial else kind)
        self.view = self.view if self.settings.model.kind == "heatmaps" else None

    @property
    def any_heading(self) -> bool:
        """What is in any pose may turn, whichever way it faces in the labels."""
        asked = self.settings.finder.any_heading
        return self.labels.any_pose if asked is None else asked

    def choices(self) -> list[str]:
        """What the labels show and what follows from it, for the log."""
        if not self.labels.survey:
            return []
        choice = "no finder is trained (finder.train)"
        if self.trains_finder:
            heading = ", at any heading (finder.any_heading)" * self.any_heading
            choice = f"a finder will look for them (finder.train, data.boxes){heading}"
        seen = (
            "the specimens are upright" if self.view and not self.view.turns else self.labels.survey
        )
        return list(filter(None, [self._family, str(self.view or ""), f"{seen}: {choice}"]))

    @property
    def trains_finder(self) -> bool:
        """Unless it is asked for, faces share the shipped finder, and whole photos need none."""
        asked = self.settings.finder.train
        needed = self.labels.any_pose or not (self.dataset.scheme.face or self.labels.whole_photo)
        return needed if asked == "auto" else bool(asked)

    @property
    def refiner_steps(self) -> int:
        """0 for no refiner. Unless asked, faces have none, and fine-tuning keeps to its model."""
        settings = self.settings.refiner
        effort = min(max(7 + len(self.dataset.scheme), 20), 27) / 10  # for more heads
        steps = settings.steps or max(2, round(effort * self.settings.model.steps))
        if settings.train != "auto":
            return steps * bool(settings.train)
        wanted = self.initial.spec.refiner if self.initial else not self.dataset.scheme.face
        return steps if wanted and (settings.steps or self.settings.model.steps >= _BRIEF) else 0

    def digest(self) -> str:
        """Of the labels, the photos and the other models."""
        others = [m.path.read_bytes() for m in (self.initial, self.teacher) if m and m.path]
        return self.labels.digest + hashlib.sha256(b"".join(others)).hexdigest()

    def details(self) -> str:
        """A digest of all else in the labels that shapes the model or its figures."""
        dataset, rows = self.dataset, np.arange(len(self.dataset))
        samples = [(s.scale, s.yaw, s.depth, s.surface) for s in dataset]
        regions = [(r.image_path.name, r.box, r.ignore, r.roll) for r in dataset.regions]
        backgrounds = [
            hashlib.sha256(path.read_bytes()).hexdigest()
            for path in dataset.backgrounds
            if self.trains_finder and path.is_file()
        ]
        parts = (
            dataclasses.asdict(dataset.scheme),
            samples,
            regions,
            backgrounds,
            self._held_out(rows),
            self.folds,
        )
        text = json.dumps([parts, self.terms()], default=lambda array: array.tolist())
        return hashlib.sha256(text.encode()).hexdigest()

    def files(self) -> Iterator[StrPath | None]:
        """All that were read."""
        yield from (model.path for model in (self.initial, self.teacher) if model)
        for dataset in filter(None, (self.dataset, self.test)):
            yield from files_of(dataset)

    def terms(self) -> str:
        """The data's own terms, and those of every model that the new one learns from."""
        inherited = [Origin.of_model(m).terms for m in (self.initial, self.teacher) if m]
        return joined_terms([self.settings.terms, self.dataset.terms, *inherited]) or ""

    def method(self, rows: Array | None = None, scratch: Path | None = None) -> Method:
        """The method that trains on `rows`, less those held out to validate. Photos wait in a
        file in the folder `scratch`."""
        rows = np.arange(len(self.dataset)) if rows is None else rows
        held, shapes = self._held_out(rows), LabelledShapes.of(self.dataset.take(rows))
        parts = shapes.take(np.flatnonzero(~held)), shapes.take(np.flatnonzero(held))
        initial, teacher = (m.spec if m else None for m in (self.initial, self.teacher))
        form = {"any_pose": self.labels.any_pose, "refined": self.refiner_steps > 0}
        plan = make_plan(self.settings, parts[0], self.labels.whole_photo, initial, teacher, **form)
        asked, on_cpu = self.settings.trainer.scenes, self.hardware.device.type == "cpu"
        numba = self._method_type.needs_numba or asked == "numba" or (asked == "auto" and on_cpu)
        return self._method_type(SampleSource(plan, parts, self.hardware, numba, scratch))

    def maps_method(self, rows: Array | None, scratch: Path) -> HeatMapMethod:
        assert self.view
        rows = np.arange(len(self.dataset)) if rows is None else rows
        held, initial = self._held_out(rows), self.initial.spec if self.initial else None
        parts = self.dataset.take(rows[~held]), self.dataset.take(rows[held])
        return HeatMapMethod(
            self.settings, parts, self.view, self.labels.whole_photo, initial, scratch
        )

    def _held_out(self, rows: Array) -> Array:
        """The labels' own val split validates, unless a share is asked for.

        Otherwise, where people labelled enough samples, only those do: a teacher's labels would
        flatter the model, and make its confidence too high."""
        dataset, asked = self.dataset.take(rows), self.settings.data.validation
        given = np.array([s.image_path in dataset.splits.get("val", ()) for s in dataset])
        if given.any() and not given.all() and not asked:
            return given
        groups = self._groups(dataset, asked or _MOST_HELD, 2)
        among = np.flatnonzero([sample.teacher is None for sample in dataset])
        among = among if len(np.unique(groups[among])) >= _ENOUGH else np.arange(len(rows))
        share = asked or float(np.clip(150 / len(among), 0.05, _MOST_HELD))
        numbers = np.unique(groups[among], return_inverse=True)[1]
        return np.isin(groups, groups[among[splits.hold_out(numbers, share, self.settings.seed)]])

    def _groups(self, dataset: Dataset, share: float, needed: int) -> Array:
        """Copies of a photo stay together, unless the labels have hardly any other picture."""
        data, pictures = self.settings.data, self.labels.pictures
        enough = len({pictures[sample.image_path] for sample in dataset}) >= needed
        copies = pictures if enough else None
        return splits.groups(dataset, data.specimen, data.close_frames, share, needed, copies)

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
            if not self.view or self.view.turns:
                LabelledShapes.of(self.dataset.take(training)).mean_shape()


class Scorer:
    """Scores a run's models as `nforest evaluate` would. Making one checks the units.

    `as_read` are the labels before training settled their boxes.
    """

    def __init__(self, as_read: Dataset, settings: DataSettings) -> None:
        self._settings = settings
        units = Units(settings.scale, settings.unit, settings.within)
        self.notes = units.remarks(np.array([sample.scale for sample in as_read], float))
        boxes = {_key(s): s.labelled_box for s in as_read if s.labelled_box is not None}
        self._find = False if boxes else None
        self._boxes = {} if settings.boxes == "points" else boxes

    def __call__(self, model: Model, dataset: Dataset) -> Scores:
        """If a search finds nothing, there is no error to give, so the fits start from boxes."""
        samples = [dataclasses.replace(s, labelled_box=self._boxes.get(_key(s))) for s in dataset]
        dataset, settings = dataclasses.replace(dataset, samples=samples), self._settings
        scores = score(model, dataset, self._find)
        if scores.missed.all():
            print(f"the finder found none of {len(dataset)} specimens: train it for longer")
            scores = score(model, dataset)
        return scores.measured(settings.scale, settings.unit, settings.within)


def _key(sample: Sample) -> tuple[Any, ...]:
    return sample.image_path, sample.points.tobytes()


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
