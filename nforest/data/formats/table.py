"""Rows of a CSV file, whichever separator a spreadsheet gave it."""

import csv
import functools
import io
import re
from collections.abc import Callable, Iterator

from .numbers import number
from .source import Source

Row = tuple[int, list[str]]  # the line, and the cells
_TITLE_ROWS = 50


class Table:
    """`rows` starts at the header: the first row that `is_header` under some separator."""

    def __init__(self, source: Source, is_header: Callable[[list[str]], bool]) -> None:
        self.rows: Iterator[Row] | None = None
        self._text = source.text
        for self.separator in ",;\t|":
            rows = _rows(source.text, self.separator)
            for _, row in zip(range(_TITLE_ROWS), rows, strict=False):
                if is_header(row[1]):
                    self.header, self.rows = row[1], rows
                    return

    def number(self, cell: str) -> float:
        if self.separator != ";" and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
            raise ValueError(
                f"{cell!r} could have a decimal comma or a thousands mark: use a point"
            )
        if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}(,\d+)?", cell) and self._has_decimal_commas:
            raise ValueError(
                f"{cell!r} could have a thousands mark, since other numbers have decimal commas: "
                "save them all one way, with no thousands marks"
            )
        return number(cell, decimal_comma=True)

    @functools.cached_property
    def _has_decimal_commas(self) -> bool:
        cells = (cell for _, row in _rows(self._text, self.separator) for cell in row)
        return any(re.fullmatch(r"-?[\d.]+,\d+", cell) for cell in cells)


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}; is a quote left open?") from None


def fitted(cells: list[str], header: list[str]) -> list[str]:
    """A row as long as the header. Only empty cells may lie beyond it."""
    named = max(index for index, name in enumerate(header) if name) + 1
    if len(cells) < named or any(cells[len(header) :]):
        raise ValueError(f"it has {len(cells)} cells, but the header has {named}")
    return (cells + [""] * len(header))[: len(header)]
