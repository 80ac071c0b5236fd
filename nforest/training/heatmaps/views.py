"""What labels say of how an animal is filmed: whether it needs heat maps, and how to crop it."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from ...data.dataset import Dataset
from ...runtime.frames import as_complex, as_points
from ...runtime.heatmaps.heatmaps import LARGEST_CROP, HeatMaps
from ...runtime.heatmaps.network import COARSEST
from ...runtime.records import Array
from ..labels.survey import Survey, paired_names, paired_sides
from .links import links_in

MOST_LANDMARKS = 256  # channels of a layer
_ABSENT = 0.03  # the share of points that cannot be seen, from which they are said to come and go
_SUPPLE = 0.075  # of its length: from how far they stray, an animal's parts move on their own
_LIMBED = 8  # landmarks. Fewer make a compact shape, however much it bends
_LEVEL = math.radians(35)  # a body that lies nearer than this to the horizontal is level
_SHARP = math.radians(110)  # a turn from one point to the next
_BOTH_WAYS = 0.05  # the share that must face each way, for mirror images to be learnt from
_BETTER = 0.8  # of how far points stray: what flipping those must leave, if they are mirror images
_TOGETHER, _UNLIKE = 0.03, 0.2  # of the length: points in one place, and a pairing that fails
_FINEST = 0.7  # the photo's pixels to one of a crop's


@dataclass(frozen=True)
class View:
    side: bool  # the animal is seen from the side, so it is never turned over
    flanks: bool  # and from either side, which no turn of one mean shape fits
    turns: bool  # it may face any way
    mirror: tuple[int, ...] | None
    mean: Array  # (L,) centred, with a length of about 1
    strays: float  # how far a typical point lies from the mean shape's, in lengths
    absent: float  # the share of points that cannot be seen

    @classmethod
    def inferred(cls, dataset: Dataset, survey: Survey) -> "View":
        shapes, given = as_complex(dataset.points), dataset.scheme.mirror
        twins = _whole(dataset)[1]
        if not _is_side_view(dataset):
            return cls.of(dataset, survey.any_pose, given or paired_sides(dataset))
        return cls.of(dataset, False, given or _side_mirror(shapes, twins))

    @classmethod
    def of(cls, dataset: Dataset, turns: bool, mirror: tuple[int, ...] | None) -> "View":
        whole, side = _whole(dataset)[0], not turns and _is_side_view(dataset)
        upright = _flipped(whole, _facing(whole)) if side else whole
        mean, strays = _mean_shape(upright, turns)
        absent = float(np.mean((dataset.visible == 0) & np.isnan(dataset.points[..., 0])))
        flanks = side and _shows_both_flanks(dataset)
        return cls(side, flanks, turns, mirror, mean, strays, absent)

    def family(self) -> tuple[str, str]:
        """The kind of model that suits these labels, and why."""
        strays = f"{100 * self.strays:.1f} % of the specimen's length"
        if self.absent >= _ABSENT:
            return (
                "heatmaps",
                f"{100 * self.absent:.0f} % of the points cannot be seen in their frames",
            )
        if self.flanks:
            return "heatmaps", "the specimens face both ways, as mirror images of each other"
        if self.strays < _SUPPLE:
            return "gnf", f"few points are hidden, and they stray by only {strays}"
        if len(self.mean) < _LIMBED:
            return "gnf", "the points are few, and seldom hidden"
        if _is_curve(self.mean):
            return "gnf", "the points follow an outline or a curve"
        return "heatmaps", f"many points move on their own, by {strays}"

    def __str__(self) -> str:
        seen = "from the side, and never turned over" if self.side else "upright"
        swaps = self.mirror and self.mirror != tuple(sorted(self.mirror))
        mirrored = "with left and right trading names" if swaps else "with the same names"
        return f"the animal is seen {'at any heading' if self.turns else seen}; " + (
            f"mirror images are learnt from, {mirrored}"
            if self.mirror
            else "it is not mirrored (data.mirror)"
        )


def with_twins(shapes: Array, twins: tuple[int, ...] | None) -> Array:
    """A point that is empty takes the place of its partner on the other side."""
    return np.where(np.isnan(shapes), shapes[:, list(twins)], shapes) if twins else shapes


def extents(shapes: Array) -> Array:
    """(N, 2) the width and height round each shape's labelled points."""
    points = as_points(np.where(np.isnan(shapes), complex(np.nan, np.nan), shapes))
    return np.asarray(np.fmax.reduce(points, 1) - np.fmin.reduce(points, 1))


