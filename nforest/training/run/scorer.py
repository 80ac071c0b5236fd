"""Score a run's models as `nforest evaluate` would, on labels that training has given boxes."""

import dataclasses
from typing import Any

import numpy as np

from ...data.dataset import Dataset, Sample
from ...evaluation.scoring import Scores, score
from ...evaluation.units import Units
from ...runtime.model import Model
from ..config.settings import DataSettings


class Scorer:
    """`as_read` are the labels before training settled their boxes. Making one checks the units."""

    def __init__(self, as_read: Dataset, settings: DataSettings) -> None:
        self._settings = settings
        units = Units(settings.scale, settings.unit, settings.within)
        self.notes = units.remarks(np.array([sample.scale for sample in as_read], float))
        boxes = {_key(s): s.labelled_box for s in as_read if s.labelled_box is not None}
        self._find = False if boxes else None
        self._boxes = {} if settings.boxes == "points" else boxes

    def __call__(self, model: Model, dataset: Dataset) -> Scores:
        """If a search finds nothing, there is no error to give, so the fits start from boxes."""
        samples = [dataclasses.replace(s, labelled_box=self._boxes.get(_key(s))) for s in dataset]
        dataset, settings = dataclasses.replace(dataset, samples=samples), self._settings
        scores = score(model, dataset, self._find)
        if scores.missed.all():
            print(f"the finder found none of {len(dataset)} specimens: train it for longer")
            scores = score(model, dataset)
        return scores.measured(settings.scale, settings.unit, settings.within)


def _key(sample: Sample) -> tuple[Any, ...]:
    return sample.image_path, sample.points.tobytes()
