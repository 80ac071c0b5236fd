"""What the labels say of their specimens: their size, number, heading and symmetry."""

import dataclasses
import re
from dataclasses import dataclass

import numpy as np

from ...data.dataset import Dataset, with_extent
from ...runtime.frames import as_points, fit_frame
from ...runtime.records import Array
from .shapes import LabelledShapes

_SMALL = 0.4  # of the photo's side: a specimen that spans less is looked for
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


@dataclass(frozen=True)
class Survey:
    several: bool
    small: bool
    every_way: bool
    boxed: bool  # the labels have boxes of their own

    @classmethod
    def of(cls, dataset: Dataset, boxed: bool) -> "Survey":
        labelled = LabelledShapes.of(unboxed(dataset))
        sides = np.sqrt(np.prod([sample.image_size() for sample in labelled.dataset], axis=1))
        spans = 2 * abs(labelled.shapes).max(1) * labelled.sizes[:, 0]
        axes = fit_frame(labelled.mean_shape()[0], labelled.shapes)[1][:, 0]
        return cls(
            several=len(dataset.by_image()) < len(dataset),
            small=bool(np.median(spans / sides) < _SMALL),
            every_way=faces_every_way(axes / (axes / abs(axes)).sum()),
            boxed=boxed,
        )

    @property
    def any_pose(self) -> bool:
        """Whether neither the photo nor an upright box says where the stages should start."""
        return self.every_way or (not self.boxed and (self.several or self.small))

    def __str__(self) -> str:
        facts = [
            "are several to a photo" if self.several else "are one to a photo",
            "are small in the frame" if self.small else "fill much of the frame",
            "face every way" if self.every_way else "face one way",
        ]
        return "the labelled specimens {}, {} and {}".format(*facts)


def faces_every_way(axes: Array) -> bool:
    return bool(np.mean(abs(np.angle(axes)) > np.pi / 4) > 0.05)


def unboxed(dataset: Dataset) -> Dataset:
    """Without boxes, and so without the samples that have only one point."""
    samples = [dataclasses.replace(sample, labelled_box=None) for sample in dataset]
    return with_extent(dataclasses.replace(dataset, samples=samples))


def posed_boxes(dataset: Dataset, own: bool) -> Array:
    """(N, 4) squares whose size follows each specimen's, and not its heading.

    On average they are as large as the labels' `own` boxes, or else as tight ones at any heading.
    """
    labelled = LabelledShapes.of(dataset)
    mean = labelled.mean_shape()[0]
    centres, axes = fit_frame(mean, labelled.centres + labelled.sizes * labelled.shapes)
    turned = as_points(mean * np.exp(1j * np.linspace(0, np.pi, 16, endpoint=False))[:, None])
    size = 1 if own else np.sqrt(np.ptp(turned, axis=1).prod(1)).mean()
    return as_points(centres + size * abs(axes) * np.array([-0.5 - 0.5j, 0.5 + 0.5j])).reshape(
        -1, 4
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
