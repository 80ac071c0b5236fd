"""Run a model on a data set: from each specimen's box, or from the photos alone."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..data.dataset import Dataset, Problems, Region, Sample, with_extent
from ..data.images import read_image
from ..data.naming import matched
from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..runtime.spec import whole_photo_box
from ..tracking import spread_out
from . import pairing
from .scores import CUTOFF, FAILURE, Scores, join
from .wording import described, headline

__all__ = ["CUTOFF", "FAILURE", "Scores", "described", "headline", "join", "score"]


def score(model: Model, dataset: Dataset, find: bool | None = False, **search: Any) -> Scores:
    """Fit each sample from its own box or, with `find`, search each photo as `search` says.

    With `find=None` it searches if the labels have no boxes and the model can find. A whole-photo
    model is never given boxes. Raises with every photo or box that cannot be used.

    Landmarks are paired by name. If they go by position, the result's `dataset.notes` say so.
    """
    dataset = matched(dataset, model.scheme)
    if find or (find is None and searches(model, dataset)):
        return _from_photos(model, dataset, search)
    if search:
        raise ValueError(f"{', '.join(search)} applies only to a search: add --find, or find=True")
    return _from_boxes(model, dataset if model.whole_photo else with_extent(dataset))


def searches(model: Model, dataset: Dataset) -> bool:
    """Whether `predict` needs a search, with the boxes that these labels give."""
    boxed = any(sample.labelled_box is not None for sample in dataset)
    return model.finder is not None and (model.spec.any_pose if model.whole_photo else not boxed)


def _from_boxes(model: Model, dataset: Dataset) -> Scores:
    boxes, parts, order, problems = dataset.boxes, [], [], []
    for rows in dataset.by_image().values():
        try:
            image = dataset[rows[0]].read_image()
            if model.whole_photo:
                boxes[rows] = whole_photo_box(*image.shape[:2])
                parts.append(model.predict(image).take([0] * len(rows)))
            else:
                parts.append(model.predict(image, boxes[rows]))
            order += rows
        except (ValueError, OSError, ModuleNotFoundError) as error:
            problems.append(f"{dataset[rows[0]].where}: {error}")
    if problems:
        raise Problems(problems)
    found, start = Landmarks.join(parts).take(np.argsort(order)), _start(model, dataset)
    return Scores(dataset, boxes, found, start=start, whole_photo=model.whole_photo)


def _start(model: Model, dataset: Dataset) -> str:
    boxed = {sample.labelled_box is not None for sample in dataset}
    if model.whole_photo:
        return "photo"
    return "mixed" if len(boxed) > 1 else "boxes" if all(boxed) else "points"


def _from_photos(model: Model, dataset: Dataset, search: dict[str, Any]) -> Scores:
    model.find(np.zeros((1, 1), np.uint8), **search)  # refuse before work
    pairs = PairedShapes(model, dataset)
    for path, image in each_photo(dataset):
        pairs.add(path, model.find(image, **search) if search else model.predict(image))
    return pairs.scores("photo")


def each_photo(dataset: Dataset) -> Iterator[tuple[Path, Array]]:
    """Every photo that the labels list. At the end, raises with all that could not be read."""
    marks: list[Sample | Region] = [*dataset.regions, *dataset]
    firsts: dict[Path, Any] = dict.fromkeys(dataset.backgrounds) | {m.image_path: m for m in marks}
    problems = []
    for path, mark in firsts.items():
        try:
            image = mark.read_image() if mark else read_image(path)
        except (ValueError, OSError, ModuleNotFoundError) as error:
            problems.append(f"{getattr(mark, 'where', '') or path}: {error}")
        else:
            yield path, image
    if problems:
        raise Problems(problems)


class PairedShapes:
    """Gathers each photo's results, and gives each labelled specimen its own or none."""

    def __init__(self, model: Model, dataset: Dataset) -> None:
        self.model, self.dataset, self.rows = model, dataset, dataset.by_image()
        self.regions: dict[Path, list[Region]] = defaultdict(list)
        for region in dataset.regions:
            self.regions[region.image_path].append(region)
        self.boxes, self.counts = dataset.boxes, {"photos": 0, "false": 0}
        self._parts = [model.predict(np.zeros((1, 1), np.uint8), [])]
        self._owners: list[int] = []

    def add(self, path: Path, found: Landmarks) -> Sequence[tuple[int, int]]:
        """Returns pairs of a row of `found` and a row of the data set."""
        rows, boxes = self.rows.get(path, []), found.boxes
        table = pairing.gaps(boxes, found.points, [self.dataset[row] for row in rows])
        pairs = {shape: rows[column] for shape, column in pairing.best_pairs(table)}
        spare = np.delete(boxes, list(pairs), axis=0)
        self.counts["false"] += sum(not pairing.lies_in(box, self.regions[path]) for box in spare)
        self.counts["photos"] += 1
        self._parts.append(found.take(list(pairs)))
        self._owners += pairs.values()
        if self.model.whole_photo and rows:
            self.boxes[rows] = whole_photo_box(*self.dataset[rows[0]].image_size())
        return list(pairs.items())

    def scores(self, start: str) -> Scores:
        found = spread_out(Landmarks.join(self._parts), self._owners, len(self.dataset))
        scores = Scores(self.dataset, self.boxes, found, start=start, counts=self.counts)
        return dataclasses.replace(scores, whole_photo=self.model.whole_photo)
