"""Muon (Jordan and others, 2024): momentum whose step has all its singular values near 1.

torch's own takes only matrices, and works in bfloat16, which most CPUs emulate slowly.
"""

from typing import Any

import torch
from torch import Tensor, nn


class Muon(torch.optim.AdamW):
    """Muon for the convolutions that batch normalisation follows, and AdamW for the rest.

    Those convolutions' scale has no effect, so it is held still, and the rate is a relative one.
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
