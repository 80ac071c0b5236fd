"""dlib's image files and face chips. Only calling these loads Pillow."""

from typing import Any

import numpy as np

from ..faces.crops import cut_out, laid_out
from ..runtime.atomic import StrPath
from ..runtime.frames import as_complex
from ..runtime.inputs import as_image
from ..runtime.pixels import grey_bytes
from ..runtime.records import Array
from .dlib_types import points_of

# By the number of parts: those that dlib aligns a chip by, and their places in an unpadded chip,
# in thousandths. The mesh is aligned by dlib's five.
_FIVE = [860 + 213j, 646 + 229j, 121 + 214j, 334 + 229j, 490 + 628j]
_LAYOUTS = {
    5: (range(5), _FIVE),
    478: ([263, 362, 33, 133, 2], _FIVE),
    68: ([*range(27, 55), *range(60, 65)], [
        490+203j, 490+307j, 490+410j, 490+516j, 367+587j, 426+609j, 490+628j, 554+609j, 613+587j,
        122+216j, 187+179j, 266+180j, 335+232j, 261+245j, 183+244j,
        646+232j, 714+180j, 793+179j, 859+216j, 798+244j, 719+245j,
        254+780j, 341+745j, 429+727j, 490+743j, 551+727j, 639+745j, 726+780j,
        290+785j, 428+779j, 490+785j, 552+779j, 690+785j,
    ]),
}  # fmt: skip


def load_rgb_image(filename: StrPath) -> Array:
    from ..data.images import read_image
    from ..drawing import to_colour

    return to_colour(read_image(filename, page=0))


def load_grayscale_image(filename: StrPath) -> Array:
    from ..data.images import read_image

    return grey_bytes(as_image(read_image(filename, page=0)))


def save_image(img: Any, filename: StrPath) -> None:
    from ..data.images import write_image

    write_image(filename, np.asarray(img))


def get_face_chip(img: Any, face: Any, size: int = 150, padding: float = 0.25) -> Array:
    if not hasattr(face, "num_parts"):
        raise TypeError("pass what a shape_predictor gave, or use nforest.aligned_crop")
    if face.num_parts not in _LAYOUTS:
        raise ValueError(f"a face chip needs 68 parts or 5, or a mesh's 478, not {face.num_parts}")
    parts, layout = _LAYOUTS[face.num_parts]
    places = laid_out(np.array(layout) / 1000, size, padding)
    points = as_complex(points_of(face))[list(parts)]
    chip = cut_out(as_image(img), points, places, size)
    return chip[..., 0] if chip.shape[2] == 1 else chip


def get_face_chips(img: Any, faces: Any, size: int = 150, padding: float = 0.25) -> list[Array]:
    return [get_face_chip(img, face, size, padding) for face in faces]


def save_face_chip(
    img: Any, face: Any, chip_filename: str, size: int = 150, padding: float = 0.25
) -> None:
    """Writes NAME.jpg."""
    save_face_chips(img, [face], chip_filename, size, padding)


def save_face_chips(
    img: Any, faces: Any, chip_filename: str, size: int = 150, padding: float = 0.25
) -> None:
    """Writes NAME.jpg for one face, and NAME_1.jpg onwards for more."""
    for number, chip in enumerate(get_face_chips(img, faces, size, padding), 1):
        save_image(chip, f"{chip_filename}{f'_{number}' if len(faces) > 1 else ''}.jpg")
