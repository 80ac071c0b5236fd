"""A video file, decoded by OpenCV: upright, with true times, and with every lost frame counted."""

import contextlib
import sys
from collections import abc
from collections.abc import Iterator
from pathlib import Path

import cv2

from ..file_names import as_utf8
from .avi import holes
from .container import read_container
from .frames import USUAL_RATE, Bookmark, Frame, Video, checksum

_RUN_UP = 2.0  # seconds before a bookmark to seek to, as seeking is not exact
_REORDERED = 16  # frames by which a decoder's failure may come before the gap that it leaves


class Recording(Video):
    def __init__(
        self, source: str, rate: float | None, threads: int | None, stack: contextlib.ExitStack
    ) -> None:
        self._container, self._given_rate = read_container(Path(source)), rate
        self._holes = holes(Path(source)) if self._container.format == "AVI" else []
        self._file = stack.enter_context(as_utf8(Path(source)))
        self._settings = [cv2.CAP_PROP_N_THREADS, threads] if threads else []
        self._capture = cv2.VideoCapture()
        stack.callback(self._capture.release)
        if not self._rewind():
            raise OSError(f"cannot read the video {source}: it is damaged, or is not a video")
        own_rate = max(self._capture.get(cv2.CAP_PROP_FPS), 0)
        self._period = 1 / (own_rate or USUAL_RATE)
        self.can_jump = self._container.even  # whether a frame's time gives its number
        super().__init__(source, rate or own_rate, self._container.frames)

    def frames(self, after: Bookmark | None = None) -> Iterator[Frame]:
        clock = _Clock(self._period, self._container.even)
        if after and after["clock"] and self._seek(after):
            vars(clock).update(after["clock"])
        yield from self._decoded(clock, range(after["index"] + 1 if after else 0, sys.maxsize))

    @property
    def size(self) -> tuple[int, int]:
        """The upright height and width."""
        get = self._capture.get
        return round(get(cv2.CAP_PROP_FRAME_HEIGHT)), round(get(cv2.CAP_PROP_FRAME_WIDTH))

    def frames_from(self, index: int, wanted: abc.Container[int]) -> Iterator[Frame]:
        """The wanted frames, from `index` or before. They are numbered as `frames` does it."""
        self._rewind()
        self.lost, clock = [], _Clock(self._period, self._container.even)
        if self.can_jump and index > 2 * _REORDERED and not self._jump(clock, index):
            self._rewind()
            self.can_jump, clock = False, _Clock(self._period, self._container.even)
        yield from self._decoded(clock, wanted)

    def _jump(self, clock: "_Clock", index: int) -> bool:
        """Go to a frame just before `index`. Its time, not the seek, says which one it is."""
        if not self._capture.grab():
            return False
        clock.advance(self._stamp(), 0)
        self._capture.set(cv2.CAP_PROP_POS_FRAMES, min(index, self.length or index) - 3)
        if not self._capture.grab():
            return False
        clock.advance(self._stamp(), 0)
        return 1 < clock.index < index and abs(clock.seconds / self._period - clock.index) < 0.1

    def _decoded(self, clock: "_Clock", wanted: abc.Container[int]) -> Iterator[Frame]:
        index, seconds, skipped = clock.index, clock.seconds, 0
        while (failures := self._grab(index)) is not None:
            clock.advance(self._stamp(), failures)
            while skipped < len(self._holes) and self._holes[skipped] <= clock.index + skipped:
                skipped += 1
            self._lose(index + 1, index := clock.index + skipped)
            seconds = clock.seconds + skipped * self._period
            if index in wanted:
                yield from self._retrieved(index, seconds, clock)
        if index < 0:
            raise OSError(f"cannot read the video {self.name}: none of its frames decodes")
        count = index + 1 + clock.unplaced
        self._lose(index + 1, count)
        self.ending = self._container.shortfall(count, seconds + self._period)

    def _retrieved(self, index: int, seconds: float, clock: "_Clock") -> Iterator[Frame]:
        found, pixels = self._capture.retrieve()
        if not found:
            self._lose(index, index + 1)
            return
        whole = not (self.lost or self._holes or clock.unplaced)  # or a seek would forget the loss
        seconds = index / self.rate if self._given_rate else seconds
        yield Frame(index, seconds, pixels, dict(vars(clock)) if whole else None)

    def _rewind(self) -> bool:
        opened = self._capture.open(self._file, cv2.CAP_ANY, self._settings)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        return opened

    def _stamp(self) -> float:
        return self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000

    def _seek(self, bookmark: Bookmark) -> bool:
        """Go to the bookmarked frame. Unless its time and pixels prove that, go to the start."""
        stamp = bookmark["clock"]["stamp"]
        if stamp <= _RUN_UP:
            return False
        self._capture.set(cv2.CAP_PROP_POS_MSEC, 1000 * (stamp - _RUN_UP))
        while self._capture.grab() and self._stamp() < stamp:
            pass
        found, pixels = self._capture.retrieve()
        if found and self._stamp() == stamp and checksum(pixels) == bookmark["checksum"]:
            return True
        self._rewind()
        return False

    def _grab(self, index: int) -> int | None:
        """Go to the next frame that decodes, and count those that did not. None at the end."""
        patience = min(max((self.length or 0) - index, 256), 100_000)
        return next((failures for failures in range(patience) if self._capture.grab()), None)


class _Clock:
    """The index and time of the latest frame. A failure counts where it leaves a gap in time."""

    def __init__(self, period: float, even: bool) -> None:
        self._period = self._step = period
        self._even, self._waited = even, 0
        self._origin: float | None = None
        self.index, self.seconds, self.stamp, self.unplaced = -1, -period, 0.0, 0

    def advance(self, stamp: float, failures: int) -> None:
        """Take the next frame that decodes, after so many that did not."""
        self.stamp, self.unplaced = stamp, self.unplaced + failures
        self._waited = 0 if failures else self._waited + 1
        seconds = self._time(stamp)
        gap = max(round((seconds - self.seconds) / min(self._step, self._period)) - 1, 0)
        lost = self.unplaced if self._waited > _REORDERED else min(gap, self.unplaced)
        lost = gap if self._even else lost
        self._step = self._step if gap or self._even else seconds - self.seconds
        self.index, self.seconds = self.index + 1 + lost, seconds
        self.unplaced = max(self.unplaced - lost, 0)

    def _time(self, stamp: float) -> float:
        """Bare streams have no stamps, and some AVI files have wrong ones at both ends."""
        if self._origin is None:
            self._origin = 0 if self.unplaced else stamp
        if stamp - self._origin > self.seconds:
            return stamp - self._origin
        return self.seconds + self._period * (1 + self.unplaced)
