"""How far a stage leaves shapes from the truth: what `model.loss` chooses from."""

from collections.abc import Callable

import torch
from torch import Tensor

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
