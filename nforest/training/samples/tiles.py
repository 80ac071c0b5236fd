"""Each specimen cut out once, upright and at one scale, and kept in a scratch file."""

import math
import tempfile
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from ...runtime.frames import as_complex, fit_frame
from ...runtime.inputs import as_image
from ...runtime.patch import Window, crop
from ...runtime.records import Array
from ..labels.plan import Plan
from ..labels.shapes import LabelledShapes
from .augment.depth import Relief


class TileStore:
    """Grey tiles in which a box size spans `zoom` pixels, with the shape's centre in the middle.

    `shapes`, `box_centres` and `box_axes` are in box sizes from that middle. Tiles are read from
    the file as they are needed, so memory does not grow with the number of photos.
    """

    def __init__(
        self, labelled: LabelledShapes, plan: Plan, folder: Path | None, threads: int
    ) -> None:
        self.labelled, self.zoom = labelled, plan.tile_zoom
        self.side = 2 * math.ceil(plan.reach * self.zoom)
        self._centres, axes = fit_frame(plan.mean, labelled.shapes)
        self._turns = axes / abs(axes)
        self.shapes = (labelled.shapes - self._centres) / self._turns
        self.box_centres, self.box_axes = -self._centres / self._turns, 1 / self._turns
        if plan.roams:  # a finder's frame turns with the specimen
            self.box_centres, self.box_axes = 0 * axes - plan.offset, np.ones_like(axes)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  (lives as long as the store)
        self.close = weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(self._store, labelled.dataset.by_image().values()))

    def __len__(self) -> int:
        return len(self.shapes)

    def read(self, rows: Array) -> Array:
        tiles = np.empty((len(rows), self.side, self.side), np.uint8)
        with self._lock:
            for tile, row in zip(tiles, rows.tolist(), strict=True):
                self._file.seek(row * tile.size)
                self._file.readinto(tile.data)
        return tiles

    def reliefs(self) -> list[Relief | None]:
        """For each tile, what its labels say of depth."""
        return [self._relief(row) for row in range(len(self))]

    def _relief(self, row: int) -> Relief | None:
        sample, size = self.labelled.dataset[row], self.labelled.sizes[row]
        if sample.depth is None:
            return None
        points = (sample.depth.mean() - sample.depth) / size
        if sample.surface is None:
            return Relief(points, self.shapes[row], points)
        places = (as_complex(sample.surface[:, :2]) - self.labelled.centres[row]) / size
        heights = (sample.depth.mean() - sample.surface[:, 2]) / size
        return Relief(points, (places - self._centres[row]) / self._turns[row], heights)

    def _store(self, rows: list[int]) -> None:
        image = as_image(self.labelled.dataset[rows[0]].read_image())
        for row in rows:
            tile = self._cut(image, row)
            with self._lock:
                self._file.seek(row * tile.size)
                self._file.write(tile.data)

    def _cut(self, image: Array, row: int) -> Array:
        size = float(self.labelled.sizes[row, 0])
        centre = self.labelled.centres[row, 0] + size * self._centres[row, 0]
        turn = self._turns[row, 0]
        reach = self.side / 2 / self.zoom * (abs(turn.real) + abs(turn.imag)) + 0.02
        window = Window.around(centre, size, reach, self.zoom * 0.75)
        pixel = turn * size / self.zoom / window.step
        corner = (centre - window.origin) / window.step - pixel * (self.side - 1) / 2 * (1 + 1j)
        matrix = [[pixel.real, -pixel.imag, corner.real], [pixel.imag, pixel.real, corner.imag]]
        return cv2.warpAffine(
            crop(image, window),
            np.array(matrix),
            (self.side, self.side),
            flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
