"""The refiner's samples: patches round estimates of single points, cut straight from the photos."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ...runtime.cascade.refiner import CELL, SIDE
from ...runtime.frames import as_complex, as_points, fit_frame
from ...runtime.inputs import as_image
from ...runtime.pixels import grey_bytes
from ...runtime.records import Array
from ...runtime.resampling import standardised
from ..augment.lighting import Lighting
from ..augment.limbs import MOVED, Limbs, Unfolding, marked, overlaid
from ..augment.occlusion import paste, soft_masks
from ..augment.random import KeyedRandom
from ..finder.photos import Photo
from ..labels.plan import Plan
from ..labels.shapes import LabelledShapes

_NODES = 11  # each way, of the mesh that says where a patch lies in its photo
_LINE = np.linspace(-1, 1, _NODES) * (SIDE - 1) / 2
_MESH = (_LINE + 1j * _LINE[:, None]).ravel()
_PIXELS = np.arange(SIDE) - (SIDE - 1) / 2
_BLEND = np.maximum(1 - abs(_PIXELS[:, None] - _LINE) / (_LINE[1] - _LINE[0]), 0).astype("f4")
_SHARP = 0.7  # of a patch's step: how far apart the pixels that it is cut from may be
_ASTRAY = 0.04  # the share of patches that are cut anywhere round the specimen
_CROWDED = 0.35  # the share with something else laid over a part of them
_LIGHTING = Lighting(blur=(0.4, 1.1))
_ALIKE = 0.06  # box sizes: places that are closer count as one


class Crop(NamedTuple):
    """A specimen and its surroundings."""

    photo: Photo
    centre: complex  # its frame, in the pixels of `photo`
    axis: complex
    ground: float  # the usual grey


def _crops(labelled: LabelledShapes, mean: Array, steps: Array, memory: float) -> list[Crop]:
    """As sharp as the finest of `steps` can use, if about `memory` bytes hold that."""
    shapes = labelled.centres + labelled.sizes * labelled.shapes
    centres, axes = (part[:, 0] for part in fit_frame(mean, shapes))
    found: dict[int, Crop] = {}
    for rows in labelled.dataset.by_image().values():
        grey = grey_bytes(as_image(labelled.dataset[rows[0]].read_image()))
        for row in rows:
            points, margin = as_points(shapes[row]), abs(axes[row]) * steps.max() * SIDE
            last = np.array(grey.shape[::-1])
            left, top = low = np.clip(points.min(0) - margin, 0, last - 1).astype(int)
            right, bottom = np.clip(points.max(0) + margin, low + 1, last).astype(int)
            part = grey[top:bottom, left:right]
            room = math.sqrt(0.75 * memory / len(labelled) / part.size)
            scale = max(
                min(1, room, 1 / (_SHARP * steps.min() * abs(axes[row]))), 1 / min(part.shape)
            )
            part = cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            centre = (centres[row] - complex(left, top) + 0.5 + 0.5j) * scale - (0.5 + 0.5j)
            found[row] = Crop(
                Photo(part), centre, axes[row] * scale, float(np.median(part[::4, ::4]))
            )
    return [found[row] for row in range(len(labelled))]


@dataclass(frozen=True)
class Variation:
    """How patches differ from those round the labels. Each is a deviation."""

    turn: float  # radians
    growth: float  # of the logarithm
    mobility: Array  # (L,) for `Limbs`
    loose: bool


class Patches:
    """`steps` is (passes, L). Lengths are in box sizes, in each specimen's own frame."""

    def __init__(
        self,
        labelled: LabelledShapes,
        plan: Plan,
        steps: Array,
        variation: Variation,
        memory: float,
    ) -> None:
        self.steps, self.variation, self.mean = steps, variation, plan.mean
        self.crops = _crops(labelled, plan.mean, steps, memory)
        centres, axes = fit_frame(plan.mean, labelled.shapes)
        self.shapes, self.shown = (labelled.shapes - centres) / axes, labelled.weights == 1
        self.known = np.argwhere(self.shown | (labelled.visible == 0))
        weights = (
            _rarity(self.shapes, plan.mean, variation.mobility)
            if variation.loose
            else self.shown * 0 + 1
        )
        self._chances = weights[tuple(self.known.T)].cumsum()
        mirror = labelled.dataset.scheme.mirror
        self.mirror = None if mirror is None else np.array(mirror)

    def draw(self, random: np.random.Generator, count: int) -> dict[str, Array]:
        """`greys`, their `heads`, and where in them the points lie, if they are `shown`."""
        chosen = np.searchsorted(self._chances, random.random(count) * self._chances[-1])
        (rows, points), passes = self.known[chosen].T, random.integers(len(self.steps), size=count)
        flipped = (random.random(count) < 0.5) & (self.mirror is not None)
        heads = points if self.mirror is None else np.where(flipped, self.mirror[points], points)
        places = self._places(random, passes)
        across, down = self._axes(random, self.steps[passes, heads], flipped)
        offsets = _MESH - CELL * places[:, None]
        around = across[:, None] * offsets.real + down[:, None] * offsets.imag
        return {
            "greys": self._posed(random, rows, points, around, abs(across)),
            "heads": passes * self.steps.shape[1] + heads,
            "places": as_points(places).astype("f4"),
            "shown": self.shown[rows, points],
        }

    def _posed(
        self, random: np.random.Generator, rows: Array, points: Array, around: Array, steps: Array
    ) -> Array:
        """Give each specimen a new pose, and cut the mesh that lies `around` one of its points."""
        shapes, loose = _tensor(self.shapes[rows]), self.variation.loose
        keyed = KeyedRandom.from_numpy(random, len(rows))
        unfolding = Unfolding(shapes, _tensor(self.mean), keyed) if loose else None
        shapes = unfolding.shapes if unfolding else shapes
        limbs = Limbs(shapes, _tensor(self.variation.mobility), loose, keyed)
        mesh = limbs.source(
            limbs.moved(shapes[np.arange(len(rows)), points, None]) + _tensor(around)
        )
        greys = self._cut(rows, mesh.numpy(), steps)
        if unfolding and len(some := unfolding.rows.numpy()):
            copies = self._cut(rows[some], unfolding.source(mesh[some])[0].numpy(), steps[some])
            strength = unfolding.source(_tensor(_filled(mesh[some].numpy())).flatten(1))[1]
            grounds = np.array([self.crops[row].ground for row in rows[some]])[:, None, None]
            parts = greys[some], copies, strength.numpy().reshape(copies.shape), grounds
            greys[some] = overlaid(*map(_tensor, parts)).round().numpy()
        return self._on_other_ground(random, rows, greys, steps) if loose else greys

    def _on_other_ground(
        self, random: np.random.Generator, rows: Array, greys: Array, steps: Array
    ) -> Array:
        """Add the faint marks of some other place, as an animal may walk anywhere."""
        some = np.flatnonzero(random.random(len(rows)) < MOVED)
        first, second, far, strength = random.random((4, len(some), 1))
        middles = abs(self.mean).max() * (1.3 + 1.5 * far) * np.exp(2j * np.pi * first)
        mesh = middles + steps[some, None] * np.exp(2j * np.pi * second) * _MESH
        others = self._cut(random.permutation(rows)[some], mesh, steps[some])
        greys[some] = marked(*map(_tensor, (greys[some], others, strength[..., None]))).numpy()
        return greys

    def _places(self, random: np.random.Generator, passes: Array) -> Array:
        """Of the true points, in cells from the patches' middles. The first pass errs most."""
        count = len(passes)
        spread = random.uniform(0.2, np.where(passes == 0, 1.7, 1.1))
        spread = np.where(random.random(count) < _ASTRAY, 5, spread)
        return np.asarray(spread * (random.normal(size=count) + 1j * random.normal(size=count)))

    def _axes(
        self, random: np.random.Generator, steps: Array, flipped: Array
    ) -> tuple[Array, Array]:
        """The step from a pixel to the next across, and to the next down."""
        growth, turn, stretch, shear = random.normal(size=(4, len(steps))).clip(-2.5, 2.5)
        axes = steps * np.exp(self.variation.growth * growth + 1j * self.variation.turn * turn)
        skew = 0.04 * (stretch + 1j * shear)
        return axes * (1 + skew) * np.where(flipped, -1, 1), 1j * axes * (1 - skew)

    def _cut(self, rows: Array, meshes: Array, steps: Array) -> Array:
        greys = np.empty((len(rows), SIDE, SIDE), np.uint8)
        for grey, row, places, step in zip(greys, rows, _filled(meshes), steps, strict=True):
            photo, centre, axis, _ = self.crops[row]
            level = int(math.log2(max(1.2 * _SHARP * step * abs(axis), 1)))
            level = min(level, len(photo.octaves) - 1)
            first = complex((centre + (0.5 + 0.5j)) / 2**level - (0.5 + 0.5j))
            grid = (first + complex(axis / 2**level) * places)[..., None].view("f4")
            octave, alone = photo.octaves[level], np.empty(0)  # the grid holds both x and y
            cv2.remap(octave, grid, alone, cv2.INTER_LINEAR, grey, cv2.BORDER_REPLICATE)
        return greys

    def vary(self, batch: dict[str, Array], random: np.random.Generator) -> dict[str, Array]:
        """The same patches, crowded and lit anew, which costs less than drawing more."""
        greys = _crowded(batch["greys"].astype("f4"), CELL * batch["places"], random)
        return batch | {"greys": standardised(_LIGHTING(greys, random))}


