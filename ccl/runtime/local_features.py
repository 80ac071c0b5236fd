"""Local binary features: pixel differences, through a forest for each landmark (section 3.2)."""

from dataclasses import dataclass

import numpy as np

from nforest.runtime.cascade.descriptor import FARTHEST, Descriptor
from nforest.runtime.cascade.patch import Pyramid, fixed, sample
from nforest.runtime.frames import as_points
from nforest.runtime.records import Array, expect, expect_indices, require, variant

SUBPIXELS = 16  # of a canvas pixel, in which places are counted


@variant("pixels")
@dataclass(frozen=True, eq=False)
class Pixels(Descriptor):
    """The grey levels at fixed offsets from each landmark."""

    offsets: Array  # (2, P) x and y, in subpixels

    def __post_init__(self) -> None:
        super().__post_init__()
        expect("offsets", self.offsets, "int32", 2, None)
        require(8 <= self.length <= 256 and self.length % 8 == 0, "it needs 8, 16, ... 256 pixels")

    @property
    def length(self) -> int:
        return int(self.offsets.shape[1])

    def __call__(self, pyramid: Pyramid, centre: complex, axis: complex, local: Array) -> Array:
        level, centre, pixel = pyramid.view(centre, axis / self.zoom)
        places = np.clip(as_points(local) * self.zoom, -FARTHEST, FARTHEST) * SUBPIXELS
        u, v = np.floor(places + 0.5).astype(np.int32).T[..., None] + self.offsets[:, None]
        a, b = np.int32(fixed(pixel.real / SUBPIXELS)), np.int32(fixed(pixel.imag / SUBPIXELS))
        x = u * a - v * b + np.int32(fixed(centre.real))
        y = u * b + v * a + np.int32(fixed(centre.imag))
        return (sample(level, x, y) >> 16).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class LocalForests:
    """A node goes right if its first pixel less its second exceeds its threshold."""

    pixels: Pixels
    nodes: Array  # (L, T, nodes, 3) first pixel, second pixel, threshold; in heap order

    def __post_init__(self) -> None:
        expect("nodes", self.nodes, "int16", None, None, None, 3)
        require(self.nodes.size and self.leaves == 1 << self.depth, "the trees are not full")
        require(self.depth <= 8, "local trees are deeper than 8")
        expect_indices("nodes", self.nodes[..., :2], self.pixels.length)

    @property
    def depth(self) -> int:
        return int(self.nodes.shape[2]).bit_length()

    @property
    def leaves(self) -> int:
        return int(self.nodes.shape[2]) + 1

    @property
    def features(self) -> int:
        return int(self.nodes.shape[0] * self.nodes.shape[1] * self.leaves)

    def __call__(self, greys: Array) -> Array:
        """From (N, L, P) grey levels to the (N, L, T) features that are on."""
        landmarks, trees, nodes, _ = self.nodes.shape
        tree = np.arange(landmarks * trees).reshape(landmarks, trees)
        node, values = np.zeros((len(greys), landmarks, trees), np.intp), greys.astype(np.int16)
        for _ in range(self.depth):
            split = self.nodes.reshape(-1, 3)[tree * nodes + node].astype(np.intp)
            first, second = (np.take_along_axis(values, split[..., side], 2) for side in (0, 1))
            node = 2 * node + 1 + (first - second > split[..., 2])
        return tree * self.leaves + node - nodes
