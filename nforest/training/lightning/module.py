"""The LightningModule and LightningDataModule of a network, and its schedule of learning rates."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from lightning import LightningDataModule, LightningModule, Trainer
from torch import Tensor, nn

from ..samples.buffer import Batch, SampleBuffer

Loss = Callable[[Any, Batch], Tensor]  # of a network and a batch
_WARM_UP, _DECAY = 0.05, 0.8  # shares of the steps


def total_steps(trainer: Trainer) -> int:
    steps = trainer.estimated_stepping_batches
    if not 0 < steps < math.inf:
        raise ValueError("the schedule needs to know when training ends: give Trainer max_steps")
    return int(steps)


class WarmUpAndDecay(torch.optim.lr_scheduler.LRScheduler):
    """Rises over the first 5 % of `steps` and, with `decay`, falls to zero over the last 80 %."""

    def __init__(self, optimizer: torch.optim.Optimizer, steps: int, decay: bool) -> None:
        self.steps, self.decay = steps, decay
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        return self.rates(self.last_epoch)

    def rates(self, step: int) -> list[Any]:
        progress = (step + 0.5) / self.steps
        share = min(progress / _WARM_UP, 1, (1 - progress) / _DECAY if self.decay else 1)
        return [peak * max(share, 0) for peak in self.base_lrs]


class StageModule(LightningModule):
    """Trains `network` on `loss(network, batch)`, with AdamW and a `WarmUpAndDecay` schedule.

    `groups` are the optimiser's parameter groups, each with its peak `lr`. Callbacks can monitor
    `train_loss` and `val_loss`. Loggers get them as `NAME/loss` and `NAME/val_loss`, so that the
    stages of one run stay apart.
    """

    def __init__(
        self,
        network: nn.Module,
        loss: Loss,
        groups: list[dict[str, Any]],
        name: str = "stage",
        decay: bool = True,
    ) -> None:
        super().__init__()
        self.network, self.loss, self.groups = network, loss, groups
        self.name, self.decay = name, decay

    def forward(self, inputs: Any) -> Any:
        return self.network(inputs)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss = self.loss(self.network, batch)
        every = max(self.trainer.log_every_n_steps, 1)  # type: ignore[attr-defined]
        due = (self.global_step + 1) % every == 0
        if due or batch_idx == 0 or self.trainer.is_last_batch:  # logging takes a tenth of a step
            self.log("train_loss", loss, prog_bar=True, logger=False)
            self.log(f"{self.name}/loss", loss)
        return loss

    def validation_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss, size = self.loss(self.network, batch), len(next(iter(batch.values())))
        self.log("val_loss", loss, prog_bar=True, logger=False, batch_size=size, sync_dist=True)
        self.log(f"{self.name}/val_loss", loss, batch_size=size, sync_dist=True)
        return loss

    def configure_optimizers(self) -> Any:
        groups, fused = [dict(group) for group in self.groups], not self.trainer.gradient_clip_val
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=fused)
        schedule = WarmUpAndDecay(optimizer, total_steps(self.trainer), self.decay)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """A checkpoint of a format 1 run has no scheduler: give it one, at the step it reached."""
        if checkpoint.get("lr_schedulers") == []:
            schedule = self.configure_optimizers()["lr_scheduler"]["scheduler"]
            schedule.last_epoch = step = checkpoint["global_step"]
            checkpoint["lr_schedulers"] = [schedule.state_dict()]
            groups = checkpoint["optimizer_states"][0]["param_groups"]
            for group, rate in zip(groups, schedule.rates(step), strict=True):
                group["lr"] = rate


class StageDataModule(LightningDataModule):
    """Endless augmented samples to train on, and one batch from the validation photos.

    An epoch is one pass over `buffer`, part of which is drawn afresh before it, unless `refresh` is
    false. Its samples depend only on its number, so a resumed run sees what an unbroken one would.
    """

    def __init__(self, buffer: SampleBuffer, validation: Batch, refresh: bool = True) -> None:
        super().__init__()
        self.buffer, self.validation, self.refresh = buffer, validation, refresh

    def train_dataloader(self) -> "_Epochs":
        return _Epochs(self.buffer, self.trainer, self.refresh)

    def val_dataloader(self) -> "_Parts":
        return _Parts(self.validation, max(self.buffer.batch, 256))


class _Epochs:
    """Each pass is the trainer's current epoch. One that `max_steps` cuts short has that length, so
    that it too ends in a validation."""

    def __init__(self, buffer: SampleBuffer, trainer: Trainer | None, refresh: bool) -> None:
        self.buffer, self.trainer, self.refresh = buffer, trainer, refresh
        self.length, self.steps = buffer.steps_per_epoch, trainer.max_steps if trainer else -1
        if trainer and (left := self.steps - trainer.global_step) > 0:
            self.length = min(self.length, left * trainer.accumulate_grad_batches)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Batch]:
        epoch = self.trainer.current_epoch if self.trainer else 0
        yield from self.buffer.epoch(epoch * self.refresh, shuffle=epoch + max(self.steps, 0))


class _Parts:
    def __init__(self, batch: Batch, size: int) -> None:
        self.columns = {name: values.split(size) for name, values in batch.items()}

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __iter__(self) -> Iterator[Batch]:
        return ({k: parts[n] for k, parts in self.columns.items()} for n in range(len(self)))
