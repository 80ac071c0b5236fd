"""Truncated gradient (GNF, Eq. 16), in the form of Langford, Li and Zhang."""

import math

import torch
from torch.optim import Optimizer
from torch.utils.hooks import RemovableHandle

from .projection import SparseProjection


class TruncatedGradient:
    """After each optimiser step, pulls a projection's small blocks towards zero, and stops there.

    A block's size is the root mean square of its weights. One no larger than `threshold` shrinks
    by `learning rate * strength`. Set `sparsity` instead, and each group of inputs gets the
    threshold under which that share of its blocks lie. Adam moves a weight by up to its learning
    rate whatever the gradient, so with Adam use a strength of about 1.
    """

    def __init__(
        self,
        projection: SparseProjection,
        strength: float = 0.01,
        threshold: float = 0.05,
        sparsity: float | None = None,
    ) -> None:
        if min(strength, threshold) < 0 or not 0 <= (sparsity or 0) < 1:
            raise ValueError(
                "strength and threshold must not be negative; sparsity is 0 to under 1"
            )
        self.projection, self.strength = projection, strength
        self.threshold, self.sparsity = threshold, sparsity

    def attach(self, optimizer: Optimizer) -> RemovableHandle:
        """Run `step` after each of the optimiser's steps, at its current learning rate."""
        weight = self.projection.weight
        groups = [any(p is weight for p in group["params"]) for group in optimizer.param_groups]
        if not any(groups):
            raise ValueError("the optimiser does not train this projection")
        index = groups.index(True)
        return optimizer.register_step_post_hook(
            lambda *_: self.step(optimizer.param_groups[index]["lr"])
        )

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """An infinite rate zeroes every block under the threshold at once."""
        blocks = self.projection.blocks
        size = blocks.norm(dim=2) / math.sqrt(self.projection.block)
        if self.sparsity is None:
            small = size <= self.threshold
        else:
            count = min(math.ceil(self.sparsity * len(size) - 1e-9), len(size) - 1)
            smallest = size.topk(count, dim=0, largest=False, sorted=False).indices
            small = torch.zeros_like(size, dtype=torch.bool).scatter_(0, smallest, True)
        kept = (1 - learning_rate * self.strength / size.clamp_min(1e-20)).clamp_min(0)
        blocks.mul_(torch.where(small, kept, 1)[..., None])
