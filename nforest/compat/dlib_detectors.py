"""dlib's two face detectors on the finder, with boxes and scores like theirs."""

import dataclasses
import functools
import math
import operator
from typing import Any

import numpy as np

from ..loading import load, load_finder
from ..runtime.atomic import StrPath
from ..runtime.finder.finder import Finder, logit
from ..runtime.finder.specimens import Specimens
from ..runtime.inputs import as_image
from .dlib_predictor import announce, is_stock
from .dlib_types import mmod_rectangle, mmod_rectangles, mmod_rectangless, rectangle, rectangles

DETECTORS = ("mmod_human_face_detector.dat",)
# These are medians over faces of FDDB's first fold that both dlib and the finder found. A square is
# its centre and its side in the finder's frame.
_HOG_SQUARE, _CNN_SQUARE = (0j, 0.94), (-0.05j, 0.9)
_HOG_GAIN = 0.15  # the HOG detector's score for each unit of the finder's logit
_CNN_TOP, _CNN_REACH = 1.1, 4.0  # the CNN's score levels off at the first, by about this logit
_ROLLED = 13.5  # degrees, from which the HOG detector's filters 3 and 4 answer
_SMALLEST = 49  # pixels wide: about the narrowest face that dlib finds without upsampling
# The finder alone takes some bones and creases for faces, but landmarks fit those badly. So a
# face's logit loses what the logit of its fit's confidence lacks of the first of these, counting
# down to the second. They were chosen on FDDB's first fold, masked and turned faces, and X-rays.
_CONVINCING, _HOPELESS = 2.0, -1.6
_open_model = functools.cache(functools.partial(load, "face68-open"))


def _search(finder: Finder, image: Any, times: int, bar: float, faces: bool) -> Specimens:
    """What reaches the logit `bar`, best first, with the image upsampled so many `times`."""
    if operator.index(times) < 0:
        raise ValueError(f"upsample_num_times is {times}: use 0 or more")
    pixels = as_image(image)
    found = finder.search(pixels, max(_SMALLEST * 0.5**times, 1), bar, False, (0, 1))
    if not (faces and len(found)):
        return found
    model = _open_model()
    assert model.spec.framing
    starts = model.spec.framing.starts(model.spec.cascade.mean, found)
    confidence = model.fit([pixels] * len(starts), starts, posed=True).confidence
    fits = np.clip([logit(each) for each in confidence.tolist()], _HOPELESS, _CONVINCING)
    found = dataclasses.replace(found, logits=found.logits + fits - _CONVINCING)
    order = np.argsort(-found.logits, kind="stable")
    return found.take(order[found.logits[order] >= bar])


def _squares(found: Specimens, shift: complex, gain: float) -> rectangles:
    """Like dlib's, they may pass the image's edge."""
    squares = rectangles()
    for centre, axis in zip(found.centres.tolist(), found.axes.tolist(), strict=True):
        span = round(gain * abs(axis)) - 1
        corner = centre + shift * axis - span * (0.5 + 0.5j)
        left, top = round(corner.real), round(corner.imag)
        squares.append(rectangle(left, top, left + span, top + span))
    return squares


class _FaceDetector:
    def __init__(self) -> None:
        self._finder = load_finder()

    def __call__(self, image: Any, upsample_num_times: int = 0) -> rectangles:
        return self.run(image, upsample_num_times)[0]

    def run(
        self, image: Any, upsample_num_times: int = 0, adjust_threshold: float = 0.0
    ) -> tuple[rectangles, list[float], list[int]]:
        """Rectangles and scores over `adjust_threshold`, best first, and dlib's filter numbers.

        Those are 3 for a face that leans to the image's left, 4 to its right, and else 0.
        """
        if math.isnan(adjust_threshold):
            raise ValueError("adjust_threshold is NaN: use 0 for likely faces, or less for more")
        bar = adjust_threshold / _HOG_GAIN
        found = _search(self._finder, image, upsample_num_times, bar, faces=True)
        filters = np.select([found.roll < -_ROLLED, found.roll > _ROLLED], [3, 4])
        return _squares(found, *_HOG_SQUARE), (found.logits * _HOG_GAIN).tolist(), filters.tolist()


def get_frontal_face_detector() -> _FaceDetector:
    """The shipped finder, with each face checked by face68-open. Both allow commercial use."""
    return _FaceDetector()


class cnn_face_detection_model_v1:
    """The shipped finder under dlib's stock file name, or the finder in an nforest file."""

    _stock = False

    def __init__(self, filename: StrPath) -> None:
        self._stock = is_stock(filename, DETECTORS)
        self._finder = load_finder(None if self._stock else filename)
        if self._stock:
            announce(filename, "face finder", self._finder.info)

    def __call__(
        self, imgs: Any = None, upsample_num_times: int = 0, batch_size: int = 128, img: Any = None
    ) -> Any:
        """The faces of one image, or a list of them for each of a list of images."""
        if isinstance(imgs, list):
            return mmod_rectangless(self(image, upsample_num_times) for image in imgs)
        image = img if imgs is None else imgs
        found = _search(self._finder, image, upsample_num_times, 0, faces=self._stock)
        scores = (_CNN_TOP * np.tanh(found.logits / _CNN_REACH)).tolist()
        return mmod_rectangles(map(mmod_rectangle, _squares(found, *_CNN_SQUARE), scores))
