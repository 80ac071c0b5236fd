"""A video file, decoded by OpenCV: upright, with true times, and with every lost frame counted."""

import contextlib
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
        super().__init__(source, rate or own_rate, self._container.frames)

    def frames(self, after: Bookmark | None = None) -> Iterator[Frame]:
        clock, skipped = _Clock(self._period, self._container.even), 0
        if after and after["clock"] and self._seek(after):
            vars(clock).update(after["clock"])
        index, seconds = clock.index, clock.seconds
        while (failures := self._grab(index)) is not None:
            clock.advance(self._stamp(), failures)
            while skipped < len(self._holes) and self._holes[skipped] <= clock.index + skipped:
                skipped += 1
            self._lose(index + 1, index := clock.index + skipped)
            seconds = clock.seconds + skipped * self._period
            if not after or index > after["index"]:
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
