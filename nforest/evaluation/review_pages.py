"""A page for each tracked video, and one for a folder of them, with the worst video first."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from markupsafe import Markup
from PIL import Image

from .. import drawing
from ..data.file_names import with_ending
from ..data.video import Frame, Video
from ..runtime.atomic import write_text
from ..runtime.frames import as_complex, as_points
from ..runtime.records import Array
from ..runtime.result import Landmarks
from . import review
from .pages import picture_uri, render
from .review import KINDS, Moment, Summary, percent

_MARK = '<meta name="generator" content="nforest">'
_HEAD = 1 << 14  # bytes at the start of a page, which hold its mark and its figures
_SHOWN = 12  # videos that a folder's page shows in full. The rest have a row and a link
_MOMENTS, _SIDE, _WIDE = 6, 360, 640  # how many pictures; the size of those, and of the paths'
_NAMED, _COLUMNS = 40, 240  # the most rows of likelihood that are named, and columns of time
_RED = (255, 60, 60)
_TITLES = {
    "lost": "Lost",
    "swap": "Possible swap",
    "jump": "Jump",
    "doubt": "Low likelihood",
    "patched": "Patched frame",
}
# Likelihood from 0 to 1: warm under the cutoff and cool over it, so that trouble stands out
_SCALE = {
    0: (150, 20, 30),
    0.3: (226, 104, 60),
    0.55: (250, 205, 120),
    0.65: (226, 236, 240),
    1: (150, 196, 226),
}
_LEVELS = 20


def page_of(home: Path) -> Path:
    """The page that goes with a table, or with a drawn video that has no table."""
    return with_ending(home, ".summary.html")


def is_own(page: Path) -> bool:
    """Whether the file is there, and is a page that nforest wrote."""
    return page.is_file() and _MARK in _head(page)


def write_video_page(home: Path, summary: Summary, video: Video) -> Path:
    moments = [m for m in summary.moments if not any(m.frame in span for span in video.lost)]
    moments, first = moments[:_MOMENTS], next(iter(summary.path[:1, 0].astype(int).tolist()), 0)
    pictures: dict[int, dict[str, Any]] = {}
    paths = None
    wanted, kept = (
        {first, *(moment.frame for moment in moments)},
        {f.index: f for f in summary.kept},
    )
    for frame in itertools.chain(kept.values(), video.pictures(wanted - kept.keys())):
        paths = _paths(summary, frame) if frame.index == first else paths
        pictures |= {m.frame: _moment(m, summary, frame) for m in moments if m.frame == frame.index}
    figures = summary.figures() | {"name": summary.name, "strip": _strip(summary.flags > 0, 60)}
    shown = [kind for kind in KINDS if kind in ("lost", "jump") or figures[kind]]
    section = render(
        "video_section.html",
        video=figures,
        problems=[text.removeprefix(video.name) for text in video.problems()],
        strips={_TITLES[kind]: _strip(summary.marked(kind), _COLUMNS) for kind in shown},
        likelihood=_likelihood(summary),
        points=zip(summary.scheme.names, summary.means, summary.low, summary.jumps, strict=True),
        paths=paths or _paths(summary, None),
        moments=[pictures[m.frame] for m in moments if m.frame in pictures],
        **_TERMS,
    )
    page = render("video.html", video=figures, section=Markup(section), **_TERMS)
    return _write(page_of(home), page)


def write_folder_page(
    folder: Path, homes: Iterable[Path], failures: Mapping[Path, str] | None = None
) -> Path:
    """Gather the videos' own pages. `failures` says what went wrong with some of their jobs."""
    videos: list[dict[str, Any]] = []
    missing, failures = [], failures or {}
    for home in sorted(homes):
        page, place = page_of(home), Path(os.path.relpath(home, folder))
        if figures := _figures(page):
            name, link = place.with_name(figures["name"]), page_of(place).as_posix()
            where = {"name": name.as_posix(), "link": quote(os.fsencode(link)), "page": page}
            videos.append(figures | where | {"failure": failures.get(home)})
        else:
            missing.append((place.as_posix(), failures.get(home, "it has no summary")))
    videos.sort(key=_rank)
    for video in videos[:_SHOWN]:
        text = video["page"].read_text(encoding="utf-8")
        video["section"] = Markup(text.partition("<article>")[2].rpartition("</article>")[0])
    totals = {key: sum(video[key] for video in videos) for key in (*KINDS, "frames", "check")}
    page_text = render("folder.html", videos=videos, missing=missing, totals=totals, **_TERMS)
    return _write(Path(folder, "summary.html"), page_text)


def _rank(video: dict[str, Any]) -> tuple[float, float]:
    """By the share of frames to check. A swap may spoil all that follows, so it weighs more."""
    share = video["check"] / video["frames"] if video["frames"] else 1
    return -(share + 0.05 * np.log2(1 + video["swap"])), video["likelihood"] or 0


def _head(page: Path) -> str:
    with open(page, "rb") as file:
        return file.read(_HEAD).decode(errors="replace")


def _figures(page: Path) -> dict[str, Any] | None:
    with contextlib.suppress(OSError, ValueError):
        if stated := re.search("<meta name=\"figures\" content='([^']*)'>", _head(page)):
            return dict(json.loads(stated[1]))
    return None


