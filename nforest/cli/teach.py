"""`nforest teach`."""

import contextlib
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..data.file_names import photos_in
from ..data.writing import output_format, write_dataset
from ..runtime.atomic import StrPath, check_writable, prepare_output
from ..shipped import model_file
from ..teaching.labelling import teach
from ..teaching.teacher import as_teacher
from . import options as shared
from .loops import progress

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
    shared.add_backend(parser)
    shared.add_overwrite(parser)


def run(options: Namespace) -> int:
    output = Path(options.output)
    if output_format(output) == "pts":
        check_writable(output, folder=not output.suffix)
    else:
        prepare_output(output, options.overwrite, _inputs(options))
    sys.path.append("")  # so that a teacher's module may lie in the current folder
    teacher = as_teacher(options.teacher, options.backend)
    limits = {"min_confidence": options.min_confidence, "tolerance": options.tolerance}
    with progress(None, "photos") as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        labels = teach(teacher, options.photos, terms=options.terms, progress=advance, **limits)
    shared.tell([*labels.notes, *write_dataset(labels, output, overwrite=options.overwrite)])
    print(f"wrote {len(labels)} model-labelled samples of {len(labels.scheme)} points to {output}")
    if labels.terms:
        print(f"terms: {labels.terms}")
    shared.tell([_NO_TERMS] * (not teacher.terms))
    return int(any(note.startswith("skipped a photo") for note in labels.notes))


def _inputs(options: Namespace) -> Iterator[StrPath]:
    with contextlib.suppress(OSError, ValueError):  # a teacher need not be a file
        yield model_file(options.teacher)
    for name in options.photos:
        yield from photos_in(Path(name), Counter()) if Path(name).is_dir() else [name]
