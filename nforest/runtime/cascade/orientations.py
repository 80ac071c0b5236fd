"""SIFT-like descriptors, pooled from eight orientation channels (GNF, section 2.2.2)."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..frames import as_points
from ..records import Array, require, variant
from .descriptor import FARTHEST, Descriptor
from .patch import Pyramid, warp

CHANNELS = 8
FLOOR = 24.0  # added to the mean of a descriptor before dividing, so that flat patches stay dim
CONTRAST = 4096.0  # an entry of average strength becomes the square root of this
_INTERLEAVED = np.array([0, 4, 1, 5, 2, 6, 3, 7])  # channels, from four axes and four diagonals
_ENDS = np.array([1, 0], np.float32)[:, None]


@variant("orientations")
@dataclass(frozen=True, eq=False)
class Orientations(Descriptor):
    """`cells` x `cells` histograms round each landmark. A cell is 4 canvas pixels wide.

    Channels are first summed over a grid of 2 x 2 pixel blocks. A cell covers two blocks each
    way, and takes the exact share of each block that it overlaps.

    With `anchors`, only those landmarks are described, and their neighbours share what they see.
    """

    cells: int
    anchors: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(2 <= self.cells <= 8, f"cells is {self.cells}, not between 2 and 8")
        require(self.anchors != (), "it has no anchors")

    def watched(self, landmarks: int) -> Sequence[int]:
        return self.anchors or range(landmarks)

    @property
    def length(self) -> int:
        return self.cells * self.cells * CHANNELS

    def __call__(self, pyramid: Pyramid, centre: complex, axis: complex, local: Array) -> Array:
        described: Array = self.many([pyramid], [centre], [axis], local[None])[0]
        return described

    def many(
        self, pyramids: list[Pyramid], centres: list[complex], axes: list[complex], local: Array
    ) -> Array:
        local = local if self.anchors is None else local.take(self.anchors, 1)
        described = np.empty((*local.shape, self.length), np.uint8)
        start = np.multiply(as_points(local).swapaxes(1, 2), self.zoom / 2, order="C")
        np.maximum(np.minimum(start, FARTHEST / 2, out=start), -FARTHEST / 2, out=start)
        start += 0.25 - self.cells
        first = np.floor(start)  # (N, 2, L) blocks
        shares = abs((start - first).astype(np.float32)[:, :, None] - _ENDS)
        weights = (shares[:, 1, :, None] * shares[:, 0, None]).reshape(len(local), 4, 1, -1)
        weights, blocks = weights.swapaxes(1, 3).copy(), first.astype(np.intp)
        even, brightest = _constants(local.shape[1], self.length)
        for face, pyramid in enumerate(pyramids):
            shifted = self._shifted(
                pyramid.view(centres[face], axes[face] / self.zoom), blocks[face]
            )
            cells = (weights[face] @ shifted.reshape(len(brightest), 4, -1))[:, 0]
            cells *= CONTRAST / (cells @ even + FLOOR)
            np.sqrt(cells, out=cells)
            cells += 0.5
            described[face] = np.minimum(cells, brightest, out=cells)
        return described

    def _shifted(self, view: tuple[Array, complex, complex], first: Array) -> Array:
        """Cells on whole blocks, between which a landmark's own are interpolated.

        They come from one canvas if the landmarks crowd, or else from one for each.
        """
        span, (columns, rows) = 2 * self.cells + 2, first.tolist()
        left, top = min(columns), min(rows)
        width, height = max(columns) - left + span, max(rows) - top + span
        corner: Any = 2 * left - 1, 2 * top - 1
        if width * height > len(rows) * span * span:
            corner, width, height = 2 * first - 1, span, span
            starts = np.arange(len(rows)) * span * span
        else:
            starts = first[1] * width + (first[0] - (top * width + left))
        cells = _cells(warp(*view, corner, width, height), width)
        return cells.take(starts[:, None] + _places(self.cells, width), 0).astype(np.float32)


@functools.lru_cache(16)
def _constants(landmarks: int, length: int) -> tuple[Array, Array]:
    """Weights that average a descriptor, and its largest values: an array beats a scalar."""
    return np.full((length, 1), 1 / length, np.float32), np.full(
        (landmarks, length), 255, np.float32
    )


@functools.lru_cache(1024)
def _places(cells: int, width: int) -> Array:
    """Each cell's first block, for each of four shifts, in rows of `width` blocks."""
    down, across, rows, columns = np.indices((2, 2, cells, cells)).reshape(4, -1)
    places: Array = (2 * rows + down) * width + 2 * columns + across
    return places


def _cells(canvas: Array, width: int) -> Array:
    """From what `warp` gives to (blocks, 8) int16 sums of the 2 x 2 blocks from each block on.

    A gradient is split between the axis and the diagonal that flank it, like a force along two
    ropes. That takes no arctangent and no square root. Channel c points 45c degrees from +x.

    The canvases are treated as one long row, which numpy runs fastest. So the last two rows and
    columns of each result mean nothing.
    """
    count = canvas.shape[2] - width - 1
    planes = np.empty((CHANNELS, 2, 2, count), np.int16)
    forwards, backwards = planes[:2], planes[2:4]
    _gradients(canvas, width, backwards)
    np.maximum(backwards, np.zeros(forwards.shape, np.int16), out=forwards)  # right, down
    np.subtract(forwards, backwards, out=backwards)  # left, up
    np.minimum(planes[:3], planes[1:4], out=planes[4:7])  # the diagonals
    np.minimum(planes[3], planes[0], out=planes[7])
    blocks = np.add.reduce(planes.reshape(CHANNELS, 4, count), 1, np.int16)
    axes, diagonals = blocks[:4], blocks[4:]
    axes -= diagonals  # an axis gives up what its diagonals took
    axes[1:] -= diagonals[:3]
    axes[0] -= diagonals[3]
    flat = blocks.ravel()
    tall = flat[:-width] + flat[width:]
    np.add(tall[:-1], tall[1:], out=flat[: -width - 1])
    return blocks.take(_INTERLEAVED, 0).T.copy()


def _gradients(canvas: Array, width: int, out: Array) -> None:
    """Across and down, for the block of 2 x 2 pixels that starts one pixel into each block.

    A pixel's two neighbours along an axis have one place in neighbouring blocks. Each view leads
    from the pixel's place to that of the neighbour before it.
    """
    blocks, count = canvas.shape[2], out.shape[3]
    views = (2 * blocks, width - 2 * blocks, blocks, 1), (blocks, 2 * blocks, 1 - blocks, width)
    for (first, down, across, step), gradient in zip(views, (out[0], out[1]), strict=True):
        strides = 2 * down, 2 * across, 2
        before: Array = np.ndarray((2, 2, count + step), np.int16, canvas, 2 * first, strides)
        np.subtract(before[..., step:], before[..., :count], out=gradient)
