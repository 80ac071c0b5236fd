"""The LightningDataModule of a stage."""

from collections.abc import Iterator

from lightning import LightningDataModule, Trainer

from ..samples.buffer import Batch, SampleBuffer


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
