"""dlib's landmark interface on nforest: `from nforest.compat import dlib`."""

import os
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..data.dataset import Dataset, Sample
from ..data.images import read_image, write_image
from ..data.reading import read_dataset
from ..data.schemes import numbered
from ..data.writing import write_dataset
from ..detection import detect
from ..drawing import to_colour
from ..extras import require_extra
from ..faces import cut_out
from ..loading import load
from ..runtime.atomic import StrPath
from ..runtime.frames import as_complex
from ..runtime.inputs import as_image
from ..runtime.patch import grey_bytes
from ..runtime.records import Array
from ..runtime.scheme import Scheme
from .dlib_types import (
    edges,
    full_object_detection,
    full_object_detections,
    point,
    points,
    rectangle,
    rectangles,
    shape_predictor_training_options,
)

__all__ = [
    "full_object_detection",
    "full_object_detections",
    "get_face_chip",
    "get_face_chips",
    "get_frontal_face_detector",
    "load_grayscale_image",
    "load_rgb_image",
    "point",
    "points",
    "rectangle",
    "rectangles",
    "shape_predictor",
    "shape_predictor_training_options",
    "test_shape_predictor",
    "train_shape_predictor",
]

# The parts that dlib aligns a chip by, and their places in an unpadded chip, in thousandths.
_CHIP_PARTS = [*range(27, 55), *range(60, 65)]
_CHIP_PLACES = np.array([
    490+203j, 490+307j, 490+410j, 490+516j, 367+587j, 426+609j, 490+628j, 554+609j, 613+587j,
    122+216j, 187+179j, 266+180j, 335+232j, 261+245j, 183+244j,
    646+232j, 714+180j, 793+179j, 859+216j, 798+244j, 719+245j,
    254+780j, 341+745j, 429+727j, 490+743j, 551+727j, 639+745j, 726+780j,
    290+785j, 428+779j, 490+785j, 552+779j, 690+785j,
])  # fmt: skip
_SMALLEST_FACE = 70  # pixels, about, that dlib's detector finds without upsampling
_ABSENT = 2**62  # dlib marks a missing part with a coordinate beyond this


class shape_predictor:
    """With no path, the shipped 68-point model, whose parts are in dlib's order."""

    def __init__(self, path: StrPath | None = None) -> None:
        self.model = load(path)

    def __call__(self, image: Any, box: Any) -> full_object_detection:
        found = self.model.predict(image, box)
        if len(found) != 1:
            raise TypeError("pass one rectangle at a time")
        rect = box if hasattr(box, "left") else getattr(box, "rect", None)
        rect = rectangle(*np.ravel(box)[:4]) if rect is None else rect
        return full_object_detection(rect, found.points[0].tolist(), float(found.confidence[0]))

    def save(self, predictor_output_filename: StrPath) -> None:
        self.model.save(predictor_output_filename)


class _FaceDetector:
    """OpenCV's detector, less the boxes in which the shipped model finds no face."""

    def __init__(self) -> None:
        self._model = load()

    def __call__(self, image: Any, upsample_num_times: int = 0) -> list[rectangle]:
        return self.run(image, upsample_num_times)[0]

    def run(
        self, image: Any, upsample_num_times: int = 0, adjust_threshold: float = 0.0
    ) -> tuple[list[rectangle], list[float], list[int]]:
        """Rectangles, scores (over 0 for a likely face), and zeros for dlib's detector numbers."""
        gain, longest = 2**upsample_num_times, max(as_image(image).shape[:2])
        boxes = detect(image, smallest=max(20, int(0.7 * _SMALLEST_FACE / gain)), longest=longest)
        scores = 2 * (self._model.predict(image, boxes).confidence - 0.1)
        kept = [row for row in np.argsort(-scores, kind="stable") if scores[row] > adjust_threshold]
        return [rectangle(*boxes[row]) for row in kept], scores[kept].tolist(), [0] * len(kept)


def get_frontal_face_detector() -> _FaceDetector:
    return _FaceDetector()


def load_rgb_image(filename: StrPath) -> Array:
    return to_colour(read_image(filename))


def load_grayscale_image(filename: StrPath) -> Array:
    return grey_bytes(as_image(read_image(filename)))


def get_face_chip(img: Any, face: Any, size: int = 150, padding: float = 0.25) -> Array:
    if face.num_parts != 68:
        raise ValueError(f"a face chip needs 68 parts, not {face.num_parts}")
    places = (_CHIP_PLACES / 1000 + padding * (1 + 1j)) * size / (1 + 2 * padding)
    places -= 0.5 + 0.5j  # from a pixel's corner to its centre
    return cut_out(as_image(img), as_complex(_points_of(face))[_CHIP_PARTS], places, size)


def get_face_chips(img: Any, faces: Any, size: int = 150, padding: float = 0.25) -> list[Array]:
    return [get_face_chip(img, face, size, padding) for face in faces]


def _points_of(detection: Any) -> Array:
    found = np.array([(part.xf, part.yf) for part in map(point, detection.parts())])
    return np.where(found < _ABSENT, found, np.nan)


def train_shape_predictor(labels: Any, target: Any, options: Any) -> shape_predictor | None:
    """Either (XML file, output file, options), or (images, their detections, options).

    The first form writes an nforest model under the name given; the second returns a predictor.
    """
    require_extra("train", "torch", "lightning", "hydra")
    from ..training.api import train

    overrides = [
        f"seed={zlib.crc32(options.random_seed.encode()) >> 1}",
        f"trainer.progress={bool(options.be_verbose)}",
        f"trainer.threads={options.num_threads or 'null'}",
        *getattr(options, "overrides", ()),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if isinstance(labels, str | os.PathLike):
            train(labels, folder / "run", *overrides).save(target)
            return None
        train(_saved(labels, target, folder), folder / "run", *overrides)
        return shape_predictor(folder / "run")


def _saved(images: Any, detections: Any, folder: Path) -> Path:
    samples = []
    for index, (image, found) in enumerate(zip(images, detections, strict=True)):
        write_image(path := folder / f"{index}.png", to_colour(image))
        samples += [
            Sample(path, _points_of(one), np.array(edges(one.rect), float)) for one in found
        ]
    if not samples:
        raise ValueError("there are no detections to train on")
    scheme = Scheme("custom", numbered(len(samples[0].points)))
    write_dataset(Dataset(samples, scheme), folder / "labels.xml")
    return folder / "labels.xml"


def test_shape_predictor(labels: Any, *arguments: Any) -> float:
    """The mean distance from the labels, in pixels or in `scales`.

    Either (XML file, model file), or (images, detections, [scales,] predictor).
    """
    if isinstance(labels, str | os.PathLike):
        model = load(arguments[0])
        cases = ((read_image(s.image_path), s.box, s.points, 1) for s in read_dataset(labels))
    else:
        model, detections = arguments[-1].model, arguments[0]
        given = len(arguments) == 3 and len(arguments[1])
        scales = arguments[1] if given else [[1] * len(found) for found in detections]
        cases = (
            (image, one.rect, _points_of(one), scale)
            for image, found, sizes in zip(labels, detections, scales, strict=True)
            for one, scale in zip(found, sizes, strict=True)
        )
    gaps = [
        (model.predict(image, box).points[0] - truth) / scale for image, box, truth, scale in cases
    ]
    return float(np.nanmean(np.linalg.norm(gaps, axis=2)))


test_shape_predictor.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it
