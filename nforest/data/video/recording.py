"""A video file, decoded by OpenCV: upright, with true times, and with every lost frame counted."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import cv2

from ..file_names import as_utf8
from .avi import holes
from .container import read_container
from .frames import USUAL_RATE, Frame, Video

_REORDERED = 16  # frames by which a decoder's failure may come before the gap that it leaves


class Recording(Video):
    def __init__(
        self, source: str, rate: float | None, threads: int | None, stack: contextlib.ExitStack
    ) -> None:
        self._container, self._given_rate = read_container(Path(source)), rate
        name = stack.enter_context(as_utf8(Path(source)))
        self._holes = holes(Path(source)) if self._container.format == "AVI" else []
        settings = [cv2.CAP_PROP_N_THREADS, threads] if threads else []
        self._capture = cv2.VideoCapture(name, cv2.CAP_ANY, settings)
        stack.callback(self._capture.release)
        if not self._capture.isOpened():
            raise OSError(f"cannot read the video {source}: it is damaged, or is not a video")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        own_rate = max(self._capture.get(cv2.CAP_PROP_FPS), 0)
        self._period = 1 / (own_rate or USUAL_RATE)
        super().__init__(source, rate or own_rate, self._container.frames)

    def frames(self, first_needed: int = 0) -> Iterator[Frame]:
        clock, index, skipped = _Clock(self._period, self._container.even), -1, 0
        while (failures := self._grab(index)) is not None:
            clock.advance(self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, failures)
            while skipped < len(self._holes) and self._holes[skipped] <= clock.index + skipped:
                skipped += 1
            self._lose(index + 1, index := clock.index + skipped)
            seconds = clock.seconds + skipped * self._period
            pixels = self._capture.retrieve()[1] if index >= first_needed else None
            if index >= first_needed and pixels is None:
                self._lose(index, index + 1)
            else:
                yield Frame(index, index / self.rate if self._given_rate else seconds, pixels)
        if index < 0:
            raise OSError(f"cannot read the video {self.name}: none of its frames decodes")
        count = index + 1 + clock.unplaced
        self._lose(index + 1, count)
        self.ending = self._container.shortfall(count, seconds + self._period)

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
        self.index, self.seconds, self.unplaced = -1, -period, 0

    def advance(self, stamp: float, failures: int) -> None:
        """Take the next frame that decodes, after so many that did not."""
        self.unplaced += failures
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
