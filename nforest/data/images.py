"""Read and write image files. A file's first bytes, not its name, choose the decoder."""

import contextlib
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from ..runtime import limits
from ..runtime.atomic import StrPath, replacing
from ..runtime.records import Array
from .decoders.photo import Photo
from .frame_names import in_video
from .memory import available_bytes, is_out_of_memory

_READ = (
    ".jpg .jpeg .jfif .jpe .jif .pjpeg .mpo .png .apng .webp .avif .gif .bmp .dib .tga .pcx .qoi "
    ".jp2 .j2k .jpx .jpf .ppm .pgm .pbm .pnm .pfm .psd .sgi .ras .tif .tiff .btf .lsm "
    ".svs .fits .heic .heif .hif"
)
_DICOM = (".dcm", ".dicom", ".ima")
# Each program crops and turns a raw file in its own way, so points on one would fit no other view.
_RAW = ".dng .cr2 .cr3 .crw .nef .nrw .arw .srf .orf .rw2 .raf .pef .srw .3fr .iiq .x3f .raw"
_OTHER = ".jxl .jxr .exr .hdr .czi .nd2 .lif .oib .vsi .ndpi .dm3 .dm4 .mrc .nii .xcf"
_UNREAD = (*_RAW.split(), *_OTHER.split())
READABLE = (*_READ.split(), *_DICOM)
SUFFIXES = (*READABLE, *_UNREAD)  # of every kind of photo, whether or not it can be read

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")
_LARGE = 1 << 28  # bytes from which it is worth asking whether there is room


def read_image(path: StrPath, page: int | None = None) -> Array:
    """RGB (H, W, 3) or grey (H, W), upright as viewers show it. 16 bits stay 16 bits.

    A file with several pages, such as a TIFF stack, needs `page`, which counts from 0. It has no
    effect on a file with one, and an animation gives its first frame without it. Raises `OSError`
    for a file that is missing, damaged or too large for the memory, and `ModuleNotFoundError` for
    a type that needs an extra.
    """
    with open_photo(path) as photo:
        return read_page(photo, path, page)


def image_size(path: StrPath) -> tuple[int, int]:
    """The upright height and width, from the header alone."""
    with open_photo(path) as photo:
        return photo.size


def stated_scale(path: Path) -> float | None:
    """Millimetres per pixel, if this is a DICOM file that says. Reading it reports a bad file."""
    if (path.suffix.lower() in SUFFIXES and path.suffix.lower() not in _DICOM) or in_video(path):
        return None
    with contextlib.suppress(OSError, ValueError, ModuleNotFoundError), open_photo(path) as photo:
        return photo.scale
    return None


def write_image(path: StrPath, pixels: Any) -> None:
    with replacing(path) as draft:
        Image.fromarray(pixels).save(draft, quality=92)


@contextlib.contextmanager
def open_photo(path: StrPath) -> Iterator[Photo]:
    """The file's header. Get its pixels with `read_page`, inside the block."""
    if Path(path).suffix.lower() in _UNREAD:
        raise OSError(
            f"the image {path} is of a type that nforest does not read: "
            "export it as TIFF, PNG or JPEG"
        )
    with contextlib.ExitStack() as stack:
        with _explained(path):
            photo = _opened(path, stack)
        if photo.stored[0] * photo.stored[1] > limits.IMAGE_PIXELS:
            raise ValueError(
                f"the image {path} has over {limits.IMAGE_PIXELS:,} pixels: crop or shrink it"
            )
        yield photo


def _opened(path: StrPath, stack: contextlib.ExitStack) -> Photo:
    if frame := in_video(path):
        from .video import stills  # which imports this module

        return stills.opened(frame)
    file = stack.enter_context(open(path, "rb"))  # noqa: SIM115
    name = _decoder(file.read(132)) or "pillow"
    file.seek(0)
    photo: Photo = importlib.import_module(f".decoders.{name}", __package__).opened(file)
    return photo


def read_page(photo: Photo, path: StrPath, page: int | None) -> Array:
    page = 0 if page is None and photo.animated else page
    if photo.pages > 1 and page not in range(photo.pages):
        raise ValueError(
            f"the image {path} has {photo.pages} pages: choose one from 0 to {photo.pages - 1} "
            "with --page (data.page in training, page= in Python), or use nforest track"
        )
    pixels = photo.stored[0] * photo.stored[1]
    needed = pixels * photo.pixel_bytes
    with _explained(path, f" ({pixels / 1e6:,.0f} megapixels need about {needed / 1e9:.1f} GB)"):
        if needed > _LARGE and needed > available_bytes():
            raise MemoryError
        return photo.upright(page if page and photo.pages > 1 else 0)


def looks_like_photo(path: StrPath) -> bool:
    """Whether a file starts as a photo does. Scanners and downloads often give no suffix."""
    with open(path, "rb") as file:
        start = file.read(132)
    return bool(_decoder(start)) or start.startswith(_SIGNATURES) or start[8:12] == b"WEBP"


def _decoder(start: bytes) -> str | None:
    if start[128:132] == b"DICM":
        return "dicom"
    if start.startswith(_TIFF):
        return "tiff"
    if start[4:8] == b"ftyp" and start[8:12] in _HEIF and b"avif" not in start[:40]:
        return "heif"
    return None


@contextlib.contextmanager
def _explained(path: StrPath, need: str = "") -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(
            f"the image {path} is missing: restore it or fix its path"
        ) from None
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"the image {path} cannot be read: {error}") from None
    except Exception as error:  # decoders raise many kinds for a damaged file
        if is_out_of_memory(error):
            raise OSError(
                f"the image {path} does not fit in memory{need}: "
                "crop or shrink it, or give the job more memory"
            ) from None
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise OSError(f"the image {path} is unreadable ({cause}): replace it") from None
