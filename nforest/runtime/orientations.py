"""SIFT-like descriptors, pooled from eight orientation channels (GNF, section 2.2.2)."""

import functools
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
_ENDS = np.array([1, 0], np.float32)
# From four axes and four diagonals to channels. An axis gives up what its diagonals took.
_ONE = np.eye(CHANNELS, dtype=np.float32)
_ROPES = np.vstack([_ONE[::2], (_ONE - np.roll(_ONE, 1, 1) - np.roll(_ONE, -1, 1))[1::2]])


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
        described: Array = self.many([pyramid], [centre], [axis], local[None])[0]
        return described

    def many(
        self, pyramids: list[Pyramid], centres: list[complex], axes: list[complex], local: Array
    ) -> Array:
        canvas_points = np.maximum(np.minimum(as_points(local) * self.zoom, FARTHEST), -FARTHEST)
        start = np.ascontiguousarray(canvas_points.swapaxes(1, 2)) / 2 + (0.25 - self.cells)
        first = np.floor(start).astype(np.intp)  # (N, 2, L) blocks
        shares = abs((start - first).astype(np.float32)[..., None] - _ENDS)
        weights = (shares[:, 1, ..., None] * shares[:, 0, :, None]).reshape(*local.shape, 1, 4)
        corners, landmarks = first.min(2, keepdims=True), local.shape[1]
        first -= corners
        extents = first.max(2).tolist()
        even, brightest = _constants(landmarks, self.length)
        described = np.empty((*local.shape, self.length), np.uint8)
        for face, pyramid in enumerate(pyramids):
            view = pyramid.view(centres[face], axes[face] / self.zoom)
            shifted = self._shifted(view, corners[face].T, first[face], extents[face])
            cells = (weights[face] @ shifted.reshape(landmarks, 4, -1))[:, 0]
            cells *= CONTRAST / (cells @ even + FLOOR)
            np.sqrt(cells, out=cells)
            cells += 0.5
            described[face] = np.minimum(cells, brightest, out=cells)
        return described

    def _shifted(
        self, view: tuple[Array, complex, complex], corner: Array, first: Array, extent: list[int]
    ) -> Array:
        """Cells on whole blocks, between which a landmark's own are interpolated.

        They come from one canvas if the landmarks crowd, or else from one for each.
        """
        span, landmarks = 2 * self.cells + 2, first.shape[1]
        width, height = extent[0] + span, extent[1] + span
        if width * height > landmarks * span * span:
            corner, width, height = corner + first.T, span, span
            starts = np.arange(landmarks) * span * span
        else:
            starts = first[1] * width + first[0]
        canvas = warp(*view, 2 * corner - 1, 2 * width, 2 * height)
        return _cells(canvas).take(starts[:, None] + _places(self.cells, width), 0)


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


def _cells(canvas: Array) -> Array:
    """(R, 2H, 2W) canvases to (RHW, 8) sums of the 2 x 2 blocks from each block on.

    A gradient is split between the axis and the diagonal that flank it, like a force along two
    ropes. That takes no arctangent and no square root. Channel c points 45c degrees from +x.

    The canvases are treated as one long row, which numpy runs fastest. So the last two rows and
    columns of each result mean nothing.
    """
    width, flat = canvas.shape[2], canvas.ravel()
    inner = len(flat) - 2 * width - 2
    gradients, whole = np.empty((2, inner), np.int16), np.empty((8, len(flat)), np.int16)
    planes = whole[:, :inner]
    np.subtract(flat[width + 2 : -width], flat[width : -width - 2], out=gradients[0])
    np.subtract(flat[2 * width + 1 : -1], flat[1 : inner + 1], out=gradients[1])
    np.maximum(gradients, np.zeros(inner, np.int16), out=planes[:2])  # right, down
    np.subtract(planes[:2], gradients, out=planes[2:4])  # left, up
    np.minimum(planes[:3], planes[1:4], out=planes[4:7])  # the diagonals
    np.minimum(planes[3], planes[0], out=planes[7])
    pairs = whole.reshape(-1, 2, width)
    sums = (pairs[:, 0] + pairs[:, 1]).ravel()
    tall = sums[:-width] + sums[width:]
    np.add(tall[:-2], tall[2:], out=sums[: -width - 2])
    both = sums.view(np.int32)
    both *= np.int32(0x10001)  # adds each number's halves, in its upper half
    both >>= 16
    return both.astype(np.float32).reshape(8, -1).T @ _ROPES
