"""The trainable twin of `runtime.heatmaps.network`, its loss, and how it freezes."""

import dataclasses
import math
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...runtime.convnet import BRIGHTEST
from ...runtime.heatmaps.network import CELL, MapLayer, MapNetwork
from ..networks.convnet import frozen_convolution, thaw_block, units_for
from ..networks.losses import surprise
from ..samples.buffer import Batch

_TONE_UNIT = 1 / 512
# Brightness counts by its logarithm, so that a dim recording has the contrast of a bright one.
_TONE = np.rint((4 * np.log1p(np.arange(256) / 24) / np.log1p(255 / 24) - 2) / _TONE_UNIT)
_SPREAD = 0.6  # cells: the deviation of the bump that a labelled point teaches
_GUESSED = 0.1  # the weight of a guess at where an empty label's point is


class Step(NamedTuple):
    """One layer, in the words of `MapLayer`."""

    source: int
    channels: int
    size: int = 3
    stride: int = 1
    dilation: int = 1
    skip: int | None = None


def steps_for(width: int) -> list[Step]:
    """Down to a sixteenth of the crop's size, where dilated layers see the whole animal, and up
    again to a quarter. `width` is the channels at the smallest."""
    first, fine, middle = width // 4, width // 2, 3 * width // 4
    return [
        Step(0, first, 4, 2),
        Step(1, fine, stride=2),
        Step(2, fine),
        Step(3, middle, stride=2),
        Step(4, middle),
        Step(5, width, stride=2),
        Step(6, width, skip=6),
        Step(7, width, dilation=2, skip=7),
        Step(8, width, dilation=4, skip=8),
        Step(9, middle, 1),
        Step(5, middle, 1, skip=10),
        Step(11, middle),
        Step(12, fine, 1),
        Step(3, fine, 1, skip=13),
        Step(14, fine),
    ]


class Network(nn.Module):
    tone: Tensor

    def __init__(self, steps: list[Step], landmarks: int, cells: int) -> None:
        super().__init__()
        self.steps, given = steps, [1, *(step.channels for step in steps)]
        self.blocks = nn.ModuleList(_block(given[step.source], step) for step in steps)
        self.head = nn.Conv2d(given[-1], landmarks, 1)
        nn.init.normal_(self.head.weight, std=0.1)  # or a left and a right point would stay alike
        nn.init.constant_(cast(Tensor, self.head.bias), -math.log(cells))  # as likely there as not
        self.offsets = nn.Parameter(torch.zeros(landmarks, 2, given[-1]))
        self.offset_bias = nn.Parameter(torch.zeros(landmarks, 2))
        self.register_buffer("tone", torch.tensor(_TONE * _TONE_UNIT, dtype=torch.float32), False)
        self.to(memory_format=torch.channels_last)

    def planes(self, greys: Tensor) -> list[Tensor]:
        planes = [self._toned(greys)]
        for step, block in zip(self.steps, self.blocks, strict=True):
            planes.append(_next_plane(planes, step, block))
        return planes

    def _toned(self, greys: Tensor) -> Tensor:
        return self.tone[greys.long()][..., None].permute(0, 3, 1, 2)

    def forward(self, greys: Tensor) -> tuple[Tensor, Tensor]:
        """From (N, H, W) bytes, the logits (N, L, h, w) and the features (N, features, h, w)."""
        features = self.planes(greys)[-1]
        return self.head(features).float(), features.float()

    @torch.no_grad()
    def freeze(self, greys: Tensor) -> MapNetwork:
        """`greys` are typical inputs, which set the range of each channel."""
        self.eval().cpu()
        units = [torch.tensor([_TONE_UNIT]), *map(units_for, self.planes(greys)[1:])]
        layers = []
        for step, block, after in zip(self.steps, self.blocks, units[1:], strict=True):
            fused = nn.utils.fuse_conv_bn_eval(*cast(Any, block))
            frozen = frozen_convolution(fused, units[step.source], after)
            frozen = dataclasses.replace(
                frozen, bias=frozen.bias + (0.5 / frozen.scale).clip(0, 2**27).astype(np.int32)
            )  # so that cutting off the fraction rounds
            gain = 0 * after if step.skip is None else units[step.skip] / after
            layers.append(MapLayer(frozen, step.dilation, step.source, step.skip, gain.numpy()))
        head = frozen_convolution(self.head, units[-1], torch.ones(1))
        layers.append(MapLayer(head, 1, len(layers), None, np.zeros_like(head.scale)))
        offsets = (self.offsets * units[-1]).numpy(), self.offset_bias.detach().numpy().copy()
        return MapNetwork(_TONE.astype(np.int16), tuple(layers), *offsets)

    @classmethod
    @torch.no_grad()
    def thawed(cls, frozen: MapNetwork, greys: Tensor) -> "Network":
        """The inverse of `freeze`."""
        *layers, head = frozen.layers
        steps = [
            Step(
                x.source, len(x.gain), x.convolution.size, x.convolution.stride, x.dilation, x.skip
            )
            for x in layers
        ]
        network = cls(steps, len(head.gain), 1).eval()
        planes, units = [network._toned(greys)], [np.full(1, _TONE_UNIT)]
        for layer, step, block in zip(layers, steps, network.blocks, strict=True):
            own = np.full(step.channels, 8 / BRIGHTEST)
            units.append(own if step.skip is None else units[step.skip] / layer.gain)
            thaw_block(block, layer.convolution, planes[step.source], units[step.source], units[-1])
            planes.append(_next_plane(planes, step, block))
        last = head.convolution
        weights = last.weights[:, 0, 0] * last.scale[:, None] / units[-1]
        network.head.weight.copy_(torch.tensor(weights[..., None, None]))
        cast(Tensor, network.head.bias).copy_(torch.tensor(last.bias * last.scale))
        network.offsets.copy_(torch.tensor(frozen.offsets / units[-1]))
        network.offset_bias.copy_(torch.tensor(frozen.offset_bias))
        return network.train()


