"""One self-contained HTML page on how a model did."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..drawing import GREEN, draw, thumbnail, view_of
from ..runtime.model import Model
from ..runtime.records import Array
from . import finding, metrics, plots, wording
from .pages import data_uri, picture_uri, render
from .scores import FAILURE, PRESENT, Scores
from .units import PIXELS

_WORST, _SIDE = 12, 240
_ORANGE = (255, 150, 40)


def report(
    scores: Scores, threshold: float | None, model: Model, summary: dict[str, Any] | None = None
) -> str:
    """`summary` is the scores' own, unless a search has more to say. Whole photos are given no
    failures, unless there is a `threshold`."""
    summary = summary or scores.summary(threshold or FAILURE)
    errors, unit = _errors(scores)
    worded = finding if "recall" in summary else wording
    heading, *landmarks = wording.landmark_rows(summary)
    each, missed = metrics.mean(errors, 1), np.flatnonzero(scores.missed)
    worst = [row for row in np.argsort(-each)[:_WORST] if np.isfinite(each[row])]
    return render(
        "report.html",
        model=model.path.name if model.path else model.kind,
        leading=_leading(summary),
        summary=worded.described(summary, True if threshold else None),
        figures={title: _plot_uri(plot) for title, plot in _plots(scores, summary).items()},
        heading=heading,
        landmarks=landmarks,
        worst=[_case(scores, row, each[row]) for row in worst],
        missed=[_case(scores, row, np.nan) for row in missed[:_WORST]],
        unit=unit,
    )


def _leading(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """The figures that a paper quotes, of those that the labels can give."""
    unit, key = summary["unit"], "pixels" if summary["unit"] == PIXELS else "units"
    figures = {
        key: ("mean error", ".3g", unit),
        f"median_{key}": ("median error", ".3g", unit),
        "kept": (f"of points kept, over {summary['cutoff']:g}", ".1f", "%"),
        f"kept_{key}": ("mean error of those kept", ".3g", unit),
        "empty_present": ("of empty labels called present", ".1f", "%"),
        "missed": ("specimens missed", "d", ""),
        "samples": ("specimens scored", "d", ""),
    }
    known = [(summary[name], *rest) for name, rest in figures.items() if name in summary]
    return [(title, f"{value:{form}} {sign}") for value, title, form, sign in known[:6]]


def _errors(scores: Scores) -> tuple[Array, str]:
    """(N, L) errors, and their unit. Faces with no scale are measured by their own size."""
    if scores.unit != PIXELS or scores.whole_photo or not scores.dataset.scheme.face:
        return scores.in_units, scores.unit
    name, lengths = next(iter(scores.lengths.items()))
    return 100 * scores.distances / lengths[:, None], f"% {name}"


def _plots(scores: Scores, summary: dict[str, Any]) -> dict[str, Figure]:
    (errors, unit), found, bar = _errors(scores), scores.found, summary["threshold"]
    shares, yaw = next(iter(scores.errors.values())), scores.column("yaw")
    if unit == scores.unit:
        curve = plots.cumulative(errors, unit, list(map(float, summary["within"])), "points")
    else:
        curve = plots.cumulative(shares, unit, [bar], "samples")
    names, known = scores.dataset.scheme.names, np.isfinite(shares)
    figures = {
        "Cumulative error": curve,
        "Error by landmark": plots.by_landmark(metrics.mean(errors, 0), names, unit),
    }
    if not scores.whole_photo:
        figures["Calibration"] = plots.calibration(found.confidence[known], shares[known] <= bar)
    if found.likelihood is not None and (scores.whole_photo or not scores.dataset.scheme.face):
        figures["Error by likelihood"] = plots.by_likelihood(errors, found.likelihood, unit)
    if np.isfinite(yaw).any():
        figures["Error by yaw"] = plots.by_yaw(scores.errors["box"], yaw)
    return figures


def _case(scores: Scores, row: int, error: float) -> dict[str, Any]:
    sample = scores.dataset[row]
    trust = scores.found.likelihood
    shown = sample.labelled | (trust is None or trust[row] > PRESENT)
    shapes = (sample.points, np.where(shown[:, None], scores.found.points[row], np.nan))
    picture, (truth, found) = thumbnail(sample.read_image(), view_of(*shapes), _SIDE, *shapes)
    pair = np.hstack([draw(picture, truth, GREEN), draw(picture, found, _ORANGE)])
    facts = {
        "name": sample.image_path.name,
        "error": error,
        "confidence": scores.found.confidence[row],
    }
    return facts | {"uri": picture_uri(pair)}


def _plot_uri(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=180)
    return data_uri("png", buffer.getvalue())
