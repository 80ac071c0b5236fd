"""The tables of a cross-validation."""

from pathlib import Path

import numpy as np
from tabulate import tabulate

from ..data.spreadsheet import write_rows
from . import metrics
from .scoring import Scores, join


def landmark_rows(scores: Scores) -> list[list[object]]:
    """A heading, each landmark's error, and the error of all. Units need a scale in the labels."""
    distances, scale = scores.distances, scores.column("scale")[:, None]
    names = [*scores.dataset.scheme.names, "all"]
    samples = [*distances.T, distances.ravel()]
    columns = {
        "labelled": [int(np.isfinite(values).sum()) for values in samples],
        "mean_px": [float(metrics.mean(values)) for values in samples],
        "median_px": [float(np.ma.median(np.ma.masked_invalid(values))) for values in samples],
    }
    if np.isfinite(scale).any():
        units = distances * scale
        columns["mean_units"] = [*metrics.mean(units, 0).tolist(), float(metrics.mean(units))]
    rows: list[list[object]] = [[*row] for row in zip(names, *columns.values(), strict=True)]
    return [["landmark", *columns], *rows]


def landmark_table(scores: Scores) -> str:
    table = tabulate(landmark_rows(scores), headers="firstrow", floatfmt=".4g")
    distance = scores.summary().get("procrustes")
    return table if distance is None else f"{table}\nmean Procrustes distance: {distance:.5f}"


def write_tables(folds: list[Scores], folder: Path) -> None:
    write_rows(folder / "landmark_errors.csv", landmark_rows(join(folds)))
    rows: list[list[object]] = [["image", "id", "fold", "mean_px", "procrustes", "confidence"]]
    for fold, scores in enumerate(folds, 1):
        shapes = metrics.procrustes_distances(scores.found.points, scores.dataset.points)
        figures = np.stack([metrics.mean(scores.distances, 1), shapes, scores.found.confidence], 1)
        for sample, values in zip(scores.dataset, figures.tolist(), strict=True):
            rows.append([sample.image_path.name, sample.id or "", fold, *values])
    write_rows(folder / "held_out.csv", rows)
