"""Single frames of videos, in any order and from any thread.

Reaching a frame may take hundreds of others, and training reads each labelled frame several times.
So frames are kept in a temporary file once decoded, with the labelled ones met on the way to them.
"""

import contextlib
import functools
import os
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...extras import require_extra, require_pyav
from ...runtime.records import Array
from ..decoders.photo import Photo
from ..frame_names import FrameName
from .frames import NEAR, Frame

_KEPT_BYTES = 2 << 30
_expected: defaultdict[str, set[int]] = defaultdict(set)


def expect(name: FrameName) -> None:
    """Say that a frame will be read, so that it is kept if it is passed on the way to another."""
    _expected[str(Path(name.file).absolute())].add(name.number)


def opened(name: FrameName) -> Photo:
    facts = os.stat(name.file)
    version = (facts.st_size, facts.st_mtime_ns, os.getpid())  # a fork must not share a decoder
    reader = _reader(str(Path(name.file).absolute()), name.part, version)
    return Photo(reader.size, lambda _: reader.read(name.number))


@functools.lru_cache(maxsize=8)
def _reader(file: str, part: str, version: tuple[int, ...]) -> "_Embedded | _Decoder":
    return _Embedded(file, part) if part else _Decoder(file, version)


class _Embedded:
    """Frames in a SLEAP package, or in an HDF5 array."""

    def __init__(self, file: str, part: str) -> None:
        require_extra("lab", "sleap_io")
        from sleap_io.io.video_reading import HDF5Video

        self._video = HDF5Video(file, dataset=part, grayscale=False, keep_open=False)
        if self._video.img_shape[2] > 4:
            self._video.input_format = "channels_first"
        self.size: tuple[int, int] = self._video.img_shape[:2]

    def read(self, number: int) -> Array:
        if not self._video.has_frame(number):
            raise ValueError(f"the file does not hold frame {number}")
        return _plain(self._video.get_frame(number)[..., :3])


class _Decoder:
    def __init__(self, file: str, version: tuple[int, ...]) -> None:
        require_pyav()
        from .recording import Recording  # FFmpeg is loaded only for this

        stack = contextlib.ExitStack()
        weakref.finalize(self, stack.close)
        self._file, self._version, self._lock = file, version, threading.Lock()
        self._video, self._wanted = Recording(file, None, 1, stack), _expected[file]
        self._frames: Iterator[Frame] = iter(())
        self._next: int | None = None  # the first frame that `_frames` can still give
        self.size = self._video.size

    def read(self, number: int) -> Array:
        shelf = _shelf(os.getpid())
        with self._lock:
            kept = shelf.get((self._file, self._version, number))
            return self._decoded(number, shelf) if kept is None else kept

    def _decoded(self, number: int, shelf: "_Shelf") -> Array:
        ahead = -1 if self._next is None else number - self._next
        if ahead < 0 or (ahead > NEAR and self._video.can_jump):
            self._frames = self._video.frames_from(number, self._wanted)
        self._wanted.add(number)
        self._next = None
        for frame in self._frames:
            if frame.index > number:
                raise ValueError(f"frame {number} of the video cannot be decoded")
            pixels = _plain(np.atleast_3d(frame.pixels))
            shelf.put((self._file, self._version, frame.index), pixels)
            if frame.index == number:
                self._next = number + 1
                return pixels
        raise ValueError(f"the video ends before frame {number}")


def _plain(colour: Array) -> Array:
    """Most cameras of laboratories are grey, and their files decode to three equal channels."""
    grey = all(np.array_equal(colour[..., 0], colour[..., c]) for c in range(1, colour.shape[2]))
    return np.ascontiguousarray(colour[..., 0] if grey else colour)


class _Shelf:
    """Frames in a temporary file. It starts afresh when it or the disk is full."""

    def __init__(self) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: dict[Any, tuple[int, tuple[int, ...], np.dtype[Any]]] = {}
        self._lock = threading.Lock()

    def get(self, key: Any) -> Array | None:
        with self._lock:
            if key not in self._places:
                return None
            start, shape, kind = self._places[key]
            self._file.seek(start)
            return np.fromfile(self._file, kind, int(np.prod(shape))).reshape(shape)

    def put(self, key: Any, pixels: Array) -> None:
        with self._lock:
            if key in self._places:
                return
            start = self._file.seek(0, os.SEEK_END)
            with contextlib.suppress(OSError):
                if start < _KEPT_BYTES and self._file.write(pixels.data) == pixels.nbytes:
                    self._places[key] = start, pixels.shape, pixels.dtype
                    return
            self._places.clear()
            self._file.truncate(0)


@functools.cache
def _shelf(process: int) -> _Shelf:
    return _Shelf()
