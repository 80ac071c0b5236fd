"""Draw landmarks on photos."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from .runtime.frames import as_complex, as_points
from .runtime.inputs import as_image
from .runtime.pixels import to_bytes, without_hot_pixels
from .runtime.records import Array
from .runtime.result import Landmarks

Colour = tuple[int, ...]

_LOOPS = dict.fromkeys(("right_eye", "left_eye", "outer_lips", "inner_lips"), True)
# By scheme, the groups that are drawn as lines, and whether each closes on itself
_OUTLINES = {
    "ibug68": _LOOPS | dict.fromkeys(("jaw", "right_brow", "left_brow"), False),
    "mediapipe478": _LOOPS | dict.fromkeys(("outline", "right_brow", "left_brow"), True),
}
_BATCH = 1 << 20  # pixels that are shaded at a time
GREEN = (60, 230, 60)


def to_colour(image: Any) -> Array:
    """A uint8 copy with three channels."""
    pixels = as_image(image)
    pixels = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    if pixels.dtype != np.uint8:
        planes = np.moveaxis(pixels, 2, 0).astype(np.float32, order="C")
        pixels = to_bytes(np.stack([without_hot_pixels(plane) for plane in planes], axis=2))
    return np.array(pixels, order="C") if pixels.shape[2] == 3 else np.dstack([pixels] * 3).copy()


def draw(
    image: Any, found: Any, colour: Colour = GREEN, *, labels: Sequence[object] | None = None
) -> Array:
    """A uint8 colour copy of the image, with landmarks drawn on it.

    `found` is a result, one of its shapes or a list of them, or points (..., L, 2). `labels` has a
    text for each shape, such as a tracker's `ids`, which is written above it.
    """
    canvas, shapes = to_colour(image), list(_shapes(found))
    if labels is not None and len(labels) != len(shapes):
        raise ValueError(f"there are {len(labels)} labels for {len(shapes)} shapes")
    for index, (shape, lines) in enumerate(shapes):
        known = shape[np.isfinite(shape).all(1)]
        if len(known):
            _draw_shape(canvas, known, lines if len(known) == len(shape) else [], colour)
        if len(known) and labels is not None:
            x, y = map(int, known.min(0))
            caption(canvas, str(labels[index]), x, y - 4, colour)
    return canvas


def _shapes(found: Any) -> Iterator[tuple[Array, list[Array]]]:
    """Each shape's points, with the `_links` of its outlines."""
    if isinstance(found, list | tuple) and all(hasattr(one, "points") for one in found):
        for one in found:
            yield from _shapes(one)
        return
    found, lines = found.stacked() if hasattr(found, "stacked") else found, []
    if isinstance(found, Landmarks):
        kinds = _OUTLINES.get(found.scheme.name, {})
        lines = [_links(found.scheme.indices(name), closed) for name, closed in kinds.items()]
    points = np.asarray(found.points if isinstance(found, Landmarks) else found, float)
    if points.size and (points.ndim < 2 or points.shape[-1] != 2):
        raise ValueError(f"the points have shape {points.shape}: pass (L, 2) or (N, L, 2)")
    for shape in points.reshape(-1, *points.shape[-2:]) if points.size else ():
        yield shape, lines


def _links(group: Any, closed: bool) -> Array:
    """(2, n) the landmarks at the two ends of each line along a group."""
    return np.array([group, [*group[1:], group[0]]])[:, : None if closed else -1]


def _draw_shape(canvas: Array, shape: Array, lines: list[Array], colour: Colour) -> None:
    side = max(canvas.shape)
    span = min(float(np.ptp(shape, axis=0).max()), 2 * side)
    radius = max(1.5, span / (100 if len(shape) > 30 else 75))
    radius *= 0.6 if len(shape) > 200 else 1  # or a mesh would hide its face
    places = as_complex(np.clip(shape, -20 * side, 20 * side))
    if lines:
        starts, ends = places[np.hstack(lines)]
        _strokes(canvas, *_pieces(starts, ends, radius + 1), max(0.5, radius / 4), colour)
    dots(canvas, places, radius, colour)


