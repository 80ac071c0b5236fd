"""One self-contained HTML page on how a model did."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from ..drawing import GREEN, draw, thumbnail
from ..runtime.model import Model
from . import metrics, plots
from .scoring import Scores, described

_WORST, _SIDE = 12, 240
_ORANGE = (255, 150, 40)


def report(scores: Scores, threshold: float, model: Model) -> str:
    normaliser, errors = next(iter(scores.errors.items()))
    unit, yaw, known = f"% {normaliser}", scores.column("yaw"), np.isfinite(errors)
    each = metrics.mean(100 * scores.distances / scores.lengths[normaliser][:, None], 0)
    figures = {
        "Cumulative error": plots.cumulative(errors, unit, threshold),
        "Error by landmark": plots.by_landmark(each, scores.dataset.scheme.names, unit),
        "Calibration": plots.calibration(
            scores.found.confidence[known], errors[known] <= threshold
        ),
    }
    if np.isfinite(yaw).any():
        figures["Error by yaw"] = plots.by_yaw(scores.errors["box"], yaw)
    template = (Path(__file__).parent / "report.html").read_text(encoding="utf-8")
    return (
        jinja2.Environment(autoescape=True)
        .from_string(template)
        .render(
            model=model.path.name if model.path else model.kind,
            summary=described(scores.summary(threshold)),
            figures={title: _plot_uri(figure) for title, figure in figures.items()},
            landmarks=zip(scores.dataset.scheme.names, each, strict=True),
            worst=[
                _case(scores, row, errors[row])
                for row in np.argsort(-errors)[:_WORST]
                if known[row]
            ],
            unit=unit,
        )
    )


def _case(scores: Scores, row: int, error: float) -> dict[str, Any]:
    sample, box = scores.dataset[row], scores.boxes[row]
    around = box + 0.25 * (box[2:] - box[:2]).max() * np.array([-1, -1, 1, 1])
    shapes = (sample.points, scores.found.points[row])
    picture, (truth, found) = thumbnail(sample.read_image(), around, _SIDE, *shapes)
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
