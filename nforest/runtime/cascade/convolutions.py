"""A learned descriptor: two small convolutions on the pixels round each landmark."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..frames import as_points
from ..records import Array, expect, require, variant
from .descriptor import Descriptor
from .patch import Pyramid, sample

FLOOR = 4.0  # grey levels, added to a window's deviation before dividing by it
BYTES_PER_UNIT = 32.0


@dataclass(frozen=True, eq=False)
class Windows(Descriptor):
    """The grey levels of a square of 4 * cells + 4 canvas pixels, centred on each landmark."""

    cells: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.cells <= 8, f"cells is {self.cells}, not between 2 and 8")

    @property
    def side(self) -> int:
        return 4 * self.cells + 4

    @property
    def length(self) -> int:
        return self.side**2

    def __call__(self, pyramid: Pyramid, centre: complex, axis: complex, local: Array) -> Array:
        level, centre, pixel = pyramid.view(centre, axis / self.zoom)
        line = np.arange(self.side) - (self.side - 1) / 2
        offsets = pixel * (line + 1j * line[:, None]).ravel()
        places = as_points(centre + pixel * self.zoom * local).T[..., None]
        places = (np.clip(places, -16384, 16384) * 65536).astype(np.int32)
        x, y = places + (as_points(offsets).T[:, None] * 65536).astype(np.int32)
        return (sample(level, x, y) >> 16).astype(np.uint8)


@variant("convolutions")
@dataclass(frozen=True, eq=False)
class Convolutions(Descriptor):
    """Standardise each window, then twice convolve with a stride of 2 and rectify."""

    features = "nforest.training.networks.convolutions:ConvolutionFeatures"

    cells: int
    first: Array  # (C, 1, 4, 4)
    first_bias: Array
    second: Array  # (D, C, 3, 3)
    second_bias: Array

    def __post_init__(self) -> None:
        Windows(self.zoom, self.cells)
        expect("first", self.first, "float32", None, 1, 4, 4)
        expect("first_bias", self.first_bias, "float32", len(self.first))
        expect("second", self.second, "float32", None, len(self.first), 3, 3)
        expect("second_bias", self.second_bias, "float32", len(self.second))
        require(self.second.size, "the convolutions are empty")

    @classmethod
    def source(cls, zoom: float, cells: int) -> Descriptor:
        return Windows(zoom, cells)

    @property
    def length(self) -> int:
        return self.cells * self.cells * len(self.second)

    def __call__(self, pyramid: Pyramid, centre: complex, axis: complex, local: Array) -> Array:
        windows = Windows(self.zoom, self.cells)
        maps = windows(pyramid, centre, axis, local).astype(np.float32)
        maps = (maps - maps.mean(1, keepdims=True)) / (maps.std(1, keepdims=True) + FLOOR)
        maps = maps.reshape(-1, windows.side, windows.side, 1)
        for kernels, bias in ((self.first, self.first_bias), (self.second, self.second_bias)):
            views = sliding_window_view(maps, kernels.shape[2:], axis=(1, 2))  # type: ignore[call-overload]
            maps = np.maximum(
                np.tensordot(views[:, ::2, ::2], kernels, axes=([3, 4, 5], [1, 2, 3])) + bias, 0
            )
        return np.minimum(maps.reshape(len(local), -1) * BYTES_PER_UNIT + 0.5, 255).astype(np.uint8)
