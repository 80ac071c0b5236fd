"""SIFT-like descriptors, pooled from eight orientation channels (GNF, section 2.2.2)."""

from dataclasses import dataclass

import numpy as np

from .canvas import warp
from .descriptor import FARTHEST, Descriptor
from .frames import as_points
from .patch import Pyramid
from .records import Array, require, variant

CHANNELS = 8
FLOOR = 24.0  # added to the mean of a descriptor before dividing, so that flat patches stay dim
CONTRAST = 4096.0  # an entry of average strength becomes the square root of this


@variant("orientations")
@dataclass(frozen=True, eq=False)
class Orientations(Descriptor):
    """`cells` x `cells` histograms round each landmark. A cell is 4 canvas pixels wide.

    Channels are first summed over a grid of 2 x 2 pixel blocks. A cell covers two blocks each
    way, and takes the exact share of each block that it overlaps.
    """

    cells: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.cells <= 8, f"cells is {self.cells}, not between 2 and 8")

    @property
    def length(self) -> int:
        return self.cells * self.cells * CHANNELS

    def __call__(self, pyramid: Pyramid, centre: complex, axis: complex, local: Array) -> Array:
        canvas_points = np.clip(as_points(local) * self.zoom, -FARTHEST, FARTHEST)
        start = canvas_points / 2 + (0.25 - self.cells)
        first = np.floor(start).astype(np.intp)
        blocks = self._blocks(*pyramid.view(centre, axis / self.zoom), first)
        across, down = self._shares((start - first).astype(np.float32).T)
        count, span = blocks.shape[:2]
        rows = down @ blocks.reshape(count, span, -1).astype(np.float32)
        cells = (across[:, None] @ rows.reshape(count, -1, span, CHANNELS)).reshape(count, -1)
        cells *= CONTRAST / (cells.sum(1, keepdims=True) / self.length + FLOOR)
        return np.minimum(np.sqrt(cells) + 0.5, 255).astype(np.uint8)

    def _blocks(self, level: Array, centre: complex, pixel: complex, first: Array) -> Array:
        """(L, span, span, 8) blocks from `first` on: one canvas if landmarks crowd, else L."""
        span = 2 * self.cells + 1
        corner = first.min(0)
        width, height = first.max(0) - corner + span
        if width * height > len(first) * span * span:
            return channels(warp(level, centre, pixel, 2 * first - 1, 2 * span + 2, 2 * span + 2))
        canvas = warp(level, centre, pixel, 2 * corner[None] - 1, 2 * width + 2, 2 * height + 2)
        offsets = np.arange(span)[:, None] * width + np.arange(span)
        index = ((first - corner) @ (1, width))[:, None, None] + offsets
        return channels(canvas).reshape(-1, CHANNELS).take(index, 0)

    def _shares(self, fraction: Array) -> Array:
        """(2, L, cells, span): how much of each block a cell covers, along each axis."""
        gap = np.arange(2 * self.cells + 1) - 2 * np.arange(self.cells)[:, None] - 0.5
        distance = np.abs(gap.astype(np.float32) - fraction[..., None, None])
        return np.minimum(np.maximum(1.5 - distance, 0), 1)


def channels(canvas: Array) -> Array:
    """(R, 2H + 2, 2W + 2) canvases to (R, H, W, 8) sums over blocks.

    A gradient is split between the axis and the diagonal that flank it, like a force along two
    ropes. That takes no arctangent and no square root. Channel c points 45c degrees from +x.
    """
    x = canvas[:, 1:-1, 2:] - canvas[:, 1:-1, :-2]
    y = canvas[:, 2:, 1:-1] - canvas[:, :-2, 1:-1]
    left, up, wide, tall = -x, -y, np.abs(x), np.abs(y)
    planes = np.empty((CHANNELS, *x.shape), np.int16)
    for index, (along, other) in enumerate([(x, tall), (y, wide), (left, tall), (up, wide)]):
        np.subtract(along, other, out=planes[2 * index])
    for index, (one, other) in enumerate([(x, y), (left, y), (left, up), (x, up)]):
        np.minimum(one, other, out=planes[2 * index + 1])
    np.maximum(planes, np.zeros_like(x), out=planes)
    rows = planes[:, :, ::2] + planes[:, :, 1::2]
    return np.ascontiguousarray(np.moveaxis(rows[..., ::2] + rows[..., 1::2], 0, -1))
