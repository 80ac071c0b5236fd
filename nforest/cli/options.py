"""Options that several subcommands take."""

import contextlib
import math
import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from typing import Any

from ..data.dataset import Dataset
from ..data.formats import FORMATS
from ..data.reading import read_dataset
from ..loading import BACKENDS
from ..shipped import DEFAULT, list_models
from .failure import tell as tell

_THREADS = 1024

SEARCH = ("smallest", "min_score", "rotated")
NO_FINDER = "this model has no finder: pass {}, or train it again with finder.train=true"


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        help=f"a file, a run folder, or one of {', '.join(model.name for model in list_models())}; "
        f"default: {DEFAULT}",
    )
    add_backend(parser)


def add_backend(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--backend", choices=BACKENDS, default=BACKENDS[0], help="default: %(default)s"
    )


def add_search(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("finding specimens")
    group.add_argument(
        "--smallest", type=float, metavar="PIXELS", help="the least width to search for"
    )
    group.add_argument(
        "--min-score", type=float, metavar="P", help="the least score to keep; default: 0.5"
    )
    group.add_argument(
        "--rotated", action="store_true", default=None, help="look at every angle, not only upright"
    )


def search(options: Namespace) -> dict[str, Any]:
    """The arguments of `find` that were given."""
    return {name: value for name in SEARCH if (value := getattr(options, name)) is not None}


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist")


def add_long_job(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--resume", action="store_true", help="go on with a job that was stopped or killed"
    )
    parser.add_argument(
        "--accept",
        action="store_true",
        help="resume, and take as finished the outputs that have no record or were edited since",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", "--threads", type=_count, metavar="N", help="use this many cores")
    where.add_argument(
        "--cluster",
        type=_address,
        metavar="ADDRESS",
        help="use the workers of this Dask scheduler, which must see the same files",
    )


def _address(text: str) -> str:
    if not re.fullmatch(r"(\w+://)?[^/\s]+:\d+", text):
        raise ArgumentTypeError("give a scheduler's address, such as tcp://127.0.0.1:8786")
    return text


def positive(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError("use a positive number")


def probability(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise ArgumentTypeError("use a number from 0 to 1")


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _THREADS:
        raise ArgumentTypeError(f"use a whole number from 1 to {_THREADS}")
    return int(text)


def add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading labels")
    group.add_argument("--format", choices=FORMATS, help="default: from the suffix")
    group.add_argument(
        "--images", metavar="FOLDER", help="the photos' folder, if not the label file's"
    )
    group.add_argument(
        "--y-up", action="store_true", help="CSV: y counts from the bottom of the photo"
    )
    group.add_argument("--label", help="the label, category, class, individual or track to read")
    group.add_argument(
        "--skip-missing", action="store_true", help="leave out labels whose photo is not found"
    )
    sizes = group.add_mutually_exclusive_group()
    sizes.add_argument(
        "--rescale", action="store_true", help="move labels made at another size onto the photos"
    )
    sizes.add_argument(
        "--ignore-sizes", action="store_true", help="take such labels as they are instead"
    )
    group.add_argument(
        "--page", type=int, metavar="N", help="of photos that have several pages, from 0"
    )
    group.add_argument(
        "--by-position", action="store_true", help="pair landmarks in order where names differ"
    )
    group.add_argument(
        "--accept-predictions",
        action="store_true",
        help="take predictions that nobody has confirmed for labels",
    )
    group.add_argument("--scheme", help="override the landmark scheme that is recognised")
    group.add_argument(
        "--no-unlabelled-hidden",
        dest="unlabelled_hidden",
        action="store_false",
        help="never take a point with no place to be hidden",
    )
    group.add_argument(
        "--unlabelled-hidden",
        action="store_const",
        const="always",
        default=True,
        help="take every point with no place to be hidden, in any format",
    )


def read_labels(
    paths: Iterable[str], options: Namespace, read: Callable[..., Dataset] = read_dataset
) -> Dataset:
    names: tuple[str, ...] = ("format", "images", "y_up", "label", "scheme", "unlabelled_hidden")
    names += (
        "skip_missing",
        "rescale",
        "ignore_sizes",
        "page",
        "by_position",
        "accept_predictions",
    )
    dataset = read(paths, **{name: getattr(options, name) for name in names})
    tell(dataset.notes)
    return dataset


def free_name(stem: str, overwrite: bool) -> str:
    """A name for a picture that the user did not name, which replaces nothing unasked."""
    name, count = f"{stem}.png", 1
    while os.path.lexists(name) and not overwrite:
        count += 1
        name = f"{stem}-{count}.png"
    return name
