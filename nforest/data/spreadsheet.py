"""Write CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import math
import re
from collections.abc import Iterable

from ..runtime.atomic import StrPath, replacing_text

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def cells(row: Iterable[object]) -> list[object]:
    return [_cell(value) for value in row]


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.9g}" if math.isfinite(value) else ""
    return as_text(value) if isinstance(value, str) else value


def write_rows(path: StrPath, rows: Iterable[Iterable[object]]) -> None:
    with replacing_text(path) as file:
        csv.writer(file).writerows(map(cells, rows))
