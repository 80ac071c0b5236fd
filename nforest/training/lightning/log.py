"""Progress for the user, and figures for the run folder and the loggers."""

import csv
import json
import sys
from pathlib import Path
from typing import Any

from lightning import Callback
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from tqdm import tqdm

from ...runtime.atomic import write_text
from ..config.hardware import Hardware


class CsvLog(Logger):
    """Appends `name, step, value` rows, so that a resumed run keeps the earlier ones.

    It repeats the steps since its last checkpoint, whose rows are not written twice.
    """

    name, version = "csv", 0

    def __init__(self, path: Path) -> None:
        lines = path.read_text("utf-8", "replace").splitlines() if path.exists() else []
        self._path, self._earlier = path, set(map(tuple, csv.reader(lines)))

    @rank_zero_only
    def log_metrics(self, metrics: Any, step: int | None = None) -> None:
        rows = [(name, step, value) for name, value in metrics.items() if name != "epoch"]
        rows = [row for row in rows if tuple(map(str, row)) not in self._earlier]
        with open(self._path, "a", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("name", "step", "value")] * (file.tell() == 0) + rows)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """The settings are in config.yaml."""


class Progress(Callback):
    """One bar for all the steps of a model."""

    def __init__(self, shown: bool) -> None:
        self._shown, self._bar = shown, tqdm(disable=True)

    def begin(self, steps: int, done: int) -> None:
        self._bar = tqdm(
            total=steps,
            initial=done,
            disable=not self._shown,
            mininterval=0.5 if sys.stderr.isatty() else 30,
            maxinterval=60,
            smoothing=0,
            bar_format="{desc}{percentage:3.0f}% |{bar:30}| {elapsed} gone, {remaining} left",
        )

    def announce(self, name: str, done: int) -> None:
        self._bar.set_description(name, refresh=False)
        self._bar.update(max(0, done - self._bar.n))

    def on_train_batch_end(self, *_: Any) -> None:
        if not self._bar.disable:
            if self._bar.n == self._bar.initial:
                self._bar.unpause()  # kernels compiled before this: no guide to the time left
            self._bar.update(min(1, self._bar.total - self._bar.n))

    def close(self) -> None:
        self._bar.close()


class TrainingLog:
    """What the training of one model says, shows and records in `folder`.

    What the user's callbacks write goes to `home`, if the folder's files will move there.
    """

    def __init__(
        self, folder: Path, hardware: Hardware, loggers: list[Logger], home: Path | None = None
    ) -> None:
        self.for_callbacks = (home or folder) / "checkpoints"
        self.checkpoints, self._writes = folder / "checkpoints", hardware.writes
        self.progress = Progress(hardware.settings.progress and hardware.writes)
        self.loggers = [CsvLog(folder / "metrics.csv"), *loggers]
        if hardware.settings.tensorboard:
            board = TensorBoardLogger(folder, "tensorboard", version="", default_hp_metric=False)
            self.loggers.append(board)
        self._file = self.checkpoints / "errors.json"
        self.errors: dict[str, dict[str, float]] = (
            json.loads(self._file.read_text()) if self._file.exists() else {}
        )

    def say(self, line: str) -> None:
        if self._writes:
            tqdm.write(line, file=sys.stderr)

    def record(self, name: str, errors: dict[str, float]) -> None:
        """A stage's validation errors, in percent of the box."""
        self.errors.setdefault(name, {}).update(errors)
        for logger in self.loggers:
            logger.log_metrics({f"{name}/{key}": value for key, value in errors.items()}, 0)
        if self._writes:
            write_text(self._file, json.dumps(self.errors))

    def close(self) -> None:
        """Each `Trainer` has finalised the loggers."""
        self.progress.close()
