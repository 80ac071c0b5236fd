"""Read and write image files. A file's first bytes, not its name, choose the decoder."""

import base64
import contextlib
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image

from ..runtime import limits
from ..runtime.atomic import StrPath, replacing
from ..runtime.records import Array
from .decoders import pillow
from .decoders.photo import Photo, UnreadType
from .frame_names import FrameName, in_video
from .memory import available_bytes, is_out_of_memory

Source = StrPath | bytes | bytearray | memoryview | BinaryIO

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
_START = 132  # bytes that tell a file's type
_LARGE = 1 << 28  # bytes from which it is worth asking whether there is room


def read_image(path: Source, page: int | None = None) -> Array:
    """RGB (H, W, 3) or grey (H, W), upright as viewers show it. 16 bits stay 16 bits.

    `path` names a file, or is the bytes of one, or is a binary file object, which is left open.
    A file with several pages, such as a TIFF stack, needs `page`, which counts from 0. It has no
    effect on a file with one, and an animation gives its first frame without it. Raises `OSError`
    for a file that is missing, damaged or too large for the memory, and `ModuleNotFoundError` for
    a type that needs an extra.
    """
    with open_photo(path) as photo:
        return read_page(photo, _name(path), page)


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
    """Save a grey or RGB array of bytes, in the format that the path's suffix names."""
    encoded = io.BytesIO()  # Pillow does not notice a short write to a file
    encoded.name = os.fspath(path)  # its suffix chooses the format
    Image.fromarray(pixels).save(encoded, quality=92)
    with replacing(path) as draft:
        draft.write_bytes(encoded.getbuffer())


@contextlib.contextmanager
def open_photo(source: Source) -> Iterator[Photo]:
    """The file's header. Get its pixels with `read_page`, inside the block."""
    name = _name(source)
    given = source if isinstance(source, str | os.PathLike) else io.BytesIO(_contents(source))
    with contextlib.ExitStack() as stack:
        with _explained(name):
            if Path(name).suffix.lower() in _UNREAD:
                raise UnreadType
            photo = _opened(given, stack)
        if photo.stored[0] * photo.stored[1] > limits.IMAGE_PIXELS:
            raise ValueError(
                f"the image {name} has over {limits.IMAGE_PIXELS:,} pixels: crop or shrink it"
            )
        yield photo


def _name(source: Source) -> str:
    """What messages call the image."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else "in memory"


def _contents(source: Any) -> bytes:
    """A file object that was written or read before gives its start, unless a photo lies ahead."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if not hasattr(source, "read") or isinstance(source, io.TextIOBase):
        raise TypeError(
            f"cannot read an image from a {type(source).__name__}: "
            "pass a path, a file's bytes, or a file opened with 'rb'"
        )
    place = source.tell() if getattr(source, "seekable", bool)() else 0
    data = source.read()
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"read() gave a {type(data).__name__}: pass the file's bytes")
    if place and not _starts_a_photo(bytes(data[:_START])):
        source.seek(0)
        data = source.read()
    return bytes(data)


def _opened(source: StrPath | io.BytesIO, stack: contextlib.ExitStack) -> Photo:
    """The libraries for rarer types are imported when they are met."""
    if isinstance(source, io.BytesIO):
        file: BinaryIO = source
    elif frame := in_video(source):
        return _frame(frame, stack)
    elif Path(source).suffix.lower() == ".json":  # labelme keeps a copy of the photo there
        file = io.BytesIO(base64.b64decode(json.loads(Path(source).read_bytes())["imageData"]))
    else:
        file = stack.enter_context(open(source, "rb"))  # noqa: SIM115
    kind = _rare_kind(file.read(_START))
    file.seek(0)
    if kind == "dicom":
        from .decoders import dicom

        return dicom.opened(file)
    if kind == "tiff":
        from .decoders import tiff

        return tiff.opened(file)
    return pillow.opened_heic(file) if kind == "heif" else pillow.opened(file)


def _frame(name: FrameName, stack: contextlib.ExitStack) -> Photo:
    if name.part or not is_stack(Path(name.file)):
        from .video import stills

        return stills.opened(name)
    pages = stack.enter_context(open_photo(name.file))
    if name.number >= pages.pages:
        raise ValueError(f"the stack has only {pages.pages} pages")
    return Photo(pages.size, lambda _: read_page(pages, name.file, name.number))


def is_stack(path: Path) -> bool:
    """Whether a video is a photo with pages.

    A GIF with delays is left to FFmpeg, which knows its times. It takes one without for one frame.
    """
    suffix = path.suffix.lower()
    if suffix == ".gif":
        with open_photo(path) as photo:
            return photo.rate is None
    return suffix in SUFFIXES or (not suffix and looks_like_photo(path))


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
        return _starts_a_photo(file.read(_START))


def _starts_a_photo(start: bytes) -> bool:
    return bool(_rare_kind(start)) or start.startswith(_SIGNATURES) or start[8:12] == b"WEBP"


def _rare_kind(start: bytes) -> str | None:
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
    except UnreadType:
        raise OSError(
            f"the image {path} is of a type that nforest does not read: "
            "export it as TIFF, PNG or JPEG"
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
