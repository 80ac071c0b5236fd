"""Name one frame of a video as if it were a photo, and tell which frame a photo's name means.

`clip.mp4#12` is frame 12 of clip.mp4, from 0. `labels.pkg.slp#video0#12` lies in an HDF5 file.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from ..runtime.atomic import StrPath

_VIDEO = ".mp4 .avi .mov .mkv .m4v .mpg .mpeg .wmv .webm .mts .m2ts .flv .3gp .mj2 .mjpeg .h264"
_VIDEO += " .h265 .hevc .ts .asf .ogv .mxf"
VIDEO_SUFFIXES = tuple(_VIDEO.split())
_IN_VIDEO = re.compile(r"(.+\.\w+)(?:#([^#./\\]+))?#([0-9]{1,10})")
_DEEPLABCUT = re.compile(r"img([0-9]+)")
_EXTRACTED = re.compile(r"(.*?)[ _.-]?frame[ _-]?([0-9]+)", re.IGNORECASE)


class FrameName(NamedTuple):
    file: str
    number: int
    part: str = ""  # the HDF5 data set

    @property
    def video(self) -> str:
        part = quote(self.part, safe="").replace(".", "%2E")
        return f"{self.file}#{part}" if part else self.file

    def __str__(self) -> str:
        return f"{self.video}#{self.number}"


def parsed(name: str) -> FrameName | None:
    match = _IN_VIDEO.fullmatch(name) if "#" in name else None
    return FrameName(match[1], int(match[3]), unquote(match[2] or "")) if match else None


def in_video(path: StrPath) -> FrameName | None:
    """The frame that a path stands for, unless a file has that very name."""
    name = parsed(os.fspath(path))
    return name if name and not os.path.lexists(path) else None


def video_and_frame(path: Path) -> tuple[Path, int] | tuple[None, None]:
    """Also for frames saved as photos: labeled-data/VIDEO/img0012.png, or VIDEO_frame12.png."""
    if name := in_video(path):
        return Path(name.video), name.number
    match = _DEEPLABCUT.fullmatch(path.stem)
    if match and Path(os.path.abspath(path)).parent.parent.name == "labeled-data":
        return path.parent, int(match[1])
    match = _EXTRACTED.fullmatch(path.stem)
    return (path.parent / match[1], int(match[2])) if match else (None, None)
