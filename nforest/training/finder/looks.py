"""Changes of light, focus and noise, for a batch of grey images at once."""

import functools

import cv2
import numpy as np

from ...runtime.records import Array


def relit(greys: Array, blur: float, random: np.random.Generator) -> Array:
    """(N, S, S) floats from 0 to 255 to bytes. `blur` is the largest deviation, in pixels."""
    count, side, _ = greys.shape

    def each(low: float, high: float, share: float, otherwise: float) -> Array:
        values = np.where(random.random(count) < share, random.uniform(low, high, count), otherwise)
        return values.astype(np.float32)[:, None, None]

    values = (greys / np.float32(255)) ** np.exp(each(-0.6, 0.6, 0.7, 0))
    values *= 1 + each(0, 0.35, 0.4, 0) * _fields(side, 4)[random.integers(256, size=count)]
    for image, deviation in zip(values, each(0.4, blur, 0.3, 0).ravel().tolist(), strict=True):
        if deviation:
            cv2.GaussianBlur(image, (0, 0), deviation, image, deviation * random.uniform(0.6, 1.1))
    contrast = each(0.35, 1.35, 0.6, 1)
    values *= 255 * contrast
    values += 255 * (1 - contrast) * each(0, 1, 0.6, 0) + 0.5
    values += contrast * each(0, 6, 0.4, 0) * _fields(side, side)[random.integers(256, size=count)]
    return values.clip(0, 255).astype(np.uint8)


@functools.cache
def _fields(side: int, knots: int) -> Array:
    """256 normal random fields, smooth between their knots. Drawing them anew would be slow."""
    coarse = np.random.default_rng(knots).standard_normal((256, knots, knots), np.float32)
    return np.array([cv2.resize(f, (side, side), interpolation=cv2.INTER_CUBIC) for f in coarse])
