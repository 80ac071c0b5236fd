"""The tables of a cross-validation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from ..data.spreadsheet import write_rows
from ..runtime.records import Array
from . import metrics
from .scores import Scores, join
from .units import PIXELS, spread


def landmark_rows(scores: Scores) -> list[list[object]]:
    """A heading, each landmark's error, and the error of all. Units need a scale."""
    pixels = _spreads(scores.distances)
    units = _spreads(scores.distances * scores.scales[:, None])
    columns = {"labelled": [own["points"] for own in pixels]}
    for name in ("mean_px", "median_px", "mean_units", "p95_px", "median_units", "p95_units"):
        measure, unit = name.split("_")
        if unit == "px" or units[-1]["points"]:
            figures = pixels if unit == "px" else units
            columns[name] = [own.get(measure, np.nan) for own in figures]
    shares = _spreads(scores.in_units, scores.limits)
    for limit in shares[-1].get("within", ()):
        name = f"within_{limit}_{'px' if scores.unit == PIXELS else 'units'}"
        columns[name] = [own["within"][limit] if own["points"] else np.nan for own in shares]
    kept = [scores.filtered(landmarks=place) for place in range(len(scores.dataset.scheme))]
    kept.append(scores.filtered())
    for name in kept[-1]:
        columns[name.replace("pixels", "px")] = [own.get(name, np.nan) for own in kept]
    names = [*scores.dataset.scheme.names, "all"]
    rows: list[list[object]] = [[*row] for row in zip(names, *columns.values(), strict=True)]
    return [["landmark", *columns], *rows]


def _spreads(distances: Array, limits: Sequence[float] = ()) -> list[dict[str, Any]]:
    return [spread(own, limits) for own in (*distances.T, distances)]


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
