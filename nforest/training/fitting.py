"""Train one network on a pool with Lightning, with a checkpoint after each epoch."""

import contextlib
import math
import signal
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.loggers import Logger
from torch import Tensor, nn

from .augment.dice import seed_from
from .pool import Batch, Pool
from .settings import TrainerSettings


@dataclass
class Phase:
    """One optimiser's run over a network."""

    name: str
    steps: int
    loss: Callable[[Batch, float], Tensor]  # of a batch and the progress, from 0 to 1
    groups: list[dict[str, Any]]  # the optimiser's, each with its peak "lr"
    after_step: Callable[[float, float], None] | None = None  # of the progress and the rate
    refresh: bool = True  # False keeps the pool's first samples throughout
    decay: bool = True  # False holds the rate after warming up
    clip: float | None = None


class _Epoch:
    def __init__(self, task: "Task") -> None:
        self.task, self.number = task, task.current_epoch

    def __len__(self) -> int:
        length = self.task.pool.steps_per_epoch
        return max(0, min(length, self.task.phase.steps - self.number * length))

    def __iter__(self) -> Iterator[Batch]:
        slab = self.number if self.task.phase.refresh else 0
        return self.task.pool.epoch(slab, len(self), shuffle=self.number + self.task.phase.steps)


class Task(lightning.LightningModule):
    def __init__(
        self,
        network: nn.Module,
        phase: Phase,
        pool: Pool,
        key: tuple[int, ...],
        checkpoint: Path,
        advance: Callable[[], None],
    ) -> None:
        super().__init__()
        self.network, self.phase, self.pool = network, phase, pool
        self._key, self._checkpoint, self._advance = key, checkpoint, advance

    def train_dataloader(self) -> _Epoch:
        return _Epoch(self)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = [group | {"peak": group["lr"]} for group in self.phase.groups]
        return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=not self.phase.clip)

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(seed_from(*self._key, self.current_epoch, self.global_rank))

    def training_step(self, batch: Batch, index: int) -> Tensor:
        progress = (self.global_step + 0.5) / self.phase.steps
        rate = min(progress / 0.05, 1, (1 - progress) / 0.8 if self.phase.decay else 1)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak"] * rate
        loss = self.phase.loss(batch, progress)
        if self.global_step % 50 == 0 or self.global_step + 1 == self.phase.steps:
            self._record(float(loss.detach()))
        return loss

    def _record(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise ValueError(f"{self.phase.name} diverged: lower model.learning_rate")
        for logger in self.loggers:
            logger.log_metrics({f"{self.phase.name}/loss": loss}, self.global_step)

    def on_train_batch_end(self, *_: Any) -> None:
        if self.phase.after_step:
            rate = self.trainer.optimizers[0].param_groups[0]["lr"]
            self.phase.after_step(self.global_step / self.phase.steps, rate)
        self._advance()

    def on_train_epoch_end(self) -> None:
        self.trainer.save_checkpoint(self._checkpoint, weights_only=False)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """On Ctrl-C, Lightning exits the process and ignores later ones. Undo both."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        if not isinstance(stop.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, handler)
        raise KeyboardInterrupt from None


def make_trainer(
    settings: TrainerSettings, loggers: list[Logger], **options: Any
) -> lightning.Trainer:
    many = settings.devices * settings.num_nodes > 1
    return lightning.Trainer(
        accelerator=settings.accelerator,
        devices=settings.devices,
        num_nodes=settings.num_nodes,
        strategy="ddp_find_unused_parameters_true" if many else "auto",
        logger=loggers or False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
        reload_dataloaders_every_n_epochs=1,
        log_every_n_steps=1,
        **options,
    )
