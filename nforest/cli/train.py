"""`nforest train` and `train.py`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.experimental.callback import Callback
from omegaconf import OmegaConf

from ..extras import require_extra
from ..runtime.atomic import refuse_inputs
from ..settings import TRAIN
from . import hydra_app
from .failure import plainly

_ONE_DEVICE = "a sweep (-m) cannot use several devices: set trainer.devices=1"


def main(arguments: list[str] | None = None) -> None:
    with plainly():
        require_extra("train", "torch", "lightning")
    hydra_app.run(train, TRAIN, arguments)


def train(config: Any) -> float:
    """Returns the validation error, for sweepers."""
    from ..training.config.compose import training_settings
    from ..training.lightning.trainer import Attachments
    from ..training.run.job import run

    settings = training_settings(config, HydraConfig.get().overrides.task)
    number = hydra_app.trial_number()
    if number is None and settings.trainer.processes > 1 and not settings.output:
        raise ValueError("several devices need one folder to share: pass output=RUN")
    output = Path(settings.output or time.strftime("runs/%Y-%m-%d_%H-%M-%S"))
    if number is not None:
        output = _trial_folder(settings, number)
    return float(run(settings, output, settings.data.train, Attachments())["error"])


def _trial_folder(settings: Any, number: int) -> Path:
    """A sweep that is resumed also begins the trials that it had not reached."""
    if settings.trainer.processes > 1:
        raise ValueError(_ONE_DEVICE)
    sweep = Path(settings.output or HydraConfig.get().sweep.dir)
    settings.resume = settings.resume and (sweep / str(number) / "run.json").exists()
    settings.of_kind("heatmaps").resume = settings.resume
    return sweep / str(number)


class SweepCheck(Callback):
    """Refuses a sweep before Hydra writes its multirun.yaml. Hydra takes any other error of a
    callback for a warning, but lets `plainly` exit."""

    def on_multirun_start(self, config: Any, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        record, trials = folder / "multirun.yaml", list(folder.glob("[0-9]*/run.json"))
        with plainly():
            if config.trainer.devices * config.trainer.num_nodes > 1:
                raise ValueError(_ONE_DEVICE)
            if record.exists() and TRAIN.package.encode() not in record.read_bytes():
                raise FileExistsError(f"{record} is not nforest's: choose another output=")
            if trials and not (config.resume or config.overwrite):
                raise FileExistsError(
                    f"{folder} holds a sweep: choose another output=, "
                    "or pass resume=true or overwrite=true"
                )
            if config.resume and not (trials or record.exists() or "output" in _swept(config)):
                raise FileNotFoundError(f"{folder} holds no sweep to resume: drop resume=true")
            if config.overwrite:
                refuse_inputs((run.with_name("model.npz") for run in trials), _models(config))


def _swept(config: Any) -> dict[str, list[Any]]:
    """The values of each setting that is given a choice."""
    overrides = OverridesParser.create().parse_overrides(list(config.hydra.overrides.task))
    choices = filter(Override.is_choice_sweep, overrides)
    return {
        o.key_or_group: [getattr(value, "text", value) for value in o.sweep_iterator()]
        for o in choices
    }


def _models(config: Any) -> Iterator[Path]:
    """Those that any trial starts from or learns from."""
    swept = _swept(config)
    for key in ("init", "model.teacher"):
        for name in map(str, filter(None, swept.get(key, [OmegaConf.select(config, key)]))):
            yield Path(name, "model.npz") if Path(name).is_dir() else Path(name)
