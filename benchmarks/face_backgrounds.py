"""Photos with no face, for the shipped finder to learn from.

FairFace's backgrounds are few and mostly out of focus. These are collages of them, of its people's
clothes and hands, and of clip art, which has the badges and signs that are taken for faces. What
is drawn on faces is drawn here too, so that the drawing itself is no sign of a face.
"""

from pathlib import Path

import cv2
import numpy as np
from face_sources import SIDE
from PIL import Image

from nforest.tracking.tracks import around
from nforest.training.augment.coverings import cover

WIDE = 2 * SIDE
FOLDERS = """buildings computer/hardware containers decorations education electronics food logos
office plants recreation/music recreation/religion recreation/sports science signs_and_symbols
tools transportation"""  # of Open Clip Art
_FACES = ("face", "smil", "head", "skull", "man", "girl", "boy", "emot")  # words in files' names
_LARGEST = 4_000_000  # pixels of a drawing


def clip_art(folder):
    """Each drawing as grey and alpha."""
    files = sorted(f for part in FOLDERS.split() for f in Path(folder, part).rglob("*.png"))
    Image.MAX_IMAGE_PIXELS = None  # the large ones are only measured
    for file in files:
        with Image.open(file) as drawing:
            if np.prod(drawing.size) < _LARGEST and not any(word in file.name for word in _FACES):
                layers = drawing.convert("RGBA").convert("LA")
                layers.thumbnail((128, 128))
                yield np.array(layers)


def noise(random, cells, side):
    coarse = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def paste(grey, layers, source, target, factor):
    """Show `source` of a grey and alpha picture at `target`, turned and scaled by `factor`."""
    reach = 0.75 * abs(factor) * max(layers.shape) + abs(factor * (source - _middle(layers)))
    left, top, right, bottom = _edges(target, reach, grey)
    if left == right or top == bottom:
        return
    if abs(factor) < 0.7:
        layers = cv2.GaussianBlur(layers, (0, 0), 0.35 / abs(factor))
    shift = target - complex(left, top) - factor * source
    matrix = [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]]
    shown = cv2.warpAffine(layers, np.array(matrix), (right - left, bottom - top))
    window = grey[top:bottom, left:right]
    window += shown[..., 1] * np.float32(1 / 255) * (shown[..., 0] - window)


def _edges(centre, reach, grey):
    """Left, top, right and bottom of a window round `centre`, inside a square photo."""
    return np.clip(around(centre, reach), 0, len(grey)).astype(int)


def _middle(layers):
    return complex(layers.shape[1], layers.shape[0]) / 2


def scrap(source, random):
    """A photo's clothes and hands, its background, or both, as grey and alpha."""
    alpha = (source.matte, 255 - source.matte, np.full_like(source.matte, 255))[random.integers(3)]
    alpha = alpha.copy()
    for label in source.labels:
        x, y, width, height = label["bbox"]
        middle, size = (x + width / 2, y + 0.3 * height), max(width, height)
        cv2.ellipse(alpha, (middle, (1.25 * size, 1.4 * size), 0), (0,), -1)
    alpha[[0, -1]] = alpha[:, [0, -1]] = 0
    return np.dstack([source.grey, cv2.blur(alpha, (3, 3))])


def dressed(grey, points, kinds, random):
    """Only a window round the points is drawn on, which is quicker."""
    left, top, right, bottom = _edges(points.mean(), 1.1 * np.ptp(points.imag), grey)
    window, grey = (slice(top, bottom), slice(left, right)), grey.clip(0, 255)
    grey[window] = cover(np.uint8(grey[window]), points - complex(left, top), kinds, random)[0]
    return grey


def smoke(random):
    """Veils and ridges that shine through each other."""
    grey = sum(noise(random, n, WIDE) * n ** -random.uniform(0.7, 1.8) for n in (5, 11, 25, 60))
    grey = 0.5 * grey / grey.std()
    for cells in random.integers(4, 13, random.integers(1, 5)):
        field = noise(random, cells, WIDE) + 0.1 * noise(random, 3 * cells, WIDE)
        edge = np.tanh(random.uniform(2, 12) * field)
        grey = grey + random.uniform(0.05, 0.4) * (edge if random.random() < 0.5 else 1 - edge**2)
    return np.float32(random.uniform(60, 190) + random.uniform(15, 70) * grey / grey.std())


def without_face(people, drawings, random):
    """(WIDE, WIDE) float32."""

    def any_of(items):
        return items[random.integers(len(items))]

    def scatter(layers, scale):
        turn = random.normal(0, 0.2) if random.random() < 0.5 else random.uniform(0, 2 * np.pi)
        place = WIDE * complex(*random.random(2))
        paste(grey, layers, _middle(layers), place, scale * np.exp(1j * turn))

    grey = random.uniform(40, 220) + 30 * noise(random, 4, WIDE)
    for scale in np.sort(0.45 * 4 ** random.random(26))[::-1]:
        scatter(scrap(any_of(people), random), scale)
    if random.random() < 0.45:
        for _ in range(random.integers(4, 20)):
            scatter(any_of(drawings), 0.2 * 4 ** random.random())
        grey *= 1 + 0.12 * noise(random, random.integers(4, 30), WIDE)
    if random.random() < 0.4:
        for person in (any_of(people) for _ in range(5)):
            place = WIDE * complex(*random.uniform(0.1, 0.9, 2))
            points = place + (person.points - person.centre) * random.uniform(0.5, 1)
            grey = dressed(grey, points, [any_of(["mask", "mask", "hat", "hand"])], random)
    if random.random() < 0.12:
        grey += random.uniform(0.6, 1) * (smoke(random) - grey)
    return cv2.GaussianBlur(grey, (0, 0), 0.4 * 6 ** random.random() ** 3)
