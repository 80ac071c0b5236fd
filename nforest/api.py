"""Train and evaluate from Python. Importing this needs no torch."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from .data.dataset import Dataset
from .data.origins import refuse_unconfirmed
from .data.reading import read_dataset
from .data.splits import for_scoring
from .evaluation.finding import read_points_or_boxes, score_finding
from .evaluation.scoring import Scores, score
from .evaluation.tracks import score_tracking
from .evaluation.units import Units
from .loading import load_either
from .runtime.atomic import StrPath
from .runtime.finder.finder import Finder
from .runtime.model import Model


def train(
    labels: Dataset | StrPath | Sequence[Dataset | StrPath],
    output: StrPath,
    *overrides: str,
    callbacks: Any = None,
    logger: Any = None,
    profiler: Any = None,
    precision: str | int | None = None,
) -> Any:
    """Train a model into the run folder `output`, and return it. This needs the `[train]` extra.

    `labels` is a `Dataset`, a label file or folder, or a list of those. `overrides` are settings as
    the command line takes them, such as `"model=gnf_tiny"` or `"data.folds=5"`. The first two
    arguments stand in for `data.train` and `output`.

    `callbacks` and `logger` (each one, or a list), `profiler` and `precision` go to every Lightning
    `Trainer` of the run, beside those that the `trainer` settings name.

    With `"finder.train=only"`, the labels need no points, and the result is a `Finder`.
    """
    from .training import api

    overrides += (f"trainer.precision={precision}",) if precision else ()
    return api.train(
        labels, output, *overrides, callbacks=callbacks, logger=logger, profiler=profiler
    )


def evaluate(
    model: Model | Finder | StrPath,
    data: Dataset | StrPath | Sequence[StrPath],
    *,
    normaliser: str | None = None,
    points: Sequence[str | int] | None = None,
    scale: float | None = None,
    unit: str | None = None,
    within: Sequence[float] | float | None = None,
    find: bool | None = None,
    track: bool = False,
    count: int | None = None,
    by_position: bool = False,
    accept_predictions: bool = False,
    **search: Any,
) -> Any:
    """Score a model against labels.

    Each fit starts from its labelled box. Where the labels have no boxes and the model can find,
    it gets the photo alone, and missed and false specimens are counted apart from the errors.
    Of labels that come in splits, only the test split is scored, or else the val split.

    Args:
        model: A model, or what `load` takes. With `find`, it may be a `Finder`.
        data: A `Dataset`, or what `read_dataset` takes. With `find`, it needs no points.
        normaliser: The length that failures are measured by, such as "inter-ocular" or "box".
        points: The groups, names or numbers of the landmarks to score, if not all.
        scale: Your units per pixel, for the samples that have no scale of their own.
        unit: The name of those units, such as "mm".
        within: Distances at which to give the share of points: in your units if every sample has
            a scale, and otherwise in pixels.
        find: True searches each whole photo whatever the labels hold, and also measures recall at
            lower scores. False never does, and draws a box round the points that have none.
        track: Track the labels' video, and also count lost frames and identity switches.
        count: The number of animals to track, as `Tracker` takes it. It implies `track`.
        by_position: Pair the labels' landmarks with the model's in order, if their names differ.
        accept_predictions: Score against predictions that nobody has confirmed.
        **search: Arguments of `Model.find`, such as `smallest`, or with `track`, of `Tracker`.

    Returns:
        `Scores`, or with `find=True`, `FindingScores`. The `summary()` of either gives the figures.
    """
    units, track = Units(scale, unit, within), track or count is not None
    if track and find is not None:
        raise ValueError("a tracker finds its own specimens: give track or find, not both")
    model = model if isinstance(model, Model | Finder) else load_either(model)
    if isinstance(model, Finder) and not find:
        raise ValueError("a finder alone has no landmarks to score: add --find, or find=True")
    known = [*(model.scheme.normalisers if isinstance(model, Model) else ()), "box"]
    if normaliser not in (None, *known):
        raise ValueError(f"the model's scheme has no {normaliser}: use {', '.join(known)}")
    read = read_points_or_boxes if find else read_dataset
    asked = {"by_position": by_position, "accept_predictions": accept_predictions}
    allowed: dict[str, Any] = {name: True for name, value in asked.items() if value}
    dataset = data if isinstance(data, Dataset) else read(data, **allowed)
    dataset = for_scoring(dataclasses.replace(dataset, **allowed))
    refuse_unconfirmed(dataset)
    units.remarks(np.array([sample.scale for sample in dataset], float))  # refuses before work
    chosen = [points] if isinstance(points, str | int) else points

    def as_asked(scores: Scores) -> Scores:
        return scores.focused(normaliser, chosen).measured(scale, unit, within)

    if isinstance(model, Model) and track:
        return as_asked(score_tracking(model, dataset, count=count, **search))
    if isinstance(model, Model) and not find:
        return as_asked(score(model, dataset, find, **search))
    scores = score_finding(model, dataset, **search)
    return dataclasses.replace(scores, landmarks=scores.landmarks and as_asked(scores.landmarks))
