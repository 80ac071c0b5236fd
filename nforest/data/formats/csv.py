"""CSV with a row for each specimen: an image, then X1, Y1, X2, Y2 or name_x, name_y."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.records import Array
from ...runtime.scheme import Scheme
from ..dataset import Dataset
from ..frame_names import FrameName
from ..images import SUFFIXES
from ..naming import are_numbers
from ..spreadsheet import from_text, write_rows
from .columns import Columns, is_header
from .source import Source
from .table import Row, Table, fitted
from .target import filled_fields, relative_to
from .text import flagged, optional, positive_scale

TRACK_HEADINGS = ["frame", "seconds", "id", "confidence"]  # the first of `nforest track`
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median|sd):?", re.IGNORECASE)
_PIXELS = re.compile(r"[(\[]?(px|pixels?)[)\]]?", re.IGNORECASE)
_IMAGE = ("image", "file", "filename", "imagepath", "path", "photo", "id", "name")
_SIZES = [(f"{of}height", f"{of}width") for of in ("image", "img", "photo")]
_FIELDS = ("id", "specimen", "scale", "yaw", "confidence", "individual", "comment")
_WORDS = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}
_PROBED = 20  # rows that show which column holds the photos


def read(source: Source) -> None:
    table = Table(source, is_header)
    if table.rows is None:
        raise ValueError("it has no header such as image,X1,Y1,X2,Y2: add one")
    reader = _Reader(source, table, list(table.rows))
    for line, row in reader.rows:
        with source.record(f"line {line}"):
            reader.add(fitted(row, table.header))


class _Reader:
    def __init__(self, source: Source, table: Table, rows: list[Row]) -> None:
        self.source, self.table = source, table
        self.columns = Columns(table.header, source.options.boxes_only)
        self.rows = [row for row in rows if not self._is_aside(row[1])]
        self.image, self.video = self._image_column(), ""
        if self._is_tracked():
            self.image, self.video = 0, source.own_video()
            self.several = len(set(self._cells(TRACK_HEADINGS.index("id")))) > 1
            source.note_predictions()
        others = [column for column in self.columns.others if column != self.image]
        self.rest = {self.columns.keys[column]: column for column in others}
        self.used_flags = self._used_flags()
        source.name_landmarks(self.columns.names)
        known = {*_FIELDS, *(key for size in _SIZES for key in size), "", "split"}
        known |= {"patched"} if self.video else set()
        for column in others:
            if self.columns.keys[column] not in known and any(self._cells(column)):
                source.unread[f"the column {table.header[column]}"] = None

    def _is_aside(self, row: list[str]) -> bool:
        """What people put between and under the specimens, unless a photo has that name."""
        label = next(cell for cell in row if cell)
        units = [row[column] for column in self.columns.points if column < len(row)]
        if row == self.table.header:
            self.source.skipped["repeated headers"] += 1
        elif _SUMMARY.fullmatch(label) and not self.source.find(label):
            self.source.skipped["rows of totals or means"] += 1
        elif len(row) == 1 and not _is_file_name(label) and not self.source.find(label):
            self.source.skipped["lines of text"] += 1
        elif units and all(map(_PIXELS.fullmatch, units)):
            self.source.skipped["rows of units"] += 1
        else:
            return False
        return True

    def _cells(self, column: int, most: int | None = None) -> list[str]:
        return [row[column] for _, row in self.rows[:most] if column < len(row)]

    def _image_column(self) -> int:
        """The one that holds file names, or else the names of photos that exist."""
        if not self.columns.others:
            raise ValueError("it has no column for the image's name: add one called image")
        return max(self.columns.others, key=self._likeness)

    def _is_tracked(self) -> bool:
        """Whether it is a table of a video's frames, and nobody has named photos in it since."""
        if self.columns.keys[: len(TRACK_HEADINGS)] != TRACK_HEADINGS:
            return False
        names = self._cells(self.image, _PROBED)
        return not any(_is_file_name(name) or self.source.find(name) for name in names)

    def _likeness(self, column: int) -> tuple[Any, ...]:
        names, key = [from_text(c) for c in self._cells(column, _PROBED)], self.columns.keys[column]
        suffixed = sum(map(_is_file_name, names))
        found = sum(self.source.find(name) is not None for name in names)
        rank = -_IMAGE.index(key) if key in _IMAGE else -len(_IMAGE)
        is_mask = bool(re.search("mask|thumb|overlay|label|seg", key))
        exists = bool(key or suffixed) and 2 * found > len(names)  # a row's index may be a stem too
        return 2 * suffixed > len(names), not is_mask, exists, rank, bool(key)

    def _used_flags(self) -> set[float]:
        """The values in the visibility columns. None, if those turn out to hold something else."""
        columns = [column for column in self.columns.flags if column is not None]
        try:
            used = {self._flag(cell) for cell in {c for n in columns for c in self._cells(n)}}
        except ValueError:
            used = {math.inf}
        used = {value for value in used if not math.isnan(value)}
        if used <= {0, 1, 2} or all(0 <= value <= 1 for value in used):
            return used
        names = ", ".join(self.table.header[column] for column in columns[:3])
        self.source.notes.append(f"columns such as {names} are not read: they do not hold flags")
        self.source.unread[f"columns such as {names}"] = None
        return set()

    def _flag(self, cell: str) -> float:
        return _WORDS[cell.lower()] if cell.lower() in _WORDS else self.table.number(cell)

    def add(self, cells: list[str]) -> None:
        source, rest = self.source, {key: cells[column] for key, column in self.rest.items()}
        size = next(([rest[k] for k in keys] for keys in _SIZES if set(keys) <= set(rest)), ())
        written = np.reshape(self._numbers(cells, self.columns.points), (-1, 2))
        if not cells[self.image] and self.columns.names and np.isnan(written).all():
            source.skipped["rows with no photo and no point"] += 1
            return
        name = from_text(cells[self.image])
        if self.video:
            name, track = str(FrameName(self.video, int(name))), rest.pop("id")
            rest["individual"] = track_name(track) if self.several else ""
        image = source.image(name, size=size)
        if self.video:
            source.covers(image, rest["individual"])
        source.put_in_split(image, rest.get("split", ""))
        written, visible = self._with_flags(written, cells)
        points, box = written, self._box(cells)
        if source.options.y_up:
            points = source.flipped(written, image)
            box = None if box is None else np.sort(source.flipped(box, image), axis=0)
        corners = None if box is None else box.ravel()
        if self.columns.names:
            fields: dict[str, Any] = self._fields(rest) | {"likelihood": self._likelihood(cells)}
            source.add(image, points, corners, written, visible=visible, **fields)
        elif corners is None:
            source.add_background(image)
        else:
            roll = optional(self.table.number(rest.get("roll", "")))
            source.add_region(image, corners, "boxes without points", roll=roll)

    def _numbers(self, cells: list[str], columns: list[int]) -> list[float]:
        values = []
        for column in columns:
            try:
                values.append(self.table.number(cells[column]))
            except ValueError as error:
                raise ValueError(f"column {self.table.header[column]}: {error}") from None
        return values

    def _box(self, cells: list[str]) -> Array | None:
        box = self.columns.box
        values = self._numbers(cells, box.columns) if box else []
        return box.corners(values) if box and not np.isnan(values).all() else None

    def _with_flags(self, points: Array, cells: list[str]) -> tuple[Array, Array | None]:
        """With a 2 in the file they are COCO's flags, and otherwise yes and no."""
        if not self.used_flags:
            return points, None
        flags = np.array(
            [np.nan if n is None else self._flag(cells[n]) for n in self.columns.flags]
        )
        if 2 in self.used_flags and not any(self.columns.inverted):
            return flagged(points, flags, self.used_flags, self.source.options.unlabelled_hidden)
        flags = np.minimum(flags, 1).round()
        visible = np.where(self.columns.inverted, 1 - flags, flags)
        placeholder = (visible == 0) & (points == 0).all(1)
        return np.where(placeholder[:, None], np.nan, points), visible

    def _likelihood(self, cells: list[str]) -> Array | None:
        columns = [column for column in self.columns.likelihoods if column is not None]
        with contextlib.suppress(ValueError):  # a lab's own columns may hold words
            if len(columns) == len(self.columns.names):
                values = np.array(self._numbers(cells, columns))
                return values if np.isfinite(values).any() else None
        if columns:
            self.source.unread["the columns of likelihoods"] = None
        return None

    def _fields(self, rest: dict[str, str]) -> dict[str, Any]:
        texts = {key: from_text(rest.get(key, "")) or None for key in _FIELDS}
        confidence = None
        with contextlib.suppress(ValueError):  # a lab's own column may say "high"
            confidence = optional(self.table.number(rest.get("confidence", "")))
        return {
            "id": texts["id"] or texts["specimen"],
            "scale": positive_scale(self.table.number(rest.get("scale", ""))),
            "yaw": optional(self.table.number(rest.get("yaw", ""))),
            "confidence": confidence,
            "individual": texts["individual"],
            "comment": texts["comment"],
        }


