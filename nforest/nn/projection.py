"""A linear layer that is meant to lose most of its weights (GNF, section 2.2.2)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..runtime.projection import Projection
from .forest import to_numpy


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
