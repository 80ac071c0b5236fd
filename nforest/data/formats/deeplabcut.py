"""DeepLabCut's tables, of labels or of results: headings of scorer, perhaps individuals, bodyparts
and coords, and a row for each photo or frame."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..dataset import Dataset
from ..frame_names import FrameName
from ..spreadsheet import from_text
from . import deeplabcut_writer
from .deeplabcut_crops import corner_of_results
from .deeplabcut_project import MACHINE
from .source import Source, is_scored
from .table import Table, fitted
from .text import check_count, flagged

HDF5 = (".h5", ".hdf5")
_AXES = ("x", "y", "likelihood", "visible")
Key = tuple[str, str]  # a part and an axis
Headings = dict[str, list[str]]  # for each level, a cell for each column


def _table(source: Source) -> Table:
    return Table(source, lambda cells: len(cells) > 2 and cells[0].lower() == "scorer")


def marked(source: Source) -> bool:
    return _table(source).rows is not None


def read(source: Source) -> None:
    table = _table(source)
    headings = {"scorer": table.header} if table.rows else {}
    for _, cells in table.rows or ():
        headings[cells[0].lower()] = [*map(from_text, cells), *[""] * len(table.header)]
        if "coords" in headings or len(headings) > 3:
            break
    rows = ((f"line {line}", row) for line, row in table.rows or ())
    add_rows(source, headings, rows, table.number)


def add_rows(
    source: Source,
    headings: Headings,
    rows: Iterable[tuple[str, Sequence[Any]]],
    number: Callable[[Any], float],
) -> None:
    """A row is its place in the file, and its cells. The first cells name its photo or frame."""
    if not {"bodyparts", "coords"} <= set(headings):
        raise ValueError("it needs header rows that start with scorer, bodyparts and coords")
    axes = [axis.lower() for axis in headings["coords"]]
    animals = _animals(source, headings, axes)
    source.names = names = list(dict.fromkeys(part for part, _ in next(iter(animals.values()))))
    check_count(len(names))
    source.empty_is_hidden = "visible" not in axes
    first, scored = min(axes.index("x"), axes.index("y")), "likelihood" in axes
    video = source.own_video() if scored else ""
    home = source.video_home(video) if scored else None  # or else a number may be a photo's name
    scorers = set(headings.get("scorer", ())[first:]) - {""}
    analysed = scored and scorers != {deeplabcut_writer.SCORER}

    @functools.cache
    def corner(of_video: bool) -> tuple[int, int]:
        file = (home or source.home) / video if of_video else None
        return corner_of_results(source, file) if analysed else (0, 0)

    for place, row in rows:
        if len(row) == 1 and not source.find(row[0]):
            source.skipped["lines of text"] += 1
            continue
        start = corner(str(row[0]).isdecimal())
        with source.record(place):
            cells = fitted(list(row), headings["coords"])
            name = from_text("/".join(filter(None, cells[:first])))
            if video and name.isdecimal() and (home or not source.find(name)):
                name = str(FrameName(video, int(name)))
            image = source.image(_from_table(source, name))
            for animal, columns in animals.items():
                values = {key: number(cells[column]) for key, column in columns.items()}
                _add(source, image, animal, values, start)
            if scored:
                source.covers(image, *animals)
    _note_predictions(source, scorers)


def _add(
    source: Source, image: Path, animal: str, values: dict[Key, float], corner: tuple[int, int]
) -> None:
    """Lightning Pose may have COCO's flags in columns called visible."""
    names = source.names or ()
    written = np.array([[values[name, axis] for axis in "xy"] for name in names])
    trust, flags = (np.array([values.get((n, axis), np.nan) for n in names]) for axis in _AXES[2:])
    fields: dict[str, Any] = {"likelihood": trust} if np.isfinite(trust).any() else {}
    if np.isfinite(flags).any():
        written, fields["visible"] = flagged(written, flags, (1, 2), False)
    source.add(image, written + corner, written=written, individual=animal or None, **fields)


def _note_predictions(source: Source, scorers: set[str]) -> None:
    """A table of ours that names photos is from `predict`, whose files may be learnt from."""
    named = source.path.name.startswith(MACHINE)
    networks = any(scorer.startswith(("DLC_", "DeepCut_")) for scorer in scorers)
    networks &= not deeplabcut_writer.is_labels(source.path)
    if named or networks or any(map(is_scored, source.samples)):
        ours = scorers == {deeplabcut_writer.SCORER}
        source.note_predictions(unconfirmed=named or not ours or bool(source.frames))


def _from_table(source: Source, name: str) -> str:
    """Paths start at the project. A missing photo is reported where it should be, by the table."""
    path = PureWindowsPath(name)
    beside = path.parts[-3:-1] == Path(os.path.abspath(source.path)).parts[-3:-1]
    return path.name if beside and not (source.options.images or source.find(name)) else name


def _animals(source: Source, headings: Headings, axes: list[str]) -> dict[str, dict[Key, int]]:
    """For each individual, the column of each part and axis."""
    animals: dict[str, dict[Key, int]] = {}
    for column, axis in enumerate(axes):
        if axis in _AXES:
            animal = headings["individuals"][column] if "individuals" in headings else ""
            part = headings["bodyparts"][column]
            if animals.setdefault(animal, {}).setdefault((part, axis), column) != column:
                raise ValueError(f"its header has {part} {axis} twice")
    wanted = source.options.label
    chosen = {a: c for a, c in animals.items() if a == wanted or (not wanted and a != "single")}
    if not chosen or not {"x", "y"} <= set(axes):
        raise ValueError(
            f"it has no x and y columns{f' for the individual {wanted!r}' * bool(wanted)}"
        )
    if len(chosen) < len(animals):
        source.notes.append(f"read only the individuals {', '.join(chosen)}")
    return chosen


def write(dataset: Dataset, path: Path) -> None:
    deeplabcut_writer.write(dataset, path, path.suffix.lower() in HDF5)
