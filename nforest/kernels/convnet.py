"""The twin of `runtime.convnet`. Its inner loop multiplies pairs of 16-bit integers.

A layer's values lie row by row, with a pixel's channels together and the next layer's padding
round them. So each row of a kernel meets one run of memory, and nothing is copied to be multiplied.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..runtime.convnet import BRIGHTEST, MID_GREY, ConvNet, Convolution
from ..runtime.records import Array
from .jit import helper, kernel
from .pointers import Table, at, padded, pointer, record_type, rounded_up
from .vectors import convert, greater, lesser, load, pair_sums, reinterpret, splat, store

_LANES = 16  # output channels at a time
_PIXELS = 4  # and output pixels: together they fill half of AVX2's registers
_LAYER = record_type("weights bias scale size stride padding inputs outputs")


class CompiledConvNet:
    def __init__(self, network: ConvNet) -> None:
        self.network = network
        self._table = layer_table(network.layers)
        self.layers = self._table.records
        self._sizes = functools.lru_cache(64)(self._measure)

    def _measure(self, height: int, width: int) -> tuple[int, int, int]:
        rows, columns = (self.network.sides(side)[-1] for side in (height, width))
        return rows, columns, self.room(height, width)

    def __call__(self, greys: Array) -> Array:
        rows, columns, room = self._sizes(*greys.shape[1:])
        out = np.empty((len(greys), rows, columns, rounded_up(self.network.outputs)), np.float32)
        _run_each(self.layers, np.ascontiguousarray(greys), room, out)
        return out[..., : self.network.outputs]

    def room(self, height: int, width: int) -> int:
        """The bytes for each of the three buffers that `run` works in."""
        rows, columns = self.network.sides(height), self.network.sides(width)
        if min(*rows, *columns) < 1:
            raise ValueError(f"{width} x {height} pixels are too few for this network")
        values = [
            (h + 2 * layer.padding) * (w + 2 * layer.padding) * layer.weights.shape[3]
            for layer, h, w in zip(self.network.layers, rows, columns, strict=False)
        ]
        places = [4 * (h * w + _PIXELS) for h, w in zip(rows[1:], columns[1:], strict=True)]
        results = 2 * rows[-1] * columns[-1] * rounded_up(self.network.outputs)
        return rounded_up(2 * (max(*values, *places, results) + _LANES), 64)


def layer_table(layers: Sequence[Convolution]) -> Table:
    return Table([_fields(layer) for layer in layers], _LAYER)


def _fields(layer: Convolution) -> dict[str, Any]:
    outputs, size, _, inputs = layer.weights.shape
    columns = padded(layer.weights.reshape(outputs, -1).T, np.int16)
    pairs = columns.reshape(len(columns) // 2, 2, -1, _LANES).transpose(2, 0, 3, 1)
    arrays = {"weights": pairs, "bias": padded(layer.bias), "scale": padded(layer.scale)}
    sizes = {"size": size, "inputs": inputs, "outputs": outputs}
    return arrays | sizes | {"stride": layer.stride, "padding": layer.padding}


@kernel
def _run_each(layers: Array, greys: Array, room: int, out: Array) -> Array:
    memory, (count, height, width) = np.empty(3 * room + 64, np.uint8), greys.shape
    work, size = start_of(memory), out.strides[0] // 4
    for index in range(count):
        grey = pointer(np.int64(greys.ctypes.data) + index * height * width, np.uint8)
        results = run(layers, (grey, np.int64(1), width, height, width), work, room)
        target = pointer(np.int64(out.ctypes.data) + index * out.strides[0], np.float32)
        for value in range(size):
            target[value] = results[value]
    return memory  # numba frees an array after its last use, and pointers do not count as one


@helper
def start_of(memory: Array) -> Any:
    """The address of its first cache line."""
    return (np.int64(memory.ctypes.data) + 63) & -64


@helper
def run(layers: Array, view: Any, work: int, room: int) -> Any:
    """A pointer to the outputs, each cell's padded to whole blocks of lanes.

    `view` is a grid's first byte, its strides across and down, its height and its width.
    """
    source, target = pointer(work, np.int16), pointer(work + room, np.int16)
    places, height, width = pointer(work + 2 * room, np.int32), view[3], view[4]
    _begin(view, layers[0].padding, source)
    for depth in range(len(layers)):
        layer, last = layers[depth], depth == len(layers) - 1
        pitch = (width + 2 * layer.padding) * layer.inputs
        height = (height + 2 * layer.padding - layer.size) // layer.stride + 1
        width = (width + 2 * layer.padding - layer.size) // layer.stride + 1
        padding = 0 if last else layers[depth + 1].padding
        channels = (layer.outputs + _LANES - 1) // _LANES * _LANES if last else layer.outputs
        _place(layer, pitch, height, width, padding, channels, places)
        _clear_border(target, height, width, padding, channels)
        _convolve(layer, source, pitch, places, height * width, target, last)
        source, target = target, source
    return pointer(source, np.float32)


@helper
def _begin(view: Any, padding: int, out: Any) -> None:
    grey, across, down, height, width = view
    _clear_border(out, height, width, padding, np.int64(1))
    for y in range(height):
        target = at(out, (y + padding) * (width + 2 * padding) + padding)
        source = at(grey, y * down)
        for x in range(width):  # LLVM makes a vector loop for a stride of 1
            target[x] = np.int16(source[x * across]) - MID_GREY


@helper
def _clear_border(out: Any, height: int, width: int, padding: int, channels: int) -> None:
    pitch, side = (width + 2 * padding) * channels, padding * channels
    first = 0
    for y in range(height + 1):  # each stretch of border runs up to the next row's first value
        last = (y + padding) * pitch + side if y < height else (height + 2 * padding) * pitch
        for index in range(first, last):
            out[index] = 0
        first = last + width * channels


@helper
def _place(
    layer: Any, pitch: int, height: int, width: int, padding: int, channels: int, out: Any
) -> None:
    """For each output pixel, where it reads and where it writes. The last fills its group."""
    across = layer.stride * layer.inputs
    for y in range(height):
        row, read = at(out, 2 * y * width), y * layer.stride * pitch
        written = ((y + padding) * (width + 2 * padding) + padding) * channels
        for x in range(width):
            row[2 * x], row[2 * x + 1] = read + x * across, written + x * channels
    for index in range(2 * height * width, 2 * (height * width + _PIXELS)):
        out[index] = out[index - 2]


@helper
def _convolve(
    layer: Any, source: Any, pitch: int, places: Any, count: int, out: Any, last: bool
) -> None:
    """Spare lanes write zeros over later pixels, so the block that has them goes first."""
    size, run = layer.size, layer.size * layer.inputs
    for block in range((layer.outputs - 1) // _LANES * _LANES, -1, -_LANES):
        bias = load(pointer(layer.bias, np.int32), block, 16)
        scale = load(pointer(layer.scale, np.float32), block, 16)
        first = at(pointer(layer.weights, np.int16), block * size * run)
        for group in range(0, count, _PIXELS):
            place, weights = at(places, 2 * group), first
            p, q = at(source, place[0]), at(source, place[2])
            r, s = at(source, place[4]), at(source, place[6])
            a = b = c = d = bias
            for row in range(size):
                index, end = row * pitch, row * pitch + run
                while index < end:
                    pairs = convert(load(weights, 0, 32), np.int32)
                    a, b = a + _products(p, index, pairs), b + _products(q, index, pairs)
                    c, d = c + _products(r, index, pairs), d + _products(s, index, pairs)
                    weights, index = at(weights, 2 * _LANES), index + 2
            _finish(a, scale, out, place[1] + block, last)
            _finish(b, scale, out, place[3] + block, last)
            _finish(c, scale, out, place[5] + block, last)
            _finish(d, scale, out, place[7] + block, last)


@helper
def _products(values: Any, index: int, weights: Any) -> Any:
    """Two neighbouring values times each lane's two weights."""
    pair = splat(pointer(at(values, index), np.int32)[0], 16)
    return pair_sums(convert(reinterpret(pair, np.int16), np.int32) * weights)


@helper
def _finish(sums: Any, scale: Any, out: Any, index: int, last: bool) -> None:
    values = convert(sums, np.float32) * scale
    if last:
        store(pointer(out, np.float32), index, values)
    else:
        rectified = convert(lesser(greater(values, 0), BRIGHTEST), np.int32)
        store(out, index, convert(rectified, np.int16))
