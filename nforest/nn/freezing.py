"""Freeze a stack of layers: forests, linear layers, norms and activations."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

from ..native.tabular import on_c
from ..runtime.projection import Projection
from ..runtime.tabular.layers import Activation, Flattening, Normalisation, Scaling
from ..runtime.tabular.network import FrozenNetwork, Layer
from .forest import NeuralForest, to_numpy
from .projection import CompactProjection, SparseProjection
from .tracing import Call, evaluating, plain_steps

_SELU = 1.6732632423543772, 1.0, 1.0507009873554805
_UNBOUNDED = 1e11  # stands for infinity, which a file can't hold

# A subclass comes before its base.
_LAYERS = (NeuralForest, SparseProjection, CompactProjection, nn.Linear, nn.BatchNorm1d)
_NORMS = (nn.LayerNorm, nn.RMSNorm)
_UNWRAPPED = (  # these only call a function of `_FUNCTIONS`, or do nothing in evaluation mode
    *(nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.PReLU, nn.ELU, nn.SELU, nn.CELU, nn.GELU, nn.SiLU),
    *(nn.Mish, nn.Tanh, nn.Sigmoid, nn.Softplus, nn.Hardtanh, nn.Hardsigmoid, nn.Hardswish),
    *(nn.Softmax, nn.LogSoftmax, nn.Dropout, nn.AlphaDropout, nn.Identity, nn.Sequential),
    nn.Flatten,
)


def _over_features(name: str, dim: int | None = None, *_: Any, **__: Any) -> Activation:
    if dim not in (-1, 1, None):  # for a batch of rows, torch takes None as 1
        raise TypeError(f"cannot freeze a {name} over dim={dim}: use dim=-1")
    return Activation(name)


def _flattening(start_dim: int = 0, end_dim: int = -1) -> Flattening:
    if (start_dim, end_dim) != (1, -1):
        raise TypeError(f"cannot freeze flatten({start_dim}, {end_dim}): use flatten(1, -1)")
    return Flattening()


def _with(name: str, *parameters: float) -> Activation:
    return Activation(name, tuple(np.clip(parameters, -_UNBOUNDED, _UNBOUNDED).tolist()))


# By the name of torch's function, and with its arguments but the first.
_FUNCTIONS: dict[str, Callable[..., Activation | Flattening]] = {
    "flatten": _flattening,
    **{
        name: functools.partial(lambda name, inplace=False: Activation(name), name)
        for name in ("relu", "tanh", "sigmoid", "silu", "mish", "hardsigmoid", "hardswish")
    },
    **{name: functools.partial(_over_features, name) for name in ("softmax", "log_softmax")},
    "gelu": lambda approximate="none": Activation("gelu" if approximate == "none" else "gelu_tanh"),
    "leaky_relu": lambda negative_slope=0.01, inplace=False: _with("leaky_relu", negative_slope),
    "prelu": lambda weight: _with("leaky_relu", *weight.flatten().tolist()),
    "relu6": lambda inplace=False: _with("clip", 0, 6),
    "hardtanh": lambda min_val=-1, max_val=1, inplace=False: _with("clip", min_val, max_val),
    "elu": lambda alpha=1, inplace=False: _with("elu", alpha, 1, 1),
    "celu": lambda alpha=1, inplace=False: _with("elu", alpha, 1 / alpha, 1),
    "selu": lambda inplace=False: _with("elu", *_SELU),
    "softplus": lambda beta=1, threshold=20: _with("softplus", beta, threshold),
}


def freeze(*modules: nn.Module) -> FrozenNetwork:
    """Freeze the modules, called in turn as in evaluation mode, to run with no torch.

    They may call any number of `NeuralForest`, `Linear`, `SparseProjection`, `LayerNorm`,
    `RMSNorm`, `BatchNorm1d`, `Flatten` and `Dropout` layers, and the usual activations. They are
    traced, and refused with a `TypeError` if a layer, a `forward` or a hook does more than that.
    """
    if not modules or not all(isinstance(module, nn.Module) for module in modules):
        raise TypeError("freeze takes torch modules, as in freeze(network) or freeze(*layers)")
    layers: list[Layer] = []
    steps = plain_steps(modules, _LAYERS + _NORMS, _UNWRAPPED, _FUNCTIONS)
    with evaluating(modules):  # or reading a spectral norm's weight would change it
        for step in steps:
            last = layers[-1] if layers else None
            if isinstance(step, Call):
                layer = _FUNCTIONS[step.name](*step.args, **step.kwargs)
                if not (layers and isinstance(layer, Flattening)):  # later rows are flat already
                    layers.append(layer)
            elif isinstance(step, nn.BatchNorm1d) and isinstance(last, Projection):
                layers[-1] = fold_norm(last, step)
            else:
                layers += _frozen(step)
    return on_c(FrozenNetwork(tuple(layers)))


def _frozen(layer: Any) -> Iterator[Layer]:
    if isinstance(layer, NeuralForest | SparseProjection | CompactProjection):
        yield layer.freeze()
    elif isinstance(layer, nn.BatchNorm1d):
        yield _scaling(layer)
    elif isinstance(layer, nn.Linear):
        units = np.arange(layer.out_features, dtype=np.int32)[None]
        yield Projection(
            to_numpy(layer.weight)[None], units, *_affine(units.size, None, layer.bias)
        )
    else:
        width, *more = layer.normalized_shape
        if more:
            raise TypeError(f"cannot freeze {layer}: it must normalise the last dimension alone")
        dtype = torch.float64 if getattr(layer.weight, "itemsize", 4) == 8 else torch.float32
        epsilon = torch.finfo(dtype).eps if layer.eps is None else layer.eps
        yield Normalisation(isinstance(layer, nn.LayerNorm), float(epsilon))
        yield Scaling(*_affine(width, layer.weight, getattr(layer, "bias", None)))


def _affine(width: int, scale: torch.Tensor | None, bias: torch.Tensor | None) -> tuple[Any, Any]:
    return (
        np.ones(width, np.float32) if scale is None else to_numpy(scale),
        np.zeros(width, np.float32) if bias is None else to_numpy(bias),
    )


def _scaling(norm: nn.BatchNorm1d) -> Scaling:
    if norm.running_mean is None or norm.running_var is None:
        raise ValueError("a BatchNorm1d needs running statistics to be frozen")
    weight, bias = _affine(norm.num_features, norm.weight, norm.bias)
    gain = to_numpy((norm.running_var.float() + norm.eps).rsqrt()) * weight
    return Scaling(gain, bias - to_numpy(norm.running_mean) * gain)


def fold_norm(projection: Projection, norm: nn.BatchNorm1d) -> Projection:
    """The projection followed by the norm in evaluation mode, as one map."""
    after = _scaling(norm)
    return dataclasses.replace(
        projection, scale=projection.scale * after.scale, bias=after.of_rows(projection.bias)
    )
