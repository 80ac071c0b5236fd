"""DeepLabCut's tables, of labels or of results: headings of scorer, perhaps individuals, bodyparts
and coords, and a row for each photo or frame."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from ..dataset import Dataset
from ..frame_names import FrameName
from ..spreadsheet import from_text
from . import deeplabcut_writer
from .deeplabcut_project import MACHINE
from .numbers import check_count
from .source import Source, is_scored
from .table import Table, fitted

HDF5 = (".h5", ".hdf5")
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
    source.empty_is_hidden = True
    first, scored = min(axes.index("x"), axes.index("y")), "likelihood" in axes
    video = source.own_video() if scored else ""
    is_there = scored and source.video_home(video)  # or else a number may be a photo's name
    for place, row in rows:
        if len(row) == 1 and not source.find(row[0]):
            source.skipped["lines of text"] += 1
            continue
        with source.record(place):
            cells = fitted(list(row), headings["coords"])
            name = from_text("/".join(filter(None, cells[:first])))
            if video and name.isdecimal() and (is_there or not source.find(name)):
                name = str(FrameName(video, int(name)))
            image = source.image(_from_table(source, name))
            for animal, columns in animals.items():
                points = [number(cells[columns[n, a]]) for n in names for a in "xy"]
                trust = [columns.get((n, "likelihood")) for n in names]
                likelihood = np.array([np.nan if c is None else number(cells[c]) for c in trust])
                fields = {"likelihood": likelihood} if np.isfinite(likelihood).any() else {}
                source.add(image, points, individual=animal or None, **fields)
            if scored:
                source.covers(image, *animals)
    _note_predictions(source, set(headings.get("scorer", ())[first:]))


def _note_predictions(source: Source, scorers: set[str]) -> None:
    """A table of ours that names photos is from `predict`, whose files may be learnt from."""
    named = source.path.name.startswith(MACHINE)
    networks = any(scorer.startswith(("DLC_", "DeepCut_")) for scorer in scorers)
    networks &= not deeplabcut_writer.is_labels(source.path)
    if named or networks or any(map(is_scored, source.samples)):
        ours = scorers - {""} == {deeplabcut_writer.SCORER}
        source.note_predictions(unconfirmed=named or not ours or bool(source.frames))


def _from_table(source: Source, name: str) -> str:
    """Paths start at the project. A missing photo is reported where it should be, by the table."""
    path = PureWindowsPath(name)
    beside = path.parts[-3:-1] == Path(os.path.abspath(source.path)).parts[-3:-1]
    return path.name if beside and not (source.options.images or source.find(name)) else name


def _animals(
    source: Source, headings: Headings, axes: list[str]
) -> dict[str, dict[tuple[str, str], int]]:
    """For each individual, the column of each part and axis."""
    animals: dict[str, dict[tuple[str, str], int]] = {}
    for column, axis in enumerate(axes):
        if axis in ("x", "y", "likelihood"):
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
