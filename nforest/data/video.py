"""Video files and cameras, as BGR frames."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from ..runtime.records import Array

_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".avi": "MJPG"}


class Video:
    """`source` is a file, or a camera's number."""

    def __init__(self, source: str) -> None:
        is_file = Path(source).is_file()
        if not is_file and not source.isdigit():
            raise FileNotFoundError(f"the video {source} does not exist: check the path")
        self._capture = cv2.VideoCapture(str(Path(source).absolute()) if is_file else int(source))
        found, self._first = self._capture.read()
        if not found:
            raise OSError(f"cannot read {'the video' if is_file else 'camera'} {source}")
        self.rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.rate = self.rate if self.rate > 0 else 30.0
        self.count, self.cut_short = 0, False

    def __iter__(self) -> Iterator[Array]:
        found, frame = True, self._first
        while found:
            self.count += 1
            yield frame
            found, frame = self._capture.read()
        declared = self._capture.get(cv2.CAP_PROP_FRAME_COUNT)  # some containers only estimate it
        self.cut_short = self.count < 0.9 * declared - 2

    def close(self) -> None:
        self._capture.release()


class VideoWriter:
    def __init__(self, path: Path, rate: float) -> None:
        if path.suffix.lower() not in _CODECS:
            raise ValueError(
                f"cannot write a {path.suffix or 'nameless'} video: use {', '.join(_CODECS)}"
            )
        self._path, self._rate, self._writer, self._count = path, rate, cv2.VideoWriter(), 0

    def write(self, frame: Array) -> None:
        if not self._writer.isOpened():
            codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
            self._writer.open(str(self._path), codec, self._rate, frame.shape[1::-1])
        self._writer.write(frame)
        self._count += 1

    def close(self) -> None:
        """OpenCV reports no failure to write, so count what arrived."""
        self._writer.release()
        if (
            self._count
            and cv2.VideoCapture(str(self._path)).get(cv2.CAP_PROP_FRAME_COUNT) < self._count
        ):
            raise OSError("the annotated video could not be written: is the disk full?")
