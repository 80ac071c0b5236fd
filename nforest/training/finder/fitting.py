"""Fit one of a finder's networks, or a refiner's, with Lightning."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import torch

from ...runtime.records import Array
from ..lightning.data import StageDataModule
from ..lightning.module import StageModule, WarmUpAndDecay, total_steps
from ..lightning.trainer import StageTrainer
from ..samples.buffer import Batch, SampleBuffer
from ..samples.random import Key, named_key
from .muon import Muon

_REUSE = 3  # times that a drawn sample is seen, in a new light each time
_MEMORY = 1e8  # bytes of drawn samples
_AT_ONCE = 256


class Samples(Protocol):
    def draw(self, random: np.random.Generator, count: int) -> dict[str, Array]: ...

    def vary(self, batch: dict[str, Array], random: np.random.Generator) -> dict[str, Array]: ...


class FinderModule(StageModule):
    """A `StageModule` that learns by `Muon`, at the rate of its one parameter group."""

    def configure_optimizers(self) -> Any:
        optimizer = Muon(self.network, self.groups[0]["lr"])
        schedule = WarmUpAndDecay(optimizer, total_steps(self.trainer), self.decay)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class _VariedBuffer(SampleBuffer):
    def __init__(self, samples: Samples, key: Key, steps: int, batch: int) -> None:
        self._samples = samples
        like = next(self._parts(key, 2))
        super().__init__(self._parts, like, key, steps, batch, _REUSE, _MEMORY)

    def _parts(self, key: Key, count: int) -> Iterator[Batch]:
        random = np.random.default_rng(key)
        for first in range(0, count, _AT_ONCE):
            yield _tensors(self._samples.draw(random, min(_AT_ONCE, count - first)))

    def epoch(self, number: int, shuffle: int) -> Iterator[Batch]:
        random = np.random.default_rng((*self._key, number, shuffle))
        for batch in super().epoch(number, shuffle):
            yield _tensors(self._samples.vary({k: v.numpy() for k, v in batch.items()}, random))


def _tensors(batch: dict[str, Array]) -> Batch:
    return {name: torch.from_numpy(values) for name, values in batch.items()}


def fit(
    module: FinderModule,
    samples: tuple[Samples, Samples],
    steps: int,
    batch: int,
    trainer: StageTrainer,
    seed: int,
) -> torch.Tensor:
    """`samples` are from the training photos and from the validation ones. Returns typical inputs,
    to freeze the network with."""
    key, hardware = named_key(seed, module.name), trainer.hardware
    random = np.random.default_rng(key)
    typical, validation = (_tensors(s.vary(s.draw(random, 6 * batch), random)) for s in samples)
    buffer = _VariedBuffer(samples[0], (*key, hardware.rank), steps, batch)
    trainer.fit(module, StageDataModule(buffer, validation), steps)
    return typical["greys"]
