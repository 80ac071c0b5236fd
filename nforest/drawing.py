"""Draw landmarks on photos."""

import colorsys
import functools
import importlib.metadata
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from .data.file_names import printable
from .runtime.frames import as_complex, as_points
from .runtime.inputs import as_image
from .runtime.pixels import to_bytes, without_hot_pixels
from .runtime.records import Array
from .runtime.result import Landmarks
from .runtime.scheme import Scheme

Colour = tuple[int, ...]

_BARE = Scheme("points", ())
_BOX = Scheme("box", tuple("1234"), connections={"sides": [[0, 1], [1, 2], [2, 3], [3, 0]]})
_BATCH = 1 << 20  # pixels that are shaded at a time
_NAMED = 100  # landmarks. Of more, only some are named
# Where a name may stand from its point: all round it, and some lines farther out if those are taken
_HEADINGS, _AWAY = np.exp(2j * np.pi * np.arange(16) / 16), np.c_[[0, 1, 2, 3.4, 5]]
_TRACKS = [  # Okabe and Ito's colours, which most people can tell apart, and white
    *[(86, 180, 233), (230, 159, 0), (0, 158, 115), (204, 121, 167)],
    *[(240, 228, 66), (213, 94, 0), (0, 114, 178), (255, 255, 255)],
]
GREEN = (60, 230, 60)
CUTOFF = 0.6  # the likelihood under which labs drop a point: DeepLabCut's usual `pcutoff`


def to_colour(image: Any) -> Array:
    """A uint8 copy with three channels."""
    pixels = as_image(image)
    pixels = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    if pixels.dtype != np.uint8:
        planes = np.moveaxis(pixels, 2, 0).astype(np.float32, order="C")
        pixels = to_bytes(np.stack([without_hot_pixels(plane) for plane in planes], axis=2))
    return np.array(pixels, order="C") if pixels.shape[2] == 3 else np.dstack([pixels] * 3).copy()


def draw(
    image: Any,
    found: Any,
    colour: Colour | None = GREEN,
    *,
    labels: Sequence[object] | None = None,
    names: bool = False,
    cutoff: float = 0.0,
) -> Array:
    """A uint8 colour copy of the image, with landmarks and their skeleton drawn on it.

    Args:
        image: A photo or a frame.
        found: A result, one of its shapes or a list of them, or points (..., L, 2). A finder's
            result, or boxes (N, 4), are drawn as boxes.
        colour: Red, green and blue. With None each landmark has its own colour, and each shape's
            lines and label have one that goes with its label.
        labels: A text for each shape, such as a tracker's `ids`, which is written above it.
        names: Write each landmark's name beside it.
        cutoff: Leave out the points whose likelihood is under this, and the lines to them.
    """
    canvas, shapes = to_colour(image), list(_shapes(found))
    if labels is not None and len(labels) != len(shapes):
        raise ValueError(f"there are {len(labels)} labels for {len(shapes)} shapes")
    side = max(canvas.shape)
    for index, (points, likelihood, scheme) in enumerate(shapes):
        places = as_complex(np.clip(points, -20 * side, 20 * side))
        known = np.isfinite(points).all(1)
        if not known.any():
            continue
        label = index if labels is None else labels[index]
        own = track_colour(label) if colour is None else colour
        paints = landmark_colours(len(points)) if colour is None else np.tile(own, (len(points), 1))
        shown = known & ~(likelihood < cutoff)
        span = min(2 * float(abs(places[known] - places[known].mean()).max()), 2 * side)
        radius = max(1.5, span / (60 if len(points) <= 30 else 110 if len(points) <= 200 else 180))
        links = _links(scheme)
        starts, ends = places[links[shown[links].all(1)].T]
        lines(canvas, starts, ends, own, max(0.5, radius / 4))
        dots(canvas, places[shown], radius, paints[shown], rim=colour is None and radius > 2.5)
        height = int(np.clip(span / 8, 16, max(20, side / 30)))
        if names:
            texts = scheme.names or [str(number) for number in range(len(points))]
            write_names(canvas, np.where(shown, places, np.nan), texts, paints, radius, height / 2)
        if labels is not None:
            corner = as_points(places[shown if shown.any() else known]).min(0) - (0, radius + 2)
            caption(canvas, str(label), int(corner[0]), int(corner[1]), own, height)
    return canvas


