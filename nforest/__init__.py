"""Fast, small, trainable landmark models. Start with `nforest.load().find(image)`."""

import importlib
from typing import TYPE_CHECKING, Any

from . import pickles
from .loading import load, load_estimator, load_finder, load_forest
from .runtime.finder.finder import Finder
from .runtime.finder.specimens import Specimens
from .runtime.model import Model
from .runtime.result import Landmarks, Shape
from .runtime.scheme import Scheme
from .shipped import ShippedModel, list_models

if TYPE_CHECKING:
    from .api import evaluate, train
    from .data.dataset import Dataset, Sample
    from .data.images import read_image, write_image
    from .data.reading import read_dataset
    from .data.video import read_video
    from .data.writing import write_dataset
    from .detection import detect
    from .drawing import draw
    from .evaluation.finding import FindingScores
    from .evaluation.scoring import Scores
    from .faces import aligned_crop, head_pose, head_position, head_rotation, head_transform
    from .runtime.tabular.estimator import FrozenEstimator
    from .runtime.tabular.network import FrozenNetwork
    from .teaching.labelling import teach
    from .teaching.teacher import Teacher
    from .tracking import Tracker
    from .tree_drawing import draw_tree

__version__ = "0.3.0"
__all__ = [
    "Dataset",
    "Finder",
    "FindingScores",
    "FrozenEstimator",
    "FrozenNetwork",
    "Landmarks",
    "Model",
    "Sample",
    "Scheme",
    "Scores",
    "Shape",
    "ShippedModel",
    "Specimens",
    "Teacher",
    "Tracker",
    "aligned_crop",
    "detect",
    "draw",
    "draw_tree",
    "evaluate",
    "head_pose",
    "head_position",
    "head_rotation",
    "head_transform",
    "list_models",
    "load",
    "load_estimator",
    "load_finder",
    "load_forest",
    "read_dataset",
    "read_image",
    "read_video",
    "teach",
    "train",
    "write_dataset",
    "write_image",
]

# Importing these would slow the start of a program that only predicts.
_LAZY = {
    "Dataset": ".data.dataset",
    "Sample": ".data.dataset",
    "FindingScores": ".evaluation.finding",
    "FrozenEstimator": ".runtime.tabular.estimator",
    "FrozenNetwork": ".runtime.tabular.network",
    "Scores": ".evaluation.scoring",
    "Teacher": ".teaching.teacher",
    "Tracker": ".tracking",
    "aligned_crop": ".faces",
    "detect": ".detection",
    "draw": ".drawing",
    "draw_tree": ".tree_drawing",
    "evaluate": ".api",
    "head_pose": ".faces",
    "head_position": ".faces",
    "head_rotation": ".faces",
    "head_transform": ".faces",
    "read_dataset": ".data.reading",
    "read_image": ".data.images",
    "read_video": ".data.video",
    "teach": ".teaching.labelling",
    "train": ".api",
    "write_dataset": ".data.writing",
    "write_image": ".data.images",
}
pickles.install()


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'nforest' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
