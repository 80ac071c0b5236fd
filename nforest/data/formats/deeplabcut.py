"""DeepLabCut's tables, of labels or of results: headings of scorer, perhaps individuals, bodyparts
and coords, and a row for each photo or frame."""

from pathlib import Path

from ..dataset import Dataset
from ..spreadsheet import from_text
from . import deeplabcut_h5, deeplabcut_writer
from .deeplabcut_rows import add_rows
from .source import Source
from .table import Table


def _table(source: Source) -> Table:
    return Table(source, lambda cells: len(cells) > 2 and cells[0].lower() == "scorer")


def marked(source: Source) -> bool:
    return _table(source).rows is not None


def read(source: Source) -> None:
    if source.path.suffix.lower() in deeplabcut_h5.SUFFIXES:
        deeplabcut_h5.read(source)
        return
    table, headings = _table(source), {}
    for _, cells in table.rows or ():
        headings[cells[0].lower()] = [*map(from_text, cells), *[""] * len(table.header)]
        if "coords" in headings or len(headings) > 2:
            break
    rows = ((f"line {line}", row) for line, row in table.rows or ())
    add_rows(source, headings, rows, table.number)


def write(dataset: Dataset, path: Path) -> None:
    deeplabcut_writer.write(dataset, path, path.suffix.lower() in deeplabcut_h5.SUFFIXES)
