"""CSV with a row for each specimen: an image, then X1, Y1, X2, Y2 or name_x, name_y."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..dataset import Dataset
from ..spreadsheet import from_text, write_rows
from .source import Source, check_count, positive_scale
from .table import Table, fitted
from .target import relative

_NUMBERED = re.compile(r"([xy])[_. ]?(\d{1,6})", re.IGNORECASE)
_NAMED = re.compile(r"(.+)[_. -]([xy])", re.IGNORECASE | re.DOTALL)
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median|sd):?", re.IGNORECASE)
_IMAGE = ("image", "file", "filename", "imagepath", "path", "photo", "id", "name")
_BOX = ("boxleft", "boxtop", "boxright", "boxbottom")


def _coordinate(cell: str) -> tuple[str, str] | None:
    """The landmark and the axis that a heading names."""
    if match := _NUMBERED.fullmatch(cell):
        return str(int(match[2])), match[1].lower()
    match = _NAMED.fullmatch(from_text(cell))
    return (match[1], match[2].lower()) if match else None


def read(source: Source) -> None:
    table = Table(source, lambda cells: sum(_coordinate(cell) is not None for cell in cells) > 1)
    if table.rows is None:
        raise ValueError("it has no header such as image,X1,Y1,X2,Y2: add one")
    names, columns = _landmarks(table.header)
    source.names = None if names == [str(n + 1) for n in range(len(names))] else names
    keys = [re.sub(r"[\W_]", "", cell).lower() for cell in table.header]
    others = [index for index, cell in enumerate(table.header) if not _coordinate(cell)]
    image = next((keys.index(key) for key in _IMAGE if key in keys), others[0] if others else None)
    if image is None:
        raise ValueError("it has no column for the image's name: add one called image")
    for line, row in table.rows:
        with source.record(f"line {line}"):
            if _is_summary(source, row):
                source.skipped["rows of totals or means"] += 1
                continue
            cells = fitted(row, table.header)
            rest = {keys[index]: cells[index] for index in others if index != image}
            points = [_number(table, cells, column) for column in columns]
            _add(source, table, source.image(from_text(cells[image])), points, rest)


def _is_summary(source: Source, row: list[str]) -> bool:
    """A spreadsheet's line under the specimens, unless a photo has that name."""
    label = next(cell for cell in row if cell)
    return bool(_SUMMARY.fullmatch(label)) and not source.image(label).is_file()


def _number(table: Table, cells: list[str], column: int) -> float:
    try:
        return table.number(cells[column])
    except ValueError as error:
        raise ValueError(f"column {table.header[column]}: {error}") from None


def _landmarks(header: list[str]) -> tuple[list[str], list[int]]:
    places: dict[tuple[str, str], int] = {}
    for index, cell in enumerate(header):
        if (key := _coordinate(cell)) and places.setdefault(key, index) != index:
            raise ValueError(f"its header has {cell} twice")
    names = list(dict.fromkeys(name for name, _ in places))
    check_count(len(names))
    if all(name.isascii() and name.isdigit() for name in names):
        names.sort(key=int)
    if lone := [name for name in names if (name, "x") not in places or (name, "y") not in places]:
        raise ValueError(f"its header has only one of x and y for landmark {', '.join(lone)}")
    return names, [places[name, axis] for name in names for axis in "xy"]


def _add(
    source: Source, table: Table, image: Path, values: list[float], rest: dict[str, str]
) -> None:
    points = np.array(values).reshape(-1, 2)
    box = np.array([table.number(rest.get(key, "")) for key in _BOX]).reshape(2, 2)
    if source.options.y_up:
        points, box = source.flipped(points, image), np.sort(source.flipped(box, image), axis=0)
    name = from_text(rest.get("id") or rest.get("specimen") or "")
    yaw, scale = (table.number(rest.get(key, "")) for key in ("yaw", "scale"))
    fields = {
        "id": name or None,
        "scale": positive_scale(scale),
        "yaw": None if math.isnan(yaw) else yaw,
    }
    source.add(image, points, None if np.isnan(box).all() else box.ravel(), **fields)


def write(dataset: Dataset, path: Path) -> None:
    write_rows(path, _rows(dataset, path))


def coordinate_headings(names: tuple[str, ...]) -> list[str]:
    if all(name.isdigit() for name in names):
        return [f"{axis}{point + 1}" for point in range(len(names)) for axis in "XY"]
    return [f"{name}_{axis}" for name in names for axis in "xy"]


def _rows(dataset: Dataset, path: Path) -> Iterator[list[object]]:
    fields = [
        f
        for f in ("id", "scale", "yaw", "confidence")
        if any(getattr(s, f) is not None for s in dataset)
    ]
    boxed = any(sample.labelled_box is not None for sample in dataset)
    sides = ["box_left", "box_top", "box_right", "box_bottom"] * boxed
    yield ["image", *coordinate_headings(dataset.scheme.names), *fields, *sides]
    for sample in dataset:
        numbers = [
            values.astype(float).round(4).ravel().tolist() for values in (sample.points, sample.box)
        ]
        extras = [getattr(sample, field) for field in fields]
        yield [relative(sample.image_path, path), *numbers[0], *extras, *numbers[1] * boxed]
