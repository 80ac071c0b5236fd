"""The scanner and the verifier in torch, with their losses."""

import torch
from torch import Tensor
from torch.nn import functional

from ...runtime.convnet import ConvNet
from ...runtime.finder.frozen import SCANNER_OUTPUTS, SHIFT, THERE, UPRIGHT, VERIFIER_OUTPUTS
from ..networks.convnet import Layer, Network, trunk_layers
from ..networks.losses import surprise


def scanner(width: int) -> Network:
    network = Network([*trunk_layers(width), Layer(width)], SCANNER_OUTPUTS)
    assert network.head.bias is not None
    network.head.bias.data[THERE] = -3
    return network


def verifier(width: int) -> Network:
    layers = [*trunk_layers(width), Layer(width, stride=2), Layer(width, padding=0)]
    return Network(layers, VERIFIER_OUTPUTS)


@torch.no_grad()
def thaw(network: Network, frozen: ConvNet, greys: Tensor) -> None:
    """Make a network of the same layers do as `frozen` does, for inputs like `greys`."""
    head, unit = frozen.layers[-1], network.eval().thaw(frozen.layers[:-1], greys)
    weights = head.weights * head.scale[:, None, None, None] / unit
    assert network.head.bias is not None
    network.head.weight.copy_(torch.from_numpy(weights).permute(0, 3, 1, 2))
    network.head.bias.copy_(torch.from_numpy(head.bias * head.scale))
    network.train()


def scanner_loss(network: Network, batch: dict[str, Tensor]) -> Tensor:
    outputs, there = network(batch["greys"]).float(), batch["there"]
    missed = surprise(outputs[..., THERE], there)[batch["known"]].sum()
    moved = _distance(outputs[there][:, SHIFT:], batch["moves"][there], [2, 2, 2, 1.5])
    return (missed + moved) / there.sum().clamp(min=1)


def verifier_loss(network: Network, batch: dict[str, Tensor]) -> Tensor:
    """A specimen that is the wrong way up teaches only that. A ball has no wrong way."""
    outputs = network(batch["greys"])[:, 0].float()
    there, upright = batch["there"], batch["upright"]
    missed = surprise(outputs[:, THERE], there)[upright | ~there].sum()
    turned = surprise(outputs[:, UPRIGHT], upright)[there].sum()
    moved = _distance(
        outputs[upright][:, SHIFT:UPRIGHT], batch["moves"][upright], [2, 2, 2, 1.5, 1]
    )
    return (missed + 0.4 * turned + moved) / len(outputs)


def _distance(moves: Tensor, truth: Tensor, weights: list[float]) -> Tensor:
    errors = functional.smooth_l1_loss(moves, truth, beta=0.03, reduction="none")
    return errors.sum(0) @ moves.new_tensor(weights)
