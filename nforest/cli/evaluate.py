"""`nforest evaluate`."""

import json
from argparse import ArgumentParser, Namespace

from ..api import evaluate
from ..evaluation.scoring import FAILURE, described
from ..loading import load
from ..runtime.atomic import refuse_existing, write_text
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
        "--threshold", type=float, default=FAILURE, help="a failure's error, in percent"
    )
    parser.add_argument(
        "--points", nargs="+", metavar="GROUP", help="score only these, such as inner"
    )
    parser.add_argument(
        "--yaw", nargs=2, type=float, metavar=("LOW", "HIGH"), help="only these faces"
    )
    shared.add_model(parser)
    shared.add_overwrite(parser)
    shared.add_reading(parser)


def run(options: Namespace) -> None:
    if not options.threshold > 0:
        raise ValueError("--threshold must be positive")
    if options.report:
        refuse_existing(options.report, options.overwrite)
    model, dataset = (
        load(options.model, options.backend),
        shared.read_labels(options.labels, options),
    )
    dataset = dataset.with_yaw(*options.yaw) if options.yaw else dataset
    scores = evaluate(model, dataset, normaliser=options.normaliser, points=options.points)
    shared.tell(scores.dataset.notes[len(dataset.notes) :])
    summary = scores.summary(options.threshold)
    lines = (f"{name:<38}{value}" for name, value in described(summary))
    print(json.dumps(summary, indent=1) if options.json else "\n".join(lines))
    if options.report:
        from ..evaluation.report import report

        write_text(options.report, report(scores, options.threshold, model))
