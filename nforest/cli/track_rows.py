"""The rows of `nforest track`'s own table, from which its other outputs are made.

A row has the frame, seconds, id and confidence, x and y for each point, whether each point shows,
each point's likelihood, and last whether the decoder patched the frame up.
"""

import csv
from typing import TextIO

import numpy as np

from ..data.formats.csv import TRACK_HEADINGS, coordinate_headings, trust_headings
from ..data.spreadsheet import cells
from ..data.video import Frame
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..runtime.scheme import Scheme
from ..tracking import Tracked

ID, FIRST_POINT = 2, len(TRACK_HEADINGS)


def write_heading(table: TextIO, scheme: Scheme) -> None:
    headings = TRACK_HEADINGS + coordinate_headings(scheme) + trust_headings(scheme)
    csv.writer(table).writerow(cells([*headings, "patched"]))


def table_rows(frame: Frame, found: Tracked) -> list[str]:
    count = len(found.scheme)
    points = found.points.reshape(len(found), 2 * count)
    start = np.tile([frame.index, frame.seconds], (len(found), 1))
    marks = np.full(len(found), frame.patched)
    table = np.c_[
        start, found.ids, found.confidence, points, ~found.hidden, found.likelihood, marks
    ]
    return as_rows(table, count)


def as_rows(table: Array, count: int, decimals: int = 3) -> list[str]:
    """The text of an (N, 5 + 4 * count) table. `decimals` is for the coordinates."""
    line = "%d,%.3f,%d,%.3f" + f",%.{decimals}f" * 2 * count + ",%d" * count + ",%.3f" * count
    return [(f"{line},%d\r\n" % tuple(row)).replace("nan", "NaN") for row in table.tolist()]


def as_table(rows: list[str], count: int) -> Array:
    return np.array([row.split(",") for row in rows], float).reshape(-1, 5 + 4 * count)


def columns(table: Array) -> tuple[Array, Array, Array]:
    """Views of the (N, L, 2) points, and of the (N, L) flags and likelihoods."""
    count = (table.shape[1] - FIRST_POINT) // 4
    points, shows, trust = np.split(table[:, FIRST_POINT:-1], [2 * count, 3 * count], axis=1)
    return points.reshape(len(table), count, 2), shows, trust


def shapes_in(rows: list[str], scheme: Scheme) -> tuple[list[int], Landmarks]:
    """The ids and the shapes in one frame's rows, without those that are lost."""
    table = as_table(rows, len(scheme))
    table = table[np.isfinite(columns(table)[0]).any((1, 2)) | (table[:, 3] > 0)]
    points, shows, trust = columns(table)
    found = Landmarks(points, table[:, 3], trust * 0, shows, None, scheme, likelihood=trust)
    return table[:, ID].astype(int).tolist(), found
