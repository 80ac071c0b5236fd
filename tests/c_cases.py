"""Models and pictures that take the C runtime down each of its paths."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import RELEASED

import nforest
from nforest.runtime.forest import GreedyForest
from nforest.runtime.model import Model

STARS = [
    (nforest.read_image(s.image_path), s.box)
    for s in nforest.read_dataset(RELEASED / "labels.json")
]


TERMS = 'Für <b>Forschung</b> & "*/ </script>'


both = pytest.mark.parametrize("driver", ["sanitised", "wasm"], indirect=True)


def paste(face, frame, x, y, scale, roll=0):
    matrix = cv2.getRotationMatrix2D((142, 157), roll, scale)
    matrix[:, 2] += x - 142, y - 157
    head = cv2.GaussianBlur(face[60:380, 120:410], (0, 0), 0.4 / scale)
    cv2.warpAffine(head, matrix, frame.shape[1::-1], frame, borderMode=cv2.BORDER_TRANSPARENT)


def film(face):
    """One face moves, goes and comes back. Another joins it."""
    random = np.random.default_rng(0)
    for time in range(22):
        frame = np.full((200, 360, 3), 90, np.uint8)
        if not 8 <= time < 13:
            paste(face, frame, 70 + 2 * max(time - 3, 0), 100, 0.45)
        if time >= 15:
            paste(face, frame, 280, 90, 0.35, 15)
        yield cv2.add(frame, random.integers(0, 6, frame.shape, np.uint8))


def changed(model, **fields):
    return Model(replace(model.spec, **fields))


def released(kind):
    return nforest.load(RELEASED / f"{kind}.npz", "numpy")


def with_domains(count, quadratic, exclusion):
    """The released CCL model, with more domains and random composers."""
    model, random, stages = released("ccl"), np.random.default_rng(count), []
    for stage in model.spec.cascade.stages:
        forest, rows = stage.composer.forest, np.arange(count) % len(stage.experts)
        values = random.normal(size=(*forest.leaves.shape[:2], count, 2)).astype(np.float32) + 0.3
        leaves = (values @ values.swapaxes(2, 3)).reshape(*values.shape[:2], -1)
        leaves = leaves if quadratic else 2 * values[..., 0]
        ones = np.ones(leaves.shape[2], np.float32)
        forest = GreedyForest(forest.splits, forest.thresholds, leaves, ones, 0 * ones)
        own = {
            name: getattr(stage, name)[rows] for name in ("experts", "expert_scale", "expert_bias")
        }
        composer = replace(stage.composer, forest=forest, quadratic=quadratic)
        stages.append(replace(stage, composer=composer, **own))
    fields = {"stages": tuple(stages), "domain_count": count, "exclusion": exclusion}
    return changed(model, cascade=replace(model.spec.cascade, **fields))


def with_finder(faces):
    """A small model that has every kind of record."""
    return changed(released("ccl"), finder=faces.spec.finder, framing=faces.spec.framing)


def widened(network):
    """Two more channels between layers, so that they fill no whole number of vectors."""
    layers = list(network.layers)
    for index in range(len(layers) - 1):
        layer, later = layers[index : index + 2]
        rows = [*range(len(layer.weights)), 0, 1]
        weights = later.weights[..., rows]
        weights[..., :2] = 0
        arrays = {name: getattr(layer, name)[rows] for name in ("weights", "bias", "scale")}
        layers[index : index + 2] = replace(layer, **arrays), replace(later, weights=weights)
    return replace(network, layers=tuple(layers))
