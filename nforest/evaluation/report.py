"""One self-contained HTML page on how a model did."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ..drawing import GREEN, draw, thumbnail, view_of
from ..runtime.model import Model
from ..runtime.records import Array
from . import finding, metrics, plots, wording
from .scores import FAILURE, Scores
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
    template = (Path(__file__).parent / "report.html").read_text(encoding="utf-8")
    return (
        jinja2.Environment(autoescape=True)
        .from_string(template)
        .render(
            model=model.path.name if model.path else model.kind,
            summary=worded.described(summary, True if threshold else None),
            figures={title: _plot_uri(plot) for title, plot in _plots(scores, summary).items()},
            heading=heading,
            landmarks=landmarks,
            worst=[_case(scores, row, each[row]) for row in worst],
            missed=[_case(scores, row, np.nan) for row in missed[:_WORST]],
            unit=unit,
        )
    )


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
    elif found.likelihood is not None:
        figures["Error by likelihood"] = plots.by_likelihood(errors, found.likelihood, unit)
    if np.isfinite(yaw).any():
        figures["Error by yaw"] = plots.by_yaw(scores.errors["box"], yaw)
    return figures


def _case(scores: Scores, row: int, error: float) -> dict[str, Any]:
    sample = scores.dataset[row]
    shapes = (sample.points, scores.found.points[row])
    picture, (truth, found) = thumbnail(sample.read_image(), view_of(*shapes), _SIDE, *shapes)
    pair = np.hstack([draw(picture, truth, GREEN), draw(picture, found, _ORANGE)])
    Image.fromarray(pair).save(buffer := io.BytesIO(), "JPEG", quality=85)
    facts = {
        "name": sample.image_path.name,
        "error": error,
        "confidence": scores.found.confidence[row],
    }
    return facts | {"uri": _uri("jpeg", buffer)}


def _plot_uri(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=150)
    return _uri("png", buffer)


def _uri(kind: str, buffer: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
