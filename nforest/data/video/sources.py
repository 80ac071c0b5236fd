"""Open a recording, a stack of images or a camera."""

import contextlib
import itertools
import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from ...extras import require_pyav
from ...runtime.atomic import StrPath
from ...runtime.records import Array
from .. import images
from .frames import Bookmark, Frame, Video, add_span


def read_video(source: StrPath | int) -> Iterator[Array]:
    """Each frame of a video file, a stack of images or a camera, upright, as RGB or grey.

    `source` is a path, or a camera's number. Frames of more than 8 bits may be uint16. A file that
    is damaged or cut short gives every frame that decodes, and then raises `OSError`.
    """
    with open_video(str(source) if isinstance(source, int) else os.fspath(source)) as video:
        yield from (frame.pixels for frame in video.frames())
        if problems := video.problems():
            raise OSError("; ".join(problems))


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
        elif images.is_stack(path):
            yield _Stack(source, rate, stack)
        else:
            require_pyav()
            from .recording import Recording  # FFmpeg is loaded only for this

            yield Recording(source, rate, threads, stack)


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
                add_span(self.lost, index, index + 1)
                continue
            if not after or index > after["index"]:
                yield Frame(
                    index, index / self.rate, pixels, None if self.lost else {"page": index}
                )

    def pictures(self, wanted: Collection[int]) -> Iterator[Frame]:
        for index in sorted(wanted):
            with contextlib.suppress(OSError):
                yield Frame(
                    index, index / self.rate, images.read_page(self._photo, self.name, index)
                )


class _Camera(Video):
    """OpenCV knows how to choose a mode, and to ask for permission, on every system."""

    def __init__(self, source: str, rate: float | None, stack: contextlib.ExitStack) -> None:
        try:
            import cv2
        except ModuleNotFoundError:
            raise ModuleNotFoundError(
                "a camera needs OpenCV: run pip install opencv-python-headless"
            ) from None
        self._capture, self._given_rate = cv2.VideoCapture(int(source)), rate
        stack.callback(self._capture.release)
        if not self._capture.isOpened():
            raise OSError(f"cannot read camera {source}: check that it is there, and free to use")
        super().__init__(source, rate or max(self._capture.get(cv2.CAP_PROP_FPS), 0), None)
        self.rate_known = True

    def frames(self, after: Bookmark | None = None) -> Iterator[Frame]:
        """Times are the clock's, as a camera drops the frames that nobody is ready for."""
        start = None
        for index in itertools.count():
            found, pixels = self._capture.read()
            if not found:
                return
            now = time.perf_counter()
            start = start or now
            seconds = index / self.rate if self._given_rate else now - start
            yield Frame(index, seconds, pixels[..., ::-1] if pixels.ndim > 2 else pixels)
