"""The trainable twin of `runtime.stage.Stage`."""

import collections
import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..nn import NeuralForest
from ..nn.forest import to_numpy
from ..runtime.forest import to_int8
from ..runtime.stage import UNIT, Stage
from .encoder import TrainableEncoder
from .pool import Batch
from .settings import ModelSettings


class Regressor(nn.Module):
    """Units go through a forest and a linear path to outputs of about unit size; `basis` expands
    those. With `model.regressor=perceptron`, the linear path stands alone."""

    basis: Tensor

    def __init__(
        self, encoder: TrainableEncoder, basis: Tensor, trees: int, settings: ModelSettings
    ) -> None:
        super().__init__()
        units, outputs = encoder.norm.num_features, len(basis)
        self.encoder, self.settings = encoder, settings
        self.has_forest = settings.regressor == "forest"
        self.has_linear = settings.linear or not self.has_forest
        size = (trees, settings.depth) if self.has_forest else (1, 1)
        self.forest = NeuralForest(units, outputs, *size, settings.leaves, settings.tree_dropout)
        self.linear = nn.Linear(units, outputs)
        for values in (self.linear.weight, self.linear.bias):
            nn.init.zeros_(values)
        if not self.has_forest:
            nn.init.zeros_(self.forest.leaves)
        if isinstance(basis, nn.Parameter):
            self.basis = basis
        else:
            self.register_buffer("basis", basis.half().float())

    def outputs(self, units: Tensor) -> Tensor:
        paths = [self.forest] * self.has_forest + [self.linear] * self.has_linear
        return torch.stack([path(units) for path in paths]).sum(0)

    def forward(self, batch: Batch) -> Tensor:
        return self.outputs(self.encoder(batch)) @ self.basis

    def anneal(self, progress: float) -> None:
        if self.settings.anneal:
            self.forest.anneal(progress)

    def parameter_groups(self, rate: float = 1.0) -> list[dict[str, Any]]:
        """Matrices decay; biases, gains and thresholds do not.

        Beside a linear path, leaves decay faster: large ones jolt the shape when a split flips.
        """
        settings, groups = self.settings, collections.defaultdict(list)
        for name, parameter in self.named_parameters():
            plain = name.endswith(("bias", "threshold", "norm.weight", "basis"))
            decay = 0.0 if plain else settings.weight_decay
            if name == "forest.leaves" and self.has_linear:
                decay = settings.leaf_decay
            groups[decay].append(parameter)
        peak = settings.learning_rate * rate
        return [{"params": own, "lr": peak, "weight_decay": decay} for decay, own in groups.items()]

    def freeze(self) -> Stage:
        forest = self.forest.freeze()
        forest = dataclasses.replace(
            forest, thresholds=forest.thresholds * UNIT, bias=to_numpy(self.linear.bias)
        )
        linear, step = to_int8(to_numpy(self.linear.weight), axis=1)
        basis = to_numpy(self.basis).astype(np.float16)
        return Stage(self.encoder.freeze(), forest.quantised(), linear, step[:, 0] / UNIT, basis)

    @torch.no_grad()
    def thaw(self, frozen: Stage, sample: Batch) -> None:
        """Take over a frozen stage's function and sizes."""
        self.encoder.thaw(frozen.encoder, sample)
        greedy, device = frozen.forest, self.encoder.modes.device
        trees, _, units = greedy.splits.shape
        outputs, single = greedy.out_features, greedy.leaves.shape[2] != greedy.out_features
        kind, trees = ("constant", trees // outputs) if single else ("learned", trees)
        self.forest = NeuralForest(
            units, outputs, trees, greedy.depth, kind, self.settings.tree_dropout
        )
        splits = torch.tensor(greedy.splits).float().transpose(0, 1)
        size = splits.norm(dim=2).clamp_min(1)
        scale = np.tile(greedy.scale, trees)[:, None, None] if single else greedy.scale
        self.forest.weight.copy_(splits / size[..., None])
        self.forest.threshold.copy_(torch.tensor(greedy.thresholds).T / UNIT / size)
        self.forest.leaves.copy_(
            torch.tensor(greedy.leaves * scale).transpose(0, 1) / self.forest.gain
        )
        self.forest.anneal(1.0)
        self.linear = nn.Linear(units, outputs)
        self.linear.weight.copy_(torch.tensor(frozen.linear * frozen.linear_scale[:, None] * UNIT))
        self.linear.bias.copy_(torch.tensor(greedy.bias))
        self.has_forest = self.has_linear = True
        del self.basis
        self.register_buffer("basis", torch.tensor(frozen.basis).float())
        self.to(device)
