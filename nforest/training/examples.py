"""Labels as arrays, with what training learns from them before it sees a pixel."""

from dataclasses import dataclass

import numpy as np
import torch

from ..data.dataset import Dataset
from ..nn import procrustes
from ..runtime.frames import as_complex, as_points, fit_frame
from ..runtime.records import Array
from .imputation import impute

GUESS_WEIGHT = 0.3  # of an unlabelled point in a loss


@dataclass(frozen=True)
class Examples:
    """Shapes are complex, in box sizes, and measured from the centre of their box."""

    dataset: Dataset
    centres: Array  # (N, 1) of the boxes, in pixels
    sizes: Array  # (N, 1) the square roots of their areas
    shapes: Array  # (N, L) with unlabelled points guessed
    weights: Array  # (N, L)
    visible: Array  # (N, L) 1, 0 or NaN

    @classmethod
    def of(cls, dataset: Dataset) -> "Examples":
        boxes = dataset.boxes
        centres = as_complex((boxes[:, :2] + boxes[:, 2:]) / 2)[:, None]
        sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))[:, None]
        given = (as_complex(dataset.points) - centres) / sizes
        weights = np.where(np.isfinite(given), 1, GUESS_WEIGHT)
        return cls(dataset, centres, sizes, impute(given), weights, dataset.visible)

    def __len__(self) -> int:
        return len(self.shapes)

    def take(self, rows: Array) -> "Examples":
        arrays = (self.centres, self.sizes, self.shapes, self.weights, self.visible)
        return Examples(self.dataset.take(rows), *(array[rows] for array in arrays))

    @property
    def pixels(self) -> Array:
        """The shapes in their photos."""
        return self.centres + self.sizes * self.shapes

    def mean_shape(self) -> tuple[Array, complex]:
        """The centred mean shape, and where it lies in a box. Both are symmetric if mirrored."""
        shapes, mirror = self.shapes, self.dataset.scheme.mirror
        if mirror:
            shapes = np.concatenate([shapes, -shapes[:, list(mirror)].conj()])
        spread = abs(shapes - shapes.mean(1, keepdims=True)).max(1)
        if spread.min() < 1e-3:
            where = self.dataset[int(spread.argmin()) % len(self)].where
            raise ValueError(f"{where}: its points all lie in one place: correct or remove it")
        mean = as_complex(procrustes(torch.from_numpy(as_points(shapes)))[0].numpy())
        if mirror:  # shapes at any angle leave the mean's own angle open: stand it on its axis
            mean = mean * np.exp(-0.5j * np.angle(-(mean * mean[list(mirror)]).sum()))
            mean = (mean - mean[list(mirror)].conj()) / 2
        return mean - mean.mean(), complex(shapes.mean())

    def poses(self, mean: Array) -> tuple[Array, Array]:
        """Each shape's centre and axis in its box: (N, 1) twice."""
        return fit_frame(mean, self.shapes)
