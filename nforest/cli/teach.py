"""`nforest teach`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..data.writing import write_dataset
from ..loading import BACKENDS
from ..runtime.atomic import prepare_output
from ..teaching.labelling import teach
from ..teaching.teacher import as_teacher
from . import options as shared
from .progress import Progress

_NO_TERMS = (
    "the teacher states no terms of use: if it runs a model that has some, add them to --terms, "
    "or wrap it in nforest.Teacher"
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("photos", nargs="+", metavar="PHOTOS", help="photos, or folders of them")
    parser.add_argument(
        "--teacher", required=True, help="a model's name or file, mediapipe, or MODULE:FUNCTION"
    )
    parser.add_argument("--output", required=True, metavar="LABELS.json")
    parser.add_argument("--terms", metavar="TEXT", help="the photos' terms of use")
    parser.add_argument(
        "--min-confidence", type=float, default=0.5, metavar="P", help="default: 0.5"
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=0.05,
        metavar="SHARE",
        help="of its box, by which a specimen's two answers may differ; default: 0.05",
    )
    parser.add_argument("--backend", choices=BACKENDS, default="numba", help="of an nforest model")
    shared.add_overwrite(parser)


def run(options: Namespace) -> None:
    output = Path(options.output)
    if output.suffix.lower() != ".json":
        raise ValueError(f"only COCO can say who made labels: name {output} with .json")
    prepare_output(output, options.overwrite)
    sys.path.append("")  # so that a teacher's module may lie in the current folder
    teacher = as_teacher(options.teacher, options.backend)
    bars: list[Progress] = []

    def progress(done: int, total: int) -> None:
        bars[:] = bars or [Progress(total, "photos")]
        bars[0].update(done)

    limits = {"min_confidence": options.min_confidence, "tolerance": options.tolerance}
    try:
        labels = teach(teacher, options.photos, terms=options.terms, progress=progress, **limits)
    finally:
        for bar in bars:
            bar.close()
    shared.tell([*labels.notes, *write_dataset(labels, output, overwrite=options.overwrite)])
    print(f"wrote {len(labels)} model-labelled samples of {len(labels.scheme)} points to {output}")
    if teacher.terms:
        print(f"terms: {labels[0].terms}")
    else:
        shared.tell([_NO_TERMS])
