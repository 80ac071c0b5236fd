"""dlib's face interface on nforest: `from nforest.compat import dlib`."""

from typing import Any

from .dlib_detectors import cnn_face_detection_model_v1, get_frontal_face_detector
from .dlib_images import (
    get_face_chip,
    get_face_chips,
    load_grayscale_image,
    load_rgb_image,
    save_face_chip,
    save_face_chips,
    save_image,
)
from .dlib_native import NATIVE
from .dlib_predictor import shape_predictor, test_shape_predictor, train_shape_predictor
from .dlib_types import (
    full_object_detection,
    full_object_detections,
    mmod_rectangle,
    mmod_rectangles,
    mmod_rectangless,
    point,
    points,
    rectangle,
    rectangles,
    rgb_pixel,
    shape_predictor_training_options,
)
from .dlib_window import hit_enter_to_continue, image_window

__all__ = [
    "cnn_face_detection_model_v1",
    "full_object_detection",
    "full_object_detections",
    "get_face_chip",
    "get_face_chips",
    "get_frontal_face_detector",
    "hit_enter_to_continue",
    "image_window",
    "load_grayscale_image",
    "load_rgb_image",
    "mmod_rectangle",
    "mmod_rectangles",
    "mmod_rectangless",
    "point",
    "points",
    "rectangle",
    "rectangles",
    "rgb_pixel",
    "save_face_chip",
    "save_face_chips",
    "save_image",
    "shape_predictor",
    "shape_predictor_training_options",
    "test_shape_predictor",
    "train_shape_predictor",
]


def __getattr__(name: str) -> Any:
    """Any other name, such as `face_recognition_model_v1`, is the real dlib's."""
    if hasattr(NATIVE, name) and (name == "__version__" or not name.startswith("_")):
        return getattr(NATIVE, name)
    cure = "nor has dlib" if NATIVE else "install dlib, and its own is used"
    raise AttributeError(f"nforest.compat.dlib has no {name!r}: {cure}")
