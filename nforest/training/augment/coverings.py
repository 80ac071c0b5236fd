"""Masks, glasses, hats and hands, drawn on a face where its landmarks say that they belong."""

import functools
from collections.abc import Callable

import cv2
import numpy as np

from ...runtime.records import Array

# For each of these of iBUG's 68 points, the vertex of MediaPipe's mesh that lies nearest it
_JAW = [127, 234, 93, 132, 58, 136, 149, 148, 152, 377, 378, 365, 288, 361, 323, 454, 356]
_ON_MESH = dict(enumerate(_JAW)) | {19: 105, 24: 334, 27: 168, 28: 197, 29: 5, 30: 4}
_ON_MESH |= {36: 33, 39: 133, 42: 362, 45: 263, 48: 61, 51: 0, 54: 291, 57: 17}
_ROUND = np.exp(2j * np.pi * np.arange(24) / 24)
_BITS = 3  # of a fraction of a pixel, as OpenCV draws


class _Face:
    """A photo being drawn on. Places are complex, from between the eyes of the upright face,
    whose chin is 1 away."""

    def __init__(self, grey: Array, points: Array, random: np.random.Generator) -> None:
        known = points[:68].copy()
        if len(points) > 68:
            known[list(_ON_MESH)] = points[list(_ON_MESH.values())]
        self.origin = known[[36, 39, 42, 45]].mean()
        self.axis = (known[8] - self.origin) / 1j
        self.points = (known - self.origin) / self.axis
        self.grey, self.random = grey.astype(np.float32), random
        self.hidden = np.zeros(grey.shape, bool)
        cheeks = self.filled(self.points[[2, 29, 14, 51]]) > 0.5
        self.skin = float(grey[cheeks].mean() if cheeks.any() else grey.mean())

    def _pixels(self, places: Array) -> Array:
        pixels = (self.origin + self.axis * np.asarray(places, complex)) * 2**_BITS
        return np.stack([pixels.real, pixels.imag], -1).clip(-1e6, 1e6).round().astype(np.int32)

    def filled(self, places: Array) -> Array:
        """How much of each pixel lies in the convex hull of some places."""
        layer, hull = np.zeros(self.grey.shape, np.uint8), cv2.convexHull(self._pixels(places))
        return cv2.fillConvexPoly(layer, hull, (255,), cv2.LINE_AA, _BITS) / np.float32(255)

    def stroked(self, lines: list[Array], width: float) -> Array:
        layer, thickness = np.zeros(self.grey.shape, np.uint8), width * abs(self.axis)
        paths, whole = list(map(self._pixels, lines)), int(np.clip(round(thickness), 1, 999))
        cv2.polylines(layer, paths, False, (255,), whole, cv2.LINE_AA, _BITS)
        return layer * np.float32(min(thickness, 1) / 255)

    def blurred(self, layer: Array, reach: float) -> Array:
        side = 2 * int(min(reach * abs(self.axis), 99)) + 1
        return cv2.blur(cv2.blur(layer, (side, side)), (side, side))

    def field(self, wavelength: float) -> Array:
        """Smooth noise with a deviation of about 1."""
        height, width = self.grey.shape
        cell = max(wavelength * abs(self.axis), 1.5)
        coarse = self.random.standard_normal((int(height / cell) + 2, int(width / cell) + 2), "f4")
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    def paint(self, where: Array, greys: Array | float, hides: bool = True) -> None:
        self.grey += where * (greys - self.grey)
        if hides:
            self.hidden |= where > 0.5

    def cloth(self, where: Array, tone: float) -> Array:
        """Greys that are lit as the face is, darker towards their edge, and perhaps patterned."""
        draw = self.random.uniform
        light = (self.blurred(self.grey, 0.22) + 20) / (self.skin + 20)
        bulge = 1 - draw(0, 0.6) * (1 - self.blurred(where, draw(0.05, 0.18)))
        greys = tone * light ** draw(0, 0.7) * bulge * (1 + draw(0, 0.1) * self.field(0.35))
        if self.random.random() < 0.16:
            greys += draw(8, 45) * np.tanh(draw(1, 4) * self.field(draw(0.03, 0.15)))
        return np.asarray(greys + draw(0, 4) * self.field(0.1))


