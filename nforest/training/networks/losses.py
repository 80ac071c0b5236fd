"""Losses: those that `model.loss` chooses from, and those of probabilities."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from ..samples.buffer import Batch

_WING = 0.01  # box sizes. Under this, errors weigh most in the wing loss


def _distance(squares: Tensor, weights: Tensor) -> Tensor:
    return (squares.sqrt() * weights).mean()


def _squared(squares: Tensor, weights: Tensor) -> Tensor:
    return (squares * weights).mean().sqrt()


def _wing(squares: Tensor, weights: Tensor) -> Tensor:
    distances = squares.sqrt()
    return ((0.5 * distances + _WING * torch.log1p(distances / _WING)) * weights).mean()


# Each maps the landmarks' squared errors and their weights, (B, L) twice, to a number.
LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "distance": _distance,
    "squared": _squared,
    "wing": _wing,
}


def shape_loss(shapes: Tensor, batch: Batch, name: str = "distance") -> Tensor:
    """The loss `LOSSES[name]` of local shapes (B, L, 2), against the batch's targets."""
    x, y = (shapes - batch["target"]).unbind(-1)
    return LOSSES[name](x * x + y * y + 1e-8, batch["weights"])


def surprise(logits: Tensor, truth: Tensor) -> Tensor:
    """The binary cross-entropy of each logit."""
    return functional.binary_cross_entropy_with_logits(logits, truth.to(logits), reduction="none")


def platt(logits: Tensor, good: Tensor, pull: float = 1.0) -> tuple[float, float]:
    """The slope and intercept of a logistic fit, pulled gently towards 1 and 0."""
    design = torch.stack([logits, torch.ones_like(logits)], dim=1).double()
    start = design.new_tensor([1.0, 0.0])
    line = start.clone()
    for _ in range(100):
        chance = (design @ line).sigmoid()
        gradient = design.T @ (chance - good) + pull * (line - start)
        curvature = design.T * (chance * (1 - chance)) @ design + pull * torch.eye(2).to(design)
        line -= torch.linalg.solve(curvature, gradient).clamp(-0.2, 0.2)
    return max(float(line[0]), 0.05), float(line[1])