def lengths(shapes: Array) -> Array:
    return np.asarray(np.linalg.norm(extents(shapes), axis=1))


def _centred(shapes: Array) -> Array:
    """With a length of 1, and 0 for empty labels."""
    return np.nan_to_num((shapes - np.nanmean(shapes, 1, keepdims=True)) / lengths(shapes)[:, None])


def _facing(shapes: Array) -> Array:
    """Whether each shape's points run across the photo in the order in which most do."""
    across = _centred(shapes).real
    along = across @ np.linalg.eigh(across.T @ across)[1][:, -1] > 0
    return np.asarray(along if along.mean() >= 0.5 else ~along)


def _flipped(shapes: Array, facing: Array) -> Array:
    """With those that face the other way mirrored."""
    return np.where(facing[:, None], shapes, -shapes.conj())


def _is_curve(shape: Array) -> bool:
    """Whether a line through the points seldom doubles back, as it would at each limb."""
    steps = np.diff(shape)
    return bool(np.mean(abs(np.angle(steps[1:] * steps[:-1].conj())) > _SHARP) < 0.15)


def _one_sided(shapes: Array, twins: tuple[int, ...]) -> bool:
    """Whether, of a left and a right point, mostly just one is labelled."""
    paired = np.array(twins) != np.arange(len(twins))
    own, other = np.isfinite(shapes)[:, paired], np.isfinite(shapes[:, list(twins)])[:, paired]
    return bool((own ^ other).sum() > 0.5 * (own | other).sum())


def _whole(dataset: Dataset) -> tuple[Array, tuple[int, ...] | None]:
    """The shapes that have a length, filled from their twins; and each point's twin."""
    twins = dataset.scheme.mirror or paired_names(dataset.scheme.names)
    whole = with_twins(as_complex(dataset.points), twins)
    return whole[np.nan_to_num(lengths(whole)) > 0], twins


def _both_ways(facing: Array) -> bool:
    return bool(min(facing.mean(), 1 - facing.mean()) >= _BOTH_WAYS)


def _shows_both_flanks(dataset: Dataset) -> bool:
    """Whether those that face the other way are mirror images, and not turned ones."""
    whole, twins = _whole(dataset)
    if not _both_ways(facing := _facing(whole)):
        return False
    if twins and _one_sided(as_complex(dataset.points), twins):
        return True
    return _mean_shape(_flipped(whole, facing), True)[1] < _BETTER * _mean_shape(whole, True)[1]


def _is_side_view(dataset: Dataset) -> bool:
    """From the side, an animal shows a flank, or else is level and not its own mirror image."""
    whole, twins = _whole(dataset)
    if (twins and _one_sided(as_complex(dataset.points), twins)) or _shows_both_flanks(dataset):
        return True
    bodies = np.angle((_centred(whole) ** 2).sum(1)) / 2
    symmetric = dataset.scheme.face or (twins and paired_sides(dataset))
    return not symmetric and bool(np.mean(abs(bodies) < _LEVEL) >= 0.8)


