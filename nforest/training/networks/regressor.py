"""The trainable twin of `runtime.stage.Stage`."""

import collections
import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...nn import NeuralForest
from ...nn.forest import to_numpy
from ...runtime.cascade.cascade import DESCRIPTORS
from ...runtime.cascade.descriptor import Descriptor
from ...runtime.cascade.orientations import Orientations
from ...runtime.cascade.stage import UNIT, Stage
from ...runtime.forest import to_int8
from ...runtime.records import Array
from ..config.settings import ModelSettings, StageSettings
from ..samples.buffer import Batch
from ..samples.frozen import moved
from .encoder import TrainableEncoder, features_type


def stored_descriptor(
    settings: ModelSettings, spec: StageSettings, mean: Array, earlier: Stage | None = None
) -> Descriptor:
    """What a stage's samples hold. One that is fine-tuned keeps its own sizes."""
    zoom, cells = spec.zoom, spec.cells or settings.cells
    anchors = choose_anchors(mean, spec.anchors)
    if earlier:
        like = earlier.encoder.descriptor
        zoom, cells = like.zoom, getattr(like, "cells", cells)
        anchors = getattr(like, "anchors", None)
    stored = DESCRIPTORS[settings.descriptor].source(zoom, cells)
    return Orientations(zoom, cells, anchors) if type(stored) is Orientations else stored


class Regressor(nn.Module):
    """The network of a GNF stage or a confidence head. `freeze` makes a runtime `Stage` of it.

    An encoder's units go through a forest and a linear path to outputs of about unit size, and
    `basis` expands those. With `model.regressor=perceptron`, the linear path stands alone. `sample`
    sets the encoder up. Given `earlier`, a frozen stage, it starts from that one's function.
    """

    basis: Tensor

    def __init__(
        self,
        settings: ModelSettings,
        spec: StageSettings,
        stored: Descriptor,
        sample: Batch,
        basis: Tensor,
        earlier: Stage | None = None,
    ) -> None:
        super().__init__()
        sizes = settings.units, settings.trees * spec.tree_share
        units, trees = (max(1, round(n * spec.width)) for n in sizes)
        units, outputs = earlier.forest.in_features if earlier else units, len(basis)
        features = features_type(settings.descriptor)(stored, sample["described"])
        self.encoder = TrainableEncoder(features, units, settings, sample)
        if spec.sparsity is not None:
            self.encoder.sparsity = spec.sparsity
        self.settings, self.thawed = settings, earlier is not None
        self.has_forest = settings.regressor == "forest"
        self.has_linear = settings.linear or not self.has_forest
        size = (trees, settings.depth) if self.has_forest else (1, 1)
        self.forest = NeuralForest(
            units, outputs, *size, settings.leaves, settings.tree_dropout, start_from_data=False
        )
        self.linear = nn.Linear(units, outputs)
        for values in (self.linear.weight, self.linear.bias):
            nn.init.zeros_(values)
        if not self.has_forest:
            nn.init.zeros_(self.forest.leaves)
        if isinstance(basis, nn.Parameter):
            self.basis = basis
        else:
            self.register_buffer("basis", basis.half().float())
        self.to(sample["described"].device)
        if earlier:
            self._thaw(earlier, sample)

    def outputs(self, units: Tensor) -> Tensor:
        paths = [self.forest] * self.has_forest + [self.linear] * self.has_linear
        return torch.stack([path(units) for path in paths]).sum(0)

    def forward(self, batch: Batch) -> Tensor:
        return self.outputs(self.encoder(batch)) @ self.basis

    def shapes(self, batch: Batch) -> Tensor:
        """The batch's local shapes, moved."""
        return moved(batch["local"], self(batch))

    def annealed(self) -> list[NeuralForest]:
        """The forests that training should anneal."""
        return [self.forest] * self.settings.anneal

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
        """The runtime's stage, with greedy routing and int8 weights."""
        forest = self.forest.freeze()
        forest = dataclasses.replace(
            forest, thresholds=forest.thresholds * UNIT, bias=to_numpy(self.linear.bias)
        )
        linear, step = to_int8(to_numpy(self.linear.weight), axis=1)
        basis = to_numpy(self.basis).astype(np.float16)
        return Stage(self.encoder.freeze(), forest.quantised(), linear, step[:, 0] / UNIT, basis)

    @torch.no_grad()
    def _thaw(self, frozen: Stage, sample: Batch) -> None:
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
        basis = torch.tensor(frozen.basis).float()
        self.basis = nn.Parameter(basis) if isinstance(self.basis, nn.Parameter) else basis
        self.to(device)


def choose_anchors(mean: Array, count: int | None) -> tuple[int, ...] | None:
    """`count` medoids of the complex mean shape, so most where landmarks crowd. None for all."""
    if count is None or count >= len(mean):
        return None
    distances = abs(mean[:, None] - mean).round(9)  # so that mirror images tie on any machine
    nearest, chosen = np.full(len(mean), distances.max()), list[int]()
    for _ in range(count):
        costs = np.minimum(distances, nearest).sum(1).round(6)
        costs[chosen] = np.inf
        chosen.append(int(costs.argmin()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return tuple(sorted(chosen))
