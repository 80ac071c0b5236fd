"""Options that several subcommands take."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from ..data.dataset import Dataset
from ..data.formats import FORMATS
from ..data.reading import joined, read_dataset
from ..loading import BACKENDS


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="FILE", help="default: the shipped face model (research use only)"
    )
    parser.add_argument("--backend", choices=BACKENDS, default="numba")


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")


def add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading labels")
    group.add_argument("--format", choices=FORMATS, help="default: from the suffix")
    group.add_argument(
        "--images", metavar="FOLDER", help="the photos' folder, if not the label file's"
    )
    group.add_argument(
        "--y-up", action="store_true", help="CSV: y counts from the bottom of the photo"
    )
    group.add_argument("--label", help="CVAT, COCO, DeepLabCut: the label, category or individual")
    group.add_argument("--scheme", help="override the landmark scheme that is recognised")
    group.add_argument(
        "--no-unlabelled-hidden",
        dest="unlabelled_hidden",
        action="store_false",
        help="COCO: never take v=0 to mean hidden",
    )


def read_labels(paths: Iterable[str], options: Namespace) -> Dataset:
    names = ("format", "images", "y_up", "label", "scheme", "unlabelled_hidden")
    dataset = joined(
        [read_dataset(path, **{n: getattr(options, n) for n in names}) for path in paths]
    )
    tell(dataset.notes)
    return dataset


def free_name(stem: str, overwrite: bool) -> str:
    """A name for a picture that the user did not name, which replaces nothing unasked."""
    name, count = f"{stem}.png", 1
    while os.path.lexists(name) and not overwrite:
        count += 1
        name = f"{stem}-{count}.png"
    return name


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)
