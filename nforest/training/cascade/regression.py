"""The course of a regressor's training: choose its blocks, then refine what is left."""

from typing import NamedTuple

from lightning import Callback

from ..config.settings import StageSettings
from ..lightning.callbacks import Annealing, Truncation
from ..lightning.data import StageDataModule
from ..lightning.module import Loss, StageModule
from ..lightning.trainer import StageTrainer
from ..networks.regressor import Regressor
from ..samples.buffer import Batch, Draw
from ..samples.source import SampleSource

_FINE_TUNING_RATE = 1.5  # at the coarsest zoom


class Objective(NamedTuple):
    """What a network learns: `loss(network, batch)`, on batches from `draw` and on `validation`."""

    loss: Loss
    draw: Draw
    validation: Batch


def fit_regressor(
    regressor: Regressor,
    name: str,
    spec: StageSettings,
    objective: Objective,
    source: SampleSource,
    trainer: StageTrainer,
    module_type: type[StageModule] = StageModule,
) -> None:
    settings, encoder = regressor.settings, regressor.encoder
    steps, (loss, draw, validation) = settings.steps_for(spec), objective
    buffer = source.buffer(name, draw, steps)
    callbacks: list[Callback] = [Truncation(encoder.sparsity)] if encoder.sparsity else []
    if callbacks and encoder.in_blocks:
        count = max(1, min(max(round(settings.selecting * steps), 80), steps // 3))
        module = module_type(regressor, loss, regressor.parameter_groups(), f"{name}-select", False)
        trainer.fit(module, StageDataModule(buffer, validation, refresh=False), count, callbacks)
        encoder.compact()
        steps, callbacks = steps - count, []
    rate = 1.0
    if regressor.thawed:
        # Coarse stages must learn the new data's poses. Fine ones gain more from what they knew.
        rate = _FINE_TUNING_RATE * min(1, settings.stages[0].zoom / spec.zoom)
    else:
        callbacks.append(Annealing(regressor.annealed()))
    module = module_type(regressor, loss, regressor.parameter_groups(rate), name)
    trainer.fit(module, StageDataModule(buffer, validation), steps, callbacks)