def _is_file_name(text: str) -> bool:
    return os.path.splitext(text)[1].lower() in SUFFIXES


def track_name(track: int | str) -> str:
    return f"track_{track}"


def write(dataset: Dataset, path: Path) -> None:
    write_rows(path, _rows(dataset, path))


def coordinate_headings(scheme: Scheme) -> list[str]:
    return _headings(scheme, "x", "y")


def trust_headings(scheme: Scheme) -> list[str]:
    """Whether each landmark shows, and then each one's likelihood."""
    return _headings(scheme, "v") + _headings(scheme, "likelihood")


def _headings(scheme: Scheme, *parts: str) -> list[str]:
    """Numbered landmarks keep a table's own numbers, and otherwise count from 1."""
    names = scheme.names
    if not are_numbers(names):
        return [f"{name}_{part}" for name in names for part in parts]
    numbers = [int(name) for name in names]
    own = scheme.from_one or (not scheme.name.endswith("-subset") and 0 not in numbers)
    shown = numbers if own else range(1, len(names) + 1)
    return [f"{part.capitalize()}{number}" for number in shown for part in parts]


def _rows(dataset: Dataset, path: Path) -> Iterator[list[object]]:
    filled, relative = filled_fields(dataset), relative_to(path)
    first = [field for field in ("id", "scale", "yaw", "confidence") if field in filled]
    last = [field for field in ("individual", "comment") if field in filled]
    sides = ["box_left", "box_top", "box_right", "box_bottom"] * ("labelled_box" in filled)
    told = "hidden" in filled or {"visible", "confidence"} <= filled
    scored, unknown = "likelihood" in filled, np.full(len(dataset.scheme), np.nan)
    flags = trust_headings(dataset.scheme) if scored else _headings(dataset.scheme, "v") * told
    split = ["split"] * bool(dataset.splits)
    yield ["image", *coordinate_headings(dataset.scheme), *first, *sides, *last, *flags, *split]
    for sample in dataset:
        likelihood = unknown if sample.likelihood is None else sample.likelihood
        visible = np.sign(likelihood) if sample.visible is None else sample.visible
        yield [
            relative(sample.image_path),
            *_rounded(sample.points),
            *(getattr(sample, field) for field in first),
            *(_rounded(sample.box) if sides else ()),
            *(getattr(sample, field) for field in last),
            *(_rounded(visible) if flags else ()),
            *(_rounded(likelihood) if scored else ()),
            *(dataset.split_of(sample.image_path) for _ in split),
        ]


def _rounded(values: Array) -> list[float]:
    return list(values.astype(float).round(4).ravel().tolist())
