"""`nforest teach`."""

import contextlib
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .. import __version__
from ..data import origins
from ..data.dataset import Dataset
from ..data.file_names import photos_in
from ..data.formats import pts
from ..data.formats.target import relative_to
from ..data.writing import output_format, write_dataset
from ..runtime.atomic import StrPath, check_writable, prepare_output
from ..shipped import model_file
from ..teaching.labelling import teach
from ..teaching.teacher import Teacher, as_teacher
from . import options as shared
from .loops import progress
from .record import FINISHED, INCOMPLETE, Record, digest, input_digest

_SETTINGS = ("backend", "min_confidence", "teacher", "terms", "tolerance")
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
    problems = [note for note in labels.notes if note.startswith("skipped a photo")]
    _write_record(options, teacher, labels, problems)
    print(f"wrote {len(labels)} model-labelled samples of {len(labels.scheme)} points to {output}")
    if labels.terms:
        print(f"terms: {labels.terms}")
    shared.tell([_NO_TERMS] * (not teacher.terms))
    return 1 if problems else 0


def _write_record(
    options: Namespace, teacher: Teacher, labels: Dataset, problems: list[str]
) -> None:
    output, file = Path(options.output), _teacher_file(options)
    path = origins.record_of(output, output.is_dir())
    name, fields = relative_to(path), origins.read_record(path)
    about = {"name": teacher.name, "digest": file and digest(file), "terms": teacher.terms}
    outputs = pts.files(labels, output) if output.is_dir() else [output]
    run = Record(
        "teach",
        __version__,
        about,
        {option: getattr(options, option) for option in _SETTINGS},
        INCOMPLETE if problems else FINISHED,
        problems,
        inputs={name(photo): input_digest(photo) for photo, _ in labels.photos()},
        outputs={name(written): digest(written) for written in outputs},
    )
    run.write_over(path, fields, origins=fields.get("origins"))


def _teacher_file(options: Namespace) -> Path | None:
    with contextlib.suppress(OSError, ValueError):  # a teacher need not be a file
        if options.teacher != "mediapipe" and (file := model_file(options.teacher)).is_file():
            return file
    return None


def _inputs(options: Namespace) -> Iterator[StrPath | None]:
    yield _teacher_file(options)
    for name in options.photos:
        yield from photos_in(Path(name), Counter()) if Path(name).is_dir() else [name]
