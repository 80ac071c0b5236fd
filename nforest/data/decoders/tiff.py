"""TIFF, as cameras, scanners and microscopes write it: any depth, planes, palettes and stacks."""

import io
import math
import struct
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image, TiffImagePlugin
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR

from ...extras import require_extra
from ...runtime.records import Array
from .photo import Photo, UnreadType, inverted, unturned
from .pillow import as_array

_PIL_MODES = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # these decode to RGB
# These compress bytes, whatever they stand for
_BYTEWISE = (
    COMPRESSION.NONE,
    COMPRESSION.LZW,
    COMPRESSION.PACKBITS,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.LZMA,
    COMPRESSION.ZSTD,
)
_RAW = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)


def opened(file: BinaryIO) -> Photo:
    tiff: Any = tifffile.TiffFile(file)
    tiff.pages.cache = False
    first, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    if _is_raw(file, first):
        raise UnreadType
    indices = _full_pages(tiff)
    unlisted = len(indices) == 1 and imagej.get("images", 1) > 1 and first.is_contiguous
    pages = imagej["images"] if unlisted else len(indices)

    def decode(index: int) -> Array:
        if unlisted:  # in a stack of over 4 GB, ImageJ describes only the first page
            tiff.filehandle.seek(first.dataoffsets[0] + index * first.nbytes)
            raw = tiff.filehandle.read_array(tiff.byteorder + first.dtype.char, first.size)
            return _brightness(raw.reshape(first.shape), first)
        page = tiff.pages[indices[index]]
        if page.shape != first.shape and page.size > first.size:
            raise OSError(f"its page {index} is larger than its first")
        return _pixels(file, page)

    return Photo(
        (first.imagelength, first.imagewidth),
        decode,
        int(first.tags.valueof("Orientation", 1)),
        pages,
        pixel_bytes=2 * first.nbytes // max(1, first.imagelength * first.imagewidth),
        rate=1 / imagej["finterval"] if imagej.get("finterval") else imagej.get("fps"),
    )


def _is_raw(file: BinaryIO, first: Any) -> bool:
    """Most cameras' raw files are TIFF files whose first page is a preview."""
    file.seek(8)
    if file.read(3) == b"CR\2" or first.is_dng:
        return True
    return any(page.keyframe.photometric in _RAW for page in first.pages or ())


def _full_pages(tiff: Any) -> list[int]:
    """The first page, and those that are neither previews nor masks."""
    first = tiff.pages.first
    return [n for n, page in enumerate(tiff.pages) if n == 0 or not _is_aside(page.keyframe, first)]


def _is_aside(page: Any, first: Any) -> bool:
    """Scanners and microscopes do not always mark a preview as one."""
    small = (
        2 * page.imagewidth <= first.imagewidth + 1
        and 2 * page.imagelength <= first.imagelength + 1
    )
    return bool(page.is_reduced or page.is_mask or small and page.size < first.size)


def _pixels(file: BinaryIO, page: Any) -> Array:
    try:
        return _brightness(page.asarray(maxworkers=1), page)
    except (ValueError, ImportError, NotImplementedError) as error:
        if not isinstance(error, NotImplementedError) and "imagecodecs" not in str(error):
            raise
    try:  # without the [photos] extra, tifffile lacks LZW and JPEG, which Pillow's libtiff has
        if page.compression in _BYTEWISE and not page.is_subsampled:
            return _brightness(_samples(file, page), page)
        upright = _with_libtiff(file, page.index)
    except (OSError, SyntaxError):
        require_extra("photos", "imagecodecs")
        raise
    return unturned(upright, int(page.tags.valueof("Orientation", 1)))


def _with_libtiff(file: BinaryIO, index: int = 0) -> Array:
    file.seek(0)
    image = TiffImagePlugin.TiffImageFile(file)
    image.seek(index)
    stored = image.tag_v2[TiffImagePlugin.IMAGEWIDTH], image.tag_v2[TiffImagePlugin.IMAGELENGTH]
    image.im = Image.new(image.mode, stored, None).im  # or Pillow applies its limit on pixels
    return as_array(image.convert("L") if image.mode in ("1", "LA") else image)


