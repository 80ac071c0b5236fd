"""The test portrait, moved about."""

from dataclasses import replace

import cv2
import numpy as np
from helpers import BOX

from nforest.loading import from_spec


def moved(image, points, degrees=0, shift=0):
    matrix = cv2.getRotationMatrix2D((262, 240), degrees, 1) + [[0, 0, shift], [0, 0, 0]]
    turned = cv2.warpAffine(image, matrix, image.shape[1::-1])
    return turned, points @ matrix[:, :2].T + matrix[:, 2]


def scene(head, *lefts):
    frame = np.full((240, 560, 3), 120, np.uint8)
    for left in lefts:
        frame[30:210, left : left + 150] = head
    return frame


def points_at(shipped, head, left):
    return shipped.predict(head, (BOX - [110, 60, 110, 60]) / 2).points[0] + (left, 30)


def unsure(model):
    """The model, with as little confidence in every fit as it may have in a masked face."""
    return from_spec(
        replace(model.spec, calibration=replace(model.spec.calibration, intercept=-40))
    )
