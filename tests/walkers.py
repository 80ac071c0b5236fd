"""Drawn animals that walk either way, seen from the side."""

import dataclasses

import cv2
import numpy as np

import nforest

NAMES = ["nose", "tail", "paw_left", "paw_right"]


def walker(image, centre, way, swing):
    """Draws one from the side. Its far paw cannot be seen."""
    local = np.array([24, -24, 14j * np.exp(1j * swing) + 6, 0, 6, -12, 16])
    places = centre + (local if way > 0 else -local.conj())
    nose, tail, paw, _, hip, rump, head = ((round(16 * z.real), round(16 * z.imag)) for z in places)
    for ends, grey, width in ((rump, tail), 150, 2), ((hip, paw), 220, 2), ((rump, head), 170, 9):
        cv2.line(image, *ends, grey, width, cv2.LINE_AA, 4)
    cv2.line(image, head, nose, 250, 5, cv2.LINE_AA, 4)
    points = np.full((4, 2), np.nan)
    points[[0, 1, 3 if way > 0 else 2]] = np.stack([places.real, places.imag], 1)[:3]
    return points


def walkers(count, seed=0, each=1):
    random, images, points = np.random.default_rng(seed), [], []
    for _ in range(count):
        images.append(random.normal(50, 4, (64 * each, 176)).astype(np.uint8))
        centres = random.uniform(30, 146, each) + 1j * (
            64 * np.arange(each) + random.uniform(20, 40)
        )
        poses = [(centre, random.choice([-1, 1]), random.uniform(-0.9, 0.9)) for centre in centres]
        points.append([walker(images[-1], *pose) for pose in poses])
    dataset = nforest.Dataset.from_arrays(images, np.array(points), scheme=NAMES)
    samples = [dataclasses.replace(x, visible=x.labelled.astype(float)) for x in dataset]
    return dataclasses.replace(dataset, samples=samples, edges=[("nose", "tail")])