def _samples(file: BinaryIO, page: Any) -> Array:
    """A page's samples, from its strips or tiles. Pillow would cut deep ones to 8 bits."""
    planes, _, height, width, samples = page.shaped
    rows, columns = page.tile or (min(page.rowsperstrip, height), width)
    raw = np.zeros((planes, height, width, samples), page.dtype)
    corners = np.ndindex(planes, -(-height // rows), -(-width // columns))
    places = zip(corners, page.dataoffsets, page.databytecounts, strict=True)
    for (plane, down, across), offset, size in places:
        part = raw[
            plane, down * rows : (down + 1) * rows, across * columns : (across + 1) * columns
        ]
        if size:
            file.seek(offset)
            row_bytes = -(-columns * samples * page.bitspersample // 8)
            data = _with_libtiff(_as_grey_file(file.read(size), len(part), row_bytes, page))
            part[...] = _unpacked(data, columns, samples, page)[:, : part.shape[1]]
    return raw


def _as_grey_file(compressed: bytes, height: int, width: int, page: Any) -> BinaryIO:
    """A TIFF file whose grey pixels are the bytes that one strip or tile expands to."""
    tags = {256: width, 257: height, 258: 8, 259: page.compression, 262: PHOTOMETRIC.MINISBLACK}
    tags |= {266: page.fillorder, 273: 8, 279: len(compressed)}
    entries = (struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + b"".join(entries) + bytes(4)
    return io.BytesIO(b"II*\0" + struct.pack("<I", 8 + len(compressed)) + compressed + directory)


def _unpacked(data: Array, width: int, samples: int, page: Any) -> Array:
    """(rows, width, samples), from rows of bytes, with the predictor's differences summed again."""
    shape, bits, kind = (len(data), width, samples), page.bitspersample, page.dtype
    if page.predictor == PREDICTOR.FLOATINGPOINT:  # a row has all its high bytes first
        summed = data.reshape(len(data), -1, samples).cumsum(1, np.uint8)
        data = summed.reshape(len(data), kind.itemsize, -1).swapaxes(1, 2).copy()
        return data.view(kind.newbyteorder(">")).reshape(shape)
    if bits == 8 * kind.itemsize:
        values = data.view(f"{page.parent.byteorder}u{kind.itemsize}").reshape(shape)
    else:
        digits = np.unpackbits(data, 1, width * samples * bits).reshape(*shape, bits)
        values = digits @ (1 << np.arange(bits - 1, -1, -1)).astype(f"u{kind.itemsize}")
    values = values.astype(f"u{kind.itemsize}")
    if page.predictor == PREDICTOR.HORIZONTAL:
        values = values.cumsum(1, values.dtype)
    elif page.predictor != PREDICTOR.NONE:
        raise OSError("its predictor is not known")
    return values.view(kind)


def _brightness(raw: Array, page: Any) -> Array:
    """Grey or RGB, from a page's samples."""
    page = page.keyframe
    planes, depth, height, width, samples = page.shaped
    if depth > 1 or raw.size != math.prod(page.shaped):
        raise OSError("it is a volume, or is damaged")
    pixels = np.moveaxis(raw.reshape(planes, height, width, samples), 0, 2)
    pixels, kind = pixels.reshape(height, width, -1), page.photometric
    if kind == PHOTOMETRIC.PALETTE:
        return _colours(page.colormap)[pixels[..., 0].astype(np.uint16)]
    if kind in _GREY:
        return _grey(pixels, page)
    if kind == PHOTOMETRIC.RGB or kind == PHOTOMETRIC.YCBCR and page.compression in _JPEG:
        return pixels[..., :3]
    if kind not in _PIL_MODES:
        raise OSError("it holds a sensor's raw values: develop it to RGB")
    return _converted(pixels, _PIL_MODES[kind])


def _colours(colormap: Array) -> Array:
    return np.asarray(colormap.T >> 8 if colormap.max() > 255 else colormap.T, np.uint8)


def _grey(pixels: Array, page: Any) -> Array:
    """Three samples that are not called RGB are colour all the same; a second one is alpha."""
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    bits = page.bitspersample
    if bits < 8:
        pixels, bits = pixels.astype(np.uint8) * np.uint8(255 // (2**bits - 1)), 8
    if page.photometric == PHOTOMETRIC.MINISBLACK:
        return pixels
    return inverted(pixels, _used_bits(pixels, bits))


def _used_bits(pixels: Array, bits: int) -> int:
    """A 12-bit camera that writes 16-bit samples has its black at 4095."""
    if bits <= 8 or pixels.dtype.kind != "u":
        return bits
    return max(8, int(np.quantile(pixels[::3, ::3], 0.998)).bit_length())


def _converted(pixels: Array, mode: str) -> Array:
    shallow = (pixels >> 8 * (pixels.itemsize - 1)).astype(np.uint8)
    samples = shallow[..., : Image.getmodebands(mode)].tobytes()
    return np.array(
        Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), samples).convert("RGB")
    )