def _tensor(array: Array) -> torch.Tensor:
    return torch.from_numpy(array.astype("c8" if np.iscomplexobj(array) else "f4"))


def _filled(meshes: Array) -> Array:
    """The place of each pixel, (N, SIDE, SIDE), from those of the nodes."""
    return np.asarray(_BLEND @ meshes.astype("c8").reshape(-1, _NODES, _NODES) @ _BLEND.T)


def _rarity(shapes: Array, mean: Array, mobility: Array) -> Array:
    """(N, L) weights: more for points that move much, and for places where they seldom are.
    An animal that rests through a video fills the labels with one pose."""
    squares = np.round(shapes / _ALIKE)
    kinds = [np.unique(column, return_inverse=True, return_counts=True) for column in squares.T]
    weights = np.array([counts[members] ** -0.5 for _, members, counts in kinds]).T
    weights *= (0.5 + mobility / (mobility.mean() + 1e-9)) / weights.mean(0)
    stacked = [_on_another(shape, mean) for shape in shapes]
    return np.asarray(np.where(stacked, weights / 8, weights))


def _on_another(shape: Array, mean: Array) -> Array:
    """(L,) whether a point lies on one that is mostly far from it. Either may be hidden there, and
    would learn to take the other for itself."""
    now, usually = (abs(points - points[:, None]) for points in (shape, mean))
    return np.asarray(((now < _ALIKE) & (usually > 3 * _ALIKE)).any(1))


def _crowded(greys: Array, places: Array, random: np.random.Generator) -> Array:
    """Lay a part of another patch over some, away from their points, as a neighbour would lie."""
    rows = np.flatnonzero(random.random(len(greys)) < _CROWDED)
    others = np.rot90(
        greys[random.integers(len(greys), size=len(rows))], random.integers(4), (1, 2)
    )
    radius, gap, angle, strength = random.random((4, len(rows), 1, 1), np.float32)
    radius = SIDE * (0.1 + 0.25 * radius)
    away = (radius + SIDE * (0.02 + 0.35 * gap)) * np.exp(2j * np.pi * angle)
    centres, radius = as_complex(places[rows])[:, None, None] + away, radius - 2
    masks = soft_masks(SIDE, centres, radius * (1 + 1j), radius / 4)
    paste(greys, rows, others, np.minimum(masks, 0.4 + strength))
    return greys
