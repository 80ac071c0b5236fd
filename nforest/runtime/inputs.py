"""The door: users' images, boxes and starting shapes are checked here, once."""

from typing import Any

import numpy as np

from . import limits
from .frames import as_complex, fit_frame
from .records import Array

BOX_FORMATS = ("xyxy", "xywh")
_PLAIN = {int, float}
_ORIENTATION = 0x0112  # the EXIF tag


def as_image(image: Any) -> Array:
    """An (H, W, C) view of an array or a PIL image. A PIL image is turned upright."""
    if not isinstance(image, np.ndarray):
        image = _as_array(image)
    if image.size == 0:
        raise ValueError(f"the image is empty: its shape is {image.shape}")
    if image.dtype.kind not in "uif":
        raise TypeError(f"the image holds {image.dtype}: use uint8, uint16 or floats")
    if image.ndim == 2:
        image = image[:, :, None]
    if image.ndim != 3 or image.shape[2] > 4:
        first = image.ndim == 3 and image.shape[0] <= 4
        cure = "its channels come first: pass image.transpose(1, 2, 0)"
        cure = cure if first else "pass one H x W image, or H x W x C with up to 4 channels"
        raise ValueError(f"the image has shape {image.shape}; {cure}")
    if image.shape[0] * image.shape[1] > limits.IMAGE_PIXELS:
        raise ValueError(f"the image has over {limits.IMAGE_PIXELS:,} pixels: crop or shrink it")
    if image.itemsize > 8:  # extended precision differs between processors
        return image.astype(np.float64)
    checked: Array = image
    return checked


def _as_array(image: Any) -> Array:
    if image is None:
        raise TypeError("the image is None, as cv2.imread returns on failure: check its path")
    if (
        isinstance(image, str | bytes | bytearray)
        or hasattr(image, "__fspath__")
        or hasattr(image, "read")
    ):
        raise TypeError("the image is a path or bytes: decode it first, with nforest.read_image")
    if getattr(image, "mode", None) in ("P", "PA", "1", "CMYK", "YCbCr", "HSV"):
        image = image.convert("RGB")  # PIL modes whose raw values are not brightness
    pixels = np.asarray(image)
    if not hasattr(image, "getexif"):
        return pixels
    turn = image.getexif().get(_ORIENTATION)  # asked last, as a decoder that applies it drops it
    pixels = pixels[:: -1 if turn in (3, 4, 6, 7) else 1, :: -1 if turn in (2, 3, 7, 8) else 1]
    return pixels.swapaxes(0, 1) if turn in (5, 6, 7, 8) else pixels


def as_boxes(boxes: Any, box_format: str, image: Array) -> list[list[float]]:
    """Rows of x0, y0, x1, y1 that overlap the image."""
    if box_format not in BOX_FORMATS:
        raise ValueError(f"box_format is {box_format!r}: use 'xyxy' or 'xywh'")
    boxes = getattr(boxes, "boxes", getattr(boxes, "box", boxes))  # of an earlier result
    # One box of plain numbers is the usual case, and needs no array.
    numbers = boxes.tolist() if isinstance(boxes, np.ndarray) and boxes.shape == (4,) else boxes
    if type(numbers) in (list, tuple) and len(numbers) == 4 and set(map(type, numbers)) <= _PLAIN:
        return [_checked(0, list(map(float, numbers)), box_format, image)]
    if not isinstance(boxes, np.ndarray):
        boxes, box_format = _from_rectangles(boxes, box_format)
    elif boxes.ndim:
        _refuse_many(len(boxes))
    try:
        array = np.asarray(boxes, np.float64)
    except (TypeError, ValueError):
        raise ValueError("boxes must be rows of four numbers, or dlib rectangles") from None
    if array.size == 0:
        return []
    if array.ndim not in (1, 2) or array.shape[-1] not in (4, 5):
        raise ValueError(
            f"boxes have shape {array.shape}: pass (4,), (N, 4), or (N, 5) with scores"
        )
    rows = array.tolist() if array.ndim == 2 else [array.tolist()]
    return [_checked(index, row[:4], box_format, image) for index, row in enumerate(rows)]


