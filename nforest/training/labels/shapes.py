"""Labels as arrays, with what training learns from them before it sees a pixel."""

from dataclasses import dataclass

import numpy as np
import torch

from ...data.dataset import Dataset
from ...nn import procrustes
from ...runtime.frames import as_complex, as_points, fit_frame
from ...runtime.records import Array
from .imputation import impute

GUESS_WEIGHT = 0.3  # of an unlabelled point in a loss
_MOST = 2000  # faces


@dataclass(frozen=True)
class LabelledShapes:
    """Shapes are complex, in box sizes, and measured from the centre of their box."""

    dataset: Dataset
    centres: Array  # (N, 1) of the boxes, in pixels
    sizes: Array  # (N, 1) the square roots of their areas
    shapes: Array  # (N, L) with unlabelled points guessed
    weights: Array  # (N, L)
    visible: Array  # (N, L) 1, 0 or NaN

    @classmethod
    def of(cls, dataset: Dataset) -> "LabelledShapes":
        boxes = dataset.boxes
        centres = as_complex((boxes[:, :2] + boxes[:, 2:]) / 2)[:, None]
        sizes = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))[:, None]
        given = (as_complex(dataset.points) - centres) / sizes
        weights = np.where(np.isfinite(given), 1, GUESS_WEIGHT)
        return cls(dataset, centres, sizes, impute(given), weights, dataset.visible)

    def __len__(self) -> int:
        return len(self.shapes)

    def take(self, rows: Array) -> "LabelledShapes":
        arrays = (self.centres, self.sizes, self.shapes, self.weights, self.visible)
        return LabelledShapes(self.dataset.take(rows), *(array[rows] for array in arrays))

    def with_mirror_images(self) -> Array:
        """The shapes, and then their mirror images if the scheme has a mirror map."""
        mirror = list(self.dataset.scheme.mirror or ())
        return (
            np.concatenate([self.shapes, -self.shapes[:, mirror].conj()]) if mirror else self.shapes
        )

    def mobility(self, mean: Array) -> Array:
        """(L,) how far each point strays from the mean shape, as a share of that shape's radius."""
        shapes = self.with_mirror_images()
        centres, axes = fit_frame(mean, shapes)
        strays = abs((shapes - centres) / axes - mean)
        return np.asarray(np.sqrt((strays**2).mean(0)) / abs(mean).max())

    def mean_shape(self) -> tuple[Array, complex]:
        """The centred mean shape, and where it lies in a box. Both are symmetric if mirrored."""
        shapes, mirror = self.with_mirror_images(), self.dataset.scheme.mirror
        spread = abs(shapes - shapes.mean(1, keepdims=True)).max(1)
        if spread.min() < 1e-3:
            where = self.dataset[int(spread.argmin()) % len(self)].where
            raise ValueError(f"{where}: its points all lie in one place: correct or remove it")
        mean = as_complex(procrustes(torch.from_numpy(as_points(shapes)))[0].numpy())
        if mirror:  # shapes at any angle leave the mean's own angle open: stand it on its axis
            mean = mean * np.exp(-0.5j * np.angle(-(mean * mean[list(mirror)]).sum()))
            mean = (mean - mean[list(mirror)].conj()) / 2
        return mean - mean.mean(), complex(shapes.mean())


def mean_head(dataset: Dataset) -> tuple[tuple[float, ...], ...] | None:
    """Symmetric, about one wide, and at the faces' mean pitch. None unless faces have depth."""
    mirror = list(dataset.scheme.mirror or ())
    deep = [x for x in dataset if x.depth is not None and x.labelled.all()]
    if not (dataset.scheme.face and mirror and deep):
        return None
    heads = np.array([np.c_[x.points, x.depth] for x in deep[:: len(deep) // _MOST + 1]])
    heads -= heads.mean(1, keepdims=True)
    heads /= np.linalg.norm(heads, axis=(1, 2), keepdims=True)
    head = heads.mean(0)
    for _ in range(3):
        head = (head + head[mirror] * (-1, 1, 1)) / 2
        left, _, right = np.linalg.svd(heads.transpose(0, 2, 1) @ head)
        head = (heads @ left @ right).mean(0)
    head = (head + head[mirror] * (-1, 1, 1)) / 2
    return tuple(map(tuple, (head / np.ptp(head[:, 0])).round(4).tolist()))
