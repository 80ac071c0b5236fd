"""The scanner and the verifier in torch, with their losses, and how they freeze into integers."""

from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...runtime.convnet import BRIGHTEST, MID_GREY, ConvNet, Convolution
from ...runtime.finder import SCANNER_OUTPUTS, SHIFT, THERE, UPRIGHT, VERIFIER_OUTPUTS

_SPREAD = 64  # grey levels to one unit of input
_HEADROOM = 2  # frozen layers hold this many times the largest value that freezing saw


class Layer(NamedTuple):
    channels: int
    size: int = 3
    stride: int = 1
    padding: int = 1


class Network(nn.Module):
    """Plain convolutions. For their cost in time they learn more than separable ones on a CPU."""

    def __init__(self, layers: list[Layer], outputs: int) -> None:
        super().__init__()
        given = [1, *(layer.channels for layer in layers)]
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, *layer, bias=False), nn.BatchNorm2d(layer.channels))
            for inputs, layer in zip(given, layers, strict=False)
        )
        self.head = nn.Conv2d(given[-1], outputs, 1)
        nn.init.zeros_(self.head.weight)
        self.to(memory_format=torch.channels_last)

    def forward(self, greys: Tensor) -> Tensor:
        """(N, H, W) bytes to (N, cells, outputs)."""
        values = _centred(greys)
        for block in self.blocks:
            values = block(values).relu_()
        outputs: Tensor = self.head(values)
        return outputs.flatten(2).transpose(1, 2)

    @torch.no_grad()
    def freeze(self, greys: Tensor) -> ConvNet:
        """`greys` are typical inputs, which set the range of each channel."""
        self.eval()
        values, units, layers = _centred(greys), torch.tensor([1 / _SPREAD]), []
        for block in self.blocks:
            values = block(values).relu_()
            largest = values.amax((0, 2, 3)).cpu()
            after = _HEADROOM / BRIGHTEST * (largest + 0.3 * largest.max() + 1e-3)
            convolution, normalisation = cast(Any, block)
            fused = nn.utils.fuse_conv_bn_eval(convolution, normalisation)
            layers.append(_frozen(fused, units, after))
            units = after
        self.train()
        return ConvNet((*layers, _frozen(self.head, units, torch.ones(1))))


def _centred(greys: Tensor) -> Tensor:
    values = (greys[..., None].float() - MID_GREY) / _SPREAD
    return values.permute(0, 3, 1, 2)


def _frozen(layer: nn.Conv2d, before: Tensor, after: Tensor) -> Convolution:
    """`before` and `after` are what one integer stands for in each channel."""
    assert layer.bias is not None
    weights, bias = layer.weight.cpu().permute(0, 2, 3, 1) * before, layer.bias.cpu()
    unit = torch.maximum(weights.abs().amax((1, 2, 3)) / 127, bias.abs() / 2**28).clamp(min=1e-20)
    return Convolution(
        np.ascontiguousarray((weights / unit[:, None, None, None]).round().to(torch.int8).numpy()),
        (bias / unit).round().int().numpy(),
        (unit / after).numpy(),
        layer.stride[0],
        int(layer.padding[0]),
    )


def scanner(width: int) -> Network:
    """`width` is the number of channels in the last layers, a multiple of 8."""
    layers = [Layer(width // 4, 4, 2), Layer(width // 2, stride=2), Layer(width // 2)]
    network = Network(
        [*layers, Layer(width, stride=2), Layer(width), Layer(width)], SCANNER_OUTPUTS
    )
    assert network.head.bias is not None
    network.head.bias.data[THERE] = -3
    return network


def verifier(width: int) -> Network:
    layers = [Layer(width // 4, 4, 2), Layer(width // 2, stride=2), Layer(width // 2)]
    layers += [
        Layer(width, stride=2),
        Layer(width),
        Layer(width, stride=2),
        Layer(width, padding=0),
    ]
    return Network(layers, VERIFIER_OUTPUTS)


def scanner_loss(network: Network, batch: dict[str, Tensor]) -> Tensor:
    outputs, there = network(batch["greys"]).float(), batch["there"]
    missed = _surprise(outputs[..., THERE], there)[batch["known"]].sum()
    moved = _distance(outputs[there][:, SHIFT:], batch["moves"][there], [2, 2, 2, 1.5])
    return (missed + moved) / there.sum().clamp(min=1)


def verifier_loss(network: Network, batch: dict[str, Tensor]) -> Tensor:
    """A specimen that is the wrong way up teaches only that. A ball has no wrong way."""
    outputs = network(batch["greys"])[:, 0].float()
    there, upright = batch["there"], batch["upright"]
    missed = _surprise(outputs[:, THERE], there)[upright | ~there].sum()
    turned = _surprise(outputs[:, UPRIGHT], upright)[there].sum()
    moved = _distance(
        outputs[upright][:, SHIFT:UPRIGHT], batch["moves"][upright], [2, 2, 2, 1.5, 1]
    )
    return (missed + 0.4 * turned + moved) / len(outputs)


def _surprise(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")


def _distance(moves: Tensor, truth: Tensor, weights: list[float]) -> Tensor:
    errors = functional.smooth_l1_loss(moves, truth, beta=0.03, reduction="none")
    return errors.sum(0) @ moves.new_tensor(weights)