def _mask(face: _Face) -> None:
    """A pleated one that reaches the ears, or a cup that leaves the cheeks bare."""
    points, draw, chance = face.points, face.random.uniform, face.random.random
    cup, height = chance() < 0.35, draw(0, 1) ** 1.5
    top = points[28] + (points[30] - points[28]) * (1.15 * height - 0.15)
    if chance() < 0.07:  # worn under the nose
        top = (points[30] + points[51]) / 2
    first = int(face.random.integers(2, 4) if cup else face.random.integers(1, 3))
    middle = points[[30, 57]].mean()
    edge = middle + (points[first : 17 - first] - middle) * draw(*(0.8, 1) if cup else (0.94, 1.06))
    edge += 1j * draw(0, 0.14) * edge.imag.clip(0) ** 2
    shoulders = top + (edge[[0, -1]] - top) * 0.5 - 1j * draw(-0.02, 0.07)
    snout = middle + 0.1 * _ROUND + draw(0.1, 0.4) * (middle - points[[2, 14]].mean()).real
    where = face.filled(np.r_[edge, shoulders, top + draw(0.02, 0.1) * np.array([-1, 1]), snout])
    light = min(face.skin * draw(1.05, 1.9) + draw(0, 40), 260)
    tone = face.random.choice([light, draw(8, 50), draw(40, 200)], p=[0.55, 0.25, 0.2])
    ears = points[[0, 2, 16, 14]] - 0.05j
    straps = list(np.stack([edge[[0, 2, -1, -3]], ears], 1))
    face.paint(face.stroked(straps, draw(0.004, 0.03)), tone, hides=False)
    greys, across = face.cloth(where, tone), np.linspace(-1, 1, 9)
    if cup or chance() < 0.2:
        folds = [np.array([top, snout.mean(), points[8]])]
    else:
        rows = np.linspace(top.imag + 0.15, 0.9, face.random.integers(2, 6))
        folds = [middle.real + 0.7 * across + 1j * (y - (y - 0.5) * 0.5 * across**2) for y in rows]
    greys += draw(-0.35, 0.15) * (tone + 20) * face.blurred(face.stroked(folds, 0.025), 0.015)
    if cup and chance() < 0.45:  # a valve
        valve = snout.mean() + complex(draw(-0.3, 0.3), draw(0, 0.15)) + draw(0.06, 0.13) * _ROUND
        greys += face.filled(valve) * (draw(0, 1.1) * max(tone, 120) - greys)
    face.paint(where, greys)


def _glasses(face: _Face, dark: bool) -> None:
    points, draw, chance = face.points, face.random.uniform, face.random.random
    eyes, power = points[[[36, 39], [45, 42]]], draw(0.45, 1)
    wide, tall, droop = draw(0.8, 1.0), draw(0.13, 0.24), draw(0, 0.3)
    x, y = (np.sign(part) * abs(part) ** power for part in (_ROUND.real, _ROUND.imag))
    forward = 0.5 * (points[27].real - eyes.mean().real) + 1j * tall * draw(0.05, 0.35)
    lenses = [
        (outer + inner) / 2
        + forward
        + x * (wide * (outer - inner) + 0.02 * np.sign((outer - inner).real))
        + 1j * tall * y * (1 + droop * x * (y > 0))
        for outer, inner in eyes
    ]
    where = np.maximum(*map(face.filled, lenses))
    if dark:
        tone = draw(3, 45) if chance() < 0.8 else draw(45, 150)  # the light ones are mirrors
        glints = (face.field(draw(0.08, 0.3)) - draw(0, 1.5)).clip(0) * draw(0, 30 + tone)
        face.paint(where * min(draw(0.86, 1.1), 1), tone + glints)
    else:
        face.paint(where * draw(0, 0.2), face.skin * (1 + 0.5 * face.field(0.2)), hides=False)
    bridge = np.array([lenses[0][13], points[27], lenses[1][13]])
    arms = [np.array([lenses[0][22], points[0]]), np.array([lenses[1][22], points[16]])]
    frame = face.stroked(
        [bridge, *arms, *(np.r_[each, each[0]] for each in lenses)], draw(0.008, 0.05)
    )
    face.paint(frame, draw(5, 50) if chance() < 0.75 else draw(50, 230), hides=False)


