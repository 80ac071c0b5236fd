"""The trainable twin of `runtime.stage.Encoder`: descriptors and a shape to units."""

import dataclasses
import pkgutil

import numpy as np
import torch
from torch import Tensor, nn

from ...nn import CompactProjection, SparseProjection
from ...nn.forest import to_numpy
from ...nn.freezing import fold_norm
from ...runtime.cascade.cascade import DESCRIPTORS
from ...runtime.cascade.descriptor import Descriptor
from ...runtime.cascade.stage import TABLE_REACH, TABLE_STEPS, UNIT, Encoder
from ..config.settings import ModelSettings
from ..samples.buffer import Batch

ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu, "silu": nn.functional.silu}
_SPREAD = 32.0  # about the deviation of a descriptor's bytes
_REACH = TABLE_REACH / TABLE_STEPS


class Features(nn.Module):
    """The training side of a descriptor that learns nothing. One that learns overrides `forward`,
    `freeze` and `thaw`, and its descriptor names it in `features`."""

    centre: Tensor

    def __init__(self, stored: Descriptor, sample: Tensor) -> None:
        """`sample` (N, L, stored.length) holds what `stored` gave for some crops."""
        super().__init__()
        self.stored, self.length = stored, stored.length
        self.register_buffer("centre", sample.float().mean(0))

    def forward(self, stored: Tensor) -> Tensor:
        """(B, L, length) floats: the frozen descriptor's bytes, less `centre`."""
        return stored.float().sub_(self.centre)

    def freeze(self) -> Descriptor:
        """The descriptor that the runtime will compute."""
        return self.stored

    def thaw(self, frozen: Descriptor) -> None:
        """Take over a frozen descriptor's weights. An override calls this first."""
        if type(frozen) is not type(self.freeze()):
            raise ValueError(
                "init has another descriptor: pass the model= that it was trained with"
            )


def features_type(descriptor: str) -> type[Features]:
    found: type[Features] = pkgutil.resolve_name(DESCRIPTORS[descriptor].features)
    return found


def principal_axes(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The leading directions (n, D) of rows about zero, and the deviation along each."""
    values, vectors = torch.linalg.eigh((rows.T @ rows / len(rows)).double())
    return vectors.T.flip(0)[:count].float(), values.flip(0)[:count].clamp_min(0).sqrt().float()


class TrainableEncoder(nn.Module):
    modes: Tensor

    def __init__(
        self, features: Features, units: int, settings: ModelSettings, sample: Batch
    ) -> None:
        super().__init__()
        self.features, self.dropout = features, settings.landmark_dropout
        self.activation = ACTIVATIONS[settings.activation]
        self.anchors = sample["described"].shape[1]
        self.in_blocks = settings.truncation == "blocks"
        self.sparsity = settings.sparsity  # that truncation has yet to reach
        block = features.length if self.in_blocks else 1
        self.projection: SparseProjection | CompactProjection
        self.projection = SparseProjection(self.anchors * features.length, units, block)
        self.norm = nn.BatchNorm1d(units, momentum=0.05)
        axes, deviations = principal_axes(sample["departure"], settings.shape_context)
        self.register_buffer("modes", (axes.T / (deviations + 2e-3)).half().float())
        self.context = nn.Parameter(torch.zeros(len(axes), units))

    def forward(self, batch: Batch) -> Tensor:
        stored, features = batch["described"], self.features
        gain = self.context.new_full((len(stored), self.anchors), 1 / _SPREAD)
        gain = nn.functional.dropout(gain, self.dropout, self.training)
        if isinstance(self.projection, SparseProjection):
            sums = self.projection((features(stored) * gain[..., None]).flatten(1))
        elif type(features) is Features:  # which only centres the bytes
            sums = self.projection(stored.float().flatten(1), gain, features.centre)
        else:
            sums = self.projection(features(stored).flatten(1), gain)
        sums = self.norm(sums.contiguous())  # on a transposed view, its gradient is far slower
        sums = sums + batch["departure"] @ self.modes @ self.context
        units: Tensor = self.activation(nn.functional.hardtanh(sums, -_REACH, _REACH))
        return units

    def compact(self) -> None:
        if isinstance(self.projection, SparseProjection):
            self.projection, self.sparsity = self.projection.compact(), 0.0

    def freeze(self) -> Encoder:
        dense = self.projection.freeze()
        shift = dense(to_numpy(self.features.centre).reshape(1, -1))[0] - dense.bias
        centred = dataclasses.replace(
            dense, scale=dense.scale / _SPREAD, bias=dense.bias - shift / _SPREAD
        )
        table = self.activation(torch.arange(-TABLE_REACH, TABLE_REACH + 1) / TABLE_STEPS)
        return Encoder(
            self.features.freeze(),
            fold_norm(centred, self.norm).quantised(),
            to_numpy(self.modes).astype(np.float16),
            to_numpy(self.context).astype(np.float16),
            (table * UNIT).round().numpy().astype(np.int16),
        )

    @torch.no_grad()
    def thaw(self, frozen: Encoder, sample: Batch) -> None:
        """Take over a frozen encoder's function, with the norm's statistics from `sample`."""
        projection = frozen.projection
        weight = torch.tensor(projection.weights * projection.scale[projection.units][..., None])
        size = weight.square().mean().sqrt() / 0.02  # the norm undoes it; Adam's steps suit it
        self._take_weights(weight / size, torch.tensor(projection.units).long())
        self.modes = torch.tensor(frozen.modes).float()
        self.context = nn.Parameter(torch.tensor(frozen.context).float())
        table = torch.tensor(frozen.activation) / UNIT
        inputs = torch.arange(-TABLE_REACH, TABLE_REACH + 1) / TABLE_STEPS
        self.activation = min(ACTIVATIONS.values(), key=lambda f: (f(inputs) - table).abs().max())
        self.features.thaw(frozen.descriptor)
        self.to(sample["described"].device)
        centred = self.features(sample["described"]).flatten(1)
        sums = self.projection(centred / _SPREAD)
        wanted = torch.tensor(projection(to_numpy(centred + self.features.centre.flatten())))
        statistics = {"running_mean": sums.mean(0), "running_var": sums.var(0)}
        gain = (sums.var(0) + self.norm.eps).sqrt() * size * _SPREAD
        self.norm.load_state_dict(
            statistics | {"weight": gain, "bias": wanted.mean(0)}, strict=False
        )

    def _take_weights(self, weight: Tensor, units: Tensor) -> None:
        """Blocks stay as they were chosen. Single weights train faster dense, so they are spread
        out, and truncated again to as few."""
        (groups, slots, block), count = weight.shape, self.norm.num_features
        self.in_blocks, self.sparsity = block > 1, 0.0 if block > 1 else 1 - slots / count
        if self.in_blocks:
            self.projection = CompactProjection(weight, units, torch.zeros(count))
        else:
            self.projection = SparseProjection(groups, count)
            self.projection.weight.zero_().scatter_add_(0, units.T, weight[..., 0].T)
            self.projection.bias.zero_()
