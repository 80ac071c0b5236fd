"""Fit a finder's or a refiner's convolutional network with Lightning, by Muon."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ...runtime.records import Array
from ..augment.random import Key, named_key
from ..samples.buffer import Batch, SampleBuffer
from .module import StageDataModule, StageModule, WarmUpAndDecay, total_steps
from .trainer import StageTrainer

_REUSE = 3  # times that a drawn sample is seen, in a new light each time
_MEMORY = 1e8  # bytes of drawn samples
_AT_ONCE = 256


class Samples(Protocol):
    def draw(self, random: np.random.Generator, count: int) -> dict[str, Array]: ...

    def vary(self, batch: dict[str, Array], random: np.random.Generator) -> dict[str, Array]: ...


class MuonModule(StageModule):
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
    module: MuonModule,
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


class Muon(torch.optim.AdamW):
    """Muon (Jordan and others, 2024): momentum whose step has all its singular values near 1.

    It moves the convolutions that batch normalisation follows, and AdamW the rest. Their scale has
    no effect, so it is held still, and the rate is a relative one. torch's own Muon takes only
    matrices, and works in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, network: nn.Module, rate: float) -> None:
        parameters = dict(network.named_parameters())
        inner = [parameters.pop(name) for name in list(parameters) if name.endswith(".0.weight")]
        groups: list[Any] = [
            {"params": list(parameters.values()), "lr": rate / 4},
            {"params": inner},
        ]
        super().__init__(groups, rate, betas=(0.9, 0.99), weight_decay=0, foreach=True)

    def step(self, closure: Any = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for weights in self.param_groups[1]["params"]:
                self._turn(weights, self.param_groups[1]["lr"])
        super().step()
        return loss

    def _turn(self, weights: Tensor, rate: float) -> None:
        assert weights.grad is not None
        state, gradient = self.state[weights], weights.grad.flatten(1)
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(gradient))
        step = _orthogonal(gradient.lerp(state["momentum"].lerp_(gradient, 0.1), 0.9))
        size = weights.norm()
        weights -= (step * (rate * size / (step.norm() + 1e-12))).view(weights.shape)
        weights *= size / weights.norm()
        weights.grad = None  # so that AdamW passes over it


def _orthogonal(matrix: Tensor) -> Tensor:
    """By Newton-Schulz iteration."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
