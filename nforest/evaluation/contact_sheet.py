"""One picture of many labelled specimens, on which a flipped axis or a swap shows at a glance."""

import numpy as np

from .. import drawing
from ..data.dataset import Dataset, Sample
from ..runtime.frames import as_complex
from ..runtime.records import Array

_SIDE, _COLUMNS, _TILES = 480, 4, 12
_LETTERS, _CAPTION = 13, 20  # heights in pixels
_RED, _GREY, _WHITE = (190, 30, 30), (30, 30, 30), (255, 255, 255)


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
    view = drawing.view_of(np.clip(sample.points, -0.25 * size, 1.25 * size))
    picture, (points,) = drawing.thumbnail(image, view, _SIDE, sample.points)
    places, paints = as_complex(points), drawing.landmark_colours(len(points))
    radius = 3.5 if len(points) <= 100 else 2
    for ring in (False, True):
        shown = sample.labelled & (sample.hidden == ring)
        drawing.dots(picture, places[shown], radius, paints[shown], ring * (radius - 1.5), rim=True)
    letters = _LETTERS - 2 * (len(points) > 30)
    drawing.write_names(picture, places, dataset.scheme.names, paints, radius, letters)
    tile = np.full((_CAPTION + _SIDE, _SIDE + 2, 3), _RED if suspect else _GREY, np.uint8)
    tile[_CAPTION:, 1:-1] = picture
    title = " ".join(filter(None, [_title(sample)[-45:], sample.individual]))
    drawing.caption(tile, title, 6, _CAPTION - 2, _WHITE, _LETTERS)
    return tile


def _title(sample: Sample) -> str:
    """Each video of a DeepLabCut project has a folder, and their frames share names."""
    path = sample.image_path
    return f"{path.parent.name}/{path.name}" if sample.video == path.parent else path.name
