"""Which file names stand for a shipped model, and the notice that one gives."""

import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ..runtime.archive import starts_as_model
from ..runtime.atomic import StrPath

FIVE_POINTS = "shape_predictor_5_face_landmarks.dat"
PREDICTORS = (
    "shape_predictor_68_face_landmarks.dat",
    "shape_predictor_68_face_landmarks_GTX.dat",
    FIVE_POINTS,
)
DETECTORS = ("mmod_human_face_detector.dat",)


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
