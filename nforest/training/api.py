"""Train from Python, with the settings of the command line."""

import logging
import warnings
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module

from ..loading import load
from ..runtime.atomic import StrPath
from ..runtime.model import Model
from .configuration import training_settings
from .run import Run


def train(labels: StrPath, output: StrPath, *overrides: str) -> Model:
    """For example `train("wings.tps", "runs/wings", "model=gnf_tiny", "data.folds=5")`."""
    with initialize_config_module("nforest.conf", version_base="1.3"):
        config: Any = compose("train", list(overrides))
    config.data.train, config.output = str(labels), str(output)
    quieten_lightning()
    Run(training_settings(config), Path(output)).train()
    return load(output)


def quieten_lightning() -> None:
    """It would announce its devices, and offer tips, at every stage."""
    for library in ("lightning.pytorch", "lightning.fabric", "lightning"):
        logging.getLogger(library).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
