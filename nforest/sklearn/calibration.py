"""Fit a temperature and a bias to logits of rows that the forest did not learn from."""

import numpy as np
from scipy.optimize import minimize

from ..runtime.records import Array
from .objective import LogLoss, Rows

_PRIOR_DEVIATION = 0.1  # of the gain's logarithm and of each bias, so that few rows change little


def calibrate(sums: Array, start: Array, rows: Rows) -> tuple[float, Array]:
    """The gain and the bias (O, 1) with which `gain * sums + bias` is likeliest."""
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
