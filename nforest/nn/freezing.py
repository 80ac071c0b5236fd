"""Freeze a small stack of layers that ends in a forest."""

import dataclasses
from typing import Any

from torch import nn

from ..runtime.projection import Projection
from ..runtime.tabular.network import FrozenNetwork
from .forest import NeuralForest, to_numpy
from .projection import CompactProjection, SparseProjection
from .tracing import prove_plain

_PROJECTIONS, _ACTIVATIONS = (SparseProjection, CompactProjection), (nn.Tanh, nn.ReLU)
_ORDER = (_PROJECTIONS, (nn.BatchNorm1d,), _ACTIVATIONS, (NeuralForest,))


def freeze(*modules: nn.Module) -> FrozenNetwork:
    """Freeze `[projection, [BatchNorm1d]], [Tanh or ReLU], forest`, listed or held by a module.

    The modules are traced, and refused if a `forward` or a hook does more than call those layers.
    """
    layers = [layer for module in modules for layer in _layers(module)]
    left, found = layers.copy(), list[tuple[Any, Any]]()
    for kinds in _ORDER:
        kind = next((kind for kind in kinds if left and isinstance(left[0], kind)), None)
        found.append((kind and left.pop(0), kind))
    (first, _), (norm, _), (_, activation), (forest, _) = found
    if left or not forest or (norm and not first):
        raise TypeError(
            f"cannot freeze {[type(layer).__name__ for layer in layers]}: give a NeuralForest, "
            "with at most a SparseProjection, a BatchNorm1d and a Tanh or ReLU before it"
        )
    prove_plain(modules, [pair for pair in found if pair[1]], (first or forest).in_features)
    projection = fold_norm(first.freeze(), norm) if norm else first and first.freeze()
    name = activation.__name__.lower() if activation else "none"
    return FrozenNetwork(projection, name, forest.freeze())


def _layers(module: nn.Module) -> list[nn.Module]:
    """Those inside it, in order, but for those that do nothing in evaluation mode."""
    if isinstance(module, nn.Dropout | nn.Identity):
        return []
    holds = isinstance(module, nn.Sequential) or any(True for _ in module.children())
    if isinstance(module, sum(_ORDER, ())) or not holds:
        return [module]
    return [layer for child in module.children() for layer in _layers(child)]


def fold_norm(projection: Projection, norm: nn.BatchNorm1d) -> Projection:
    """The projection followed by the norm in evaluation mode, as one map."""
    if norm.running_mean is None or norm.running_var is None:
        raise ValueError("a BatchNorm1d needs running statistics to be frozen")
    variance = norm.running_var.float() + norm.eps
    gain = to_numpy(variance.rsqrt() * (norm.weight if norm.affine else 1))
    bias = (projection.bias - to_numpy(norm.running_mean)) * gain
    bias += to_numpy(norm.bias) if norm.affine else 0
    return dataclasses.replace(projection, scale=projection.scale * gain, bias=bias)
