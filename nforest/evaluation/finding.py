"""Score the whole job: which labelled specimens are found in whole photos, and how well."""

import dataclasses
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..data.dataset import Dataset, Region, Sample
from ..data.naming import matched
from ..data.reading import read_dataset
from ..runtime.finder.finder import MIN_SCORE, Finder
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..runtime.spec import whole_photo_box
from . import pairing, wording
from .scores import CUTOFF, FAILURE, Scores
from .scoring import each_photo

FALSE_RATE = 0.1  # false specimens a photo, at which recall is also given
_LOWEST = 0.05  # the score that the search goes down to, for that recall


@dataclass(frozen=True)
class FindingScores:
    """How a search of whole photos did. `summary` gives the figures.

    Attributes:
        photos: The number of photos searched.
        specimens: The number of labelled specimens in them.
        min_score: The score from which a specimen counts as found.
        scores: (M,) the score of each result, down to well under `min_score`, best first.
        right: (M,) whether each matched a labelled specimen.
        landmarks: `Scores` for the found specimens that have points, or None if there are none.
    """

    photos: int
    specimens: int
    min_score: float
    scores: Array
    right: Array
    landmarks: Scores | None

    def summary(self, threshold: float = FAILURE, cutoff: float = CUTOFF) -> dict[str, Any]:
        """The figures by name, as plain values, with those of `Scores.summary` if there are points.

        `missed` and `false` count specimens at `min_score`. `recall` is the percent found there,
        and `false_per_photo` the rate of false ones. `recall_at_false_rate` takes results best
        first, whatever their score, until the false ones pass 0.1 a photo.
        """
        given, count = self.right[self.scores >= self.min_score], max(self.specimens, 1)
        affordable = self.right[np.cumsum(~self.right) <= FALSE_RATE * self.photos]
        return {
            "start": "photo",
            "photos": self.photos,
            "specimens": self.specimens,
            "min_score": self.min_score,
            "missed": self.specimens - int(given.sum()),
            "false": int((~given).sum()),
            "recall": float(100 * given.sum() / count),
            "false_per_photo": float((~given).sum() / self.photos),
            "recall_at_false_rate": float(100 * affordable.sum() / count),
        } | (self.landmarks.summary(threshold, cutoff) if self.landmarks else {})


def read_points_or_boxes(paths: Any, **options: Any) -> Dataset:
    """Labels with their points or, if they have none, their boxes alone."""
    try:
        return read_dataset(paths, **options)
    except ValueError as no_points:
        if "the landmarks" in str(no_points):  # there are points, whose names do not pair
            raise
        try:
            boxes = read_dataset(paths, **options, boxes_only=True)
        except ValueError:
            raise no_points from None
        note = f"scoring the boxes alone ({str(no_points).partition(';')[0]})"
        return boxes.noting(note)


def score_finding(
    model: Model | Finder, dataset: Dataset, min_score: float | None = None, **search: Any
) -> FindingScores:
    """Search every photo that the labels list. `search` holds more arguments of `find`."""
    model.find(np.zeros((1, 1), np.uint8), min_score=min_score or 0, **search)  # refuse before work
    if isinstance(model, Model) and len(dataset):
        dataset = matched(dataset, model.scheme)
    if min_score is None:
        min_score = MIN_SCORE if isinstance(model, Finder) or model.finder else 0.0
    photos = _by_photo(dataset)
    results: list[tuple[float, bool]] = []
    fits: list[tuple[Sample, Landmarks]] = []
    for path, image in each_photo(dataset):
        found, marks = model.find(image, min_score=min(min_score, _LOWEST), **search), photos[path]
        assert found.score is not None
        for row, mark in _pairs(found, marks):
            results.append((found.score[row], mark is not None))
            fitted = isinstance(found, Landmarks) and found.score[row] >= min_score
            if fitted and isinstance(mark, Sample):
                fits.append((_with_its_box(mark, model, image), found.take([row])))  # type: ignore[arg-type]
    scores, right = np.array(sorted(results, key=lambda result: -result[0])).reshape(-1, 2).T
    count = len(dataset) + sum(not region.ignore for region in dataset.regions)
    landmarks = _scores(dataset, fits, isinstance(model, Model) and model.whole_photo)
    return FindingScores(len(photos), count, min_score, scores, right > 0, landmarks)


def _by_photo(dataset: Dataset) -> dict[Path, list[Sample | Region]]:
    photos: dict[Path, list[Sample | Region]] = defaultdict(list)
    marks: list[Sample | Region] = [*dataset, *dataset.regions]
    for mark in marks:
        photos[mark.image_path].append(mark)
    return {path: [] for path in dataset.backgrounds} | photos


def _pairs(found: Any, marks: list[Sample | Region]) -> list[tuple[int, Sample | Region | None]]:
    """Each result, best first, takes the free specimen that is most like it, or None if it is
    false. One that lies mostly in a region to ignore is left out."""
    ignored = [mark for mark in marks if isinstance(mark, Region) and mark.ignore]
    wanted, pairs = [mark for mark in marks if mark not in ignored], []
    table = pairing.gaps(found.boxes, getattr(found, "points", None), wanted)
    for row, box in enumerate(found.boxes):
        best = None
        if np.isfinite(table[row]).any():
            column = int(table[row].argmin())
            best, table[:, column] = wanted[column], np.inf
        if best or not pairing.lies_in(box, ignored):
            pairs.append((row, best))
    return pairs


def _with_its_box(sample: Sample, model: Any, image: Array) -> Sample:
    """Errors are shares of the same box as without a search."""
    box = np.array(whole_photo_box(*image.shape[:2])) if model.whole_photo else sample.box
    return dataclasses.replace(sample, labelled_box=box)


def _scores(dataset: Dataset, fits: list[tuple[Sample, Landmarks]], whole: bool) -> Scores | None:
    if not fits:
        return None
    labels = dataclasses.replace(dataset, samples=[sample for sample, _ in fits])
    found = Landmarks.join([found for _, found in fits])
    return Scores(labels, labels.boxes, found, start="photo", whole_photo=whole)


def described(summary: dict[str, Any], failures: bool | None = None) -> list[tuple[str, str]]:
    """A summary as names and values for people to read."""
    bar = f"at a score of {summary['min_score']:g}"
    rows = [
        ("started from", wording.STARTS["photo"]),
        ("photos searched", str(summary["photos"])),
        ("labelled specimens", str(summary["specimens"])),
        (f"recall {bar}", f"{summary['recall']:.2f} % ({summary['missed']} missed)"),
        (f"false a photo {bar}", f"{summary['false_per_photo']:.3f} ({summary['false']} false)"),
        (f"recall at {FALSE_RATE} false a photo", f"{summary['recall_at_false_rate']:.2f} %"),
    ]
    if "error" in summary:
        rows += [("found, with points", str(summary["samples"]))]
        shown = {key: value for key, value in summary.items() if key not in wording.COUNTS}
        rows += wording.described(shown, failures)[2:]
    return rows
