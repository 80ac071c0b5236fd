"""Rows of a CSV file, whichever separator a spreadsheet gave it."""

import csv
import functools
import io
import re
from collections.abc import Callable, Iterator

from .source import Source
from .text import number

Row = tuple[int, list[str]]  # the line, and the cells
_TITLE_ROWS = 50
_PLAIN = re.compile(r"-?\d+(\.(\d{1,2}|\d{4,}))?", re.ASCII)
_PIXELS = re.compile(r"\s*(px|pixels?)$", re.IGNORECASE)
_SPACED = re.compile(r"(?<=\d)[\xa0\u202f\u2009'\u2019](?=\d{3}\b)")  # thousands
_GROUPED = re.compile(
    r"-?[1-9]\d{0,2}(?P<mark>[.,])\d{3}(?P<more>((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?)"
)
_DECIMAL = re.compile(r"-?\d*([.,])\d+")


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
        """A cell's value. The rest of the file shows whether 1.234 has a thousands mark."""
        if _PLAIN.fullmatch(cell):
            return float(cell)
        text = _SPACED.sub("", _PIXELS.sub("", cell))
        if grouped := _GROUPED.fullmatch(text):
            mark = grouped["mark"]
            if grouped["more"] or self._is_thousands_mark(mark, cell):
                text = text.replace(mark, "")
        return number(text, decimal_comma=True)

    def _is_thousands_mark(self, mark: str, cell: str) -> bool:
        thousands, decimals, hundreds = self._marks
        if mark in thousands and mark not in decimals:
            return True
        if mark == "," and self.separator != ";" and mark not in decimals:
            raise ValueError(
                f"{cell!r} could have a decimal comma or a thousands mark: use a point"
            )
        if mark not in decimals and (decimals or (hundreds and self.separator == ";")):
            raise ValueError(
                f"{cell!r} could have a thousands mark, since no other number has such decimals: "
                "save them all one way, with no thousands marks"
            )
        return False

    @functools.cached_property
    def _marks(self) -> tuple[set[str], set[str], bool]:
        """The marks that surely part thousands, and decimals; and whether whole numbers reach the
        hundreds but never the thousands."""
        thousands, decimals, digits = set(), set(), set()
        for cell in (cell for _, row in _rows(self._text, self.separator) for cell in row):
            grouped = _GROUPED.fullmatch(cell)
            if grouped and grouped["more"]:
                thousands.add(grouped["mark"])
            elif (decimal := _DECIMAL.fullmatch(cell)) and not (grouped and len(cell) < 7):
                decimals.add(decimal[1])  # 123.456 is no coordinate of over a hundred thousand
            elif cell.isdigit():
                digits.add(len(cell))
        return thousands, decimals, max(digits, default=0) == 3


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