def _shapes(found: Any) -> Iterator[tuple[Array, Array, Scheme]]:
    """Each shape's points and likelihoods, and what they mean."""
    if isinstance(found, list | tuple) and all(hasattr(one, "points") for one in found):
        for one in found:
            yield from _shapes(one)
        return
    found = found.stacked() if hasattr(found, "stacked") else found
    given = found.points if isinstance(found, Landmarks) else getattr(found, "boxes", found)
    points = np.asarray(given, float)
    trust, scheme = getattr(found, "likelihood", None), getattr(found, "scheme", _BARE)
    if points.shape[-1:] == (4,):
        points, scheme = points[..., [[0, 1], [2, 1], [2, 3], [0, 3]]], _BOX
    if points.size and (points.ndim < 2 or points.shape[-1] != 2):
        raise ValueError(f"the points have shape {points.shape}: pass (L, 2) or (N, L, 2)")
    for row, shape in enumerate(points.reshape(-1, *points.shape[-2:]) if points.size else ()):
        yield shape, np.ones(len(shape)) if trust is None else trust[row], scheme


def _links(scheme: Scheme) -> Array:
    """(n, 2) the landmarks at the two ends of each line. A face's whole mesh would hide it."""
    groups = (pairs for name, pairs in scheme.connections.items() if name != "mesh")
    pairs = sorted({(min(pair), max(pair)) for group in groups for pair in group})
    return np.array(pairs, int).reshape(-1, 2)


@functools.cache
def landmark_colours(count: int) -> Array:
    """(L, 3) hues at even steps. Of a few, such as a body's parts, neighbours are far apart."""
    strides = range(round(0.38 * count), count + 1) if count <= 30 else [1]
    stride = next(step for step in strides if math.gcd(step, count) == 1)
    hues = np.arange(count) * stride % count / count
    return (
        np.array([colorsys.hsv_to_rgb(hue, 0.75 - 0.2 * (0.58 < hue < 0.8), 1) for hue in hues])
        * 255
        // 1
    )


def track_colour(label: object) -> Colour:
    text = str(label)
    return _TRACKS[(int(text) if text.isdecimal() else sum(map(ord, text))) % len(_TRACKS)]


