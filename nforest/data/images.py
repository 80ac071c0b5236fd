"""Image files."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps

from ..runtime import limits
from ..runtime.atomic import StrPath, replacing
from ..runtime.records import Array

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".webp")
_ORIENTATION = 0x0112
# Pillow refuses at twice its setting, which by default stops short of photos from large sensors.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS // 2)


@contextlib.contextmanager
def _opened(path: StrPath) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(path) as image:
            yield image
    except FileNotFoundError:
        raise FileNotFoundError(
            f"the image {path} is missing: restore it or fix its path"
        ) from None
    except Image.DecompressionBombError:
        raise ValueError(f"the image {path} has over {limits.IMAGE_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError) as error:
        cause = "not a known format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise OSError(f"the image {path} is unreadable ({cause}): replace it") from None


def read_image(path: StrPath) -> Array:
    """RGB (H, W, 3) or grey (H, W), upright as viewers show it. 16 bits stay 16 bits."""
    with _opened(path) as image:
        if image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[:1]):
            return _deep_colour(path)
        ImageOps.exif_transpose(image, in_place=True)
        deep = image.mode in ("I", "F") or image.mode.startswith("I;16")
        return np.array(image if deep or image.mode in ("L", "RGB") else image.convert("RGB"))


def _deep_colour(path: StrPath) -> Array:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit photos 16 levels."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if pixels is None:
        raise OSError("it is damaged")
    return np.ascontiguousarray(pixels[..., ::-1])


def image_size(path: StrPath) -> tuple[int, int]:
    """The upright height and width, from the header alone."""
    with _opened(path) as image:
        turned = image.format != "TIFF" and image.getexif().get(_ORIENTATION, 1) in (5, 6, 7, 8)
        return (image.width, image.height) if turned else (image.height, image.width)


def write_image(path: StrPath, pixels: Any) -> None:
    with replacing(path) as draft:
        Image.fromarray(pixels).save(draft, quality=92)


def images_in(folder: Path) -> list[Path]:
    """The images in and below a folder, without hidden files."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    return sorted(path for path in found if not path.name.startswith("."))
