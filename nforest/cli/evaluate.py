"""`nforest evaluate`."""

import json
from argparse import ArgumentParser, Namespace

from ..api import evaluate
from ..data.reading import read_dataset
from ..evaluation import finding, scoring
from ..loading import load_either
from ..runtime.atomic import prepare_output, write_text
from ..runtime.model import Model
from . import options as shared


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
    parser.add_argument(
        "--threshold", type=float, default=scoring.FAILURE, help="a failure's error, in percent"
    )
    parser.add_argument(
        "--points", nargs="+", metavar="GROUP", help="score only these, such as inner"
    )
    parser.add_argument(
        "--yaw", nargs=2, type=float, metavar=("LOW", "HIGH"), help="only these faces"
    )
    parser.add_argument(
        "--find", action="store_true", help="search whole photos; labels may then be boxes alone"
    )
    shared.add_model(parser)
    shared.add_search(parser)
    shared.add_overwrite(parser)
    shared.add_reading(parser)


def run(options: Namespace) -> None:
    if not options.threshold > 0:
        raise ValueError("--threshold must be positive")
    if options.report:
        prepare_output(options.report, options.overwrite)
    if options.yaw and options.find:
        raise ValueError("--yaw cannot go with --find: the other faces would count as false")
    model = load_either(options.model, options.backend)
    read = finding.read_points_or_boxes if options.find else read_dataset
    dataset = shared.read_labels(options.labels, options, read)
    if options.report and not (len(dataset) and isinstance(model, Model)):
        raise ValueError("--report shows landmarks, so both the model and the labels need some")
    dataset = dataset.with_yaw(*options.yaw) if options.yaw else dataset
    focus = {"normaliser": options.normaliser, "points": options.points}
    scores = evaluate(model, dataset, find=options.find, **focus, **shared.search(options))
    landmarks, summary = getattr(scores, "landmarks", scores), scores.summary(options.threshold)
    shared.tell(landmarks.dataset.notes[len(dataset.notes) :] if landmarks else [])
    rows = (finding if options.find else scoring).described(summary)
    lines = (f"{name:<38}{value}" for name, value in rows)
    print(json.dumps(summary, indent=1) if options.json else "\n".join(lines))
    if options.report and isinstance(model, Model):
        from ..evaluation.report import report

        if not landmarks:
            raise ValueError("no specimen was found, so there is no report to write")
        write_text(options.report, report(landmarks, options.threshold, model))
