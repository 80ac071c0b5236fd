"""The ONNX twin of a model's `find`, and of its `predict` for any number of boxes."""

import cmath

import numpy as np

from ...runtime.engine import SAME, SWAY
from ...runtime.frames import as_points
from ...runtime.spec import ModelSpec
from .finder import Finder
from .frames import QUARTER_TURN, axes_of, times
from .graph import END, Value, f32
from .search import Search, placed
from .specimens import Specimens, distinct, if_any


def find_or_predict(
    spec: ModelSpec,
    image: Value,
    boxes: Value,
    smallest: Value,
    min_score: Value,
    rotated: Value,
) -> tuple[Value, Value, Value]:
    """Shapes, scores and scores. It searches if `boxes` is one row of NaN. A box scores NaN."""
    graph, finder, size = image.graph, spec.finder, spec.cascade.mean_points.size
    assert finder
    searching = graph.Equal(boxes.sides().take(0), 1) & (
        graph.floats(graph.IsNaN(boxes)).sum(0, 1) > 3
    )
    bar = graph.Log(min_score / (-min_score + 1))

    def found() -> list[Value]:
        table = Finder(finder, image).search(
            smallest, bar - finder.evidence.landmarks * SWAY, rotated
        )
        return [_starts(spec, Specimens.of(table)), Specimens.of(table).logits]

    def given() -> list[Value]:
        return [placed(spec, boxes).reshape(-1, size), boxes.part(0, 1, 1) * np.nan]

    def fit(start: Value) -> Value:
        retries = ~searching | np.bool_(spec.any_pose)
        return graph.vector(*Search(spec, image)(start.reshape(-1, 2), retries))

    starts, logits = graph.choose(searching, found, given)
    length = 2 * size + 1 + (size // 2 if spec.refiner else 0)
    fits = graph.Concat(logits, graph.for_rows(starts, fit, length), axis=1)
    nothing = np.zeros((0, 1 + length), np.float32)
    (fits,) = graph.choose(
        searching,
        lambda: [if_any(fits, lambda: _thinned(spec, fits, bar), nothing)],
        lambda: [fits],
    )
    logits, shapes, scores = _columns(fits, size)
    return shapes, scores, graph.Where(searching, graph.Sigmoid(logits), np.nan).reshape(-1)


def start_in_box(spec: ModelSpec, image: Value, box: Value) -> Value:
    """(L, 2). If the box is the photo, a whole-photo model that has to find its specimen does."""
    graph, finder, start = image.graph, spec.finder, placed(spec, box).take(0)
    if not (finder and spec.whole_photo and spec.any_pose):
        return start

    def best() -> list[Value]:
        nothing, lowest = graph.Identity(0), graph.Identity(-np.inf)
        table = Finder(finder, image).search(nothing, lowest, graph.Identity(np.False_))
        starts = graph.vector(_starts(spec, Specimens.of(table)), start)
        return [starts.reshape(-1, len(spec.cascade.mean), 2).take(0)]

    whole = graph.vector(0, 0, image.sides().take([1, 0])) - 0.5
    return graph.choose(abs(box - whole).sum(0) < 0.01, best, lambda: [start])[0]


def _columns(fits: Value, size: int) -> tuple[Value, Value, Value]:
    """Each fit's logit, shape and scores."""
    shapes = fits.part(1, 1 + size, 1).reshape(-1, size // 2, 2)
    return fits.part(0, 1, 1), shapes, fits.part(1 + size, END, 1)


def _starts(spec: ModelSpec, found: Specimens) -> Value:
    """(N, 2L): the mean shape on each specimen."""
    framing, mean = spec.framing, spec.cascade.mean
    assert framing
    own = as_points(complex(framing.x, framing.y) + cmath.rect(framing.scale, framing.roll) * mean)
    turned = found.axes @ np.array([own.ravel(), (own @ QUARTER_TURN).ravel()])
    return turned + found.centres @ np.tile(np.eye(2), len(mean))


def _thinned(spec: ModelSpec, fits: Value, bar: Value) -> Value:
    """Each fit's confidence sways its score. Fits from two frames may end on one specimen."""
    graph, finder, framing = fits.graph, spec.finder, spec.framing
    assert finder and framing
    mean, calibration = spec.cascade.mean_points, spec.calibration
    logits, shapes, scores = _columns(fits, mean.size)
    sway = (scores.part(0, 1, 1) * calibration.slope + calibration.intercept).clip(-SWAY, SWAY)
    logits, back = (
        logits + sway * finder.evidence.landmarks,
        cmath.rect(1 / framing.scale, -framing.roll),
    )
    axes = times(axes_of(mean, shapes), graph.Identity(f32([back.real, back.imag])))
    centres = shapes.sum(1) / len(mean) - times(axes, graph.Identity(f32([framing.x, framing.y])))
    ended = Specimens(centres, axes, logits * 0 + finder.aspect, logits)
    fits = graph.Concat(logits, fits.part(1, END, 1), axis=1)
    fits = fits.take(distinct(ended.table(), logits, SAME))
    return fits.where(fits.take(0, 1) >= bar)
