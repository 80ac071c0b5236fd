"""One picture of many labelled specimens, on which a flipped axis or a swap shows at a glance."""

import colorsys
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..data.dataset import Dataset, Sample
from ..data.file_names import printable
from ..drawing import dots, thumbnail, view_of
from ..runtime.frames import as_complex
from ..runtime.records import Array

_SIDE, _COLUMNS, _TILES = 480, 4, 12
_LETTERS, _CAPTION = 13, 20  # heights in pixels
_NAMED = 100  # landmarks. Of more, only some are named
_RED, _GREY = (190, 30, 30), (30, 30, 30)
_FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
# Where a name may stand from its point: all round it, and farther out where those are taken
_PLACES = np.outer([1, 12, 26, 44, 66], np.exp(2j * np.pi * np.arange(16) / 16))


def contact_sheet(dataset: Dataset, suspects: list[int]) -> Array | None:
    """Suspects come first, under red; the rest are spread through the set. None if none opens."""
    spread = np.linspace(0, len(dataset) - 1, 4 * _TILES).round().astype(int).reshape(-1, 4).T
    tiles: list[Array] = []
    for row in dict.fromkeys([*suspects[: _TILES // 2], *spread.ravel().tolist()]):
        if (
            len(tiles) < _TILES
            and (tile := _tile(dataset, dataset[row], row in suspects)) is not None
        ):
            tiles.append(tile)
    if not tiles:
        return None
    columns = min(_COLUMNS, len(tiles))
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[i : i + columns]) for i in range(0, len(tiles), columns)])


def _tile(dataset: Dataset, sample: Sample, suspect: bool) -> Array | None:
    """The specimen, close up. A landmark has one colour in every tile, and is a ring if hidden."""
    try:
        image = sample.read_image()
    except (OSError, ValueError, ModuleNotFoundError):
        return None  # the findings list it
    size = np.array(image.shape[1::-1])
    view = view_of(np.clip(sample.points, -0.25 * size, 1.25 * size))
    picture, (points,) = thumbnail(image, view, _SIDE, sample.points)
    shown = np.flatnonzero((abs(points - _SIDE / 2) < _SIDE / 2).all(1))
    for index in shown.tolist():
        hidden = sample.visible is not None and sample.visible[index] == 0
        _dot(picture, points[index], _colour(index), 3 if len(points) <= _NAMED else 1.5, hidden)
    tile = Image.new("RGB", (_SIDE + 2, _CAPTION + _SIDE), _RED if suspect else _GREY)
    tile.paste(_with_names(picture, points, shown, dataset.scheme.names), (1, _CAPTION))
    caption = " ".join(filter(None, [_title(sample)[-45:], sample.individual]))
    ImageDraw.Draw(tile).text((6, 2), _line(caption), font=ImageFont.truetype(_FONT, _LETTERS))
    return np.array(tile)


def _title(sample: Sample) -> str:
    """Each video of a DeepLabCut project has a folder, and their frames share names."""
    path = sample.image_path
    return f"{path.parent.name}/{path.name}" if sample.video == path.parent else path.name


def _colour(index: int) -> tuple[int, ...]:
    """Neighbours in the list are far apart in hue."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(index * 0.382 % 1, 0.5, 1))


def _dot(picture: Array, point: Array, colour: tuple[int, ...], radius: float, ring: bool) -> None:
    """A black rim sets it off from any photo."""
    for paint, rim in ((0, 0, 0), 1), (colour, 0):
        dots(picture, as_complex(point[None]), radius + rim + 0.5, paint, ring * (radius - 1))


def _with_names(picture: Array, points: Array, shown: Array, names: tuple[str, ...]) -> Image.Image:
    """Each name goes where it covers no point and no other name, as near to its own as it can."""
    canvas, places = Image.fromarray(picture), as_complex(points)
    pen, font = ImageDraw.Draw(canvas), ImageFont.truetype(_FONT, _LETTERS - 2 * (len(names) > 30))
    taken = [(place, 3 + 3j) for place in places[shown]]  # each has a centre, and half its sides
    for index in shown[shown % -(-len(names) // _NAMED) == 0].tolist():
        text, point = _line(names[index][:20]), places[index]
        half = complex(font.getlength(text) / 2 + 2, font.size / 2 + 1)
        centre = _free_place(point, half, point - places[shown].mean(), np.array(taken))
        taken.append((centre, half))
        away = point - centre
        edge = centre + complex(
            *np.clip([away.real, away.imag], [-half.real, -half.imag], [half.real, half.imag])
        )
        pen.line([point.real, point.imag, edge.real, edge.imag], _colour(index))
        outlined: dict[str, Any] = {"stroke_width": 2, "stroke_fill": "black"}
        pen.text((centre.real, centre.imag), text, _colour(index), font, "mm", **outlined)
    return canvas


def _free_place(point: complex, half: complex, outwards: complex, taken: Array) -> complex:
    headings = _PLACES[0]
    clear = 1 / np.maximum(
        abs(headings.real) / (half.real + 4), abs(headings.imag) / (half.imag + 4)
    )
    centres = (point + _PLACES + clear * headings).ravel()
    gaps, reach = centres[:, None] - taken[:, 0], taken[:, 1] + half
    covered = ((abs(gaps.real) < reach.real) & (abs(gaps.imag) < reach.imag)).sum(1)
    middle = centres - _SIDE / 2 * (1 + 1j)
    cut = np.maximum(abs(middle.real) + half.real, abs(middle.imag) + half.imag) > _SIDE / 2
    detour = abs(_PLACES) - 4 * (headings * np.conj(outwards)).real / (abs(outwards) + 1)
    return complex(centres[np.argmin(1000 * (covered + 3 * cut) + detour.ravel())])


def _line(text: str) -> str:
    return " ".join(printable(text).split())
