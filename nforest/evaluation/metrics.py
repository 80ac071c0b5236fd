"""Error measures. Points are (N, L, 2), and unlabelled ones (NaN) never count."""

import numpy as np

from ..runtime.frames import as_complex
from ..runtime.records import Array
from ..runtime.scheme import Scheme

YAW_RANGES = ((0, 30), (30, 60), (60, 90))  # the last also takes the few faces beyond it


def distances(found: Array, truth: Array) -> Array:
    """(N, L) pixels; NaN where unlabelled."""
    return np.asarray(np.linalg.norm(found - truth, axis=-1))


def normalisers(truth: Array, boxes: Array, scheme: Scheme) -> dict[str, Array]:
    """(N,) lengths for each normaliser that the scheme allows; NaN where its points are missing."""
    lengths = {
        name: distances(truth[:, first].mean(1), truth[:, second].mean(1))
        for name, (first, second) in scheme.normalisers.items()
    }
    lengths["box"] = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
    return {name: np.where(length > 0, length, np.nan) for name, length in lengths.items()}


def mean(values: Array, axis: int | None = None) -> Array:
    """The mean of the finite values, or NaN where there are none."""
    known = np.isfinite(values)
    count = known.sum(axis)
    return np.asarray(np.where(known, values, 0).sum(axis) / np.where(count, count, np.nan))


def curve_area(errors: Array, threshold: float) -> float:
    """The area under the cumulative error curve up to `threshold`, as a share of the most."""
    return float(mean(np.clip(1 - errors / threshold, 0, 1)))


def roc_area(scores: Array, positive: Array) -> float | None:
    """The chance that a positive outscores a negative; ties count half. None with one class."""
    hits, misses = scores[positive], np.sort(scores[~positive])
    if not len(hits) or not len(misses):
        return None
    beaten = np.searchsorted(misses, hits, "left") + np.searchsorted(misses, hits, "right")
    return float(beaten.mean() / 2 / len(misses))


def procrustes_distances(found: Array, truth: Array) -> Array:
    """(N,) partial Procrustes distances: both shapes centred, of unit size, and best rotated."""
    known = np.isfinite(as_complex(truth))
    shapes = []
    for points in (found, truth):
        shape = np.where(known, as_complex(points), 0)
        shape = (shape - shape.sum(1, keepdims=True) / known.sum(1, keepdims=True)) * known
        size = np.linalg.norm(shape, axis=1, keepdims=True)
        shapes.append(shape / np.where(size > 0, size, np.inf))
    likeness = abs((shapes[0] * shapes[1].conj()).sum(1))
    return np.where(known.sum(1) > 2, np.sqrt(np.maximum(2 - 2 * likeness, 0)), np.nan)


def by_yaw(errors: Array, yaw: Array) -> dict[str, float]:
    """The mean error in each range of yaw that has faces, and the mean of those means."""
    ranges = np.digitize(np.abs(yaw), [high for _, high in YAW_RANGES[:-1]])
    means = {
        f"{low}-{high}": float(mean(errors[(ranges == index) & np.isfinite(yaw)]))
        for index, (low, high) in enumerate(YAW_RANGES)
    }
    means = {name: value for name, value in means.items() if np.isfinite(value)}
    return means | {"mean": float(np.mean(list(means.values())))} if means else {}
