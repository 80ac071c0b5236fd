"""Run a model on a data set, and sum up how it did."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.dataset import Dataset, Problems, with_extent
from ..data.naming import matched, selected
from ..runtime.blueprint import whole_photo_box
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from . import metrics

FAILURE = 8.0  # percent of the leading normaliser


@dataclass(frozen=True)
class Scores:
    """How a model did on a data set. `summary` gives the figures, and the rest each sample's part.

    Attributes:
        dataset: The labels, with their landmarks in the model's order.
        boxes: (N, 4) the box that each fit started from.
        found: The model's shapes, one for each sample.
        leading: The normaliser of failures and AUC. By default it is the scheme's first.
        counted: (L,) whether each landmark is scored. By default all are.
    """

    dataset: Dataset
    boxes: Array
    found: Landmarks
    leading: str | None = None
    counted: Array | None = None

    @functools.cached_property
    def distances(self) -> Array:
        """(N, L) pixels from each point to its label; NaN if it is unlabelled or not counted."""
        distances = metrics.distances(self.found.points, self.dataset.points)
        return distances if self.counted is None else np.where(self.counted, distances, np.nan)

    @functools.cached_property
    def lengths(self) -> dict[str, Array]:
        """(N,) pixels for each normaliser whose points some sample has, the leading one first."""
        lengths = metrics.normalisers(self.dataset.points, self.boxes, self.found.scheme)
        names = sorted(lengths, key=lambda name: name != self.leading)
        return {name: lengths[name] for name in names if np.isfinite(lengths[name]).any()}

    @functools.cached_property
    def errors(self) -> dict[str, Array]:
        """(N,) each sample's mean error, in percent of each normaliser."""
        pixels = metrics.mean(self.distances, 1)
        return {name: 100 * pixels / length for name, length in self.lengths.items()}

    def focused(
        self, normaliser: str | None = None, points: Sequence[str | int] | None = None
    ) -> "Scores":
        """The same fits, with another leading normaliser or with only some landmarks counted.

        `points` are groups, names, or places that count from 0. A place may be given as text,
        unless a landmark has that text as its name.
        """
        scheme, counted = self.found.scheme, None
        if points:
            counted = np.isin(np.arange(len(scheme)), selected(scheme, points))
        return dataclasses.replace(self, leading=normaliser, counted=counted)

    def column(self, name: str) -> Array:
        """(N,) a numeric field of the samples, such as yaw or scale; NaN where they lack it."""
        return np.array([getattr(sample, name) for sample in self.dataset], float)

    def summary(self, threshold: float = FAILURE) -> dict[str, Any]:
        """The figures by name, as plain values. One that the labels cannot give is left out.

        `error` holds the mean error in percent of each normaliser, and `by_yaw` that of the box
        in each range of yaw. `pixels` and `units` are the mean error in pixels and in the labels'
        own units, and `procrustes` is the mean Procrustes distance. `failure_rate` is the percent
        of samples whose error is over `threshold` percent of the leading `normaliser`, and `auc`
        the area under the cumulative error curve up to there. `confidence_auc` and
        `visibility_auc` are areas under ROC curves. `landmarks` names those counted, if not all.
        """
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
        if self.counted is not None:
            summary["landmarks"] = np.array(self.dataset.scheme.names)[self.counted].tolist()
        if self.found.visibility is not None:
            told = np.isfinite(visible)
            summary["visibility_auc"] = metrics.roc_area(
                self.found.visibility[told], visible[told] > 0
            )
        return {
            key: value for key, value in summary.items() if value is not None and value == value
        }


def score(model: Model, dataset: Dataset) -> Scores:
    """Fit each sample from its own box. Raises with every photo or box that cannot be used.

    Landmarks are paired by name. If they must go by position, the result's `dataset.notes` say so.
    """
    dataset = matched(dataset, model.scheme)
    dataset = dataset if model.whole_photo else with_extent(dataset)
    boxes, parts, order, problems = dataset.boxes, [], [], []
    for rows in dataset.by_image().values():
        try:
            image = dataset[rows[0]].read_image()
            if model.whole_photo:
                boxes[rows] = whole_photo_box(*image.shape[:2])
            parts.append(model.predict(image, boxes[rows]))
            order += rows
        except (ValueError, OSError, ModuleNotFoundError) as error:
            problems.append(f"{dataset[rows[0]].where}: {error}")
    if problems:
        raise Problems(problems)
    return Scores(dataset, boxes, Landmarks.join(parts).take(np.argsort(order)))


def join(parts: list[Scores]) -> Scores:
    """The scores of several data sets, such as folds, as one."""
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
    rows += [(f"box error, yaw {k}", f"{v:.3f} %") for k, v in summary.get("by_yaw", {}).items()]
    if "landmarks" in summary:
        rows.append(("landmarks scored", " ".join(summary["landmarks"])))
    return rows


def headline(summary: dict[str, Any]) -> str:
    """A summary's mean errors in one line."""
    errors = ", ".join(f"{value:.3f} % {name}" for name, value in summary["error"].items())
    return f"{errors}, {summary['pixels']:.2f} px ({summary['samples']} samples)"