def dots(
    canvas: Array, places: Array, radius: float, colours: Any, hole: float = 0, rim: bool = False
) -> None:
    """Draw discs, or rings round a `hole`, at complex places on a contiguous colour picture.

    They have one colour, or one each. A black `rim` sets them off from any photo.
    """
    radius += rim
    steps = np.arange(int(2 * radius) + 2, dtype=np.float32)
    paints = np.broadcast_to(np.asarray(colours, np.float32)[..., :3], (len(places), 3))
    count = max(1, _BATCH // len(steps) ** 2)
    for first in range(0, len(places), count):
        centres = as_points(places[first : first + count]).astype(np.float32)[..., None]
        grid = np.ceil(centres - radius - 0.5) + steps  # of a window round each
        squares = (grid - centres) ** 2
        distance = np.sqrt(squares[:, 0, None] + squares[:, 1, :, None])
        share = np.minimum(radius + 0.5 - distance, distance + 0.5 - hole if hole else 1)
        x, y = np.broadcast_arrays(grid[:, 0, None], grid[:, 1, :, None])
        where, covered = _covered(canvas, x, y, share)
        paint = paints.take(first + covered // len(steps) ** 2, axis=0)
        if rim:
            paint *= (radius - 0.5 - distance.take(covered)).clip(0, 1)[:, None]
        _blend(canvas, where, share.take(covered), paint)


def lines(canvas: Array, starts: Array, ends: Array, colour: Any, radius: float = 0.5) -> None:
    """Draw lines between complex places. Each is walked along its longer axis, a pixel a step."""
    steep = abs((ends - starts).imag) > abs((ends - starts).real)
    starts, ends = np.sort(np.where(steep, 1j * np.conj([starts, ends]), [starts, ends]), axis=0)
    firsts, lasts = np.ceil(starts.real).clip(0), ends.real.clip(max=max(canvas.shape))
    counts = (np.floor(lasts) - firsts + 1).clip(0).astype(int)
    slopes = (ends - starts).imag / np.maximum((ends - starts).real, 1e-9)
    line = np.repeat(np.arange(len(starts)), counts)
    along = np.arange(len(line)) + (firsts - np.cumsum(counts) + counts)[line]
    middle = (starts.imag - slopes * starts.real)[line] + slopes[line] * along
    reach = 1.42 * (radius + 0.5)
    across = np.ceil(middle - reach) + np.arange(int(2 * reach) + 1)[:, None]
    share = (radius + 0.5 - abs(across - middle) / np.hypot(1, slopes)[line]).astype(np.float32)
    x, y = np.where(steep[line], across, along), np.where(steep[line], along, across)
    where, covered = _covered(canvas, x, y, share)
    _blend(canvas, where, share.take(covered), np.asarray(colour[:3], np.float32))


def _covered(canvas: Array, x: Array, y: Array, share: Array) -> tuple[Array, Array]:
    """Flat indices of the pixels that are partly covered, in the canvas and in `share`.

    The fullest come last, so that they are what stays where several fall on one pixel.
    """
    height, width = canvas.shape[:2]
    covered = np.flatnonzero((share > 0) & (x >= 0) & (x < width) & (y >= 0) & (y < height))
    levels = (255 * np.minimum(share.take(covered), 1)).astype(np.uint8)
    covered = covered.take(levels.argsort(kind="stable"))
    return y.take(covered).astype(np.intp) * width + x.take(covered).astype(np.intp), covered


def _blend(canvas: Array, where: Array, share: Array, paint: Array) -> None:
    share, values = np.minimum(share, 1), canvas.reshape(-1)
    for channel in range(3):
        under = values.take(places := 3 * where + channel).astype(np.float32)
        values.put(places, (under + share * (paint[..., channel] - under) + 0.5).astype(np.uint8))


def caption(
    canvas: Array, text: str, x: int, y: int, colour: Any = GREEN, height: int = 20
) -> None:
    """Write on a colour picture, with the text's lower left corner at x, y or as near as fits."""
    letters = _letters(text, height)[: canvas.shape[0], : canvas.shape[1]]
    rows, columns = letters.shape[:2]
    top = min(max(y - rows, 0), canvas.shape[0] - rows)
    left = min(max(x, 0), canvas.shape[1] - columns)
    under = canvas[top : top + rows, left : left + columns]
    ink, outline = letters[..., :1], letters[..., 1:]
    under[...] = under * (1 - outline) + ink * np.array(colour[:3], np.float32) + 0.5


@functools.lru_cache(maxsize=1024)
def _letters(text: str, height: int) -> Array:
    """(H, W, 2) how much of each pixel the text covers, alone and with its black outline."""
    font, text = _font(height), " ".join(printable(text).split())
    edge = 1 + height // 20
    left, top, right, bottom = map(int, font.getbbox(text, stroke_width=edge))
    masks = [Image.new("L", (right - left, bottom - top)) for _ in range(2)]
    for mask, stroke in zip(masks, (0, edge), strict=True):
        ImageDraw.Draw(mask).text((-left, -top), text, 255, font, stroke_width=stroke)
    return np.dstack([np.asarray(mask, np.float32) for mask in masks]) / 255


@functools.lru_cache(maxsize=64)
def _font(height: int) -> ImageFont.FreeTypeFont:
    """DejaVu has most alphabets. It comes with matplotlib, which is slow to import."""
    package = importlib.metadata.distribution("matplotlib")
    file = package.locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(file), height)


def write_names(
    canvas: Array, places: Array, names: Sequence[str], paints: Array, radius: float, height: float
) -> None:
    """Name the complex places that are in the picture.

    Each name goes where it covers no point and no other name, as near to its own as it can.
    """
    middle = complex(*canvas.shape[1::-1]) / 2
    shown = np.flatnonzero(_overlap(places - middle, middle))
    height = max(10, round(height))
    taken = [(place, radius * (1 + 1j)) for place in places[shown]]  # centres, and half of sides
    for index in shown[shown % -(-len(names) // _NAMED) == 0].tolist():
        text, point = names[index][:20], places[index]
        half = complex(*_letters(text, height).shape[1::-1]) / 2
        clear = 1 / np.maximum(
            abs(_HEADINGS.real) / (half.real + radius + 1),
            abs(_HEADINGS.imag) / (half.imag + radius + 1),
        )
        centres = (point + (height * _AWAY + clear) * _HEADINGS).ravel()
        others, halves = np.array(taken).T
        covers = _overlap(centres[:, None] - others, halves + half).sum(1)
        covers += 3 * ~_overlap(centres - middle, middle - half)
        outwards = point - places[shown].mean()
        detours = 3 * _AWAY - (_HEADINGS * np.conj(outwards)).real / (abs(outwards) + 1)
        best = np.argmin(1000 * covers + detours.ravel())
        taken.append((centres[best], half))
        if best >= len(_HEADINGS):
            away = np.clip(as_points(point - centres[best, None]), *as_points(np.r_[-half, half]))
            lines(canvas, places[index, None], centres[best] + as_complex(away), paints[index])
        corner = centres[best] - half.conjugate()
        caption(canvas, text, round(corner.real), round(corner.imag), paints[index], height)


def _overlap(gaps: Array, reach: Any) -> Array:
    """Whether complex gaps are within a reach, both across and down."""
    return np.asarray((abs(gaps.real) < reach.real) & (abs(gaps.imag) < reach.imag))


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
