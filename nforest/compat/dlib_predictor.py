"""dlib's shape predictor: which file names stand for ours, and running, training and testing."""

import os
import tempfile
import warnings
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..extras import require_extra
from ..loading import load
from ..runtime.archive import starts_as_model
from ..runtime.atomic import StrPath
from ..runtime.inputs import as_boxes, as_image
from ..runtime.records import Array
from .dlib_types import edges, full_object_detection, points_of, rectangle

FIVE_POINTS = "shape_predictor_5_face_landmarks.dat"
PREDICTORS = (
    "shape_predictor_68_face_landmarks.dat",
    "shape_predictor_68_face_landmarks_GTX.dat",
    FIVE_POINTS,
)
# dlib's five, among the 68: the outer and inner corners of each eye, and the base of the nose.
_FIVE_PARTS = [45, 42, 36, 39, 33]


def is_stock(path: StrPath, names: Collection[str]) -> bool:
    """Whether it has one of these names, and holds no nforest model. It need not exist.

    Raises:
        ValueError: If it is neither, and looks like a model of dlib's.
    """
    file = Path(path)
    if file.is_dir() or starts_as_model(file):
        return False
    if file.name in names:
        return True
    if file.suffix in (".dat", ".bz2", ".svm"):
        what = "looks like a dlib model" if file.exists() else "is missing"
        raise (ValueError if file.exists() else _Missing)(
            f"{path} {what}. nforest cannot run dlib's models, and a shipped one stands in here "
            f"only for {' and '.join(names)}. For other landmarks or objects, train a model from "
            "the same labels with `nforest train data.train=LABELS.xml`"
        )
    return False


class _Missing(FileNotFoundError, ValueError):
    """Either is what a caller may expect of a missing .dat file."""


def announce(path: StrPath, model: str, info: Mapping[str, Any]) -> None:
    notice = f"nforest does not read {Path(path).name}: it runs its own {model} instead."
    warnings.warn(f"{notice} {info.get('terms', '')}".strip(), stacklevel=3)


class shape_predictor:
    """Whatever `nforest.load` takes. One of dlib's stock names gives face68."""

    _parts: list[int] | None = None  # of the model's landmarks, if it does not give them all

    def __init__(self, path: StrPath | None = None) -> None:
        if path is None or not is_stock(path, PREDICTORS):
            self.model = load(path)
            return
        self.model = load("face68")
        self._parts = _FIVE_PARTS if Path(path).name == FIVE_POINTS else None
        announce(path, "face68 model", self.model.info)

    def __call__(self, image: Any, box: Any) -> full_object_detection:
        shape, confidence = self._predict(image, box)
        rect = box if hasattr(box, "left") else getattr(box, "rect", None)
        if rect is None:
            rect = rectangle(*map(round, as_boxes(box, "xyxy", as_image(image))[0]))
        return full_object_detection(rect, shape.tolist(), confidence)

    def _predict(self, image: Any, box: Any) -> tuple[Array, float]:
        found = self.model.predict(image, [] if box is None and not self.model.whole_photo else box)
        if len(found) != 1:
            raise TypeError("pass one rectangle at a time")
        return found.points[0, self._parts or slice(None)], float(found.confidence[0])

    def save(self, predictor_output_filename: StrPath) -> None:
        if self._parts:
            raise ValueError(f"its file would give 68 parts, not 5: open {FIVE_POINTS} again")
        self.model.save(predictor_output_filename)


def train_shape_predictor(labels: Any, target: Any, options: Any) -> shape_predictor | None:
    """Either (XML file, output file, options), or (images, their detections, options).

    The first form writes an nforest model under the name given; the second returns a predictor.
    """
    require_extra("train", "torch", "lightning")
    from ..training.api import train

    overrides = [
        f"seed={zlib.crc32(options.random_seed.encode()) >> 1}",
        f"trainer.progress={bool(options.be_verbose)}",
        f"trainer.threads={options.num_threads or 'null'}",
        "finder.train=false",
        *getattr(options, "overrides", ()),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        if isinstance(labels, str | os.PathLike):
            train(labels, run, *overrides).save(target)
            return None
        train(_dataset(labels, target), run, *overrides)
        return shape_predictor(run)


def _dataset(images: Any, detections: Any) -> Any:
    from ..data.dataset import Dataset

    shapes = [[points_of(one) for one in found] for found in detections]
    boxes = [[edges(one.rect) for one in found] for found in detections]
    if not any(shapes):
        raise ValueError("there are no detections to train on")
    return Dataset.from_arrays(images, shapes, boxes)


def test_shape_predictor(labels: Any, *arguments: Any) -> float:
    """The mean distance from the labels, in pixels or in `scales`.

    Either (XML file, model file), or (images, detections, [scales,] predictor).
    """
    if isinstance(labels, str | os.PathLike):
        from ..data.reading import read_dataset

        predictor = shape_predictor(arguments[0])
        cases = ((s.read_image(), s.box, s.points, 1) for s in read_dataset(labels))
    else:
        predictor, detections = arguments[-1], arguments[0]
        given = len(arguments) == 3 and len(arguments[1])
        scales = arguments[1] if given else [[1] * len(found) for found in detections]
        cases = (
            (image, one.rect, points_of(one), scale)
            for image, found, sizes in zip(labels, detections, scales, strict=True)
            for one, scale in zip(found, sizes, strict=True)
        )
    gaps = [
        (predictor._predict(image, box)[0] - truth) / scale for image, box, truth, scale in cases
    ]
    return float(np.nanmean(np.linalg.norm(gaps, axis=2)))


test_shape_predictor.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it
