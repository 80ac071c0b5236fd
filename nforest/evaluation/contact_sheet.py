"""One picture of many labelled photos, on which a flipped axis or a swap shows at a glance."""

import cv2
import numpy as np

from ..data.dataset import Dataset, Sample
from ..drawing import GREEN, draw, thumbnail
from ..runtime.blueprint import whole_photo_box
from ..runtime.records import Array

_SIDE, _COLUMNS, _TILES = 360, 4, 12
_RED = (255, 60, 60)


def contact_sheet(dataset: Dataset, suspects: list[int]) -> Array | None:
    """Suspects come first, in red; the rest are spread through the set. None if no photo opens."""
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
    try:
        image = sample.read_image()
    except (OSError, ValueError, ModuleNotFoundError):
        return None  # the findings list it
    box = np.array(whole_photo_box(*image.shape[:2]))
    if sample.labelled_box is not None or dataset.scheme.face:
        box = sample.box + 0.35 * (sample.box[2:] - sample.box[:2]).max() * np.array([-1, -1, 1, 1])
    picture, (points,) = thumbnail(image, box, _SIDE, sample.points)
    picture = draw(picture, points, _RED if suspect else GREEN)
    for index in np.flatnonzero(sample.labelled) if len(points) <= 30 else ():
        _write(picture, dataset.scheme.names[index][:10], points[index] + (5, -4))
    _write(picture, sample.image_path.name[-45:], np.array([6, 16]))
    return picture


def _write(picture: Array, text: str, place: Array) -> None:
    text = text.encode("ascii", "replace").decode()  # OpenCV has no other letters
    origin = np.clip(place, -1e4, 1e4).astype(int).tolist()
    for colour, thickness in (((0, 0, 0), 3), ((255, 255, 255), 1)):
        cv2.putText(
            picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, thickness, cv2.LINE_AA
        )
