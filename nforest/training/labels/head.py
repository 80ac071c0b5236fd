"""The mean head in 3-D, from labels that have depth. Head pose is measured against it."""

import numpy as np

from ...data.dataset import Dataset

_MOST = 2000  # faces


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
