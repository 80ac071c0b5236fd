"""Run a Lightning Trainer for each network of a model, with a checkpoint after each epoch."""

import copy
import io
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch import callbacks as stock
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ...runtime.atomic import replacing
from ..augment.random import Key, named_key, seed_from
from ..config.hardware import Hardware
from ..config.settings import TrainerSettings
from .log import TrainingLog
from .module import StageDataModule, StageModule

_LOG_EVERY = 50


class Attachments:
    """The user's own callbacks, loggers and profiler."""

    def __init__(self, callbacks: Any = None, loggers: Any = None, profiler: Any = None) -> None:
        self.callbacks = _listed(callbacks, Callback, "callbacks")
        self.loggers, self.profiler = _listed(loggers, Logger, "logger"), profiler
        if any(isinstance(callback, stock.Timer) for callback in self.callbacks):
            raise ValueError(
                "a Timer would leave the later stages untrained: stop the run with SIGTERM when "
                "its time is up, and go on with resume=true"
            )
        if isinstance(profiler, str) and profiler not in ("simple", "advanced", "pytorch"):
            raise ValueError(f"the profiler is {profiler!r}: use simple, advanced or pytorch")

    def with_settings(self, settings: TrainerSettings) -> "Attachments":
        """These, and those that the settings name by Hydra's `_target_`."""
        names = {name: getattr(settings, name) for name in ("callbacks", "logger", "profiler")}
        try:
            named = Attachments(*instantiate(names, _convert_="all").values())
        except InstantiationException as error:
            raise ValueError(f"trainer: {' '.join(str(error).split())}") from None
        both = named.callbacks + self.callbacks, named.loggers + self.loggers
        return Attachments(*both, self.profiler or named.profiler)


def _listed(given: Any, kind: type, name: str) -> list[Any]:
    """From one, a list or a dictionary of them. True and False stand for none."""
    given = given.values() if isinstance(given, dict) else given
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    items = [item for item in items if not isinstance(item, bool | None)]
    if odd := [item for item in items if not isinstance(item, kind)]:
        raise ValueError(f"{name} holds {odd[0]!r}, which is not a Lightning {kind.__name__}")
    return items


class StageTrainer:
    """A `Method`'s `trainer`. It fits one module after another, each with the run's callbacks,
    loggers and checkpoints. `log.say(line)` tells the user something."""

    def __init__(
        self, hardware: Hardware, log: TrainingLog, attachments: Attachments, seed: int
    ) -> None:
        self.hardware, self.log, self._attachments, self._seed = hardware, log, attachments, seed

    def fit(
        self,
        module: StageModule,
        data: StageDataModule,
        steps: int,
        callbacks: Sequence[Callback] = (),
        clip: float | None = None,
    ) -> None:
        """Train for `steps`, going on from the module's checkpoint if it has one. `clip` bounds the
        gradient's norm. The network ends on the device of the samples, in evaluation mode."""
        weights = self.log.checkpoints / f"{module.name}.pt"  # written once it has finished
        if self.hardware.broadcast(weights.exists()):
            module.load_state_dict(torch.load(weights, "cpu", weights_only=True))
        else:
            trainer = self._trainer(module.name, steps, callbacks, clip)
            self._run(trainer, module, data)
            if trainer.global_step < steps:
                self.log.say(
                    f"{module.name} stopped early, at step {trainer.global_step} of {steps}"
                )
            if self.hardware.writes:
                torch.save(module.state_dict(), packed := io.BytesIO())
                with replacing(weights) as draft:
                    draft.write_bytes(packed.getbuffer())
        module.eval().to(data.buffer.device)

    def _trainer(
        self, name: str, steps: int, callbacks: Sequence[Callback], clip: float | None
    ) -> Trainer:
        folder = self.log.for_callbacks
        resumable = _Resumable(self.log.checkpoints / f"{name}.ckpt", named_key(self._seed, name))
        users = [_afresh(callback, name, folder) for callback in self._attachments.callbacks]
        return Trainer(
            **self.hardware.lightning_options("ddp_find_unused_parameters_true"),
            precision=self.hardware.settings.precision,  # type: ignore[arg-type]
            max_epochs=-1,
            max_steps=steps,
            gradient_clip_val=clip,
            callbacks=[*callbacks, resumable, self.log.progress, *users],
            logger=self.log.loggers,
            log_every_n_steps=min(_LOG_EVERY, steps),
            profiler=self._attachments.profiler,
            default_root_dir=folder,
            enable_checkpointing=any(isinstance(c, stock.Checkpoint) for c in users),
            enable_progress_bar=any(isinstance(c, stock.ProgressBar) for c in users),
            enable_model_summary=any(isinstance(c, stock.ModelSummary) for c in users),
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            reload_dataloaders_every_n_epochs=1,
        )

    def _run(self, trainer: Trainer, module: StageModule, data: StageDataModule) -> None:
        checkpoint = self.log.checkpoints / f"{module.name}.ckpt"
        found = self.hardware.broadcast(checkpoint.exists())
        try:
            trainer.fit(
                module.train(), data, ckpt_path=checkpoint if found else None, weights_only=True
            )
        except SIGTERMException:  # whose exit status would say that all went well
            raise SystemExit(128 + signal.SIGTERM) from None
        except SystemExit as stop:  # Lightning's answer to Ctrl-C
            if isinstance(stop.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
        # Lightning binds these to the module. A callback outlives it, and would keep its samples.
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            for name in ("log", "log_dict"):
                vars(callback).pop(name, None)


def _afresh(callback: Callback, name: str, folder: Path) -> Callback:
    """Lightning's monitors keep their best loss, which means nothing for the next network."""
    if isinstance(callback, stock.EarlyStopping | stock.ModelCheckpoint):
        state = vars(callback)
        if "_as_given" not in state:
            state["_as_given"] = {k: copy.copy(v) for k, v in state.items() if not callable(v)}
        state |= copy.deepcopy(state["_as_given"])
    if isinstance(callback, stock.ModelCheckpoint):
        callback.dirpath = callback.dirpath or str(folder.resolve() / "kept")
        callback.filename = f"{name}-{callback.filename or '{epoch}-{step}'}"
    return callback


class _Resumable(Callback):
    """Seeds each epoch by its number, and saves a checkpoint at its end."""

    def __init__(self, path: Path, key: Key) -> None:
        self._path, self._key, self._metrics = path, key, dict[str, Any]()

    def state_dict(self) -> dict[str, Any]:
        return self._metrics

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._metrics = state_dict

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Monitors had yet to see the epoch that was saved, and Lightning shows it to them now."""
        trainer.callback_metrics.update(self._metrics)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        torch.manual_seed(seed_from(*self._key, trainer.current_epoch, trainer.global_rank))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not all(values.isfinite().all() for values in pl_module.parameters()):
            raise ValueError(f"{self._path.stem} diverged: lower model.learning_rate")
        self._metrics = dict(trainer.callback_metrics)
        trainer.save_checkpoint(self._path, weights_only=False)