def _pieces(starts: Array, ends: Array, longest: float) -> tuple[Array, Array]:
    """The start and the run of short pieces of lines, so that each needs only a small window."""
    counts = np.maximum(np.ceil(abs(ends - starts) / longest), 1).astype(int)
    runs = np.repeat((ends - starts) / counts, counts)
    along = np.arange(len(runs)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(starts, counts) + along * runs, runs


def dots(canvas: Array, places: Array, radius: float, colour: Colour, hole: float = 0) -> None:
    """Draw discs, or rings round a `hole`, at complex places on a contiguous colour picture."""
    _strokes(canvas, places, np.zeros_like(places), radius, colour, hole)


def _strokes(
    canvas: Array, starts: Array, runs: Array, radius: float, colour: Colour, hole: float = 0
) -> None:
    """Paint all within `radius` of some lines. A pixel takes the share of it that is covered."""
    height, width = canvas.shape[:2]
    reach = float(abs(runs).max()) / 2 + radius + 0.5
    down, across = np.indices([int(2 * reach) + 1] * 2, np.float32).reshape(2, -1)
    corners = np.ceil(as_points(starts + runs / 2) - reach)  # of a window round each line
    lines = np.hstack([as_points(starts) - corners, as_points(runs)]).astype(np.float32)
    paint, count = canvas.reshape(-1, 3), max(1, _BATCH // len(down))
    for first in range(0, len(starts), count):
        x0, y0, dx, dy = lines[first : first + count].T[..., None]
        x, y = across - x0, down - y0
        along = np.clip((x * dx + y * dy) / (dx * dx + dy * dy + 1e-12), 0, 1)
        distance = np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2).ravel()
        share = np.minimum(radius + 0.5 - distance, distance + 0.5 - hole if hole else 1)
        levels = (255 * share.clip(0, 1)).astype(np.uint8)
        covered = np.flatnonzero(levels > 0)
        covered = covered[levels[covered].argsort(kind="stable")]  # the fullest is written last
        line, place = np.divmod(covered, len(down))
        x, y = corners[first + line, 0] + across[place], corners[first + line, 1] + down[place]
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        pixels, share = (y * width + x)[inside].astype(np.intp), levels[covered[inside]] / 255
        for plane, value in zip(paint.T, colour, strict=False):
            under = plane[pixels]
            plane[pixels] = under + share * (float(value) - under) + 0.5


def caption(canvas: Array, text: str, x: int, y: int, colour: Colour = GREEN) -> None:
    """Write on a colour picture, with the text's lower left corner at x, y or as near as fits."""
    letters = _letters(text)[: canvas.shape[0], : canvas.shape[1]]
    rows, columns = letters.shape[:2]
    top = min(max(y - rows, 0), canvas.shape[0] - rows)
    left = min(max(x, 0), canvas.shape[1] - columns)
    under = canvas[top : top + rows, left : left + columns]
    under[...] = under + letters * (np.array(colour, np.float32) - under) + 0.5


@functools.lru_cache(maxsize=1024)
def _letters(text: str) -> Array:
    """(H, W, 1) how much of each pixel the text covers."""
    font = ImageFont.load_default(20)
    _, _, width, height = font.getbbox(text)
    mask = Image.new("L", (int(width), int(height)))
    ImageDraw.Draw(mask).text((0, 0), text, 255, font)
    return np.asarray(mask, np.float32)[..., None] / 255


def view_of(*shapes: Array) -> Array:
    """A box round the finite points of some (L, 2) shapes, with room for their surroundings."""
    points = np.concatenate(shapes)
    low, high = np.nanmin(points, 0), np.nanmax(points, 0)
    room = max(0.2 * float((high - low).max()), 16)
    return np.concatenate([low - room, high + room])


def thumbnail(image: Any, box: Array, side: int, *shapes: Array) -> tuple[Array, list[Array]]:
    """A square picture of a box and its surroundings, and the shapes in its coordinates."""
    pixels = as_image(image)
    middle, reach = (box[:2] + box[2:]) / 2, 0.5 * max(float((box[2:] - box[:2]).max()), 2)
    low = np.clip(middle - reach, 0, np.array(pixels.shape[1::-1]) - 1).astype(int)
    high = np.maximum(middle + reach + 2, low + 1).astype(int)
    part = Image.fromarray(to_colour(pixels[low[1] : high[1], low[0] : high[0]]))
    step = 2 * reach / side
    if step > 1.4:  # shrinking would alias
        part = part.filter(ImageFilter.BoxBlur(min(int(step / 2), *part.size)))
    left, top = middle - reach - low + (1 - step) / 2  # Pillow counts from pixels' corners
    picture = part.transform(
        (side, side),
        Image.Transform.AFFINE,
        (step, 0, left, 0, step, top),
        Image.Resampling.BILINEAR,
        fillcolor=(40, 40, 40),
    )
    return np.array(picture), [(shape - middle) / step + side / 2 for shape in shapes]