def _refuse_many(count: int) -> None:
    if count > limits.BOXES:
        raise ValueError(f"{count:,} boxes for one image: the limit is {limits.BOXES:,}")


def _from_rectangles(boxes: Any, box_format: str) -> tuple[Any, str]:
    """dlib's rectangles, its CNN detector's results and its lists of either, as numbers."""
    items = boxes if hasattr(boxes, "__len__") else [boxes]
    _refuse_many(len(items))
    found = [getattr(item, "rect", item) for item in items]
    if found and all(callable(getattr(item, "left", None)) for item in found):
        return [[r.left(), r.top(), r.right(), r.bottom()] for r in found], "xyxy"
    return boxes, box_format


def _checked(index: int, given: list[float], box_format: str, image: Array) -> list[float]:
    x0, y0, x1, y1 = given
    if box_format == "xywh":
        x1, y1 = x0 + x1, y0 + y1
    (height, width), most = image.shape[:2], limits.COORDINATE
    if not (-most < x0 < most and -most < y0 < most and -most < x1 < most and -most < y1 < most):
        problem = f"has NaN, infinite or huge values (the limit is {limits.COORDINATE:,})"
        problem += ": give x0, y0, x1, y1 in the image's pixels"
    elif x1 <= x0 or y1 <= y0:
        problem = "is empty or inverted"
        if box_format == "xyxy" and x1 > 0 and y1 > 0:
            problem += "; if it is x, y, width, height, pass box_format='xywh'"
    elif x1 <= -0.5 or y1 <= -0.5 or x0 >= width - 0.5 or y0 >= height - 0.5:
        problem = f"lies wholly outside the {width} x {height} image"
    elif _dwarfs(max(x1 - x0, y1 - y0), image):
        problem = f"is far larger than the {width} x {height} image: give it in the image's pixels"
    elif (x1 - x0) * (y1 - y0) <= 1:
        problem = "covers no more than a pixel; if it is in fractions of the image, scale it"
    else:
        return [x0, y0, x1, y1]
    raise ValueError(f"box {index} ({', '.join(f'{value:g}' for value in given)}) {problem}")


def _dwarfs(side: float, image: Array) -> bool:
    return side > limits.SMALL_BOX and side > limits.BOX_OVER_IMAGE * max(image.shape[:2])


def as_starts(points: Any, mean: Array, image: Array) -> Array:
    """(N, L) complex: the mean shape, posed on each shape of (L, 2) or (N, L, 2).

    With more than the pose, a fit that starts from a fit would inherit its errors, and drift.
    """
    array = np.asarray(getattr(points, "points", points), np.float64)
    if array.size == 0:
        return np.empty((0, len(mean)), complex)
    if array.ndim not in (2, 3) or array.shape[-2:] != (len(mean), 2):
        raise ValueError(
            f"start has shape {array.shape}: pass ({len(mean)}, 2), or a stack of them"
        )
    if not np.abs(array).max() < limits.COORDINATE:
        raise ValueError("start has NaN, infinite or huge values: give every landmark a place")
    shapes = as_complex(array).reshape(-1, len(mean))
    _refuse_many(len(shapes))
    centres, axes = fit_frame(mean, shapes)
    if np.abs(axes).min() <= 1:
        raise ValueError("a starting shape spans no more than a pixel: give points in pixels")
    corners = array.reshape(len(shapes), -1, 2)
    if (corners.max(1) < 0).any() or (corners.min(1) >= image.shape[1::-1]).any():
        raise ValueError("a starting shape lies wholly outside the image")
    if _dwarfs(float(np.abs(axes).max()), image):
        raise ValueError("a starting shape is far larger than the image: give points in its pixels")
    return centres + axes * mean
