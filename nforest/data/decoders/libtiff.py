"""TIFF pages whose compression tifffile lacks, through the libtiff in Pillow and OpenCV.

Without the `[photos]` extra that is LZW and JPEG, among others.
"""

from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import Image, TiffImagePlugin
from tifffile import PLANARCONFIG

from ...runtime.records import Array
from .photo import unturned
from .pillow import as_array


def decoded(file: BinaryIO, page: Any) -> Array:
    """Grey or RGB, as it is stored. Only samples of up to 8 bits have white-is-zero undone."""
    deep_colour = page.bitspersample > 8 and page.samplesperpixel > 1
    if deep_colour and page.planarconfig == PLANARCONFIG.SEPARATE:
        raise OSError("its planes are compressed in a way that cannot be decoded")
    large = page.imagelength * page.imagewidth > (Image.MAX_IMAGE_PIXELS or np.inf)
    upright = (_with_opencv if deep_colour or large else _with_pillow)(file, page.index)
    return unturned(upright, int(page.tags.valueof("Orientation", 1)))


def _with_pillow(file: BinaryIO, index: int) -> Array:
    file.seek(0)
    image = TiffImagePlugin.TiffImageFile(file)
    image.seek(index)
    return as_array(image.convert("L") if image.mode in ("1", "LA") else image)


def _with_opencv(file: BinaryIO, index: int) -> Array:
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    whole, pages = cv2.imdecodemulti(np.memmap(file, mode="r"), flags, None, (index, index + 1))
    if not whole:
        raise OSError("it is damaged, or is compressed in a way that cannot be decoded")
    return pages[0][..., 2::-1] if pages[0].ndim > 2 else pages[0]
