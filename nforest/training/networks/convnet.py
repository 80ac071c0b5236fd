"""The trainable twin of `runtime.convnet`, for finders and refiners, and how it freezes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from ...runtime.convnet import BRIGHTEST, MID_GREY, ConvNet, Convolution
from ...runtime.records import Array

_SPREAD = 64  # grey levels to one unit of input
_HEADROOM = 2  # frozen layers hold this many times the largest value that freezing saw


class Layer(NamedTuple):
    channels: int
    size: int = 3
    stride: int = 1
    padding: int = 1


class Trunk(nn.Module):
    """Plain convolutions. For their cost in time they learn more than separable ones on a CPU."""

    def __init__(self, layers: list[Layer]) -> None:
        super().__init__()
        given = [1, *(layer.channels for layer in layers)]
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, *layer, bias=False), nn.BatchNorm2d(layer.channels))
            for inputs, layer in zip(given, layers, strict=False)
        )
        self.to(memory_format=torch.channels_last)

    def features(self, greys: Tensor) -> Tensor:
        """(N, H, W) bytes to (N, channels, rows, columns)."""
        values = _centred(greys)
        for block in self.blocks:
            values = block(values).relu_()
        return values

    @torch.no_grad()
    def frozen_layers(self, greys: Tensor) -> tuple[tuple[Convolution, ...], Tensor]:
        """`greys` are typical inputs, which set the range of each channel. Also gives what one
        integer stands for in each of the last layer's channels."""
        self.eval()
        values, units, layers = _centred(greys), torch.tensor([1 / _SPREAD]), []
        for block in self.blocks:
            values = block(values).relu_()
            after, fused = units_for(values), nn.utils.fuse_conv_bn_eval(*cast(Any, block))
            layers.append(frozen_convolution(fused, units, after))
            units = after
        self.train()
        return tuple(layers), units

    @torch.no_grad()
    def thaw(self, layers: Sequence[Convolution], greys: Tensor) -> float:
        """The inverse of `frozen_layers`. Returns what one integer stands for at the end."""
        values, before, after = _centred(greys), 1 / _SPREAD, 8 / BRIGHTEST
        for block, layer in zip(self.blocks, layers, strict=True):
            thaw_block(block, layer, values, before, after)
            values, before = block(values).relu_(), after
        return after


class Network(Trunk):
    def __init__(self, layers: list[Layer], outputs: int) -> None:
        super().__init__(layers)
        self.head = nn.Conv2d(layers[-1].channels, outputs, 1)
        nn.init.zeros_(self.head.weight)
        self.to(memory_format=torch.channels_last)

    def forward(self, greys: Tensor) -> Tensor:
        """(N, H, W) bytes to (N, cells, outputs)."""
        outputs: Tensor = self.head(self.features(greys))
        return outputs.flatten(2).transpose(1, 2)

    @torch.no_grad()
    def freeze(self, greys: Tensor) -> ConvNet:
        layers, units = self.frozen_layers(greys)
        return ConvNet((*layers, frozen_convolution(self.head, units, torch.ones(1))))


def _centred(greys: Tensor) -> Tensor:
    values = (greys[..., None].float() - MID_GREY) / _SPREAD
    return values.permute(0, 3, 1, 2)


def units_for(values: Tensor) -> Tensor:
    """What one integer stands for in each channel of a layer that gave these values."""
    largest = values.amax((0, 2, 3)).cpu()
    return _HEADROOM / BRIGHTEST * (largest + 0.3 * largest.max() + 1e-3)


@torch.no_grad()
def thaw_block(
    block: nn.Module, layer: Convolution, values: Tensor, before: Any, after: Any
) -> None:
    """Make a convolution and its normalisation do as `layer` does, for inputs like `values`."""
    convolution, normalisation = cast(Any, block)
    scale = layer.scale * after
    weights = layer.weights * scale[:, None, None, None] / before
    convolution.weight.copy_(torch.from_numpy(weights).permute(0, 3, 1, 2))
    variance, mean = torch.var_mean(convolution(values), (0, 2, 3))
    normalisation.running_mean.copy_(mean)
    normalisation.running_var.copy_(variance)
    normalisation.weight.copy_((variance + normalisation.eps).sqrt())
    normalisation.bias.copy_(mean + torch.from_numpy(layer.bias * scale))


def frozen_convolution(layer: nn.Conv2d, before: Tensor, after: Tensor) -> Convolution:
    assert layer.bias is not None
    arrays = frozen_layer(layer.weight.cpu().permute(0, 2, 3, 1), layer.bias.cpu(), before, after)
    return Convolution(*arrays, layer.stride[0], int(layer.padding[0]) // layer.dilation[0])


def frozen_layer(
    weights: Tensor, bias: Tensor, before: Tensor, after: Tensor
) -> tuple[Array, Array, Array]:
    """A `Convolution`'s arrays. `before` and `after` are what one integer stands for in each
    channel."""
    weights = weights * before
    unit = torch.maximum(weights.abs().amax((1, 2, 3)) / 127, bias.abs() / 2**28).clamp(min=1e-20)
    return (
        np.ascontiguousarray((weights / unit[:, None, None, None]).round().to(torch.int8).numpy()),
        (bias / unit).round().int().numpy(),
        (unit / after).numpy(),
    )


def trunk_layers(width: int) -> list[Layer]:
    """The layers that all of them begin with. They end in `width` channels, a multiple of 8."""
    early = [Layer(width // 4, 4, 2), Layer(width // 2, stride=2), Layer(width // 2)]
    return [*early, Layer(width, stride=2), Layer(width)]
