"""What a fit is given: its settings, its rows and its loss. Outputs and targets are (O, rows)."""

import numbers
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..runtime import limits
from ..runtime.records import Array, require
from ..runtime.tabular.estimator import softmax

_PRIOR_DEVIATION = 0.1  # of a calibration's log gain and biases, so that few rows change little


@dataclass(frozen=True)
class Recipe:
    trees: int
    depth: int
    folds: int
    max_steps: int
    batch_size: int
    learning_rate: float
    l1: float
    max_split_features: int

    def __post_init__(self) -> None:
        for name in ("trees", "depth", "folds", "max_steps", "batch_size", "max_split_features"):
            value, least = getattr(self, name), int(name != "max_steps")
            whole = isinstance(value, numbers.Integral)
            require(
                whole and value >= least, f"{name} is {value!r}, not a whole number from {least}"
            )
        require(self.depth <= limits.TREE_DEPTH, f"depth must be at most {limits.TREE_DEPTH}")
        require(self.learning_rate > 0, f"learning_rate is {self.learning_rate}, not positive")
        require(self.l1 >= 0, f"l1 is {self.l1}, not 0 or more")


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


def calibrate(sums: Array, start: Array, rows: Rows) -> tuple[float, Array]:
    """The gain and the bias (O, 1) with which `gain * sums + bias` is the likeliest logits of rows
    that the forest did not learn from."""
    objective = LogLoss()

    def cost(change: Array) -> tuple[float, Array]:
        scaled = np.exp(change[0]) * sums.astype(float)
        logits = scaled + start + change[1:, None]
        slopes = (objective.mean(logits) - rows.targets) * rows.weights
        pull = change / _PRIOR_DEVIATION**2
        gradient = np.append((slopes * scaled).sum(), slopes.sum(1)) + pull
        return objective.loss(logits, rows) + change @ pull / 2, gradient

    change = minimize(cost, np.zeros(1 + len(sums)), jac=True, method="L-BFGS-B").x
    return float(np.exp(change[0])), start + change[1:, None]
