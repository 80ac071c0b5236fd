"""A frozen convolutional network in integers, so that every processor computes the same values."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .records import Array, expect, require

MID_GREY = 128  # is taken from each pixel, so that padding with zeros is padding with grey
BRIGHTEST = 4095  # the largest value that passes between layers
_FAN_IN, _BIAS = 2048, 1 << 29  # with these, no sum overflows 32 bits
_CHANNELS, _LAYERS, _KERNEL = 256, 16, 8


@dataclass(frozen=True, eq=False)
class Convolution:
    weights: Array  # (outputs, rows, columns, inputs) int8
    bias: Array  # (outputs,) int32, added before scaling
    scale: Array  # (outputs,)
    stride: int
    padding: int

    def __post_init__(self) -> None:
        expect("weights", self.weights, "int8", None, None, None, None)
        outputs, rows, columns, inputs = self.weights.shape
        expect("bias", self.bias, "int32", outputs)
        expect("scale", self.scale, "float32", outputs)
        require(1 <= rows == columns <= _KERNEL, f"kernels must be squares of up to {_KERNEL}")
        sized = 1 <= outputs <= _CHANNELS and 1 <= rows * columns * inputs <= _FAN_IN
        require(sized, "it has no channels, or too many")
        require(columns * inputs % 2 == 0, "a kernel's row must hold an even number of weights")
        require(1 <= self.stride <= rows, "the stride does not fit the kernel")
        require(0 <= self.padding < rows, "the padding does not fit the kernel")
        require(np.abs(self.bias.astype(np.int64)).max() < _BIAS, "a bias is huge")

    @property
    def size(self) -> int:
        return int(self.weights.shape[1])

    def side(self, given: int) -> int:
        """The output's height or width, from the input's."""
        return (given + 2 * self.padding - self.size) // self.stride + 1

    @functools.cached_property
    def _matrix(self) -> Array:
        """In float64, whose sums of these integers are exact in any order."""
        return self.weights.reshape(len(self.weights), -1).T.astype(np.float64)

    def __call__(self, values: Array, dilation: int = 1) -> Array:
        """(N, H, W, inputs) int16 to (N, h, w, outputs) float32."""
        edges, span = (self.padding * dilation,) * 2, (self.size - 1) * dilation + 1
        padded = np.pad(values, ((0, 0), edges, edges, (0, 0)))
        windows = sliding_window_view(padded, (span, span), (1, 2))  # type: ignore[call-overload]
        windows = windows[:, :: self.stride, :: self.stride, :, ::dilation, ::dilation]
        windows = windows.transpose(0, 1, 2, 4, 5, 3)
        rows = windows.astype(np.float64, order="C").reshape(-1, len(self._matrix))
        sums = (rows @ self._matrix + self.bias).astype(np.float32)
        return np.reshape(sums * self.scale, (*windows.shape[:3], len(self.scale)))


@dataclass(frozen=True, eq=False)
class ConvNet:
    """Convolutions, with a rectifier after each but the last."""

    layers: tuple[Convolution, ...]

    def __post_init__(self) -> None:
        require(1 <= len(self.layers) <= _LAYERS, f"it needs 1 to {_LAYERS} layers")
        given = [1, *(len(layer.weights) for layer in self.layers[:-1])]
        taken = [layer.weights.shape[3] for layer in self.layers]
        require(given == taken, "a layer does not take the channels that it is given")

    @property
    def outputs(self) -> int:
        return len(self.layers[-1].weights)

    def sides(self, side: int) -> list[int]:
        """The input's height or width, and then each layer's."""
        sides = [side]
        for layer in self.layers:
            sides.append(layer.side(sides[-1]))
        return sides

    def multiplications(self, height: int, width: int) -> int:
        sizes = zip(self.layers, self.sides(height)[1:], self.sides(width)[1:], strict=True)
        return sum(layer.weights.size * rows * columns for layer, rows, columns in sizes)

    def __call__(self, greys: Array) -> Array:
        """(N, H, W) uint8 to (N, h, w, outputs) float32."""
        values = greys[..., None].astype(np.int16) - np.int16(MID_GREY)
        for layer in self.layers[:-1]:
            values = np.clip(layer(values), 0, BRIGHTEST).astype(np.int16)
        return self.layers[-1](values)
