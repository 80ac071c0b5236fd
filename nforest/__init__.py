"""Fast, small, trainable landmark models. Start with `nforest.load().predict(image, boxes)`."""

import importlib
from typing import TYPE_CHECKING, Any

from .loading import load
from .runtime.model import Model
from .runtime.network import load_forest
from .runtime.result import Landmarks

if TYPE_CHECKING:
    from .data.images import read_image
    from .data.reading import read_dataset
    from .data.writing import write_dataset
    from .detection import detect
    from .drawing import draw
    from .faces import aligned_crop, head_pose
    from .tracking import Tracker

__version__ = "0.1.0"
__all__ = [
    "Landmarks",
    "Model",
    "Tracker",
    "aligned_crop",
    "detect",
    "draw",
    "head_pose",
    "load",
    "load_forest",
    "read_dataset",
    "read_image",
    "write_dataset",
]

# These need OpenCV or Pillow, which would slow the start of a program that only predicts.
_LAZY = {
    "Tracker": ".tracking",
    "aligned_crop": ".faces",
    "detect": ".detection",
    "draw": ".drawing",
    "head_pose": ".faces",
    "read_dataset": ".data.reading",
    "read_image": ".data.images",
    "write_dataset": ".data.writing",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'nforest' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)
