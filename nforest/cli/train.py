"""`nforest train` and `train.py`."""

import time
from pathlib import Path
from typing import Any

from ..extras import require_extra
from . import hydra_app
from .failure import plainly


def main(arguments: list[str] | None = None) -> None:
    with plainly():
        require_extra("train", "torch", "lightning")
    hydra_app.run(train, "nforest.conf", "train", arguments)


def train(config: Any) -> float:
    """Returns the validation error, for sweepers."""
    from ..training.config.compose import training_settings
    from ..training.lightning.trainer import Attachments
    from ..training.run.job import run

    settings = training_settings(config)
    return float(run(settings, _output(settings), settings.data.train, Attachments())["error"])


def _output(settings: Any) -> Path:
    from hydra.core.hydra_config import HydraConfig
    from hydra.types import RunMode

    hydra, many = HydraConfig.get(), settings.trainer.processes > 1
    if hydra.mode == RunMode.MULTIRUN:
        if many:
            raise ValueError("a sweep (-m) cannot use several devices: set trainer.devices=1")
        return Path(settings.output or hydra.sweep.dir) / str(hydra.job.num)
    if many and not settings.output:
        raise ValueError("several devices need one folder to share: pass output=RUN")
    return Path(settings.output or time.strftime("runs/%Y-%m-%d_%H-%M-%S"))
