"""Train and evaluate from Python. Importing this needs no torch."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from .data.dataset import Dataset
from .data.reading import read_dataset
from .evaluation.finding import read_points_or_boxes, score_finding
from .evaluation.scoring import score
from .loading import load_either
from .runtime.atomic import StrPath
from .runtime.finding import Finder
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
    find: bool = False,
    **search: Any,
) -> Any:
    """Score a model against labels.

    Args:
        model: A model, or what `load` takes. With `find`, it may be a `Finder`.
        data: A `Dataset`, or what `read_dataset` takes. With `find`, it needs no points.
        normaliser: The length that failures are measured by, such as "inter-ocular" or "box".
        points: The groups, names or numbers of the landmarks to score, if not all.
        find: Search each whole photo, in place of fitting each specimen from its labelled box.
        **search: With `find`, arguments of `Model.find`, such as `smallest`.

    Returns:
        `Scores`, or with `find`, `FindingScores`. The `summary()` of either gives the figures.
    """
    if search and not find:
        raise ValueError(f"{', '.join(search)} applies only to a search: add --find, or find=True")
    model = model if isinstance(model, Model | Finder) else load_either(model)
    if isinstance(model, Finder) and not find:
        raise ValueError("a finder alone has no landmarks to score: add --find, or find=True")
    known = [*(model.scheme.normalisers if isinstance(model, Model) else ()), "box"]
    if normaliser not in (None, *known):
        raise ValueError(f"the model's scheme has no {normaliser}: use {', '.join(known)}")
    read = read_points_or_boxes if find else read_dataset
    dataset = data if isinstance(data, Dataset) else read(data)
    chosen = [points] if isinstance(points, str | int) else points
    if isinstance(model, Model) and not find:
        return score(model, dataset).focused(normaliser, chosen)
    scores = score_finding(model, dataset, **search)
    landmarks = scores.landmarks and scores.landmarks.focused(normaliser, chosen)
    return dataclasses.replace(scores, landmarks=landmarks)
