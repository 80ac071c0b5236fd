"""Drawn photos with no specimen in them: lettering, shapes, stripes and scraps of real photos."""

import functools
import string

import cv2
import numpy as np

from ...runtime.records import Array
from .photos import Photo, Photos

_SIDE = 256
_LETTERS = list(string.ascii_letters + string.digits + "OQC689@&%  ")


def clutter(photos: Photos, random: np.random.Generator) -> Photo:
    coarse = random.normal(random.uniform(40, 215), 30, (random.integers(2, 9),) * 2)
    canvas = cv2.resize(coarse.clip(0, 255).astype(np.uint8), (_SIDE, _SIDE))
    painters = [_lettering, _blob, _stripes, _ring, _scrap]
    shares = random.dirichlet([0.6, 0.3, 0.15, 0.2, 1.5])
    for painter in random.choice(len(painters), random.integers(30, 160), p=shares):
        painters[painter](canvas, photos, random)
    if random.random() < 0.3:  # badges and emblems are symmetric, as many specimens are
        for left in range(0, _SIDE, 64):
            canvas[:, left : left + 32] = canvas[:, left + 32 : left + 64][:, ::-1]
    light = cv2.resize(random.normal(1, 0.13, (random.integers(3, 24),) * 2), (_SIDE, _SIDE))
    blurred = cv2.GaussianBlur(canvas * light, (0, 0), random.uniform(0.3, 1.4))
    return Photo(blurred.clip(0, 255).astype(np.uint8))


def _pen(random: np.random.Generator) -> tuple[tuple[int, int], tuple[int], float]:
    """A place, a grey and a radius."""
    x, y, grey = random.integers(0, (_SIDE, _SIDE, 256)).tolist()
    return (x, y), (grey,), 3 * 14 ** random.random()


def _lettering(canvas: Array, _: Photos, random: np.random.Generator) -> None:
    (x, y), grey, radius = _pen(random)
    text = "".join(random.choice(_LETTERS, random.integers(1, 12)))
    thickness = max(1, round(radius * random.uniform(0.08, 0.35)))
    font = int(random.integers(8))
    cv2.putText(canvas, text, (x - 40, y), font, radius / 14, grey, thickness, cv2.LINE_AA)


def _blob(canvas: Array, _: Photos, random: np.random.Generator) -> None:
    place, grey, radius = _pen(random)
    if random.random() < 0.5:
        axes = round(radius), round(radius * random.uniform(0.2, 1))
        cv2.ellipse(canvas, place, axes, random.uniform(0, 180), 0, 360, grey, -1, cv2.LINE_AA)
    else:
        corners = place + radius * random.normal(size=(random.integers(3, 6), 2))
        cv2.fillPoly(canvas, [corners.astype(np.int32)], grey, cv2.LINE_AA)


def _stripes(canvas: Array, _: Photos, random: np.random.Generator) -> None:
    place, grey, radius = _pen(random)
    along, gap = radius * np.exp(2j * np.pi * random.random()), random.uniform(0.15, 0.6)
    for stripe in range(random.integers(1, 7)):
        ends = complex(*place) + along * (1j * gap * stripe + np.array([-1, 1]))
        first, last = ((round(end.real), round(end.imag)) for end in ends)
        cv2.line(canvas, first, last, grey, max(1, round(0.6 * gap * radius)), cv2.LINE_AA)


def _ring(canvas: Array, _: Photos, random: np.random.Generator) -> None:
    place, grey, radius = _pen(random)
    thickness = max(1, round(radius * random.uniform(0.05, 0.4)))
    cv2.circle(canvas, place, round(radius), grey, thickness, cv2.LINE_AA)


def _scrap(canvas: Array, photos: Photos, random: np.random.Generator) -> None:
    (x, y), _, radius = _pen(random)
    photo, half = photos.any(random), round(radius) + 6
    source, room = photo.anywhere(random), 0.7 * photos.size
    for boxes in filter(len, (photo.specimens, photo.ignored)):
        room = min(room, (abs(boxes.centres - source) - 0.3 * abs(boxes.axes)).min())
    side = 2 * round(max(room, 0.1 * photos.size, 1))  # it holds no more than an edge of any
    scrap = cv2.getRectSubPix(photo.grey, (side, side), (source.real, source.imag))
    scrap = cv2.resize(scrap, (2 * half, 2 * half))[:: 1 if x % 2 else -1]
    target = canvas[y : y + 2 * half, x : x + 2 * half]
    within = slice(len(target)), slice(target.shape[1])
    target[:] = target + _disc(half)[within] * (scrap[within] - target.astype(np.float32))


@functools.cache
def _disc(half: int) -> Array:
    across, down = np.ogrid[-half:half, -half:half]
    return np.clip(3 - 3 * np.hypot(across, down) / half, 0, 1).astype(np.float32)
