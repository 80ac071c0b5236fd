"""The torch twin of a frozen `runtime.stage.Stage`."""

from typing import Any

import torch
from torch import Tensor

from ...runtime.forest import GreedyForest
from ...runtime.records import Array
from ...runtime.stage import TABLE_REACH, TABLE_STEPS, Stage


def forest_outputs(parts: list[Tensor], units: Tensor) -> Tensor:
    """Scores every node, which a GPU does faster than it gathers, then follows one path a tree."""
    splits, thresholds, leaves, scale, bias = parts
    trees, nodes, _ = splits.shape
    right = torch.einsum("bf,tnf->btn", units, splits) > thresholds
    node = torch.zeros(len(units), trees, 1, dtype=torch.long, device=units.device)
    for _ in range(nodes.bit_length()):
        node = 2 * node + 1 + right.gather(2, node)
    values = leaves[torch.arange(trees, device=units.device), node[..., 0] - nodes]
    return values.reshape(len(units), -1, len(scale)).sum(1) * scale + bias


class TorchStage:
    def __init__(self, stage: Stage, device: torch.device) -> None:
        encoder, projection = stage.encoder, stage.encoder.projection
        self.device, self.descriptor = device, encoder.descriptor
        weights, units = self.tensor(projection.weights), self.tensor(projection.units).long()
        dense = weights.new_zeros(len(weights), projection.out_features, weights.shape[2])
        dense.scatter_add_(1, units[..., None].expand_as(weights), weights)
        self._projection = dense.transpose(1, 2).flatten(0, 1) * self.tensor(projection.scale)
        self._offset, self._table = self.tensor(projection.bias), self.tensor(encoder.activation)
        self._context = self.tensor(encoder.modes) @ self.tensor(encoder.context)
        self._forest, self.basis = self.forest_tensors(stage.forest), self.tensor(stage.basis)
        self._linear = self.tensor(stage.linear.T * stage.linear_scale)

    def tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.device)

    def forest_tensors(self, forest: GreedyForest) -> list[Tensor]:
        parts = (forest.splits, forest.thresholds, forest.leaves, forest.scale, forest.bias)
        return [self.tensor(part) for part in parts]

    def units(self, described: Tensor, departure: Tensor) -> Tensor:
        sums = (
            described.flatten(1).float() @ self._projection
            + self._offset
            + departure @ self._context
        )
        index = (sums * TABLE_STEPS).clamp(-TABLE_REACH, TABLE_REACH) + (TABLE_REACH + 0.5)
        return self._table[index.long()]

    def outputs(self, units: Tensor, composition: Tensor) -> tuple[Tensor, Any]:
        """The outputs, and the composition to pass on."""
        return forest_outputs(self._forest, units) + units @ self._linear, composition
