"""HEIC, as phones write it."""

from typing import BinaryIO

from ...extras import require_extra
from .photo import Photo
from .pillow import described


def opened(file: BinaryIO) -> Photo:
    require_extra("photos", "pi_heif")
    from pi_heif import HeifImageFile

    return described(HeifImageFile(file), file)
