"""One training run, from settings to a finished run folder."""

import contextlib
import dataclasses
import hashlib
import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from .. import kinds
from ..data import splits
from ..evaluation import crossval, scoring
from ..loading import from_blueprint, load
from ..runtime.atomic import write_text
from ..runtime.blueprint import Blueprint
from ..runtime.model import Model
from ..runtime.records import Array
from . import labels as label_files
from .cluster import Cluster
from .design import make_design
from .examples import Examples
from .folder import RunFolder
from .journal import Journal
from .labels import Labels
from .loop import train_cascade
from .session import Session
from .settings import Settings

_PATHS = ("teacher",)  # settings that stay out of model files


class Run:
    """Creating one checks everything that can be checked before training."""

    def __init__(self, settings: Settings, output: Path) -> None:
        self.settings, self.folder = settings, RunFolder(output)
        self.cluster = Cluster(settings.trainer)
        refusal = None
        try:
            self.folder.refuse_reuse(settings.resume, settings.overwrite)
        except OSError as error:
            refusal = error
        if refusal := self.cluster.agree(refusal):
            raise refusal
        data = settings.data
        self.labels = label_files.prepare(
            label_files.read(data.train, data), data.boxes, self.cluster.threads
        )
        self.test = None
        if data.test:
            boxes = "photo" if self.labels.whole_photo else data.boxes
            self.test = label_files.prepare(
                label_files.read(data.test, data), boxes, self.cluster.threads
            )
            self._expect_landmarks("data.test", len(self.test.dataset.scheme))
        self.initial = self._other_model("init", settings.init)
        self.teacher = self._other_model("model.teacher", settings.model.teacher)
        self.groups = splits.groups(self.labels.dataset, data.specimen)
        self.folds = splits.folds(self.groups, data.folds, settings.seed) if data.folds else None
        self._check_parts()

    def _other_model(self, setting: str, path: str | None) -> Model | None:
        if path is None:
            return None
        model = load(None if path == "shipped" else path, backend="numpy")
        self._expect_landmarks(setting, len(model.scheme))
        return model

    def _expect_landmarks(self, setting: str, count: int) -> None:
        if count != len(self.labels.dataset.scheme):
            wanted = len(self.labels.dataset.scheme)
            raise ValueError(f"{setting} has {count} landmarks, but the labels have {wanted}")

    def _check_parts(self) -> None:
        model = self.settings.model
        method = kinds.resolve(model.kind, "method")
        if self.initial and not kinds.resolve(self.initial.kind, "method").fine_tunes:
            raise ValueError(f"a {self.initial.kind} model cannot be fine-tuned: train it afresh")
        if self.initial and self.initial.kind != model.kind:
            raise ValueError(f"init is a {self.initial.kind} model: pass model={self.initial.kind}")
        everything = np.arange(len(self.groups))
        parts = [] if self.folds is None else [everything[self.folds != f] for f in set(self.folds)]
        for rows in [everything, *parts]:
            training = rows[~self._held_out(rows)]
            method.check(self.settings, len(training))
            Examples.of(self.labels.dataset.take(training)).mean_shape()

    def _held_out(self, rows: Array) -> Array:
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        share = self.settings.data.validation or float(np.clip(150 / len(rows), 0.05, 0.1))
        return splits.hold_out(groups, share, self.settings.seed)

    def train(self) -> float:
        """Returns the validation error, or the cross-validated one, in percent of the box."""
        began, settings, dataset = time.monotonic(), self.settings, self.labels.dataset
        self._open()
        if self.cluster.agree(self.folder.metrics.exists()):
            return float(json.loads(self.folder.metrics.read_text())["error"])
        model = self._model(self.folder, np.arange(len(dataset)))
        metrics: dict[str, Any] = {key: model.info[key] for key in ("validation", "stages")}
        metrics["error"] = metrics["validation"]["error"]["box"]
        if self.folds is not None:
            metrics["cross_validation"] = self._cross_validate(self.folds)
            metrics["error"] = metrics["cross_validation"]["error"]["box"]
        if self.test:
            metrics["test"] = scoring.score(model, self.test.dataset).summary()
        metrics |= {"seconds": round(time.monotonic() - began, 1), "kind": settings.model.kind}
        if self.cluster.writes:
            write_text(self.folder.metrics, json.dumps(metrics, indent=1))
            for name in ("validation", "cross_validation", "test"):
                if name in metrics:
                    print(f"{name.replace('_', '-')}: {scoring.headline(metrics[name])}")
            print(f"wrote {self.folder.model}")
        return float(metrics["error"])

    def _open(self) -> None:
        others = [m.path.read_bytes() for m in (self.initial, self.teacher) if m and m.path]
        digest = self.labels.digest + hashlib.sha256(b"".join(others)).hexdigest()
        if self.cluster.writes or self.settings.resume:
            self.folder.open(dataclasses.asdict(self.settings), digest, self.settings.resume)
        self.cluster.agree(None)  # the others wait for the folder

    def _cross_validate(self, folds: Array) -> dict[str, Any]:
        dataset, scores = self.labels.dataset, []
        for fold in range(self.settings.data.folds):
            folder = RunFolder(self.folder.path / "folds" / str(fold + 1))
            model = self._model(folder, np.flatnonzero(folds != fold), f"fold {fold + 1}: ")
            scores.append(scoring.score(model, dataset.take(np.flatnonzero(folds == fold))))
        if self.cluster.writes:
            crossval.write_tables(scores, self.folder.path)
            print(crossval.landmark_table(scoring.join(scores)))
        return scoring.join(scores).summary()

    def _model(self, folder: RunFolder, rows: Array, title: str = "") -> Model:
        """Train on some of the samples, unless an earlier attempt finished that."""
        if self.cluster.agree(folder.model.exists()):
            return load(folder.model)
        folder.checkpoint("").parent.mkdir(parents=True, exist_ok=True)
        held, everything = self._held_out(rows), Examples.of(self.labels.dataset.take(rows))
        examples, validation = (everything.take(np.flatnonzero(side)) for side in (~held, held))
        journal = Journal(folder, self.settings.trainer, self.cluster.writes)
        journal.say(title + _introduction(self.labels, examples, validation))
        others = (model.blueprint if model else None for model in (self.initial, self.teacher))
        design = make_design(self.settings, examples, self.labels.whole_photo, *others)
        session = Session(self.settings, design, examples, validation, self.cluster, journal)
        with contextlib.closing(session), contextlib.ExitStack() as stack:
            stack.callback(journal.end)
            blueprint = train_cascade(session)
        model = from_blueprint(self._with_info(blueprint, session, validation), path=folder.model)
        if self.cluster.writes:
            model.save(folder.model)
        return model

    def _with_info(self, blueprint: Blueprint, session: Session, validation: Examples) -> Blueprint:
        groups = {"model": session.model, "augment": session.augment}
        settings = {
            name: {k: v for k, v in dataclasses.asdict(group).items() if k not in _PATHS}
            for name, group in groups.items()
        }
        info = {
            "settings": settings | {"seed": self.settings.seed, "fine_tuned": bool(self.initial)},
            "training_samples": len(session.examples),
            "good_fit": "8 % inter-ocular"
            if "inter-ocular" in blueprint.scheme.normalisers
            else f"{100 * session.tolerance:.2g} % of the box",
            "validation": scoring.score(from_blueprint(blueprint), validation.dataset).summary(),
            "stages": session.journal.errors,
        }
        if terms := self.settings.terms or (self.initial and self.initial.info.get("terms")):
            info["terms"] = terms
        return dataclasses.replace(blueprint, info=info)


def _introduction(labels: Labels, examples: Examples, validation: Examples) -> str:
    scheme = labels.dataset.scheme
    facts = [
        f"{len(examples)} training and {len(validation)} validation samples",
        f"{len(scheme)} landmarks (scheme: {scheme.name})",
        "mirrored" if scheme.mirror else "not mirrored",
        "from whole photos" if labels.whole_photo else "from boxes",
    ]
    return "\n".join([", ".join(facts), *labels.dataset.notes])
