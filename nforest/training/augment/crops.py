"""Each specimen cut out of its photo once: to be augmented, or to validate on as it is."""

import math
import tempfile
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from ...runtime.cascade.cascade import Cascade
from ...runtime.cascade.patch import Window, crop
from ...runtime.frames import as_complex, fit_frame
from ...runtime.inputs import as_image
from ...runtime.records import Array
from ..labels.plan import Plan
from ..labels.shapes import LabelledShapes
from .depth import Relief

_MOST = 1000  # validation crops. More would add time and memory, and little precision


class Scenes(NamedTuple):
    """Augmented crops, with N starts in fewer images.

    Start n lies in image `owners[n]`. Shapes are in its pixels.
    """

    images: Tensor  # (B, S, S) uint8
    owners: Tensor  # (N,)
    starts: Tensor  # (N, L) complex
    truth: Tensor  # (N, L) complex
    weights: Tensor  # (N, L)
    visible: Tensor  # (N, L)
    rows: Tensor  # (N,) the examples that they show
    zoom: float  # pixels to a box size


class CropStore:
    """Grey crops in which a box size spans `zoom` pixels, with the shape's centre in the middle.

    `shapes`, `box_centres` and `box_axes` are in box sizes from that middle. Crops are read from
    the file as they are needed, so memory does not grow with the number of photos.
    """

    def __init__(
        self, labelled: LabelledShapes, plan: Plan, folder: Path | None, threads: int
    ) -> None:
        self.labelled, self.zoom = labelled, plan.crop_zoom
        self.side = 2 * math.ceil(plan.reach * self.zoom)
        self._centres, axes = fit_frame(plan.mean, labelled.shapes)
        self._turns = axes / abs(axes)
        self.shapes = (labelled.shapes - self._centres) / self._turns
        self.box_centres, self.box_axes = -self._centres / self._turns, 1 / self._turns
        if plan.any_pose:  # a finder's frame turns with the specimen
            self.box_centres, self.box_axes = 0 * axes - plan.offset, np.ones_like(axes)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115  (lives as long as the store)
        self.close = weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(self._store, labelled.dataset.by_image().values()))

    def __len__(self) -> int:
        return len(self.shapes)

    def read(self, rows: Array) -> Array:
        crops = np.empty((len(rows), self.side, self.side), np.uint8)
        with self._lock:
            for own, row in zip(crops, rows.tolist(), strict=True):
                self._file.seek(row * own.size)
                self._file.readinto(own.data)
        return crops

    def reliefs(self) -> list[Relief | None]:
        """For each crop, what its labels say of depth."""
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
            own = self._cut(image, row)
            with self._lock:
                self._file.seek(row * own.size)
                self._file.write(own.data)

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


class ValidationCrops:
    def __init__(self, examples: LabelledShapes, plan: Plan, device: torch.device) -> None:
        self.examples = examples.take(np.arange(0, len(examples), -(-len(examples) // _MOST)))
        placed = plan.mean + plan.offset
        if plan.any_pose:
            centres, axes = fit_frame(plan.mean, self.examples.shapes)
            placed = centres + axes * plan.mean
        self._starts = self.examples.centres + self.examples.sizes * placed
        self._scenes: list[Scenes] = []
        self._device = device

    def scenes(self, cascade: Cascade) -> list[Scenes]:
        """A crop for each example. Its weights average to 1, and are 0 for unlabelled points."""
        if not self._scenes:
            for rows in self.examples.dataset.by_image().values():
                image = as_image(self.examples.dataset[rows[0]].read_image())
                self._scenes += [self._scene(cascade, image, row) for row in rows]
        return self._scenes

    def _scene(self, cascade: Cascade, image: Array, row: int) -> Scenes:
        examples, window = self.examples, cascade.window(self._starts[row])
        truth = examples.centres[row] + examples.sizes[row] * examples.shapes[row]
        shapes = [
            ((x - window.origin) / window.step).astype("c8") for x in (self._starts[row], truth)
        ]
        labelled = examples.weights[row] == 1
        labels = [x.astype("f4") for x in (labelled / labelled.mean(), examples.visible[row])]
        arrays = (crop(image, window), 0, *shapes, *labels, row)
        tensors = [torch.as_tensor(array, device=self._device)[None] for array in arrays]
        return Scenes(*tensors, zoom=float(examples.sizes[row, 0]) / window.step)  # type: ignore[arg-type,misc]
