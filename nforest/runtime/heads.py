"""The rigid head that the landmarks of each face scheme lie on."""

import functools

import numpy as np

from .records import Array
from .scheme import Scheme

# By scheme, the landmark that stands for each of some of the 68. Each stands for its mirror too.
AS_68 = {
    "ibug68": {point: point for point in range(68)},
    "wflw98": {8: 16, 17: 33, 21: 37, 27: 51, 30: 54, 31: 55, 33: 57, 36: 60, 39: 64, 48: 76},
    "cofw29": {8: 28, 17: 0, 21: 2, 30: 20, 31: 18, 33: 21, 36: 8, 39: 10, 48: 22},
    "aflw21": {8: 20, 17: 0, 21: 2, 30: 14, 31: 13, 36: 6, 39: 8, 48: 17},
    "aflw19": {8: 18, 17: 0, 21: 2, 30: 13, 31: 12, 36: 6, 39: 8, 48: 15},
    "mediapipe478": {30: 4, 36: 33, 39: 133, 48: 61},
}
# The right half's landmarks that expressions move least, where the open models' heads have them.
# None is on the jaw of the 68: that follows the face's outline, which slides as a head turns.
RIGID: dict[str, dict[int, tuple[float, ...]]] = {
    "ibug68": {
        17: (-0.395, -0.3688, 0.0345),
        19: (-0.286, -0.4258, -0.0585),
        21: (-0.096, -0.3886, -0.1127),
        27: (0.0, -0.2636, -0.1298),
        28: (0.0, -0.1843, -0.1797),
        29: (0.0, -0.1127, -0.2363),
        30: (0.0, -0.0064, -0.2664),
        31: (-0.1182, 0.0382, -0.1033),
        32: (-0.0562, 0.0568, -0.137),
        33: (0.0, 0.0592, -0.1494),
        36: (-0.324, -0.2681, 0.0444),
        39: (-0.13, -0.2564, 0.0024),
    },
    "mediapipe478": {
        10: (0.0, -0.5871, -0.0692),
        151: (0.0, -0.4758, -0.0929),
        67: (-0.2473, -0.5671, -0.0083),
        54: (-0.4245, -0.4696, 0.1615),
        162: (-0.4932, -0.3098, 0.3367),
        127: (-0.5, -0.2053, 0.4082),
        234: (-0.4953, -0.1046, 0.4411),
        93: (-0.4887, -0.0013, 0.4461),
        116: (-0.449, -0.1089, 0.1563),
        117: (-0.372, -0.1109, 0.0693),
        119: (-0.2367, -0.099, 0.0058),
        123: (-0.4469, -0.0158, 0.1468),
        33: (-0.3184, -0.2223, 0.0622),
        133: (-0.1282, -0.2107, 0.0201),
        168: (0.0, -0.2452, -0.095),
        6: (0.0, -0.1891, -0.1247),
        197: (0.0, -0.1393, -0.1586),
        195: (0.0, -0.0934, -0.1949),
        5: (0.0, -0.0447, -0.2328),
        4: (0.0, 0.0131, -0.2506),
        2: (0.0, 0.0989, -0.1281),
        98: (-0.122, 0.0804, -0.0705),
    },
}
# A scheme of few landmarks needs the chin and the mouth's corners too.
_SUPPLE = {8: (0.0, 0.5362, 0.0277), 48: (-0.1942, 0.2062, 0.0089)}


def rigid_head(scheme: Scheme) -> tuple[list[int], Array] | None:
    """Rigid landmarks, and their places from between the eyes, whose centres are 1 apart.

    A model that learned no head gets an open model's, so no terms come with it. What is not a
    whole face in a known scheme has none.
    """
    known = scheme.name in AS_68 and scheme.mirror
    return _rigid_head(scheme.name, scheme.mirror, scheme.head) if known else None


@functools.lru_cache(8)
def _rigid_head(
    name: str, mirror: tuple[int, ...], own: tuple[tuple[float, ...], ...] | None
) -> tuple[list[int], Array]:
    as_68, of_68 = AS_68[name], RIGID["ibug68"] | _SUPPLE
    half = RIGID.get(name) or {landmark: of_68[point] for point, landmark in as_68.items()}
    places: dict[int, tuple[float, ...]] = {}
    for landmark, (x, y, z) in half.items():
        places[mirror[landmark]], places[landmark] = (-x, y, z), (x, y, z)
    if own:
        places = {landmark: own[landmark] for landmark in places}
    right = np.mean([places[as_68[corner]] for corner in (36, 39)], 0)
    left = np.mean([places[mirror[as_68[corner]]] for corner in (36, 39)], 0)
    head = np.array(list(places.values()))
    return list(places), (head - (left + right) / 2) / np.linalg.norm(left - right)
