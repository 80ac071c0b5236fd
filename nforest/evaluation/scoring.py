"""Run a model on a data set, and sum up how it did."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.dataset import Dataset, Problems
from ..data.images import read_image
from ..runtime.blueprint import whole_photo_box
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from . import metrics

FAILURE = 8.0  # percent of the leading normaliser


@dataclass(frozen=True)
class Scores:
    dataset: Dataset
    boxes: Array  # (N, 4) where each fit started
    found: Landmarks
    leading: str | None = None  # the normaliser of failures and AUC; by default the scheme's first
    counted: Array | None = None  # (L,) the landmarks to score, if not all

    @functools.cached_property
    def distances(self) -> Array:
        distances = metrics.distances(self.found.points, self.dataset.points)
        return distances if self.counted is None else np.where(self.counted, distances, np.nan)

    @functools.cached_property
    def lengths(self) -> dict[str, Array]:
        """Each normaliser that some sample has the points for. The leading one comes first."""
        lengths = metrics.normalisers(self.dataset.points, self.boxes, self.found.scheme)
        names = sorted(lengths, key=lambda name: name != self.leading)
        return {name: lengths[name] for name in names if np.isfinite(lengths[name]).any()}

    @functools.cached_property
    def errors(self) -> dict[str, Array]:
        """Each sample's mean error, in percent of each normaliser."""
        pixels = metrics.mean(self.distances, 1)
        return {name: 100 * pixels / length for name, length in self.lengths.items()}

    def focused(self, normaliser: str | None, points: list[str] | None) -> "Scores":
        scheme, counted = self.found.scheme, None
        if points:
            counted = np.isin(np.arange(len(scheme)), scheme.indices(*points))
        return dataclasses.replace(self, leading=normaliser, counted=counted)

    def column(self, name: str) -> Array:
        """A field of the samples, such as yaw or scale; NaN where they lack it."""
        return np.array([getattr(sample, name) for sample in self.dataset], float)

    def summary(self, threshold: float = FAILURE) -> dict[str, Any]:
        leading, errors = next(iter(self.errors.items()))
        known, visible = np.isfinite(errors), self.dataset.visible
        shapes = metrics.procrustes_distances(self.found.points, self.dataset.points)
        summary = {
            "samples": len(errors),
            "error": {name: float(metrics.mean(values)) for name, values in self.errors.items()},
            "normaliser": leading,
            "threshold": threshold,
            "failure_rate": float(100 * (errors[known] > threshold).mean()),
            "auc": metrics.curve_area(errors, threshold),
            "pixels": float(metrics.mean(self.distances)),
            "units": float(metrics.mean(self.distances * self.column("scale")[:, None])),
            "procrustes": float(metrics.mean(shapes)),
            "confidence_auc": metrics.roc_area(
                self.found.confidence[known], errors[known] <= threshold
            ),
            "by_yaw": metrics.by_yaw(self.errors["box"], self.column("yaw")) or None,
        }
        if self.found.visibility is not None:
            told = np.isfinite(visible)
            summary["visibility_auc"] = metrics.roc_area(
                self.found.visibility[told], visible[told] > 0
            )
        return {
            key: value for key, value in summary.items() if value is not None and value == value
        }


def score(model: Model, dataset: Dataset) -> Scores:
    """Fit each sample from its own box. Raises with every photo or box that cannot be used."""
    dataset = _matched(model, dataset)
    boxes, parts, order, problems = dataset.boxes, [], [], []
    for path, rows in dataset.by_image().items():
        try:
            image = read_image(path)
            if model.whole_photo:
                boxes[rows] = whole_photo_box(*image.shape[:2])
            parts.append(model.predict(image, boxes[rows]))
            order += rows
        except (ValueError, OSError) as error:
            problems.append(f"{dataset[rows[0]].where}: {error}")
    if problems:
        raise Problems(problems)
    return Scores(dataset, boxes, Landmarks.join(parts).take(np.argsort(order)))


def _matched(model: Model, dataset: Dataset) -> Dataset:
    """The labels of the model's landmarks, which may be some of the file's."""
    wanted, names = model.scheme.names, dataset.scheme.names
    chosen = model.scheme.name == f"{dataset.scheme.name}-subset" or not wanted[0].isdigit()
    if wanted != names and chosen and set(wanted) <= set(names):
        return dataset.with_points(wanted)
    if len(wanted) != len(names):
        raise ValueError(
            f"the model finds {len(wanted)} landmarks, but the labels have {len(names)}: "
            "choose a model trained on these landmarks"
        )
    return dataset


def join(parts: list[Scores]) -> Scores:
    samples = [sample for part in parts for sample in part.dataset]
    dataset = dataclasses.replace(parts[0].dataset, samples=samples)
    return Scores(
        dataset, np.concatenate([p.boxes for p in parts]), Landmarks.join([p.found for p in parts])
    )


def described(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """A summary as names and values for people to read."""
    limit = f"{summary['threshold']:g} % {summary['normaliser']}"
    rows = [("samples", str(summary["samples"]))]
    rows += [(f"mean error, {name}", f"{value:.3f} %") for name, value in summary["error"].items()]
    rows += [(f"failures over {limit}", f"{summary['failure_rate']:.2f} %")]
    names = {
        "auc": f"AUC up to {limit}",
        "pixels": "mean error, pixels",
        "units": "mean error, your units",
        "procrustes": "Procrustes distance",
        "confidence_auc": "confidence, area under ROC",
        "visibility_auc": "visibility, area under ROC",
    }
    rows += [(name, f"{summary[key]:.4g}") for key, name in names.items() if key in summary]
    return rows + [
        (f"box error, yaw {k}", f"{v:.3f} %") for k, v in summary.get("by_yaw", {}).items()
    ]


def headline(summary: dict[str, Any]) -> str:
    errors = ", ".join(f"{value:.3f} % {name}" for name, value in summary["error"].items())
    return f"{errors}, {summary['pixels']:.2f} px ({summary['samples']} samples)"
