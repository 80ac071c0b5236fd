"""A linear layer that loses most of its weights (GNF, section 2.2.2), and how it loses them."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils.hooks import RemovableHandle

from ..runtime.projection import Projection
from .forest import to_numpy
from .tracing import prove_plain


class SparseProjection(nn.Linear):
    """`torch.nn.Linear`, with its weights seen as blocks of `block` neighbouring inputs.

    `TruncatedGradient` zeroes whole blocks; `compact` and `freeze` then skip them.
    """

    def __init__(self, in_features: int, out_features: int, block: int = 1) -> None:
        if block < 1 or in_features % block:
            raise ValueError(f"block is {block}, which does not divide {in_features} inputs")
        super().__init__(in_features, out_features)
        self.block = block

    @property
    def blocks(self) -> Tensor:
        """A view of the weights as (out_features, groups, block)."""
        return self.weight.view(self.out_features, -1, self.block)

    @property
    def sparsity(self) -> float:
        """The share of weights that are zero."""
        return float((self.weight == 0).float().mean())

    @torch.no_grad()
    def compact(self) -> "CompactProjection":
        """The same map as a new module, which holds and trains only the non-zero blocks."""
        prove_plain([self], [(self, SparseProjection)], self.in_features)
        blocks = self.blocks.transpose(0, 1)
        alive = blocks.ne(0).any(2)
        slots = max(1, int(alive.sum(1).max()))
        units = (~alive).byte().argsort(dim=1, stable=True)[:, :slots]
        weight = blocks.gather(1, units[..., None].expand(-1, -1, self.block))
        return CompactProjection(weight, units, self.bias.clone())

    def freeze(self) -> Projection:
        """A copy that works on numpy arrays."""
        return self.compact().freeze()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """It also takes the state of its compact form, and spreads the blocks out."""
        if f"{prefix}units" in state:
            weight = state[f"{prefix}weight"] * state.pop(f"{prefix}alive")
            places = state.pop(f"{prefix}units")[..., None].expand_as(weight)
            dense = weight.new_zeros(len(weight), len(state[f"{prefix}bias"]), weight.shape[2])
            state[f"{prefix}weight"] = (
                dense.scatter_add_(1, places, weight).transpose(0, 1).flatten(1)
            )
        super()._load_from_state_dict(state, prefix, *rest)


class CompactProjection(nn.Module):
    """Slot k of input group g adds `weight[g, k] @ group` to the output `units[g, k]`."""

    units: Tensor
    alive: Tensor

    def __init__(self, weight: Tensor, units: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(bias)
        self.register_buffer("units", units.contiguous())
        self.register_buffer("alive", weight.ne(0).any(2, keepdim=True))

    @property
    def in_features(self) -> int:
        return self.weight.shape[0] * self.weight.shape[2]

    def forward(
        self, inputs: Tensor, group_gain: Tensor | None = None, centre: Tensor | None = None
    ) -> Tensor:
        """`group_gain` (rows, groups) scales each group of inputs, as dropout would. `centre`
        (in_features,) is taken from the inputs first, without the cost of a pass over them."""
        (groups, _, block), weight = self.weight.shape, self.weight * self.alive
        parts = weight @ inputs.reshape(-1, groups, block).permute(1, 2, 0)
        if centre is not None:
            parts = parts - (weight * centre.view(groups, 1, block)).sum(2, keepdim=True)
        if group_gain is not None:
            parts = parts * group_gain.T[:, None]
        sums = parts.new_zeros(len(self.bias), parts.shape[2])
        sums = sums.index_add(0, self.units.flatten(), parts.flatten(0, 1))
        return (sums.T + self.bias).reshape(*inputs.shape[:-1], len(self.bias))

    def freeze(self) -> Projection:
        """A copy that works on numpy arrays."""
        prove_plain([self], [(self, CompactProjection)], self.in_features)
        units = self.units.cpu().numpy().astype(np.int16 if len(self.bias) < 2**15 else np.int32)
        bias = to_numpy(self.bias)
        return Projection(to_numpy(self.weight * self.alive), units, np.ones_like(bias), bias)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """The number of slots depends on the weights that were compacted: take the state's."""
        if (units := state.get(f"{prefix}units")) is not None and units.shape != self.units.shape:
            groups, slots, block = len(self.weight), units.shape[-1], self.weight.shape[2]
            self.weight.data = self.weight.new_zeros(groups, slots, block)
            self.units = self.units.new_zeros(groups, slots)
            self.alive = self.alive.new_zeros(groups, slots, 1)
        super()._load_from_state_dict(state, prefix, *rest)


class TruncatedGradient:
    """After each optimiser step, pulls a projection's small blocks towards zero, and stops there.
    It is GNF's Eq. 16, in the form of Langford, Li and Zhang.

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
    def step(self, learning_rate: float, least: float = 0.0) -> None:
        """Each small block loses at least the share `least` of its size. An infinite rate zeroes
        them all at once."""
        blocks = self.projection.blocks
        size = blocks.norm(dim=2) / math.sqrt(self.projection.block)
        if self.sparsity is None:
            small = size <= self.threshold
        else:
            count = min(math.ceil(self.sparsity * len(size) - 1e-9), len(size) - 1)
            smallest = size.topk(count, dim=0, largest=False, sorted=False).indices
            small = torch.zeros_like(size, dtype=torch.bool).scatter_(0, smallest, True)
        kept = (1 - learning_rate * self.strength / size.clamp_min(1e-20)).clamp(0, 1 - least)
        blocks.mul_(torch.where(small, kept, 1)[..., None])
