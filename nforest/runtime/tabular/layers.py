"""The layers of a frozen network that keep its width: activations, norms and scalings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..records import Array, expect, require

# Of the complementary error function, to 1.5e-7 (Abramowitz and Stegun, 7.1.26): numpy has none.
_ERFC_RATE = 0.3275911
_ERFC_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0)


def _sigmoid(x: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def _gelu(x: Array) -> Array:
    size = np.abs(x) * 0.5**0.5
    tail = np.polyval(_ERFC_TERMS, 1 / (1 + _ERFC_RATE * size)) * np.exp(-size * size) / 2
    return np.asarray(x * np.where(x > 0, 1 - tail, tail))


def _elu(x: Array, alpha: float, rate: float, gain: float) -> Array:
    return gain * np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0) * rate))


def _softplus(x: Array, beta: float, linear_from: float) -> Array:
    return np.where(x * beta > linear_from, x, np.logaddexp(0, x * beta) / beta)


def _log_softmax(x: Array) -> Array:
    shifted = x - x.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


# Each with the number of its parameters, in the order of csrc/tabular/layers.h.
ACTIVATIONS: dict[str, tuple[int, Callable[..., Array]]] = {
    "relu": (0, lambda x: np.maximum(x, 0)),
    "leaky_relu": (1, lambda x, *slopes: np.where(x > 0, x, x * slopes)),
    "clip": (2, np.clip),
    "elu": (3, _elu),
    "softplus": (2, _softplus),
    "tanh": (0, np.tanh),
    "sigmoid": (0, _sigmoid),
    "silu": (0, lambda x: x * _sigmoid(x)),
    "gelu": (0, _gelu),
    "gelu_tanh": (0, lambda x: x * _sigmoid((8 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
    "mish": (0, lambda x: x * np.tanh(np.logaddexp(0, x))),
    "hardsigmoid": (0, lambda x: np.clip(x / 6 + 0.5, 0, 1)),
    "hardswish": (0, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    "softmax": (0, lambda x: np.exp(_log_softmax(x))),
    "log_softmax": (0, _log_softmax),
}


@dataclass(frozen=True, eq=False)
class Activation:
    """One of `ACTIVATIONS`, computed in float64. A leaky ReLU may have a slope for each unit."""

    name: str
    parameters: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require(self.name in ACTIVATIONS, f"unknown activation {self.name!r}")
        fits = self.in_features or len(self.parameters) == ACTIVATIONS[self.name][0]
        require(fits, f"{self.name} does not take {len(self.parameters)} parameters")
        expect(f"{self.name}'s parameters", np.array(self.parameters, float), "float64", None)

    @property
    def in_features(self) -> int | None:
        """None if any number will do."""
        each = self.name == "leaky_relu" and len(self.parameters) > 1
        return len(self.parameters) if each else None

    out_features = in_features

    def of_rows(self, rows: Array) -> Array:
        return ACTIVATIONS[self.name][1](rows.astype(float), *self.parameters).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Flattening:
    """Marks a network that reads all its input's dimensions but the first as one row."""

    in_features = out_features = None

    def of_rows(self, rows: Array) -> Array:
        return rows


@dataclass(frozen=True, eq=False)
class Scaling:
    """`x * scale + bias`: a batch norm, or the learned part of a layer norm."""

    scale: Array  # (U,)
    bias: Array  # (U,)

    def __post_init__(self) -> None:
        expect("scale", self.scale, "float32", None)
        expect("bias", self.bias, "float32", len(self.scale))
        require(self.scale.size, "the scaling is empty")

    @property
    def in_features(self) -> int:
        return len(self.scale)

    out_features = in_features

    def of_rows(self, rows: Array) -> Array:
        return np.asarray(rows * self.scale + self.bias)


@dataclass(frozen=True, eq=False)
class Normalisation:
    """Divides each row by its root mean square, in float64. A layer norm is `centred` first."""

    centred: bool
    epsilon: float  # is added under the root

    in_features = out_features = None

    def __post_init__(self) -> None:
        require(self.epsilon >= 0, "a norm's epsilon is negative")

    def of_rows(self, rows: Array) -> Array:
        values = rows.astype(float)
        if self.centred:
            values -= values.mean(1, keepdims=True)
        spread = np.sqrt(np.square(values).mean(1, keepdims=True) + self.epsilon)
        return np.asarray(values / spread, np.float32)