def _side_mirror(shapes: Array, twins: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """The pairing of points by which the animals that face one way look like the others, if any.

    Labellers mean the animal's own left by "left", or else the side that is nearer to them. Where
    names give no `twins`, points are paired by where they lie and how often they show.
    """
    shapes = shapes[np.nan_to_num(lengths(shapes)) > 0]
    if not _both_ways(facing := _facing(with_twins(shapes, twins))):
        return None
    local = _centred(_flipped(shapes, facing))
    shows = [np.isfinite(shapes[rows]).mean(0) for rows in (facing, ~facing)]
    one, other = (local[rows].mean(0) for rows in (facing, ~facing))
    gaps = abs(shows[0][:, None] - shows[1]) + abs(one[:, None] - other)
    gaps, same = np.maximum(gaps, gaps.T), tuple(range(len(one)))
    if twins:
        mirror = twins if gaps[same, twins].sum() < 1.2 * gaps[same, same].sum() else same
    else:
        together = (abs(one[:, None] - one) < _TOGETHER) & (np.outer(shows[0], shows[0]) > 0.25)
        if np.triu(together, 1).any():  # a near and a far limb, of which either may be meant
            return None
        mirror = _paired(gaps - _TOGETHER * np.eye(len(one)))
    return mirror if gaps[same, mirror].mean() < _UNLIKE else None


def _paired(gaps: Array) -> tuple[int, ...]:
    """Each point with another or with itself, the closest first."""
    partners: dict[int, int] = {}
    for place in gaps.argsort(None).tolist():
        first, second = divmod(place, len(gaps))
        if first not in partners and second not in partners:
            partners |= {first: second, second: first}
    return tuple(partners[point] for point in range(len(gaps)))


def _mean_shape(shapes: Array, turns: bool) -> tuple[Array, float]:
    """By Procrustes' method, on the labelled points alone. Also gives how far points stray."""
    known, local = np.isfinite(shapes), _centred(shapes)
    mean = local[known.sum(1).argmax()]
    for _ in range(10):
        middles = (known * mean).sum(1, keepdims=True) / known.sum(1, keepdims=True)
        axes = (local * (known * (mean - middles)).conj()).sum(1, keepdims=True)
        axes = axes / ((abs(known * (mean - middles)) ** 2).sum(1, keepdims=True) + 1e-9)
        sizes = np.clip(abs(axes), 0.3, None)
        aligned = known * (local / sizes / np.exp(1j * np.angle(axes)) + middles)
        kept = aligned if turns else known * (local / sizes + middles)
        mean = kept.sum(0) / np.maximum(known.sum(0), 1)
        scale = lengths(mean[None])[0]
        strays, mean = abs(aligned - mean)[known].mean() / scale, (mean - mean.mean()) / scale
    return mean, float(strays)


def unfitted_maps(
    view: View, dataset: Dataset, mean: Array, length: float, alone: bool
) -> HeatMaps:
    """A model without its network, whose crops show an animal `length` pixels long.

    `mean` is in box sizes. An upright animal that is `alone` in its photo needs no finder, as the
    camera fixes its size: in pixels or, if the photos' sizes vary, perhaps as a share of them.
    """
    shapes = as_complex(dataset.points)
    long, spans = float(lengths(mean[None])[0]), lengths(shapes)
    photos = np.array([sample.image_size()[::-1] for sample in dataset], float)
    photo, usable = photos[np.argsort(photos.prod(1))[len(photos) // 2]], np.nan_to_num(spans) > 0
    shares = (spans / np.sqrt(photos.prod(1) / photo.prod()))[usable]
    relative = bool(np.log(shares).std() < 0.95 * np.log(spans[usable]).std())
    size = float(np.median(shares if relative else spans[usable])) / long
    zoom, fixed = max(min(length / long, size / _FINEST), 4), alone and not view.turns
    shown = float((np.isfinite(shapes) & (dataset.visible != 0)).sum(1).mean())
    lines = np.array([[1, 0], [1, 0]], np.float32)
    rest = (
        view.turns,
        view.mirror,
        size * fixed,
        tuple(photo.tolist()),
        relative,
        max(shown, 1),
        lines,
    )

    def with_sides(sides: Array) -> HeatMaps:
        across, down = (
            np.clip(np.ceil(sides / COARSEST) * COARSEST, 2 * COARSEST, LARGEST_CROP) / zoom / 2
        )
        return HeatMaps(as_points(mean), float(across), zoom, None, (), float(down), *rest)

    pixels = crop_frames(with_sides(np.full(2, LARGEST_CROP)), shapes, photos, size)[:, 1:]
    sides = 1.12 * np.quantile(extents(shapes / pixels)[usable], 0.9, axis=0) + 12
    maps = with_sides(np.minimum(sides, photo * zoom / size) if fixed else sides)
    return maps if view.turns else dataclasses.replace(maps, links=links_in(shapes / pixels))


def crop_frames(maps: HeatMaps, shapes: Array, photos: Array, size: float) -> Array:
    """(N, 2) the centre and the pixel of each labelled shape's crop. `size` is a typical box's."""
    long, frames = lengths(maps.mean[None])[0], []
    for shape, span, (width, height) in zip(shapes, lengths(shapes), photos, strict=True):
        known = np.isfinite(shape)
        step = (span / long if known.sum() > 2 and span > 0 else size) / maps.zoom
        step = maps.steps_in(height, width)[0] if maps.size else step
        filled = np.where(known, shape, shape[known].mean())
        frames.append(maps.frame(filled, 1.0 * known, step, height, width))
    return np.array(frames)
