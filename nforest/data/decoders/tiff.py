"""TIFF, as cameras, scanners and microscopes write it: any depth, planes, palettes and stacks."""

import math
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from ...extras import require_extra
from ...runtime.records import Array
from . import libtiff
from .photo import Photo, inverted

_PIL_MODES = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # these decode to RGB


def opened(file: BinaryIO) -> Photo:
    tiff: Any = tifffile.TiffFile(file)
    tiff.pages.cache = False
    first, imagej = tiff.pages.first, tiff.imagej_metadata or {}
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
    try:
        pixels = libtiff.decoded(file, page)
    except (OSError, SyntaxError):
        require_extra("photos", "imagecodecs")
        raise
    deep_grey = page.bitspersample > 8 and pixels.ndim == 2
    return _grey(pixels[..., None], page) if deep_grey else pixels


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