def _write(page: Path, text: str) -> Path:
    if page.exists() and not is_own(page):
        raise FileExistsError(f"{page} is not nforest's, so no summary was written: rename it")
    write_text(page, text)
    return page


def _strip(marked: Array, most: int) -> str:
    """An SVG path with a bar for each run of columns of time in which some frame is marked."""
    count = min(len(marked), most)
    if not count:
        return ""
    columns = np.logical_or.reduceat(marked, np.arange(count) * len(marked) // count)
    edges = np.flatnonzero(np.diff(columns, prepend=False, append=False)).reshape(-1, 2)
    return "".join(f"M{start:.4g} .5H{stop:.4g}" for start, stop in edges * 100 / count)


def _likelihood(summary: Summary) -> dict[str, Any] | None:
    """A row of colours for each point, and names for as many rows as there is room for."""
    if not summary.ids:
        return None
    values, names = summary.likelihood, summary.scheme.names
    levels = np.where(np.isnan(values), _LEVELS + 1, np.nan_to_num(values) * _LEVELS + 0.5)
    steps = np.linspace(0, 1, _LEVELS + 1)
    colours = [np.interp(steps, list(_SCALE), part) for part in np.array([*_SCALE.values()]).T]
    picture = Image.fromarray(levels.astype(np.uint8))
    picture.putpalette([*np.transpose(colours).astype(int).ravel().tolist(), 110, 116, 124])
    step = 1 if len(names) <= _NAMED else -(-2 * len(names) // _NAMED)
    paints = drawing.landmark_colours(len(names))
    rows = [(names[row], _css(paints[row])) for row in range(0, len(names), step)]
    return {"uri": picture_uri(picture, "png"), "rows": rows, "height": len(names) / step}


def _paths(summary: Summary, frame: Frame | None) -> dict[str, Any] | None:
    """Each id's centre over a frame. A line breaks where the id was lost, or went far unseen."""
    if not len(summary.path):
        return None
    size, uri = summary.path[:, 2:].max(0) * 1.1 + 1, None
    if frame:
        size = np.array(frame.pixels.shape[1::-1], float)
        grey = Image.fromarray(drawing.to_colour(frame.pixels)).convert("L")
        grey.thumbnail((_WIDE, _WIDE))
        uri = picture_uri(grey.point(lambda level: 20 + level // 2))
    box = size * (frame.aspect if frame else 1, 1)
    box *= 1000 / box.max()
    tracks = []
    for track in np.unique(summary.path[:, 1]):
        rows = summary.path[summary.path[:, 1] == track]
        places = ((rows[:, 2:] + 0.5) * box / size).round().astype(int)
        joined = np.diff(rows[:, 0], prepend=-np.inf) == summary.path_step
        joined[1:] &= (abs(np.diff(as_complex(places))) < 60) | (summary.path_step == 1)
        steps = zip(places.tolist(), joined.tolist(), strict=True)
        line = "".join(f"L{x} {y}" if join else f"M{x} {y}h0" for (x, y), join in steps)
        colour = _css(drawing.track_colour(int(track)))
        tracks.append({"id": int(track), "line": line, "colour": colour})
    return {"uri": uri, "box": box.round().astype(int).tolist(), "tracks": tracks}


def _moment(moment: Moment, summary: Summary, frame: Frame) -> dict[str, Any]:
    """The frame's specimens close up, with every point, or else the whole frame."""
    size, ids = len(summary.scheme), moment.rows[:, 2].astype(int).tolist()
    points = moment.rows[:, 4 : 4 + 2 * size].reshape(-1, size, 2)
    starts, ends = as_points(moment.moves.T.copy())
    whole = np.array([0, 0, *frame.pixels.shape[1::-1]], float)
    view = drawing.view_of(*np.clip([*points], 0, whole[2:]), starts) if ids else whole
    picture, (points, starts, ends) = drawing.thumbnail(
        frame.pixels, view, _SIDE, points, starts, ends
    )
    drawing.lines(picture, as_complex(starts[:20]), as_complex(ends[:20]), _RED, 1)
    found = Landmarks(points, moment.rows[:, 3], 0 * points[..., 0], None, None, summary.scheme)
    minutes, seconds = divmod(round(frame.seconds, 1), 60)
    notes = {
        "lost": f"for {moment.severity:,} frame{'s' * (moment.severity != 1)}",
        "swap": "an id takes another's place" if moment.severity > 1 else "the bodies overlap",
        "jump": f"by {moment.severity:.1f} body lengths, along the red",
        "doubt": f"a mean of {1 - moment.severity:.2f}",
        "patched": f"the first of {moment.severity:,}",
    }
    mild = moment.kind == "doubt" and moment.severity <= 1 - review.DOUBT
    return {
        "uri": picture_uri(drawing.draw(picture, found, None, labels=ids)),
        "title": "Lowest likelihood" if mild else _TITLES[moment.kind],
        "note": notes[moment.kind],
        "when": f"frame {frame.index}, at {minutes:.0f}:{seconds:04.1f}",
    }


def _css(colour: Any) -> str:
    return "#" + bytes(map(int, colour)).hex()


_TERMS = {
    "percent": percent,
    "review": review,
    "cutoff": drawing.CUTOFF,
    "scale": ", ".join(f"{_css(colour)} {100 * level:g}%" for level, colour in _SCALE.items()),
}
