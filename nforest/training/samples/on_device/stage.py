"""The torch twin of a frozen `runtime.stage.Stage`."""

from typing import Any

import torch
from torch import Tensor

from ....runtime.forest import GreedyForest
from ....runtime.records import Array
from ....runtime.stage import TABLE_REACH, TABLE_STEPS, Stage


def _tensor(array: Array, device: torch.device) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device)


class TorchForest:
    """A `GreedyForest` on a device. It scores every node, which a GPU does faster than it gathers,
    and then follows one path a tree."""

    def __init__(self, forest: GreedyForest, device: torch.device) -> None:
        parts = (forest.splits, forest.thresholds, forest.leaves, forest.scale, forest.bias)
        self._parts, self._depth = [_tensor(part, device) for part in parts], forest.depth
        self._trees = torch.arange(len(forest.splits), device=device)

    def __call__(self, units: Tensor) -> Tensor:
        splits, thresholds, leaves, scale, bias = self._parts
        steps = (torch.einsum("bf,tnf->btn", units, splits) > thresholds) + 1
        node = steps[..., :1]
        for _ in range(self._depth - 1):
            node = steps.gather(2, node).add_(node, alpha=2)
        values = leaves[self._trees, node[..., 0] - splits.shape[1]]
        return bias.addcmul(values.reshape(len(units), -1, len(scale)).sum(1), scale)


class TorchStage:
    """A frozen `Stage` on a device. A kind with more to its stages overrides `outputs`."""

    def __init__(self, stage: Stage, device: torch.device) -> None:
        encoder, projection = stage.encoder, stage.encoder.projection
        self.device, self.descriptor = device, encoder.descriptor
        weights, units = self.tensor(projection.weights), self.tensor(projection.units).long()
        dense = weights.new_zeros(len(weights), projection.out_features, weights.shape[2])
        dense.scatter_add_(1, units[..., None].expand_as(weights), weights)
        self._projection = dense.transpose(1, 2).flatten(0, 1) * self.tensor(projection.scale)
        self._offset, self._table = self.tensor(projection.bias), self.tensor(encoder.activation)
        self._context = self.tensor(encoder.modes) @ self.tensor(encoder.context)
        self._forest, self.basis = TorchForest(stage.forest, device), self.tensor(stage.basis)
        self._linear = self.tensor(stage.linear.T * stage.linear_scale)

    def tensor(self, array: Array) -> Tensor:
        """A float32 copy on the stage's device."""
        return _tensor(array, self.device)

    def units(self, described: Tensor, departure: Tensor) -> Tensor:
        sums = self._offset.addmm(described.flatten(1).float(), self._projection)
        index = sums.addmm_(departure, self._context).mul_(TABLE_STEPS).add_(TABLE_REACH + 0.5)
        return self._table[index.long().clamp_(0, 2 * TABLE_REACH)]

    def outputs(self, units: Tensor, composition: Tensor) -> tuple[Tensor, Any]:
        """The outputs, and the composition to pass on."""
        return self._forest(units).addmm_(units, self._linear), composition
