"""The run folder: its record, its lock, which files are the run's own, and how it is reused."""

import contextlib
import dataclasses
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock
from omegaconf import OmegaConf

from ...runtime.atomic import StrPath, refuse_inputs, write_text
from ...settings import uninterpolated
from ..config.settings import Settings
from .migrations import FORMAT, upgraded

_UNRECORDED = """output resume overwrite trainer.progress trainer.threads trainer.tensorboard
trainer.callbacks trainer.logger trainer.profiler"""
# The digests check the data themselves.
_MAY_CHANGE = """trainer. data.train data.images data.skip_missing data.ignore_sizes
data.by_position data.accept_predictions"""
_NETWORK = r"stage\d+(-select|(-offsets)?-(gate|qp))?|judge(-select)?|refiner|heatmaps"
_NETWORK += r"|finder-(scanner|verifier(-hard(-\d+)?)?)"
# A run that overwrites another trains in the first of these. Taking the second name marks the
# moment from which it is the folder's run, even if it is killed while its files move.
_REPLACEMENT, _FINISHED = ".replacement", ".replacement-finished"


class RunFolder:
    """`home` is where its files end, if that is not `path`."""

    def __init__(self, path: Path, home: Path | None = None) -> None:
        self.path, self.home = path, home or path
        self.model, self.metrics = path / "model.npz", path / "metrics.json"

    def fold(self, number: int) -> "RunFolder":
        return RunFolder(self.path / f"folds/{number}", self.home / f"folds/{number}")

    def record(self) -> dict[str, Any] | None:
        """What run.json holds, in today's format. None unless nforest wrote it."""
        try:
            saved = json.loads((self.path / "run.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
            return None
        match saved:
            case {"format": int(), "data": str(), "settings": {"model.kind": _, "data.train": _}}:
                return upgraded(saved, self.path)
        return None

    def check(self, settings: Settings) -> None:
        """The cheap checks, before any data is read."""
        with self._lock() if self.record() else contextlib.nullcontext():
            self._check_reuse(settings)

    def for_run(self, settings: Settings) -> "RunFolder":
        """Where a run with these settings works: here, or aside until it replaces the one here."""
        aside = RunFolder(self.path / _REPLACEMENT, self.path)
        if not settings.resume:
            return aside if self.record() else self
        begun = aside.record() and (not aside._changes(settings) or self._changes(settings))
        return aside if begun else self

    @contextlib.contextmanager
    def claim(self, settings: Settings, inputs: Iterable[StrPath | None]) -> Iterator[None]:
        """Keep other runs out. `inputs` are the files that this one reads."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock():
            self._check_reuse(settings)  # another run may have come and gone
            if self.for_run(settings) is not self:
                refuse_inputs(self._files(settings.data.folds) + self.own_files(), inputs)
                if theirs := set(self._files(settings.data.folds)) - set(self.own_files()):
                    raise FileExistsError(
                        f"{min(theirs)} is not the old run's own file, and the new run would "
                        "replace it: move it, or choose another output="
                    )
            yield

    def begin(self, settings: Settings, digests: dict[str, str]) -> None:
        if self.path != self.home and self.path.exists():
            shutil.rmtree(self.path)
        config = dataclasses.asdict(settings)
        record = {"format": FORMAT, **digests, "settings": _recorded(config)}
        write_text(self.path / "run.json", json.dumps(record))
        write_text(self.path / "config.yaml", OmegaConf.to_yaml(uninterpolated(config)))

    def check_same(self, settings: Settings, digests: dict[str, str]) -> None:
        """A resumed run may use other devices, but not other settings or data."""
        saved, refusal = self.record() or {}, f"cannot resume {self.home}"
        if changes := self._changes(settings):
            raise ValueError(f"{refusal} with other settings: {', '.join(changes)}")
        if any(saved[name] not in (None, digest) for name, digest in digests.items()):
            raise ValueError(
                f"{refusal}: the labels, photos or models given have changed. Give those that it "
                "began with, or train afresh with overwrite=true"
            )

    def finish(self) -> None:
        """Take the place of the run that this one overwrites, if there is one."""
        if self.path != self.home:
            self.path.rename(self.home / _FINISHED)
            RunFolder(self.home)._take_in_replacement()

    def own_files(self) -> list[Path]:
        """The files that nforest wrote for the run that is here, and no others."""
        record = self.record()
        return self._files(record["settings"].get("data.folds", 0)) if record else []

    def _files(self, folds: int) -> list[Path]:
        names = ["metrics.json", "config.yaml", "run.json"]
        names += ["landmark_errors.csv", "held_out.csv"] * (folds > 0)
        parts = [self, *map(self.fold, range(1, folds + 1))]
        files = [self.path / name for name in names]
        files += [file for part in parts for file in part._files_of_model()]
        return [file for file in files if file.is_file()]

    def _files_of_model(self) -> Iterator[Path]:
        """The networks of other packages' methods are known by their rows in the log."""
        log, saved, board = (self.path / n for n in ("metrics.csv", "checkpoints", "tensorboard"))
        rows = log.read_text("utf-8", "replace") if log.is_file() else ""
        logged = set(re.findall(r"^(.+)/val_loss,", rows, re.MULTILINE))
        for file in (*saved.glob("*.ckpt"), *saved.glob("*.pt")):
            if file.stem in logged or re.fullmatch(_NETWORK, file.stem):
                yield file
        yield from (saved / name for name in ("cascade.npz", "reference.npz", "errors.json"))
        yield from (*board.glob("events.out.tfevents.*"), board / "hparams.yaml", self.model, log)

    def _take_in_replacement(self) -> None:
        """Each step can be repeated. There is a model.npz and a run.json throughout."""
        new, record = self.path / _FINISHED, self.path / "run.json"
        if (new / record.name).exists():
            for file in self.own_files():
                if file not in (self.model, record):
                    file.unlink()
                    with contextlib.suppress(OSError):  # it holds more
                        os.removedirs(file.parent)
            (new / record.name).replace(record)
        files = [file for file in new.rglob("*") if file.is_file()]
        for file in sorted(files, key=lambda file: file.name == self.metrics.name):
            target = self.path / file.relative_to(new)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, target)
        shutil.rmtree(new)

    def _changes(self, settings: Settings) -> list[str]:
        saved = self.record() or {}
        now = _recorded(dataclasses.asdict(settings.of_kind(saved["settings"]["model.kind"])))
        now["augment.hidden_points"] = now["augment.hidden_points"] or saved["settings"].get(
            "augment.hidden_points"
        )
        return [
            f"{key} was {value!r}"
            for key, value in saved["settings"].items()
            if now.get(key) != value and not key.startswith(tuple(_MAY_CHANGE.split()))
        ]

    def _lock(self) -> Any:
        """The system releases it when its process ends, however that happens."""
        try:
            return filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise FileExistsError(
                f"another run is writing to {self.path}: wait for it, or choose another output="
            ) from None

    def _check_reuse(self, settings: Settings) -> None:
        is_run = self.record() is not None
        if is_run and (self.path / _FINISHED).exists():
            self._take_in_replacement()
        if self.path.exists() and not is_run and (self.path.is_file() or _visible(self.path)):
            raise FileExistsError(f"{self.path} exists and is not a run: choose another output=")
        if settings.resume and not is_run:
            raise FileNotFoundError(f"{self.path} holds no run to resume: drop resume=true")
        if is_run and not (settings.resume or settings.overwrite):
            raise FileExistsError(
                f"{self.path} holds a run: choose another output=, "
                "or pass resume=true or overwrite=true"
            )


def _visible(folder: Path) -> bool:
    return any(not path.name.startswith(".") for path in folder.iterdir())


def _recorded(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The settings that shape the model and its figures, by their dotted names."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if (name := prefix + key) not in _UNRECORDED.split():
            flat |= _recorded(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
