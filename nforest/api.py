"""Train and evaluate from Python. Importing this needs no torch."""

from collections.abc import Sequence
from typing import Any

from .data.dataset import Dataset
from .data.reading import read_dataset
from .evaluation.scoring import Scores, score
from .loading import load
from .runtime.atomic import StrPath
from .runtime.model import Model


def train(
    labels: Dataset | StrPath | Sequence[Dataset | StrPath],
    output: StrPath,
    *overrides: str,
    callbacks: Any = None,
    logger: Any = None,
    profiler: Any = None,
    precision: str | int | None = None,
) -> Model:
    """Train a model into the run folder `output`, and return it. This needs the `[train]` extra.

    `labels` is a `Dataset`, a label file or folder, or a list of those. `overrides` are settings as
    the command line takes them, such as `"model=gnf_tiny"` or `"data.folds=5"`.

    `callbacks` and `logger` (each one, or a list), `profiler` and `precision` go to every Lightning
    `Trainer` of the run, beside those that the `trainer` settings name.
    """
    from .training import api

    overrides += (f"trainer.precision={precision}",) if precision else ()
    return api.train(
        labels, output, *overrides, callbacks=callbacks, logger=logger, profiler=profiler
    )


def evaluate(
    model: Model | StrPath,
    data: Dataset | StrPath | Sequence[StrPath],
    *,
    normaliser: str | None = None,
    points: Sequence[str | int] | None = None,
) -> Scores:
    """Fit each labelled specimen from its own box, and score the fits against the labels.

    `model` may also be what `load` takes, and `data` what `read_dataset` takes. `normaliser` is the
    length that failures are measured by, and `points` are the groups, names or numbers to score.
    """
    model = model if isinstance(model, Model) else load(model)
    if normaliser not in (None, "box", *model.scheme.normalisers):
        known = ", ".join([*model.scheme.normalisers, "box"])
        raise ValueError(f"the scheme {model.scheme.name} has no {normaliser}: use {known}")
    dataset = data if isinstance(data, Dataset) else read_dataset(data)
    chosen = [points] if isinstance(points, str | int) else points
    return score(model, dataset).focused(normaliser, chosen)
