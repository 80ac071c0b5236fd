"""What every source of frames gives."""

import abc
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...runtime.records import Array

USUAL_RATE = 30.0
Bookmark = dict[str, Any]  # a place in a video, as plain values


@dataclass(frozen=True)
class Frame:
    index: int  # from 0; frames that cannot be decoded count too
    seconds: float
    pixels: Array  # BGR or grey, upright
    clock: dict[str, Any] | None = None  # what its source needs to go on from here without decoding

    def bookmark(self) -> Bookmark:
        return {"index": self.index, "clock": self.clock, "checksum": checksum(self.pixels)}


def checksum(pixels: Array) -> int:
    return zlib.crc32(pixels.tobytes())


class Video(abc.ABC):
    """A source of frames. Get one from `open_video`."""

    def __init__(self, name: str, rate: float | None, length: int | None) -> None:
        self.name, self.length = name, length  # in frames, if it is known
        self.rate, self.rate_known = rate or USUAL_RATE, bool(rate)
        self.lost: list[range] = []  # the frames so far that could not be decoded
        self.ending: str | None = None  # what was wrong with how it ended

    @abc.abstractmethod
    def frames(self, after: Bookmark | None = None) -> Iterator[Frame]:
        """Every frame that decodes, from the first or after a bookmarked one."""

    def problems(self) -> list[str]:
        spans = [f"{r.start}" if len(r) == 1 else f"{r.start} to {r[-1]}" for r in self.lost]
        listed = ", ".join(spans[:20]) + ", and more" * (len(spans) > 20)
        lost = f"has frames that cannot be decoded, which are left out: {listed}"
        return [f"{self.name} {text}" for text in (spans and lost, self.ending) if text]

    def _lose(self, start: int, stop: int) -> None:
        if self.lost and self.lost[-1].stop == start:
            start = self.lost.pop().start
        self.lost += [range(start, stop)] * (stop > start)
