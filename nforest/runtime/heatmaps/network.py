"""The frozen network of a heat-map model: from a crop's pixels to each landmark's votes."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..convnet import BRIGHTEST, Convolution
from ..records import Array, expect, require

CELL = 4  # a map has a cell for this many of the crop's pixels each way
COARSEST = (
    16  # and the smallest layers have one for this many, of which a crop's sides are multiples
)
VOTES = 24  # cells of each map that vote
LAYERS, DILATION = 32, 8  # the most


class Votes(NamedTuple):
    places: Array  # (L, votes) complex
    shares: Array  # (L, votes) the chance that each is the right cell, if the landmark shows
    presence: Array  # (L,) the logit that it shows, against "not here"


@dataclass(frozen=True, eq=False)
class MapLayer:
    """A convolution of the plane `source`, where 0 is the crop and n is the n-th layer's output.

    The plane `skip`, times `gain`, is added before the rectifier. If that plane is half as wide,
    each of its pixels counts for four.
    """

    convolution: Convolution
    dilation: int
    source: int
    skip: int | None
    gain: Array  # (outputs,)

    def __post_init__(self) -> None:
        layer = self.convolution
        expect("gain", self.gain, "float32", len(layer.weights))
        require(1 <= self.dilation <= DILATION, f"the dilation is not from 1 to {DILATION}")
        centred = layer.padding == (layer.size - 1) // 2 and (layer.size % 2 or layer.stride == 2)
        require(centred and layer.stride <= 2, "a layer must keep its size, or halve it")
        require(self.dilation == 1 or (layer.size % 2 and self.source), "it cannot be dilated")

    def __call__(self, planes: list[Array]) -> Array:
        values = self.convolution(planes[self.source], self.dilation)
        if self.skip is None:
            return values
        times = values.shape[1] // planes[self.skip].shape[1]
        return np.asarray(values + planes[self.skip].repeat(times, 1).repeat(times, 2) * self.gain)


@dataclass(frozen=True, eq=False)
class MapNetwork:
    """Its last layer gives the maps: a logit for each landmark in each cell.

    A cell's vote lies away from it by `offsets @ features + offset_bias`, in cells. The features
    are the last layer's input.
    """

    tone: Array  # (256,) what each grey level becomes
    layers: tuple[MapLayer, ...]
    offsets: Array  # (L, 2, features)
    offset_bias: Array  # (L, 2)

    def __post_init__(self) -> None:
        expect("tone", self.tone, "int16", 256)
        require(np.abs(self.tone.astype(int)).max() <= BRIGHTEST, "the tone is huge")
        require(2 <= len(self.layers) <= LAYERS, f"it needs 2 to {LAYERS} layers")
        (cell, count), last = self.planes[-1], self.layers[-1]
        require(cell == self.planes[last.source][0] == CELL, f"a cell must be {CELL} pixels wide")
        expect("offsets", self.offsets, "float32", count, 2, self.planes[last.source][1])
        expect("offset_bias", self.offset_bias, "float32", count, 2)

    @functools.cached_property
    def planes(self) -> list[tuple[int, int]]:
        """Of the crop and each layer's output: how many times it is shrunk, and its channels."""
        planes = [(1, 1)]
        for layer in self.layers:
            earlier = all(0 <= n < len(planes) for n in (layer.source, layer.skip or 0))
            require(earlier, "a layer reads a plane that is not made yet")
            (cell, given), (outputs, *_, inputs) = (
                planes[layer.source],
                layer.convolution.weights.shape,
            )
            cell *= layer.convolution.stride
            require(given == inputs and cell <= COARSEST, "a layer does not fit its source")
            skipped = planes[layer.skip or 0] in ((cell, outputs), (2 * cell, outputs))
            require(layer.skip is None or (layer.skip and skipped), "a skip does not fit its layer")
            planes.append((cell, outputs))
        return planes

    def maps(self, grey: Array) -> tuple[Array, Array]:
        """From (H, W) bytes, the logits (h, w, L) and the features (h, w, features)."""
        planes = [self.tone[grey][None, ..., None]]
        for layer in self.layers[:-1]:
            planes.append(np.clip(layer(planes), 0, BRIGHTEST).astype(np.int16))
        return self.layers[-1](planes)[0], planes[self.layers[-1].source][0]

    def __call__(self, grey: Array) -> Votes:
        """One softmax runs over a map's cells and one more class, "not here", whose logit is 0."""
        maps, features = self.maps(grey)
        logits = maps.reshape(-1, maps.shape[2]).T.astype(float)
        cells = np.argsort(-logits, axis=1, kind="stable")[:, :VOTES]
        presence = np.logaddexp.reduce(logits, axis=1)
        rows, columns = np.divmod(cells, maps.shape[1])
        moves = self.offsets.astype(float) @ features[rows, columns].swapaxes(1, 2)
        x, y = (moves + self.offset_bias[..., None]).swapaxes(0, 1)
        places = CELL * (columns + x + 1j * (rows + y)) + (0.5 + 0.5j)
        return Votes(
            places, np.exp(np.take_along_axis(logits, cells, 1) - presence[:, None]), presence
        )
