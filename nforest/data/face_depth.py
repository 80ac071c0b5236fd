"""How far each of the 68 landmarks stands out on a typical head: rough, and set by eye."""

import numpy as np


def _both_sides(half: list[float], middle: bool = True) -> list[float]:
    return half + half[-2 if middle else -1 :: -1]


# In face widths, towards the camera, from the outer corners of the eyes.
DEPTH = np.array(
    _both_sides([-0.48, -0.46, -0.44, -0.40, -0.32, -0.21, -0.09, 0.02, 0.06])  # jaw
    + _both_sides([-0.01, 0.06, 0.11, 0.13, 0.14], middle=False)  # brows
    + [0.14, 0.20, 0.26, 0.28]  # the ridge of the nose
    + _both_sides([0.14, 0.17, 0.18])  # its base
    + [0.0, 0.05, 0.05, 0.03, 0.05, 0.04]  # right eye
    + [0.03, 0.05, 0.05, 0.0, 0.04, 0.05]  # left eye
    + _both_sides([0.06, 0.13, 0.18, 0.18])  # upper lip
    + _both_sides([0.12, 0.15, 0.16])  # lower lip
    + _both_sides([0.06, 0.14, 0.16])  # inside the upper lip
    + _both_sides([0.14, 0.15])  # inside the lower lip
)
