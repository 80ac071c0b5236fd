"""Freeze a small stack of layers that ends in a forest."""

import dataclasses

from torch import nn

from ..runtime.network import FrozenNetwork
from ..runtime.projection import Projection
from .checking import check_frozen
from .forest import NeuralForest, to_numpy
from .projection import CompactProjection, SparseProjection

_ACTIVATIONS = {nn.Tanh: "tanh", nn.ReLU: "relu"}


def freeze(*modules: nn.Module) -> FrozenNetwork:
    """Freeze `[projection, [BatchNorm1d]], [Tanh or ReLU], forest`, listed or in a Sequential.

    The result is checked against the modules on random inputs, and refused if it differs.
    """
    layers = [m for module in modules for m in module.modules() if not isinstance(m, nn.Sequential)]
    layers = [layer for layer in layers if not isinstance(layer, nn.Dropout | nn.Identity)]
    names, projection, activation = [type(layer).__name__ for layer in layers], None, "none"
    if layers and isinstance(layers[0], SparseProjection | CompactProjection):
        projection = layers[0].freeze()
        del layers[0]
        if layers and isinstance(layers[0], nn.BatchNorm1d):
            projection = fold_norm(projection, layers[0])
            del layers[0]
    if layers and type(layers[0]) in _ACTIVATIONS:
        activation = _ACTIVATIONS[type(layers.pop(0))]
    if len(layers) != 1 or not isinstance(layers[0], NeuralForest):
        raise TypeError(
            f"cannot freeze {names}: give a NeuralForest, with at most a SparseProjection, "
            "a BatchNorm1d and a Tanh or ReLU before it"
        )
    frozen = FrozenNetwork(projection, activation, layers[0].freeze())
    check_frozen(frozen, modules, (projection or frozen.forest).in_features)
    return frozen


def fold_norm(projection: Projection, norm: nn.BatchNorm1d) -> Projection:
    """The projection followed by the norm in evaluation mode, as one map."""
    if norm.running_mean is None or norm.running_var is None:
        raise ValueError("a BatchNorm1d needs running statistics to be frozen")
    variance = norm.running_var.float() + norm.eps
    gain = to_numpy(variance.rsqrt() * (norm.weight if norm.affine else 1))
    bias = (projection.bias - to_numpy(norm.running_mean)) * gain
    bias += to_numpy(norm.bias) if norm.affine else 0
    return dataclasses.replace(projection, scale=projection.scale * gain, bias=bias)
