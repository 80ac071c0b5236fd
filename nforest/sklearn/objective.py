"""Rows to learn from, and the losses. Outputs and targets are (..., O, rows)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from ..runtime.records import Array
from ..runtime.table import softmax


@dataclass(frozen=True)
class Rows:
    units: Array  # (N, U) float32
    targets: Array  # (O, N) float32
    weights: Array  # (N,) float32

    def __len__(self) -> int:
        return len(self.weights)

    @staticmethod
    def joined(parts: "list[Rows]") -> "Rows":
        units, targets, weights = zip(
            *((p.units, p.targets, p.weights) for p in parts), strict=True
        )
        return Rows(np.concatenate(units), np.concatenate(targets, 1), np.concatenate(weights))

    def take(self, rows: Array) -> "Rows":
        return Rows(self.units[rows], self.targets.take(rows, 1), self.weights[rows])


class Objective:
    """The squared error. The gradient of every objective is `mean(outputs) - targets`."""

    def link(self, means: Array) -> Array:
        return means

    def mean(self, outputs: Array) -> Array:
        return outputs

    def curvature(self, means: Array) -> Array:
        return np.ones_like(means)

    def losses(self, outputs: Array, targets: Array) -> Array:
        return np.asarray(np.square(outputs - targets).sum(-2) / 2)

    def loss(self, outputs: Array, rows: Rows) -> float:
        """The weighted sum over the rows."""
        return float((self.losses(outputs, rows.targets) * rows.weights).sum(dtype=float))


class LogLoss(Objective):
    """For classes. Two have one output, their log-odds, and more have a logit each."""

    def link(self, means: Array) -> Array:
        means = np.clip(means, 1e-6, 1 - 1e-6)
        return np.asarray(np.log(means / (1 - means) if len(means) == 1 else means))

    def mean(self, outputs: Array) -> Array:
        if outputs.shape[-2] > 1:
            return softmax(outputs, -2)
        return np.asarray(1 / (1 + np.exp(np.minimum(-outputs, 80))))

    def curvature(self, means: Array) -> Array:
        return np.asarray(means * (1 - means))

    def losses(self, outputs: Array, targets: Array) -> Array:
        if len(outputs) == 1:
            return np.asarray(np.logaddexp(0, outputs * (1 - 2 * targets))[0])
        return np.asarray(-(log_softmax(outputs, 0) * targets).sum(0))
