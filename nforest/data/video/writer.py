"""Write frames as a video that browsers and players show."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from ...runtime.atomic import StrPath
from ...runtime.records import Array

_SUFFIXES = (".mp4", ".mov", ".avi")
_TICK = Fraction(1, 90_000)  # seconds
_DRAWN = "landmarks drawn by nforest"
_HEADER = 1 << 13  # bytes at the start of a file, which hold its stream's name


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(
            f"cannot write a {path.suffix or 'nameless'} video: use {', '.join(_SUFFIXES)}"
        )


def is_drawn(path: StrPath) -> bool:
    """Whether it was written as `drawn`. Unlike a job's record, the mark moves with the file."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return _DRAWN.encode() in file.read(_HEADER)
    return False


class VideoWriter:
    """H.264, or Motion JPEG in an AVI file. Whatever is not written whole raises `OSError`.

    `aspect` is a pixel's width over its height. A video has one size, the first frame's: an odd
    side gains a line, as H.264 needs, and a frame of another size is fitted into it. One that is
    `drawn` on says so in its header, so that it is not taken for a recording.
    """

    def __init__(self, path: Path, rate: float, aspect: float = 1.0, drawn: bool = False) -> None:
        check_suffix(path)
        self._path, self.count, self._stamp = path, 0, -1
        self._rate = Fraction(rate).limit_denominator(max(1001, int(10 / rate)))
        self._aspect = Fraction(aspect).limit_denominator(1000)
        self._avi = path.suffix.lower() == ".avi"
        self._tags = {"title" if self._avi else "handler_name": _DRAWN} if drawn else {}
        self._tick = 1 / self._rate if self._avi else _TICK
        self._file: Any = None
        self._closed = False
        self._failure: OSError | None = None

    def write(self, pixels: Array, seconds: float | None = None) -> None:
        """`pixels` are uint8, RGB or grey. Without `seconds`, frames are evenly spaced."""
        import av

        with self._reported():
            if self._file is None:
                self._open(*pixels.shape[:2])
            frame = av.VideoFrame.from_numpy_buffer(self._fitted(pixels), "rgb24")
            frame = self._reformatter.reformat(frame, format=self._stream.pix_fmt, threads=1)
            due = self.count / self._rate if seconds is None else seconds
            frame.pts = self._stamp = max(round(due / self._tick), self._stamp + 1)
            frame.time_base = self._tick
            self._mux(frame)
        self.count += 1

    def _open(self, height: int, width: int) -> None:
        import av

        self._size, self._reformatter = (width, height), av.video.reformatter.VideoReformatter()
        options = {} if self._avi else {"movflags": "faststart"}
        self._file = av.open(f"file:{self._path.absolute()}", "w", container_options=options)
        if self._avi:
            codec, layout, options = "mjpeg", "yuvj420p", {"qmin": "2", "qmax": "2"}
        else:
            codec, layout, options = "libx264", "yuv420p", {"preset": "ultrafast", "crf": "23"}
            options["colorspace"] = "smpte170m"  # which the conversion from RGB uses
        self._stream = stream = self._file.add_stream(codec, self._rate, options)
        stream.width, stream.height = width + width % 2, height + height % 2
        stream.pix_fmt, stream.thread_type = layout, "AUTO"
        stream.metadata.update(self._tags)
        stream.codec_context.time_base = self._tick
        stream.codec_context.sample_aspect_ratio = self._aspect

    def _fitted(self, pixels: Array) -> Array:
        pixels = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels
        if pixels.shape[1::-1] != self._size:
            pixels = np.asarray(ImageOps.pad(Image.fromarray(pixels), self._size))
        width, height = self._size
        if width % 2 or height % 2:
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        return np.ascontiguousarray(pixels)

    def _mux(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = round(1 / self._rate / packet.time_base)
            self._file.mux(packet)

    def close(self) -> None:
        with self._reported():
            if self._file is not None and not self._closed:
                self._closed = True
                self._mux(None)
                self._file.close()

    @contextlib.contextmanager
    def _reported(self) -> Iterator[None]:
        """The first failure is final. FFmpeg crashes if it is used after one."""
        import av

        if self._failure is None:
            try:
                yield
                return
            except av.FFmpegError as error:
                cure = f"{error.strerror}: try another of {', '.join(_SUFFIXES)}"
                self._failure = (
                    OSError(error.errno, error.strerror, str(self._path))
                    if isinstance(error, OSError)
                    else OSError(f"cannot write a {self._path.suffix} video of this size ({cure})")
                )
            if self._file is not None:
                with contextlib.suppress(av.FFmpegError):
                    self._file.close()
        raise self._failure
