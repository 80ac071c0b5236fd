"""Find faces with OpenCV's Haar cascade."""

import threading
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .runtime.inputs import as_image
from .runtime.patch import grey_bytes
from .runtime.records import Array

_LONGEST = 1024  # pixels. A larger photo is searched at this size
_local = threading.local()  # a classifier keeps state while it works


def detect(image: Any, smallest: int = 30, longest: int = _LONGEST) -> Array:
    """(N, 4) float32 boxes of roughly frontal faces, as x0, y0, x1, y1, largest first.

    The photo is shrunk until its longer side is at most `longest`; faces under `smallest` pixels
    at that size are missed.
    """
    pixels = as_image(image)
    height, width = pixels.shape[:2]
    shrink = min(1.0, longest / max(height, width))
    stride = max(1, int(0.34 / shrink))
    grey = grey_bytes(pixels[::stride, ::stride])
    size = (max(1, round(width * shrink)), max(1, round(height * shrink)))
    grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    if not hasattr(_local, "classifier"):
        file = Path(cv2.data.haarcascades) / "haarcascade_frontalface_alt2.xml"  # type: ignore[attr-defined]
        _local.classifier = cv2.CascadeClassifier(str(file))
    found = _local.classifier.detectMultiScale(grey, 1.1, 3, minSize=(smallest, smallest))
    boxes = np.array(sorted(map(tuple, found), key=lambda box: (-box[2], box)), float).reshape(
        -1, 4
    )
    boxes[:, 2:] += boxes[:, :2]
    return (boxes * np.tile((width / size[0], height / size[1]), 2) - 0.5).astype(np.float32)
