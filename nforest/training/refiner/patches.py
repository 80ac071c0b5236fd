"""The refiner's samples: patches round estimates of single points, cut straight from the photos."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ...runtime.frames import as_points, fit_frame
from ...runtime.inputs import as_image
from ...runtime.patch import grey_bytes
from ...runtime.records import Array
from ...runtime.refiner import CELL, SIDE
from ...runtime.resampling import standardised
from ..finder.looks import relit
from ..finder.photos import Photo
from ..labels.plan import Plan
from ..labels.shapes import LabelledShapes
from ..samples.augment.limbs import Limbs
from ..samples.random import KeyedRandom

_NODES = 11  # each way, of the mesh that says where a patch lies in its photo
_LINE = np.linspace(-1, 1, _NODES) * (SIDE - 1) / 2
_MESH = (_LINE + 1j * _LINE[:, None]).ravel()
_PIXELS = np.arange(SIDE) - (SIDE - 1) / 2
_BLEND = np.maximum(1 - abs(_PIXELS[:, None] - _LINE) / (_LINE[1] - _LINE[0]), 0).astype("f4")
_SHARP = 0.7  # of a patch's step: how far apart the pixels that it is cut from may be
_ASTRAY = 0.04  # the share of patches that are cut anywhere round the specimen
_CROWDED = 0.35  # the share with something else laid over a part of them


class Cutting(NamedTuple):
    """A specimen and its surroundings."""

    photo: Photo
    centre: complex  # its frame, in the pixels of `photo`
    axis: complex


def cuttings(labelled: LabelledShapes, mean: Array, steps: Array, memory: float) -> list[Cutting]:
    """As sharp as the finest of `steps` can use, if about `memory` bytes hold that."""
    shapes = labelled.centres + labelled.sizes * labelled.shapes
    centres, axes = (part[:, 0] for part in fit_frame(mean, shapes))
    found: dict[int, Cutting] = {}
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
            found[row] = Cutting(Photo(part), centre, axes[row] * scale)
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
        self.cuttings = cuttings(labelled, plan.mean, steps, memory)
        centres, axes = fit_frame(plan.mean, labelled.shapes)
        self.shapes, self.shown = (labelled.shapes - centres) / axes, labelled.weights == 1
        self.known = np.argwhere(self.shown | (labelled.visible == 0))
        mirror = labelled.dataset.scheme.mirror
        self.mirror = None if mirror is None else np.array(mirror)

    def draw(self, random: np.random.Generator, count: int) -> dict[str, Array]:
        """`greys`, their `heads`, and where in them the points lie, if they are `shown`."""
        rows, points = self.known[random.integers(len(self.known), size=count)].T
        passes = random.integers(len(self.steps), size=count)
        flipped = (random.random(count) < 0.5) & (self.mirror is not None)
        heads = points if self.mirror is None else np.where(flipped, self.mirror[points], points)
        places = self._places(random, passes)
        across, down = self._axes(random, self.steps[passes, heads], flipped)
        shapes, key = torch.from_numpy(self.shapes[rows].astype("c8")), random.integers(2**31)
        mobility = torch.from_numpy(self.variation.mobility.astype("f4"))
        limbs = Limbs(
            shapes, mobility, self.variation.loose, KeyedRandom((int(key),), count, shapes.device)
        )
        truth = limbs.moved(shapes[np.arange(count), points, None]).numpy()
        offsets = _MESH - CELL * places[:, None]
        mesh = truth + across[:, None] * offsets.real + down[:, None] * offsets.imag
        mesh = limbs.source(torch.from_numpy(mesh.astype("c8"))).numpy()
        return {
            "greys": np.array(
                [self._cut(*each) for each in zip(rows, mesh, abs(across), strict=True)]
            ),
            "heads": passes * self.steps.shape[1] + heads,
            "places": as_points(places).astype("f4"),
            "shown": self.shown[rows, points],
        }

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

    def _cut(self, row: int, mesh: Array, step: float) -> Array:
        photo, centre, axis = self.cuttings[row]
        level = min(int(math.log2(max(1.2 * _SHARP * step * abs(axis), 1))), len(photo.octaves) - 1)
        nodes = ((centre + axis * mesh + (0.5 + 0.5j)) / 2**level - (0.5 + 0.5j)).astype("c8")
        x, y = _BLEND @ np.array([nodes.real, nodes.imag]).reshape(2, _NODES, _NODES) @ _BLEND.T
        return cv2.remap(photo.octaves[level], x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    def vary(self, batch: dict[str, Array], random: np.random.Generator) -> dict[str, Array]:
        """The same patches, crowded and lit anew, which costs less than drawing more."""
        greys = _crowded(batch["greys"].astype("f4"), CELL * batch["places"], random)
        return batch | {"greys": standardised(relit(greys, 1.2, random))}


def _crowded(greys: Array, places: Array, random: np.random.Generator) -> Array:
    """Lay a part of another patch over some, away from their points, as a neighbour would lie."""
    rows = np.flatnonzero(random.random(len(greys)) < _CROWDED)
    others = np.rot90(
        greys[random.integers(len(greys), size=len(rows))], random.integers(4), (1, 2)
    )
    radius, gap, angle, strength = random.random((4, len(rows), 1, 1), np.float32)
    radius = SIDE * (0.1 + 0.25 * radius)
    away = radius + SIDE * (0.02 + 0.35 * gap)
    x, y = places[rows].T[..., None, None] + away * [np.cos(6.28 * angle), np.sin(6.28 * angle)]
    inside = radius - np.hypot(_PIXELS.astype("f4") - x, _PIXELS.astype("f4")[:, None] - y)
    greys[rows] += np.clip(inside / 4, 0, 0.4 + strength).clip(0, 1) * (others - greys[rows])
    return greys
