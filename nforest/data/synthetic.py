"""Photos for trying the tools where there is no data: generated ones, and one portrait."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..runtime.frames import as_points
from ..runtime.records import Array
from ..runtime.scheme import Scheme
from .dataset import Dataset, Sample
from .images import read_image, write_image
from .schemes import numbered

PORTRAIT_BOX = np.array([170.0, 140.0, 355.0, 335.0])
_FINER = 8


def portrait() -> Array:
    """matplotlib's sample photo of Grace Hopper, which is in the public domain."""
    from matplotlib.cbook import get_sample_data

    return read_image(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))


def texture(side: int, random: np.random.Generator) -> Array:
    noises = (Image.fromarray(random.normal(size=(n, n)).astype(np.float32)) for n in (5, 17, 60))
    layers = [np.asarray(noise.resize((side, side), Image.Resampling.BILINEAR)) for noise in noises]
    return np.clip(110 + 18 * np.sum(layers, axis=0), 0, 255).astype(np.uint8)


def _filled(image: Array, corners: Array, grey: int) -> Array:
    """The image with a polygon on it. It is drawn finer and then shrunk, for smooth edges."""
    mask = Image.new("L", (_FINER * image.shape[1], _FINER * image.shape[0]))
    ImageDraw.Draw(mask).polygon((_FINER * (corners + 0.5)).ravel().tolist(), 255)
    share = np.asarray(mask.reduce(_FINER)) / 255
    return np.rint(image + share * (float(grey) - image)).astype(np.uint8)


def make_stars(
    folder: Path, count: int, landmarks: int = 8, side: int = 128, seed: int = 0
) -> Dataset:
    """Photos of uneven stars, whose corners are the landmarks. The box only roughly fits."""
    random, samples = np.random.default_rng(seed), []
    steps = np.arange(landmarks)
    outline = np.exp(2j * np.pi * steps / landmarks) * (
        1 - 0.45 * (steps % 2) * min(1, 16 / landmarks)
    )
    for index in range(count):
        pose = 0.27 * side * np.exp(random.normal(0, 0.06) + 1j * random.normal(0, 0.12))
        bends = random.normal(0, 0.05, (2, 4, 2)) @ [1, 1j]
        waves = np.exp(2j * np.pi * np.outer(steps, [2, 3, -1, -2]) / landmarks)
        shape = side / 2 * (1 + 1j) + 0.2 * side * bends[0, 0] + pose * (outline + waves @ bends[1])
        points = as_points(shape)
        image = _filled(texture(side, random), points, int(random.integers(185, 250)))
        write_image(path := folder / f"star{index:04d}.png", image)
        box = side * np.array([0.2, 0.2, 0.8, 0.8]) + random.normal(0, 0.02 * side, 4)
        samples.append(Sample(path, points, box))
    return Dataset(samples, Scheme("custom", numbered(landmarks)))
