"""`nforest evaluate`."""

import itertools
import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from ..api import evaluate
from ..data.reading import read_dataset
from ..data.splits import for_scoring
from ..data.writing import files_of
from ..evaluation import finding, scoring, wording
from ..loading import load_either
from ..runtime.atomic import prepare_output, write_text
from ..runtime.model import Model
from ..shipped import DEFAULT, model_file
from . import options as shared

_PASSED = ("normaliser", "points", "scale", "unit", "within", "track", "count")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "labels", nargs="+", metavar="LABELS", help="files or folders, scored as one"
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument(
        "--report", metavar="FILE.html", help="write a page of plots and worst cases"
    )
    parser.add_argument(
        "--normaliser", help="for failures and AUC: inter-ocular, inter-pupil or box"
    )
    parser.add_argument("--threshold", type=float, help="a failure's error, in percent; default: 8")
    parser.add_argument(
        "--cutoff",
        type=float,
        default=scoring.CUTOFF,
        metavar="P",
        help="also score the points whose likelihood is over this; default: %(default)s",
    )
    parser.add_argument(
        "--points", nargs="+", metavar="GROUP", help="score only these, such as inner"
    )
    parser.add_argument(
        "--yaw", nargs=2, type=float, metavar=("LOW", "HIGH"), help="only these faces"
    )
    parser.add_argument(
        "--each", action="store_true", help="list each landmark's figures, even of over 40"
    )
    _add_units(parser)
    _add_starts(parser)
    shared.add_model(parser)
    shared.add_search(parser)
    shared.add_overwrite(parser)
    shared.add_reading(parser)


def _add_units(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("your units")
    group.add_argument("--scale", type=float, help="your units per pixel, where the file has none")
    group.add_argument("--unit", metavar="NAME", help="what they are called, such as mm")
    group.add_argument(
        "--within",
        nargs="+",
        type=float,
        metavar="DISTANCE",
        help="give the share of points this close: in your units, or without a scale in pixels",
    )


def _add_starts(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what the model is given")
    group.add_argument(
        "--find",
        action=BooleanOptionalAction,
        help="search whole photos, and take labels that are boxes alone; default: search if the "
        "labels have no boxes and the model can find",
    )
    group.add_argument(
        "--track", action="store_true", help="track the labels' video, and count identity switches"
    )
    group.add_argument("--count", type=int, metavar="N", help="track exactly this many animals")


def run(options: Namespace) -> None:
    _check_options(options)
    model = load_either(options.model, options.backend)
    read = finding.read_points_or_boxes if options.find else read_dataset
    as_read = shared.read_labels(options.labels, options, read)
    if options.report:
        inputs = itertools.chain(files_of(as_read), [model_file(options.model or DEFAULT)])
        prepare_output(options.report, options.overwrite, inputs)
    dataset = for_scoring(as_read)
    shared.tell(dataset.notes[len(as_read.notes) :])
    if options.report and not (len(dataset) and isinstance(model, Model)):
        raise ValueError("--report shows landmarks, so both the model and the labels need some")
    dataset = dataset.with_yaw(*options.yaw) if options.yaw else dataset
    asked = {name: getattr(options, name) for name in _PASSED} | shared.search(options)
    scores = evaluate(model, dataset, find=False if options.yaw else options.find, **asked)
    landmarks = getattr(scores, "landmarks", scores)
    shared.tell(landmarks.dataset.notes[len(dataset.notes) :] if landmarks else [])
    summary = scores.summary(options.threshold or scoring.FAILURE, options.cutoff)
    print(json.dumps(summary, indent=1) if options.json else _text(summary, options))
    if options.report and isinstance(model, Model):
        from ..evaluation.report import report

        if not summary.get("samples"):
            raise ValueError("no specimen was found, so there is no report to write")
        write_text(options.report, report(landmarks, options.threshold, model, summary))


def _check_options(options: Namespace) -> None:
    if options.threshold is not None and not options.threshold > 0:
        raise ValueError("--threshold must be positive")
    if not 0 <= options.cutoff < 1:
        raise ValueError("--cutoff is a likelihood: give one from 0 to under 1")
    if options.yaw and (options.find or options.track or options.count):
        raise ValueError("--yaw cannot go with a search: the other faces would count as false")


def _text(summary: dict[str, Any], options: Namespace) -> str:
    failures = True if options.threshold or options.normaliser else None
    rows = (finding if options.find else wording).described(summary, failures)
    lines = [f"{name:<37} {value}" for name, value in rows]
    if "within" in summary and (options.each or len(summary["by_landmark"]) <= wording.LISTED):
        lines += ["", wording.landmark_table(summary)]
    return "\n".join(lines)
