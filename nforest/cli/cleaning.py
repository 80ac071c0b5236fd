"""What labs do next to a table of tracks: a cutoff, filled gaps, a median filter and millimetres.

Frames pass through one at a time, so memory does not grow with the video. A gap may be of any
length, so to fill gaps the frames wait in a scratch file, which is read backwards twice.
"""

import contextlib
import itertools
import math
import os
import pickle
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..runtime.records import Array
from .journal import Entry
from .options import positive, probability
from .track_rows import FIRST_POINT, ID, as_rows, as_table, columns

OPTIONS = ("min_likelihood", "fill", "median", "pixels_per_mm")
_FILLED = 0.001  # the least likelihood of a filled point: one with 0 is hidden, and SLEAP skips it


def add_cleaning(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("cleaning the table, in this order")
    group.add_argument(
        "--min-likelihood", type=probability, metavar="P", help="empty the points under this"
    )
    group.add_argument(
        "--fill", type=_gap, metavar="FRAMES", help="fill gaps up to this long, or 'all' gaps"
    )
    group.add_argument(
        "--median", type=_window, metavar="FRAMES", help="take the median over this odd number"
    )
    group.add_argument(
        "--pixels-per-mm", type=positive, metavar="N", help="write x and y in millimetres"
    )


def _gap(text: str) -> int | str:
    if text != "all" and not text.isdecimal():
        raise ArgumentTypeError("use a whole number of frames, or all")
    return text if text == "all" else int(text)


def _window(text: str) -> int:
    if not (text.isdecimal() and int(text) % 2 and int(text) < 1000):
        raise ArgumentTypeError("use an odd number of frames under 1,000, such as 5")
    return int(text)


class _Frame(NamedTuple):
    number: int
    seconds: float
    patched: bool
    table: Array  # its rows, as numbers


@dataclass(frozen=True)
class Cleaning:
    """For a table of `count` landmarks. The fields after `aspect` are the options of that name."""

    count: int
    scratch: Path | None  # a folder with room for the table; by default, the system's
    aspect: float  # a pixel's width over its height
    min_likelihood: float | None
    fill: int | str | None
    median: int | None
    pixels_per_mm: float | None

    @classmethod
    def of(
        cls, options: Namespace, count: int, output: str | None, aspect: float
    ) -> "Cleaning | None":
        """None if the table is to stay raw."""
        asked = [getattr(options, name) for name in OPTIONS]
        scratch = Path(output).parent if output else None
        return cls(count, scratch, aspect, *asked) if any(asked) else None

    def __call__(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Entries have a `frame`, its `seconds` and its `rows`. Frames come in order."""
        frames = _with_missing(map(self._cut, entries))
        if self.fill:
            longest = math.inf if isinstance(self.fill, str) else self.fill
            frames = _filled(frames, longest, self.scratch)
        if self.median:
            frames = _medians(frames, self.median)
        for frame in frames:
            table = frame.table.copy()
            if self.pixels_per_mm:
                columns(table)[0][:] *= np.array([self.aspect, 1]) / self.pixels_per_mm
            rows = as_rows(table, self.count, 6 if self.pixels_per_mm else 3)
            yield {"frame": frame.number, "rows": rows}

    def _cut(self, entry: Entry) -> _Frame:
        table = as_table(entry["rows"], self.count)
        points, shows, trust = columns(table)
        doubtful = trust < (self.min_likelihood or 0)
        points[doubtful], shows[doubtful] = np.nan, 0
        return _Frame(entry["frame"], entry["seconds"], entry.get("patched", False), table)


def _with_missing(frames: Iterable[_Frame]) -> Iterator[_Frame]:
    """A frame that was not decoded has no rows, and a time between those of its neighbours."""
    number, seconds = 0, 0.0
    start = 0
    for frame in frames:
        for missing in range(start, frame.number):
            when = np.interp(missing, [number, frame.number], [seconds, frame.seconds])
            yield _Frame(missing, float(when), False, frame.table[:0])
        yield frame
        number, seconds, start = frame.number, frame.seconds, frame.number + 1


def _by_id(table: Array) -> dict[int, Array]:
    """A (1, columns) view of each row."""
    return {int(row[0, ID]): row for row in table[:, None]}


class _Stack:
    """Values in a scratch file. They come back last first, and give back their room."""

    def __init__(self, folder: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.close = self._file.close

    def push(self, value: Any) -> None:
        data = pickle.dumps(value)
        self._file.write(data + len(data).to_bytes(8))

    def __iter__(self) -> Iterator[Any]:
        end = kept = self._file.seek(0, os.SEEK_END)
        while end:
            self._file.seek(end - 8)
            size = int.from_bytes(self._file.read(8))
            end = self._file.seek(end - 8 - size)
            yield pickle.loads(self._file.read(size))
            if kept - end > 1 << 24:
                kept = self._file.truncate(end)


class _Nearest:
    """As one track's rows go by: for each point, the frame, x and y at which it was last known.

    Until then the frame is `edge`, just beyond the track, and x and y are NaN.
    """

    def __init__(self, count: int, edge: int) -> None:
        self.places = np.tile([edge, np.nan, np.nan], (count, 1))

    def see(self, number: int, points: Array) -> Array:
        """Returns the places of the points that this frame lacks."""
        known = np.isfinite(points[:, 0])
        self.places[known, 0], self.places[known, 1:] = number, points[known]
        return np.asarray(self.places[~known])


def _filled(frames: Iterable[_Frame], longest: float, scratch: Path | None) -> Iterator[_Frame]:
    """A gap is bridged by a straight line. One at an end takes the nearest point.

    A track lasts from its first row to its last, and a video's only track lasts throughout.
    """
    with contextlib.closing(_Stack(scratch)) as stored, contextlib.closing(_Stack(scratch)) as back:
        spans: dict[int, range] = {}
        for frame in frames:
            stored.push(frame)
            for track in _by_id(frame.table):
                spans[track] = range(
                    spans[track][0] if track in spans else frame.number, frame.number + 1
                )
        if len(spans) == 1:
            spans = dict.fromkeys(spans, range(frame.number + 1))
        for looked_ahead in _with_next_places(stored, spans):
            back.push(looked_ahead)
        earlier: dict[int, _Nearest] = {}
        for frame, had, later in back:
            rows = _by_id(frame.table)
            for track, row in rows.items():
                points, shows, trust = (part[0] for part in columns(row))
                if track not in earlier:
                    earlier[track] = _Nearest(len(points), frame.number - 1)
                empty, before = np.isnan(points[:, 0]), earlier[track].see(frame.number, points)
                if empty.any():
                    points[empty] = _between(before, later[track], frame.number, longest)
                    filled = empty & np.isfinite(points[:, 0])
                    shows[filled], trust[filled] = 1, np.maximum(trust[filled], _FILLED)
            earlier = {track: earlier[track] for track in rows}
            has_points = np.isfinite(columns(frame.table)[0]).any((1, 2))
            yield frame._replace(table=frame.table[has_points | np.isin(list(rows), had)])


def _with_next_places(
    backwards: Iterable[_Frame], spans: dict[int, range]
) -> Iterator[tuple[_Frame, list[int], dict[int, Array]]]:
    """Each frame with a row for every track that lasts, the ids that had one, and by id where
    each empty point is next known."""
    waiting = sorted(spans, key=lambda track: spans[track].stop)
    nearest: dict[int, _Nearest] = {}
    for frame in backwards:
        rows, width = _by_id(frame.table), frame.table.shape[1]
        count = (width - FIRST_POINT) // 4
        while waiting and frame.number in spans[waiting[-1]]:
            nearest[waiting.pop()] = _Nearest(count, frame.number + 1)
        nearest = {t: nearest[t] for t in sorted(nearest) if frame.number in spans[t]}
        table = np.zeros((len(nearest), width))
        table[:, :3] = np.reshape([(frame.number, frame.seconds, t) for t in nearest], (-1, 3))
        table[:, -1], columns(table)[0][:] = frame.patched, np.nan
        later = {}
        for track, row in _by_id(table).items():
            row[:] = rows.get(track, row)
            later[track] = nearest[track].see(frame.number, columns(row)[0][0])
        yield frame._replace(table=table), list(rows), later


def _between(before: Array, after: Array, number: int, longest: float) -> Array:
    """(N, 2) points at this frame, from the (N, 3) frames, x and y on each side of their gaps."""
    distance = after[:, :1] - before[:, :1]
    first = np.where(np.isnan(before), after, before)[:, 1:]
    last = np.where(np.isnan(after), before, after)[:, 1:]
    line = first + (last - first) * (number - before[:, :1]) / distance
    return np.where(distance - 1 <= longest, line, np.nan)


def _medians(frames: Iterable[_Frame], size: int) -> Iterator[_Frame]:
    """Of each point's known places in a window that is centred on its frame. Gaps stay empty."""
    half, nothing = size // 2, (None, dict[int, Array]())
    window = deque[tuple[_Frame | None, dict[int, Array]]]([nothing] * size, size)
    points_by_id = (
        (frame, dict(zip(_by_id(frame.table), columns(frame.table)[0], strict=True)))
        for frame in frames
    )
    for newest in itertools.chain(points_by_id, [nothing] * half):
        window.append(newest)
        frame, tracks = window[half]
        if frame is None:
            continue
        table = frame.table.copy()
        for track, points in zip(tracks, columns(table)[0], strict=True):
            ranked = np.sort([near[track] for _, near in window if track in near], axis=0)
            known = np.isfinite(ranked).sum(0)  # NaN is sorted last; nanmedian is far slower
            middle = np.take_along_axis(ranked, np.stack([(known - 1) // 2, known // 2]), 0)
            np.copyto(points, middle.mean(0), where=np.isfinite(points))
        yield frame._replace(table=table)
