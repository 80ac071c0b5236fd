"""Where a video's picture has changed, which is where something new may be."""

import math

import numpy as np

from ..runtime.records import Array

_MOST, _LEAST_GAP = 160, 8  # the pixels that a glimpse has each way, and the gap between them
_NOTICED = 0.08  # of a frame's range of greys
_HAIR = 0.2  # of a shape's width: how far beside it a change is its own, and thrice that above
_APART = 8  # columns of a glimpse: changes that are further apart get windows of their own
Window = tuple[int, int, int, int]  # left, top, right and bottom, which may pass the frame's edge


def _gap(pixels: Array) -> int:
    return max(_LEAST_GAP, math.ceil(max(pixels.shape[:2]) / _MOST))


def glimpse(pixels: Array) -> Array:
    """A few of a frame's pixels, from its green if it has colour."""
    gap = _gap(pixels)
    return pixels[::gap, ::gap, int(pixels.shape[2] > 2)].astype(float)


def changes(before: Array, now: Array, pixels: Array, known: list[Array]) -> list[Window]:
    """Windows of a frame, round all that differs between two glimpses but for the `known` shapes
    and their hair."""
    gap = _gap(pixels)
    if before.shape != now.shape:
        return [(0, 0, pixels.shape[1], pixels.shape[0])]
    differs = (abs(now - before) > _NOTICED * np.ptp(now)).view(np.uint8)
    for points in known:
        (x0, y0), (x1, y1) = points.min(0).tolist(), points.max(0).tolist()
        margin = _HAIR * (x1 - x0)
        edges = x0 - margin, y0 - 3 * margin, x1 + margin, y1 + margin
        left, top, right, bottom = (max(math.ceil(edge / gap), 0) for edge in edges)
        differs[top:bottom, left:right] = 0
    pairs = differs[1:] + differs[:-1]
    columns, rows = (pairs[:, 1:] + pairs[:, :-1] >= 3).T.nonzero()  # so not noise
    if not len(rows):
        return []
    cuts = np.flatnonzero(np.diff(columns) > _APART) + 1
    return [
        _round(*run, gap) for run in zip(np.split(columns, cuts), np.split(rows, cuts), strict=True)
    ]


def _round(columns: Array, rows: Array, gap: int) -> Window:
    """With room for the rest of a head, of which only a part may differ from what was there."""
    left, top, right, bottom = map(int, (columns[0], rows.min(), columns[-1] + 2, rows.max() + 2))
    room = 2 + max(right - left, bottom - top) // 8
    corner = gap * max(left - room, 0), gap * max(top - room, 0)
    return *corner, gap * (right + room), gap * (bottom + room)
