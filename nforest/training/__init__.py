"""From labels to a model. Each folder imports only from those before it:

config → labels → augment → samples → networks → lightning → cascade →
finder, refiner, heatmaps → run

The names here are all that other packages may use of it. `ccl` builds its kinds of model on them.

A `Batch` is a dictionary of tensors with a row for each sample. A `Key` is a tuple of integers that
decides some random numbers, and a `Draw` is a function from a key and a count to a batch. `LOSSES`
holds what `model.loss` chooses from: functions of the landmarks' squared errors and their weights.
"""

from ..extras import require_extra

require_extra("train", "torch", "lightning", "hydra")

from .api import first_stage
from .augment.crops import Scenes
from .augment.random import Key, KeyedRandom, seed_from
from .cascade.gnf import GnfMethod
from .cascade.method import Method, Objective
from .config.settings import ModelSettings, Settings, StageSettings
from .lightning.callbacks import Annealing, Truncation
from .lightning.module import StageDataModule, StageModule
from .lightning.trainer import StageTrainer
from .networks.encoder import Features
from .networks.losses import LOSSES, shape_loss
from .networks.regressor import Regressor
from .samples.buffer import Batch, Draw
from .samples.frozen import Estimates, in_frame, moved
from .samples.on_device import TorchForest, TorchStage
from .samples.sampler import StageSampler
from .samples.source import SampleSource

__all__ = [
    "LOSSES",
    "Annealing",
    "Batch",
    "Draw",
    "Estimates",
    "Features",
    "GnfMethod",
    "Key",
    "KeyedRandom",
    "Method",
    "ModelSettings",
    "Objective",
    "Regressor",
    "SampleSource",
    "Scenes",
    "Settings",
    "StageDataModule",
    "StageModule",
    "StageSampler",
    "StageSettings",
    "StageTrainer",
    "TorchForest",
    "TorchStage",
    "Truncation",
    "first_stage",
    "in_frame",
    "moved",
    "seed_from",
    "shape_loss",
]
