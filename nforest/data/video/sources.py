"""Open a recording, a stack of images or a camera."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import cv2

from .. import images
from .frames import Bookmark, Frame, Video
from .recording import Recording


@contextlib.contextmanager
def open_video(
    source: str, rate: float | None = None, threads: int | None = None
) -> Iterator[Video]:
    """`source` is a file, or a camera's number. `rate` replaces the times that it gives."""
    path = Path(source)
    with contextlib.ExitStack() as stack:
        if path.is_dir() and not source.isdigit():
            raise OSError(f"{source} is a folder: name a video in it, or use nforest predict")
        if not path.is_file():
            if not source.isdigit():
                raise FileNotFoundError(f"the video {source} does not exist: check the path")
            yield _Camera(source, rate, stack)
        elif is_stack(path):
            yield _Stack(source, rate, stack)
        else:
            yield Recording(source, rate, threads, stack)


def is_stack(path: Path) -> bool:
    """A GIF is left to FFmpeg, which knows each frame's time."""
    suffix = path.suffix.lower()
    return suffix != ".gif" and (
        suffix in images.SUFFIXES or not suffix and images.looks_like_photo(path)
    )


class _Stack(Video):
    def __init__(self, source: str, rate: float | None, stack: contextlib.ExitStack) -> None:
        self._photo = stack.enter_context(images.open_photo(source))
        super().__init__(source, rate or self._photo.rate, self._photo.pages)

    def frames(self, after: Bookmark | None = None) -> Iterator[Frame]:
        first = after["index"] + 1 if after and after["clock"] else 0
        for index in range(first, self._photo.pages):
            try:
                pixels = images.read_page(self._photo, self.name, index)
            except OSError:
                if self._photo.pages == 1:
                    raise
                self._lose(index, index + 1)
                continue
            if not after or index > after["index"]:
                pixels = pixels[..., ::-1] if pixels.ndim > 2 else pixels
                yield Frame(
                    index, index / self.rate, pixels, None if self.lost else {"page": index}
                )


class _Camera(Video):
    def __init__(self, source: str, rate: float | None, stack: contextlib.ExitStack) -> None:
        self._capture = cv2.VideoCapture(int(source))
        stack.callback(self._capture.release)
        if not self._capture.isOpened():
            raise OSError(f"cannot read camera {source}")
        super().__init__(source, rate or max(self._capture.get(cv2.CAP_PROP_FPS), 0), None)

    def frames(self, after: Bookmark | None = None) -> Iterator[Frame]:
        for index in itertools.count():
            found, pixels = self._capture.read()
            if not found:
                return
            yield Frame(index, index / self.rate, pixels)
