"""How a model did on a data set: each sample's errors, and the figures that sum them up."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..data.schemes import selected
from ..drawing import CUTOFF
from ..runtime.records import Array
from ..runtime.result import Landmarks
from . import metrics
from .units import PIXELS, UNNAMED, Units, spread

FAILURE = 8.0  # percent of the leading normaliser
PRESENT = 0.5  # the likelihood over which a point is called present


@dataclass(frozen=True)
class Scores:
    """How a model did on a data set. `summary` gives the figures, and the rest each sample's part.

    Attributes:
        dataset: The labels, with their landmarks in the model's order.
        boxes: (N, 4) the box whose size errors are a share of. Fits from boxes started there.
        found: The model's shapes, one for each sample. Those that it missed have NaN points.
        leading: The normaliser of failures and AUC. By default it is the scheme's first.
        counted: (L,) whether each landmark is scored. By default all are.
        start: What the model was given: "photo" or "video" alone, the labels' "boxes", or boxes
            drawn round the labelled "points", for all samples or for some ("mixed").
        whole_photo: Whether the boxes are whole photos, of which no share marks a failure.
        counts: From a search, the numbers of `photos` and of `false` specimens. From a video, also
            those of `lost_frames`, `ids` and identity `switches`.
        units: What `measured` was given.
    """

    dataset: Dataset
    boxes: Array
    found: Landmarks
    leading: str | None = None
    counted: Array | None = None
    start: str = "boxes"
    whole_photo: bool = False
    counts: dict[str, int] = field(default_factory=dict)
    units: Units = Units()

    @functools.cached_property
    def distances(self) -> Array:
        """(N, L) pixels from each point to its label; NaN if unlabelled, missed or not counted."""
        distances = metrics.distances(self.found.points, self.dataset.points)
        return distances if self.counted is None else np.where(self.counted, distances, np.nan)

    @functools.cached_property
    def missed(self) -> Array:
        """(N,) whether the model gave no shape for each sample. No error counts those."""
        return np.asarray(np.isnan(self.found.points).all((1, 2)))

    @functools.cached_property
    def scales(self) -> Array:
        """(N,) the user's units per pixel; NaN where there is no scale."""
        return self.units.scales(self.column("scale"))

    @property
    def unit(self) -> str:
        """The name of the user's units if every sample has a scale, and otherwise "px"."""
        return (self.units.name or UNNAMED) if np.isfinite(self.scales).all() else PIXELS

    @functools.cached_property
    def in_units(self) -> Array:
        """(N, L) `distances` in `unit`."""
        return self.distances if self.unit == PIXELS else self.distances * self.scales[:, None]

    @functools.cached_property
    def lengths(self) -> dict[str, Array]:
        """(N,) pixels for each normaliser whose points some sample has, the leading one first."""
        lengths = metrics.normalisers(self.dataset.points, self.boxes, self.found.scheme)
        names = sorted(lengths, key=lambda name: name != self.leading)
        return {n: lengths[n] for n in names if n == "box" or np.isfinite(lengths[n]).any()}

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

    def measured(
        self,
        scale: float | None = None,
        unit: str | None = None,
        within: Sequence[float] | float | None = None,
    ) -> "Scores":
        """The same fits, in other units. The arguments are those of `nforest.evaluate`."""
        units = Units(scale, unit, within)
        dataset = self.dataset.noting(*units.remarks(self.column("scale")))
        return dataclasses.replace(self, dataset=dataset, units=units)

    def column(self, name: str) -> Array:
        """(N,) a numeric field of the samples, such as yaw or scale; NaN where they lack it."""
        return np.array([getattr(sample, name) for sample in self.dataset], float)

    def filtered(self, cutoff: float = CUTOFF, landmarks: Any = slice(None)) -> dict[str, Any]:
        """What a likelihood cutoff leaves of all landmarks, or of one by its place.

        `kept` is the percent of labelled points whose likelihood is over `cutoff`. Those of missed
        specimens count, and are not kept. `kept_pixels` and `kept_units` are the mean error of the
        kept points. `empty_labels` counts the points that have no place because they cannot be
        seen, and `empty_present` is the percent of those whose likelihood is over 0.5.
        """
        if not 0 <= cutoff < 1:
            raise ValueError(f"the cutoff is {cutoff}: give a likelihood from 0 to under 1")
        if self.found.likelihood is None:
            return {}
        labelled, empty, likelihood, pixels = (
            values[:, landmarks].reshape(len(values), -1)
            for values in (*self._labels, self.found.likelihood, self.distances)
        )
        kept = np.where(likelihood > cutoff, pixels, np.nan)
        figures = {
            "kept": 100 * metrics.mean(np.isfinite(kept[labelled])),
            "kept_pixels": metrics.mean(kept),
            "kept_units": metrics.mean(kept * self.scales[:, None]),
            "empty_present": 100 * metrics.mean(likelihood[empty] > PRESENT),
        }
        count = {"empty_labels": int(empty.sum()) or None}
        return _known({name: float(value) for name, value in figures.items()} | count)

    @functools.cached_property
    def _labels(self) -> tuple[Array, Array]:
        """(N, L) of the points that count: which are labelled, and which are empty as unseen."""
        labelled = np.isfinite(self.dataset.points).all(2)
        counted = True if self.counted is None else self.counted
        return labelled & counted, ~labelled & (self.dataset.visible == 0) & counted

    def by_landmark(self, cutoff: float = CUTOFF) -> dict[str, dict[str, Any]]:
        """For each landmark that counts: the number of `points` scored, their `mean`, `median` and
        `p95` in `unit`, the percent of them `within` each distance, and what `filtered` gives."""
        names, limits = self.dataset.scheme.names, self.limits
        places = range(len(names)) if self.counted is None else np.flatnonzero(self.counted)
        return {
            names[place]: spread(self.in_units[:, place], limits) | self.filtered(cutoff, place)
            for place in places
        }

    @property
    def limits(self) -> list[float]:
        """The distances, in `unit`, at which the share of points is given."""
        return self.units.limits(1 if self.unit == PIXELS else float(np.median(self.scales)))

    def summary(self, threshold: float = FAILURE, cutoff: float = CUTOFF) -> dict[str, Any]:
        """The figures by name, as plain values. One that the labels cannot give is left out.

        `start`, `whole_photo` and the `counts` are as above. Of the labelled `specimens`, some may
        be `missed`, and the errors are of the other `samples`. `model_labelled` counts the labels
        that a model made, from which an error is a distance to that model and not to the truth.

        `pixels`, `median_pixels` and `p95_pixels` are the mean, median and 95th percentile over
        the labelled points. `units`, `median_units` and `p95_units` are the same in the user's
        units. `within` maps distances in `unit` to the percent of points that are no farther off.
        `by_landmark` is what that method gives, and `landmarks` names those counted, if not all.

        `kept`, `kept_pixels`, `kept_units`, `empty_labels` and `empty_present` are what `filtered`
        gives at the likelihood `cutoff`.

        `error` holds the mean error in percent of each normaliser, and `by_yaw` that of the box
        in each range of yaw. `procrustes` is the mean Procrustes distance. `failure_rate` is the
        percent of samples whose error is over `threshold` percent of the leading `normaliser`, and
        `auc` the area under the cumulative error curve up to there. `confidence_auc` and
        `visibility_auc` are areas under ROC curves.
        """
        summary = self._tally() | self._shares(threshold) | self._lengths()
        summary |= {"cutoff": cutoff} | self.filtered(cutoff)
        if self.counted is not None:
            summary["landmarks"] = np.array(self.dataset.scheme.names)[self.counted].tolist()
        if self.found.visibility is not None:
            visible = self.dataset.visible
            told = np.isfinite(visible) & ~self.missed[:, None]
            summary["visibility_auc"] = metrics.roc_area(
                self.found.visibility[told], visible[told] > 0
            )
        return _known(summary) | {"by_landmark": self.by_landmark(cutoff)}

    def _tally(self) -> dict[str, Any]:
        missed, count = int(self.missed.sum()), len(self.dataset)
        tally: dict[str, Any] = {"samples": count - missed, "start": self.start}
        tally["whole_photo"] = self.whole_photo
        tally["model_labelled"] = sum(bool(sample.teacher) for sample in self.dataset) or None
        return tally | ({"specimens": count, "missed": missed} | self.counts if self.counts else {})

    def _shares(self, threshold: float) -> dict[str, Any]:
        leading, errors = next(iter(self.errors.items()))
        known, means = np.isfinite(errors), {k: metrics.mean(v) for k, v in self.errors.items()}
        return {
            "error": _known({name: float(mean) for name, mean in means.items()}),
            "normaliser": leading,
            "threshold": threshold,
            "failure_rate": float(100 * metrics.mean(errors[known] > threshold)),
            "auc": metrics.curve_area(errors, threshold),
            "confidence_auc": metrics.roc_area(
                self.found.confidence[known], errors[known] <= threshold
            ),
            "by_yaw": metrics.by_yaw(self.errors["box"], self.column("yaw")) or None,
        }

    def _lengths(self) -> dict[str, Any]:
        shapes = metrics.procrustes_distances(
            self.found.points[~self.missed], self.dataset.points[~self.missed]
        )
        figures: dict[str, Any] = {"unit": self.unit, "procrustes": float(metrics.mean(shapes))}
        both = {"pixels": self.distances, "units": self.distances * self.scales[:, None]}
        for name, distances in both.items():
            own = spread(distances)
            figures[name] = own.get("mean")
            figures |= {f"{key}_{name}": own.get(key) for key in ("median", "p95")}
        return figures | {"within": spread(self.in_units, self.limits).get("within")}


def _known(figures: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in figures.items() if value is not None and value == value}


def join(parts: list[Scores]) -> Scores:
    """The scores of several data sets, such as folds, as one."""
    samples, counts = [sample for part in parts for sample in part.dataset], Counter[str]()
    for part in parts:
        counts.update(part.counts)
    return dataclasses.replace(
        parts[0],
        dataset=dataclasses.replace(parts[0].dataset, samples=samples),
        boxes=np.concatenate([part.boxes for part in parts]),
        found=Landmarks.join([part.found for part in parts]),
        start=parts[0].start if len({part.start for part in parts}) == 1 else "mixed",
        counts=dict(counts),
    )
