"""Write frames as a video."""

import contextlib
import errno
from pathlib import Path

import cv2

from ...runtime.records import Array
from ..file_names import as_utf8

_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".avi": "MJPG"}


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in _CODECS:
        raise ValueError(
            f"cannot write a {path.suffix or 'nameless'} video: use {', '.join(_CODECS)}"
        )


class VideoWriter:
    def __init__(self, path: Path, rate: float) -> None:
        check_suffix(path)
        self._path, self._rate, self._writer, self.count = path, rate, cv2.VideoWriter(), 0
        self._stack = contextlib.ExitStack()
        self._name = self._stack.enter_context(as_utf8(path))

    def write(self, frame: Array) -> None:
        """`frame` is BGR."""
        if not self.count:
            self._open(*frame.shape[:2])
        self._writer.write(frame)
        self.count += 1

    def _open(self, height: int, width: int) -> None:
        codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
        rate = round(self._rate, 2 if self._rate > 60 else 3)  # MPEG-4 cannot hold finer fractions
        if not self._writer.open(self._name, codec, rate, (width, height)):
            raise OSError(
                f"cannot start a {self._path.suffix} video of {width} x {height}: "
                "check that the disk has room, or try another of " + ", ".join(_CODECS)
            )

    def close(self) -> None:
        """OpenCV reports no failure to write, so count what arrived."""
        with self._stack:
            self._writer.release()
            if self.count and self._arrived() < self.count:
                raise OSError(errno.ENOSPC, "the video could not be written whole")

    def _arrived(self) -> int:
        packets = cv2.VideoCapture(self._name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_FORMAT, -1])
        return sum(1 for _ in iter(packets.grab, False))
