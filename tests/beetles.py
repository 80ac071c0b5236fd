"""Drawn beetles: small in their photos, with a head, a tail and two legs that swing."""

import cv2
import numpy as np

import nforest

NAMES = ["head", "tail", "legL", "legR"]


def beetle(image, centre, heading, random):
    """Draws one, and returns its points."""
    swings = np.exp(1j * random.uniform(-0.6, 0.6, 2))
    local = np.array([16, -14, -17j * swings[0], 17j * swings[1], 0, 11])
    places = centre + np.exp(1j * heading) * local
    head, tail, left, right, middle, neck = (
        (round(16 * z.real), round(16 * z.imag)) for z in places
    )
    for end, grey, width in ((left, 150, 2), (right, 150, 2), (tail, 170, 3), (neck, 170, 9)):
        cv2.line(image, middle, end, grey, width, cv2.LINE_AA, 4)
    cv2.circle(image, neck, 16 * 5, 250, -1, cv2.LINE_AA, 4)
    return np.stack([places.real, places.imag], 1)[:4]


def beetles(count, seed=0, heading=(-0.2, 0.2), each=1, side=144):
    random, images, points = np.random.default_rng(seed), [], []
    for _ in range(count):
        images.append(random.normal(50, 4, (side, side)).astype(np.uint8))
        centres = side / each * (np.arange(each) + random.uniform(0.4, 0.6)) * (1 + 1j)
        points.append([beetle(images[-1], c, random.uniform(*heading), random) for c in centres])
    return nforest.Dataset.from_arrays(images, np.array(points), scheme=NAMES)
