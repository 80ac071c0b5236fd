"""JPEG, PNG, WebP, AVIF, HEIC, GIF and the rest of what Pillow knows."""

import functools
import importlib
import io
import os
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from ...extras import require_extra, require_pyav
from ...runtime.records import Array
from .photo import Photo

_COMMON = {b"\xff\xd8\xff": "Jpeg", b"\x89PNG": "Png"}  # known without loading every plugin
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # a JPEG's further frames are previews and depth maps
_BAND = 1 << 24  # pixels that are copied at a time


def opened(file: BinaryIO) -> Photo:
    return _described(_identified(file), file)


def opened_heic(file: BinaryIO) -> Photo:
    require_extra("photos", "pi_heif")
    from pi_heif import HeifImageFile

    return _described(HeifImageFile(file), file)


def _identified(file: BinaryIO) -> ImageFile.ImageFile:
    """`Image.open`, less its limit on pixels. That is one setting for the whole process."""
    file.seek(0)
    prefix = file.read(16)
    for name in _formats(prefix):
        factory, accepts = Image.OPEN[name]
        try:
            if not accepts or accepts(prefix) is True:
                file.seek(0)
                return factory(_ShortHeader(file.read()) if name == "WEBP" else file, "")
        except (SyntaxError, IndexError, TypeError, struct.error):
            continue
    raise OSError("not a known format")


def _formats(prefix: bytes) -> Iterator[str]:
    for signature, name in _COMMON.items():
        if prefix.startswith(signature):
            importlib.import_module(f"PIL.{name}ImagePlugin")
            yield name.upper()
    Image.preinit()
    Image.init()
    yield from Image.ID


class _ShortHeader(io.BytesIO):
    """The WebP plugin applies Pillow's limit itself, if its first read holds the photo's size."""

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(16 if size == 30 and not self.tell() else size)


def _described(image: ImageFile.ImageFile, file: BinaryIO) -> Photo:
    deep = _deep_colour_decoder(image, file)
    decode = functools.partial(deep, image, file) if deep else functools.partial(_page, image)
    pages = getattr(image, "n_frames", 1) if image.format in _ANIMATED else 1
    milliseconds = image.info.get("duration")
    return Photo(
        (image.height, image.width),
        decode,
        _orientation(image, file),
        pages,
        pixel_bytes=16 if deep else 2 if image.mode == "L" else 7,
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


def _deep_colour_decoder(image: ImageFile.ImageFile, file: BinaryIO) -> Callable[..., Array] | None:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit photos 16 levels."""
    if image.mode not in ("RGB", "RGBA", "LA") or not image.tile:
        return None
    layout = image.tile[0].args
    if image.format == "PPM" and isinstance(layout, tuple) and layout[-1] > 255:
        return _deep_ppm
    if image.format == "PNG" and ";16" in str(layout):
        return _deep_png
    return _deep_jpeg2000 if image.format == "JPEG2000" and _jpeg2000_bits(file) > 8 else None


def _deep_ppm(image: ImageFile.ImageFile, file: BinaryIO, page: int) -> Array:
    file.seek(image.tile[0].offset)
    shape, data = (image.height, image.width, 3), file.read()
    if image.tile[0].codec_name == "ppm_plain":
        return np.array(re.sub(rb"#.*", b"", data).split(), np.uint16).reshape(shape)
    return np.ndarray(shape, ">u2", data).astype(np.uint16)


def _deep_png(image: ImageFile.ImageFile, file: BinaryIO, page: int) -> Array:
    """Told that the bytes are in the other order, Pillow keeps the low byte of each sample."""

    def unpacked(layout: str) -> Array:
        again = _identified(file)
        again.seek(page)
        again.tile = [tile._replace(args=layout) for tile in again.tile]
        return np.asarray(again)

    layout = str(image.tile[0].args)
    if layout.startswith("LA"):  # grey and alpha, which take the room of four bytes
        return unpacked("RGBA").view(">u2")[..., 0].astype(np.uint16)
    pixels = unpacked(layout)[..., :3].astype(np.uint16)
    pixels <<= 8
    pixels |= unpacked(layout.replace("16B", "16L"))[..., :3]
    return pixels


def _jpeg2000_bits(file: BinaryIO) -> int:
    """The first component's depth, from the SIZ marker that opens the code stream."""
    file.seek(0)
    size = re.search(rb"\xff\x4f\xff\x51.{38}(.)", file.read(1 << 22), re.DOTALL)
    return (size[1][0] & 127) + 1 if size else 8


def _deep_jpeg2000(image: ImageFile.ImageFile, file: BinaryIO, page: int) -> Array:
    """Only FFmpeg, of all that the base install has, decodes every bit of these."""
    require_pyav()
    import av

    decoder: Any = av.CodecContext.create("jpeg2000", "r")
    decoder.thread_count, decoder.options = 1, {"err_detect": "explode"}
    file.seek(0)
    (frame,) = decoder.decode(av.Packet(file.read()))
    pixels: Array = frame.to_ndarray(format="rgb48le")
    return pixels >> max(16 - _jpeg2000_bits(file), 0)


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
