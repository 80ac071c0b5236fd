"""Pair left with right by the landmarks' names."""

import re

import numpy as np

from ...data.dataset import Dataset
from ...runtime.frames import fit_frame
from .shapes import LabelledShapes
from .survey import unboxed

_LOPSIDED = 0.25  # of its size: the most that a symmetric mean shape lies from its mirror image
# The marks of a side in a landmark's name: leftear, wingL, forelegL4, l_paw, paw_l, LFpaw.
_SIDES = (
    ("left", "right", "{}"),
    ("Left", "Right", "{}"),
    ("LEFT", "RIGHT", "{}"),
    ("L", "R", "{}(?![a-z])"),
    ("l", "r", "(?<![A-Za-z]){}(?![a-z])"),
    ("L", "R", "^{}"),
)


def paired_sides(dataset: Dataset) -> tuple[int, ...] | None:
    """A mirror map, if names pair left with right and the shapes bear that out.

    An animal that is seen from the side has such names too, but its mirror image is another shape.
    """
    mirror = paired_names(dataset.scheme.names)
    if mirror is None:
        return None
    mean = LabelledShapes.of(unboxed(dataset)).mean_shape()[0]
    image = -mean[list(mirror)].conj()
    gap = np.linalg.norm(image - fit_frame(mean, image)[1] * mean) / np.linalg.norm(mean)
    apart = abs(mean - mean[list(mirror)]).max() / abs(mean).max()
    return mirror if gap < _LOPSIDED and apart > 0.05 else None


def paired_names(names: tuple[str, ...]) -> tuple[int, ...] | None:
    mirror = list(range(len(names)))
    for left, right, place in _SIDES:
        for index, name in enumerate(names):
            partner = re.sub(place.format(left), right, name, count=1)
            if partner in names and mirror[index] == index:
                other = names.index(partner)
                if mirror[other] == other:
                    mirror[index], mirror[other] = other, index
    lone = (name.lower() for index, name in enumerate(names) if mirror[index] == index)
    if mirror == sorted(mirror) or any(re.search("left|right", name) for name in lone):
        return None
    return tuple(mirror)
