"""Annealing and truncation, as callbacks for any LightningModule."""

import warnings
from collections.abc import Iterable
from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import nn
from torch.optim import Optimizer

from ...nn import NeuralForest, SparseProjection, TruncatedGradient
from .module import total_steps

_FIRST, _ALL_CHOSEN, _ALL_GONE = 0.15, 0.75, 0.9  # shares of the steps, for `Truncation`


def _layers(chosen: list[Any] | None, module: nn.Module, kind: type) -> list[Any]:
    found = [layer for layer in module.modules() if isinstance(layer, kind)]
    if chosen is None and not found:
        raise ValueError(f"{type(module).__name__} has no {kind.__name__}: drop this callback")
    return found if chosen is None else chosen


class Annealing(Callback):
    """Sharpens the splits of `forests` as training goes on, and ends on hard routing, so that they
    freeze with no loss. By default it takes every `NeuralForest` in the module.

    The temperature falls to `coldest`, and routing turns hard, at the share `hard_from` of the
    trainer's steps. If training stops before that, the forests stay as they were last validated.
    """

    def __init__(
        self,
        forests: Iterable[NeuralForest] | None = None,
        coldest: float = 0.15,
        hard_from: float = 0.7,
    ) -> None:
        self._chosen = None if forests is None else list(forests)
        self.coldest, self.hard_from = coldest, hard_from

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._forests = _layers(self._chosen, pl_module, NeuralForest)
        self._steps = total_steps(trainer)

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self._anneal((trainer.global_step + 0.5) / self._steps)

    def on_train_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step >= self._steps:
            self._anneal(1.0)

    def _anneal(self, progress: float) -> None:
        for forest in self._forests:
            forest.anneal(progress, self.coldest, self.hard_from)


class Truncation(Callback):
    """Pulls the smallest blocks of `projections` to zero by `TruncatedGradient`, until the share
    `sparsity` is gone. By default it takes every `SparseProjection` in the module.

    That share rises along a cubic, from 15 % to 75 % of the trainer's steps, and from 90 % on those
    blocks are exactly zero, whatever the learning rate. A `strength` of 1 suits Adam. If training
    stops early, the weights stay as they were last validated, and are less sparse.
    """

    def __init__(
        self,
        sparsity: float = 0.9,
        projections: Iterable[SparseProjection] | None = None,
        strength: float = 1.0,
    ) -> None:
        self._chosen = None if projections is None else list(projections)
        self.sparsity, self.strength = sparsity, strength

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        layers = _layers(self._chosen, pl_module, SparseProjection)
        self._pulls = [TruncatedGradient(p, self.strength, sparsity=self.sparsity) for p in layers]
        self._steps, self._due = total_steps(trainer), list[tuple[TruncatedGradient, float]]()

    def on_before_optimizer_step(self, trainer: Trainer, _: Any, optimizer: Optimizer) -> None:
        """Note the rates now: a scheduler has moved them on by the end of the batch."""
        rates = {id(p): group["lr"] for group in optimizer.param_groups for p in group["params"]}
        weights = ((pull, id(pull.projection.weight)) for pull in self._pulls)
        self._due += [(pull, rates[weight]) for pull, weight in weights if weight in rates]

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        ramp = min((trainer.global_step / self._steps - _FIRST) / (_ALL_CHOSEN - _FIRST), 1)
        steps_left = max(_ALL_GONE * self._steps - trainer.global_step, 1)
        for pull, rate in self._due if ramp > 0 else ():
            pull.sparsity = self.sparsity * (1 - (1 - ramp) ** 3)
            pull.step(rate, least=1 / steps_left)
        self._due.clear()

    def on_train_end(self, trainer: Trainer, *_: Any) -> None:
        reached = min((pull.projection.sparsity for pull in self._pulls), default=1)
        if trainer.global_step < _ALL_GONE * self._steps and reached < self.sparsity:
            warnings.warn(
                f"training stopped at step {trainer.global_step} of {self._steps}, with a sparsity "
                f"of {reached:.2f}: to reach {self.sparsity}, give the Trainer fewer steps to plan",
                stacklevel=2,
            )
