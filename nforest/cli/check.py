"""`nforest check`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

import numpy as np

from ..data.images import write_image
from ..data.inspection import inspect
from ..data.writing import files_of
from ..evaluation.contact_sheet import contact_sheet
from ..runtime.atomic import prepare_output
from . import options as shared


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "labels", nargs="+", metavar="LABELS", help="files or folders, checked as one"
    )
    parser.add_argument("--sheet", metavar="FILE.png", help="default: a new NAME-check.png, here")
    shared.add_overwrite(parser)
    shared.add_reading(parser)


def run(options: Namespace) -> int:
    path = Path(
        options.sheet
        or shared.free_name(f"{Path(options.labels[0]).resolve().stem}-check", options.overwrite)
    )
    dataset = shared.read_labels(options.labels, options)
    prepare_output(path, options.overwrite, files_of(dataset))
    scheme, findings = dataset.scheme, inspect(dataset)
    print(f"{len(dataset)} samples in {len(dataset.by_image())} photos")
    print(
        f"{len(scheme)} landmarks (scheme: {scheme.name}), "
        f"named {scheme.names[0]} to {scheme.names[-1]}"
    )
    print(
        f"{np.isnan(dataset.points[..., 0]).sum()} unlabelled points, "
        f"{(dataset.visible == 0).sum()} hidden"
    )
    print(f"{sum(sample.labelled_box is not None for sample in dataset)} samples have a box")
    for teacher, count in Counter(sample.teacher for sample in dataset if sample.teacher).items():
        print(f"{count} samples are model-labelled, by {teacher}")
    if waiting := sum(sample.unconfirmed for sample in dataset):
        print(f"{waiting} of them are unconfirmed, which training and scoring refuse")
    if terms := dataset.terms:
        print("terms:", *terms.splitlines())
    for kind, lines in (("error", findings.errors), ("warning", findings.warnings)):
        for line in lines:
            print(f"{kind}: {line}")
    print(f"{len(findings.errors)} errors, {len(findings.warnings)} warnings")
    if (sheet := contact_sheet(dataset, findings.suspects)) is not None:
        write_image(path, sheet)
        print(f"look at {path}: if a CSV file's points are upside down there, it needs --y-up")
    return 1 if findings.errors else 0
