"""iBUG's 68 points on MediaPipe's mesh. They are chosen by anatomy, and fitted to no labels."""

import dataclasses

import numpy as np

from ..data.dataset import Dataset, Sample
from ..data.schemes import IBUG68, MEDIAPIPE478
from ..runtime.records import Array

# Each of the right half's points is the mean of some vertices. The left half mirrors them.
_VERTICES = {
    # The brow, from its outer tip along its upper half to its inner end
    **{17: [70, 46], 18: [63, 63, 53], 19: [105, 105, 52], 20: [66, 66, 65], 21: [107, 55]},
    # The ridge of the nose from between the eyes to its tip, and its base from the nostril inwards
    **{27: [168, 6], 28: [197], 29: [195, 5], 30: [4, 1], 31: [98, 240], 32: [97], 33: [2]},
    # The eye's corners, and the thirds of its lids
    **{36: [33], 37: [160], 38: [158], 39: [133], 40: [153], 41: [144]},
    # Round the lips: the corner, the peak of Cupid's bow, its dip, and even steps between
    **{48: [61], 49: [40, 39], 50: [37], 51: [0], 57: [17], 58: [84], 59: [91, 181]},
    # Between the lips
    **{60: [78], 61: [82], 62: [13], 66: [14], 67: [87]},
}
# The right half of the face's edge, from the height of the eyes to the chin. After each vertex come
# those further forward on the cheek, which stand out beyond it when that side turns away.
_EDGE = [
    [127, 34, 143, 35],
    [234, 227, 116, 111],
    [93, 137, 123, 50],
    [132, 177, 147, 187],
    [58, 215, 213, 207],
    [172, 138, 192, 214],
    [136, 135, 214, 212],
    [150, 169, 210, 202],
    [149, 170, 211, 204],
    [176, 140, 32, 194],
    [148, 171, 208, 201],
    [152, 152, 152, 152],
]
_MIRROR, _MIRROR_68 = np.array(MEDIAPIPE478.mirror), np.array(IBUG68.mirror)


def with_68_points(meshes: Dataset) -> Dataset:
    """With the jaw on the face's outline."""
    if meshes.scheme.name != MEDIAPIPE478.name or any(x.depth is None for x in meshes):
        raise ValueError("this needs MediaPipe's 478 points, with their depth")
    return dataclasses.replace(meshes, samples=[_sample(x) for x in meshes], scheme=IBUG68)


def _sample(sample: Sample) -> Sample:
    assert sample.depth is not None
    points = points_68(np.c_[sample.points, sample.depth])
    return dataclasses.replace(sample, points=points[:, :2], depth=points[:, 2], visible=None)


def points_68(mesh: Array, jaw: str = "outline") -> Array:
    """From (478, 3) to (68, 3).

    `jaw` is "outline", where the face's edge shows, or "projected", where a 3-D head has it.
    """
    points = np.empty((68, 3))
    for half, order in ((mesh, np.arange(68)), (mesh[_MIRROR], _MIRROR_68)):
        for point, vertices in _VERTICES.items():
            points[order[point]] = half[vertices].mean(0)
        if jaw == "outline":
            points[order[:9]] = _evenly(_silhouette(half), 2)
        else:
            points[order[:9]] = _evenly(half[[row[0] for row in _EDGE]], 3)
    return points


def _silhouette(mesh: Array) -> Array:
    """In each row of `_EDGE`, the vertex that lies furthest out in the photo."""
    rows, down = mesh[_EDGE], (mesh[152] - mesh[10])[:2]
    outwards = np.array([-down[1], down[0]])
    outwards *= np.sign(outwards @ (mesh[234] - mesh[454])[:2])
    return np.asarray(rows[np.arange(len(rows)), (rows[..., :2] @ outwards).argmax(1)])


def _evenly(path: Array, axes: int) -> Array:
    """Nine points at even steps along a path, as its first `axes` coordinates measure them."""
    along = np.append(0, np.linalg.norm(np.diff(path[:, :axes], axis=0), axis=1).cumsum())
    steps = np.linspace(0, along[-1], 9)
    return np.stack([np.interp(steps, along, values) for values in path.T], axis=1)
