"""Progress for the user, and figures for the run folder and TensorBoard."""

import csv
import json
import sys
from typing import Any

from lightning.pytorch.loggers import Logger, TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from tqdm import tqdm

from ..runtime.atomic import write_text
from .folder import RunFolder
from .settings import TrainerSettings


class CsvLog(Logger):
    """Appends `name, step, value` rows, so that a resumed run keeps the earlier ones."""

    name, version = "csv", 0

    def __init__(self, folder: RunFolder) -> None:
        self._path = folder.path / "metrics.csv"

    @rank_zero_only
    def log_metrics(self, metrics: Any, step: int | None = None) -> None:
        with open(self._path, "a", newline="", encoding="utf-8") as file:
            heading = [("name", "step", "value")] * (file.tell() == 0)
            csv.writer(file).writerows([*heading, *((k, step, v) for k, v in metrics.items())])

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """The settings are in config.yaml."""


class Journal:
    def __init__(self, folder: RunFolder, settings: TrainerSettings, writes: bool) -> None:
        self.folder, self._writes = folder, writes
        self.loggers: list[Logger] = [CsvLog(folder)]
        if settings.tensorboard:
            board = TensorBoardLogger(
                folder.path, "tensorboard", version="", default_hp_metric=False
            )
            self.loggers.append(board)
        self._file = folder.path / "checkpoints" / "errors.json"
        self.errors: dict[str, dict[str, float]] = (
            json.loads(self._file.read_text()) if self._file.exists() else {}
        )
        self._bar: Any = None
        self._shown = settings.progress and writes

    def say(self, line: str) -> None:
        if self._writes:
            tqdm.write(line, file=sys.stderr)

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

    def advance(self, steps: int = 1) -> None:
        if self._shown:
            if self._bar.n == self._bar.initial:
                self._bar.unpause()  # kernels compiled before this: no guide to the time left
            self._bar.update(min(steps, self._bar.total - self._bar.n))

    def record(self, name: str, errors: dict[str, float]) -> None:
        """Validation errors, in percent of the box."""
        self.errors.setdefault(name, {}).update(errors)
        for logger in self.loggers:
            logger.log_metrics({f"{name}/{key}": value for key, value in errors.items()}, 0)
        if self._writes:
            write_text(self._file, json.dumps(self.errors))

    def end(self) -> None:
        if self._bar is not None:
            self._bar.close()
        for logger in self.loggers:
            logger.finalize("success")