def _block(inputs: int, step: Step) -> nn.Module:
    padding = (step.size - 1) // 2 * step.dilation
    shape = step.size, step.stride, padding, step.dilation
    return nn.Sequential(
        nn.Conv2d(inputs, step.channels, *shape, bias=False), nn.BatchNorm2d(step.channels)
    )


def _next_plane(planes: list[Tensor], step: Step, block: nn.Module) -> Tensor:
    values: Tensor = block(planes[step.source])
    if step.skip is not None:
        skipped = planes[step.skip]
        same = skipped.shape == values.shape
        values = values + (skipped if same else functional.interpolate(skipped, scale_factor=2.0))
    return values.relu_()


def maps_loss(network: Network, batch: Batch) -> Tensor:
    """The cross-entropy of a softmax over the cells and "not here", and the votes' distance.

    That is the sum of two parts: whether a point shows, and where it is if it does. So a point
    whose place is known can teach the second, even if it is hidden.
    """
    maps, features = network(batch["greys"])
    shows, placed = batch["shows"], batch["points"][..., 0].isfinite()
    targets = (batch["points"].nan_to_num(0)[:, :, None] - 0.5) / CELL
    cells, index, inside = _around(targets, *maps.shape[2:])
    bump = torch.exp(-(cells - targets).square().sum(-1) / (2 * _SPREAD**2)) * inside
    bump = bump / bump.sum(-1, keepdim=True)
    logits = maps.flatten(2)
    presence = logits.logsumexp(2)
    firsts = torch.arange(len(maps), device=maps.device)[:, None, None] * logits.shape[2]
    seen = features.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, (firsts + index).flatten())
    moves = torch.einsum("nlkc,ldc->nlkd", seen.view(*index.shape, -1), network.offsets)
    gaps = ((cells + moves + network.offset_bias[:, None] - targets).square().sum(-1) + 3e-3).sqrt()
    where = presence + (bump * (gaps - logits.gather(2, index))).sum(-1)
    whether = surprise(presence, shows.nan_to_num(0)) * shows.isfinite()
    return (where * placed * torch.where(shows == 1, 1, _GUESSED) + whether).mean()


def _around(targets: Tensor, height: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """The nine cells round each target: their x and y, their indices, and whether they exist."""
    line, last = (
        torch.arange(-1, 2, device=targets.device),
        targets.new_tensor([width - 1, height - 1]),
    )
    cells = torch.minimum(targets.round().clamp_min(0), last) + torch.cartesian_prod(line, line)
    nearest = torch.minimum(cells.clamp_min(0), last)
    return cells, (nearest[..., 1] * width + nearest[..., 0]).long(), (cells == nearest).all(-1)
