"""Annealing and truncation, as callbacks for any LightningModule."""

import math
from collections.abc import Iterable
from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import nn
from torch.optim import Optimizer

from ...nn import NeuralForest, SparseProjection, TruncatedGradient
from .module import total_steps


def _layers(chosen: list[Any] | None, module: nn.Module, kind: type) -> list[Any]:
    found = [layer for layer in module.modules() if isinstance(layer, kind)]
    if chosen is None and not found:
        raise ValueError(f"{type(module).__name__} has no {kind.__name__}: drop this callback")
    return found if chosen is None else chosen


class Annealing(Callback):
    """Sharpens the splits of `forests` as training goes on, and ends on hard routing, so that they
    freeze with no loss. By default it takes every `NeuralForest` in the module.

    The temperature falls to `coldest`, and routing turns hard, at the share `hard_from` of the
    trainer's steps.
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

    def on_train_end(self, *_: Any) -> None:
        self._anneal(1.0)

    def _anneal(self, progress: float) -> None:
        for forest in self._forests:
            forest.anneal(progress, self.coldest, self.hard_from)


class Truncation(Callback):
    """Pulls the smallest blocks of `projections` to zero by `TruncatedGradient`, until the share
    `sparsity` is gone. By default it takes every `SparseProjection` in the module.

    That share rises along a cubic, from 15 % to 75 % of the trainer's steps. When training ends,
    those blocks are exactly zero. A `strength` of 1 suits Adam.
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
        while self._due:
            self._truncate(*self._due.pop(), trainer.global_step / self._steps)

    def on_train_end(self, *_: Any) -> None:
        for pull in self._pulls:
            self._truncate(pull, math.inf, 1.0)

    def _truncate(self, pull: TruncatedGradient, rate: float, progress: float) -> None:
        if (ramp := min((progress - 0.15) / 0.6, 1)) > 0:
            pull.sparsity = self.sparsity * (1 - (1 - ramp) ** 3)
            pull.step(math.inf if progress >= 1 else rate)