def _hat(face: _Face) -> None:
    """A cap or a fringe that comes down to about the brows, with its shadow."""
    points, draw = face.points, face.random.uniform
    middle, half = points[[0, 16]].mean().real, abs(points[16] - points[0]) / 2 + draw(0.05, 0.2)
    low = points[[19, 24]].imag.mean() + draw(-0.2, 0.08)
    dome = half * _ROUND.real + 1j * _ROUND.imag * np.where(_ROUND.imag < 0, draw(0.6, 0.9), 0.05)
    where = face.filled(middle + 1j * low + dome * np.exp(1j * draw(-0.15, 0.15)))
    if face.random.random() < 0.5:
        brim = half * draw(0.9, 1.6) * _ROUND.real + 1j * draw(0.08, 0.2) * (_ROUND.imag - 0.7)
        where = np.maximum(where, face.filled(2 * points[27].real + 1j * low + brim))
    shadow = face.filled(middle + 1j * low + half * _ROUND.real + 1j * draw(0.1, 0.4) * _ROUND.imag)
    face.grey *= 1 - draw(0, 0.7) * face.blurred(shadow, 0.08)
    face.paint(
        where, face.cloth(where, draw(5, 50) if face.random.random() < 0.6 else draw(50, 240))
    )


def _hand(face: _Face) -> None:
    """Fingers that reach over the mouth, a cheek or an eye, from below or from the side."""
    draw = face.random.uniform
    target = face.points[face.random.choice([51, 57, 57, 8, 48, 54, 4, 12, 36, 45])]
    way = -1j * np.exp(1j * (draw(-0.9, 0.9) - 1.5 * target.real))
    length, width, spread = draw(0.25, 0.7), draw(0.12, 0.17), draw(0, 0.16)
    knuckles = target - way * length * draw(0.3, 0.9)
    tone = face.skin * draw(0.85, 1.3) * (1 + 0.08 * face.field(0.3))
    palm = face.filled(
        knuckles + way * np.r_[2.1j * width * _ROUND - 0.2, -1.2 - 0.2j, -1.2 + 0.2j]
    )
    layers = [palm]
    for finger in (-1.5, 1.5, -0.5, 0.5):
        root = knuckles + 1j * way * width * finger
        tip = root + way * length * (1.1 - 0.15 * abs(finger)) * np.exp(1j * spread * finger)
        layers.append(face.stroked([np.array([root, tip])], width))
    face.grey *= 1 - draw(0.1, 0.5) * face.blurred(np.maximum.reduce(layers), 0.05)
    for layer in layers:
        face.paint(layer, tone * (0.55 + 0.45 * face.blurred(np.maximum(layer, palm), 0.03)))


KINDS: dict[str, Callable[[_Face], None]] = {
    "mask": _mask,
    "sunglasses": functools.partial(_glasses, dark=True),
    "glasses": functools.partial(_glasses, dark=False),
    "hat": _hat,
    "hand": _hand,
}


def cover(
    grey: Array, points: Array, kinds: list[str], random: np.random.Generator
) -> tuple[Array, Array]:
    """Draw some of `KINDS`, in turn, on a copy of an (H, W) photo in bytes.

    `points` are complex, in its pixels: iBUG's 68 or MediaPipe's 478. Also gives whether each of
    them is now hidden. Clear glasses hide none.
    """
    face = _Face(grey, points, random)
    for kind in kinds:
        KINDS[kind](face)
    x, y = (part.round().astype(int) for part in (points.real, points.imag))
    inside = (x >= 0) & (y >= 0) & (x < grey.shape[1]) & (y < grey.shape[0])
    return face.grey.clip(0, 255).astype(np.uint8), inside & face.hidden[y * inside, x * inside]
