"""JPEG, PNG, WebP, AVIF, GIF and the rest of what Pillow knows."""

import functools
import os
import struct
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile

from ...runtime.records import Array
from .photo import Photo

_COMMON = ("JPEG", "PNG", "BMP", "PPM", "GIF")  # known without loading every plugin
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # a JPEG's further frames are previews and depth maps
_BAND = 1 << 24  # pixels that are copied at a time


def opened(file: BinaryIO) -> Photo:
    try:
        return described(_identified(file), file)
    except Image.DecompressionBombError:
        file.seek(0)
        if file.read(12)[8:] != b"WEBP":  # its plugin has Pillow's limit built in
            raise
        pixels = _with_opencv(file)
        return Photo((pixels.shape[0], pixels.shape[1]), lambda page: pixels, pixel_bytes=0)


def _identified(file: BinaryIO) -> ImageFile.ImageFile:
    """`Image.open`, less its limit on pixels. That is one setting for the whole process."""
    prefix = file.read(16)
    for load_plugins, names in ((Image.preinit, _COMMON), (Image.init, Image.ID)):
        load_plugins()
        for name in names:
            factory, accepts = Image.OPEN[name]
            try:
                if not accepts or accepts(prefix) is True:
                    file.seek(0)
                    return factory(file, "")
            except (SyntaxError, IndexError, TypeError, struct.error):
                continue
    raise OSError("not a known format")


def described(image: ImageFile.ImageFile, file: BinaryIO) -> Photo:
    deep = _is_deep_colour(image)
    decode = (lambda page: _with_opencv(file)) if deep else functools.partial(_page, image)
    pages = getattr(image, "n_frames", 1) if image.format in _ANIMATED else 1
    milliseconds = image.info.get("duration")
    return Photo(
        (image.height, image.width),
        decode,
        _orientation(image, file),
        pages,
        pixel_bytes=12 if deep else 2 if image.mode == "L" else 7,
        rate=1000 / milliseconds if milliseconds else None,
        animated=pages > 1,
    )


def _orientation(image: ImageFile.ImageFile, file: BinaryIO) -> int:
    """To look for tags after a PNG's pixels, Pillow decodes them: spare that if there are none."""
    late = image.format == "PNG" and b"exif" in _ending(file).lower()
    tags = image.getexif() if late or image.format != "PNG" else Image.Image.getexif(image)
    orientation = tags.get(ExifTags.Base.Orientation, 1)
    return orientation if isinstance(orientation, int) else 1


def _ending(file: BinaryIO) -> bytes:
    file.seek(max(0, file.seek(0, os.SEEK_END) - (1 << 17)))
    return file.read()


def _is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit photos 16 levels."""
    if image.mode not in ("RGB", "RGBA") or not image.tile:
        return False
    layout = image.tile[0].args
    if image.format == "PPM":
        return isinstance(layout, tuple) and layout[-1] > 255
    return image.format == "JPEG2000" or image.format == "PNG" and ";16" in str(layout)


def _with_opencv(file: BinaryIO) -> Array:
    file.seek(0)
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), flags)
    if pixels is None:
        raise OSError("it is damaged")
    return pixels[..., ::-1]


def _page(image: ImageFile.ImageFile, page: int) -> Array:
    """A large photo is copied in bands, which halves the memory that it takes."""
    if image.format in _ANIMATED:
        image.seek(page)
    rows = max(1, _BAND // image.width)
    if image.height <= rows:
        return as_array(image)
    pixels = None
    for top in range(0, image.height, rows):
        band = as_array(image.crop((0, top, image.width, min(top + rows, image.height))))
        if pixels is None:
            pixels = np.empty((image.height, *band.shape[1:]), band.dtype)
        pixels[top : top + rows] = band
    return np.asarray(pixels)


def as_array(image: Image.Image) -> Array:
    if image.mode in ("L", "RGB", "I", "F") or image.mode.startswith("I;16"):
        return np.array(image)
    clear = image.mode == "P" and "transparency" in image.info  # Pillow warns of these otherwise
    return np.array((image.convert("RGBA") if clear else image).convert("RGB"))
