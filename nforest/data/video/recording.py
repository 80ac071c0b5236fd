"""A video file's frames: upright, with their true times and numbers, and reached exactly."""

import array
import contextlib
import functools
import itertools
import os
import re
import sys
from collections.abc import Collection, Container, Iterator
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from ...runtime.records import Array
from ..decoders.photo import orientation_of, turned
from .decoding import PLACEHOLDER, TRANSPORT_PACKETS, Decoded, Decoding
from .frames import NEAR, Bookmark, Frame, Video, add_span, checksum

_RUN_UP = 4  # frames before the wanted one to seek to, as it may rest on ones that are shown later
_FAR = 32  # frames from the start, beyond which seeking is quicker than decoding


class Recording(Video):
    def __init__(
        self, source: str, rate: float | None, threads: int | None, stack: contextlib.ExitStack
    ) -> None:
        self._path, self._given_rate, self._threads = str(Path(source).absolute()), rate, threads
        self._reformatter = VideoReformatter()
        self._marks = array.array("q")  # the stamp of every `_FAR`th frame that has been passed
        try:
            self._decoding = decoding = Decoding(self._path, 1)
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise OSError(
                f"cannot read the video {source}: it is damaged, or is not a video ({cause})"
            ) from None
        stack.callback(lambda: self._decoding.close())
        super().__init__(source, rate or float(decoding.rate or 0), _length(decoding))
        self.rate_known = bool(rate) or not decoding.bare
        self._describe(decoding)

    def _describe(self, decoding: Decoding) -> None:
        """Take from the first frame what holds for them all."""
        frames = decoding.frames()
        start = next(frames, None)
        first = next((f.picture for f in itertools.chain([start], frames) if f and f.picture), None)
        if start is None or first is None:
            raise OSError(f"cannot read the video {self.name}: none of its frames decodes")
        self._origin, self._interlaced = start.stamp, first.interlaced_frame
        self._can_seek = decoding.can_seek
        self._orientation, self._deep = _orientation(first), _needs_16_bits(first)
        height, width = self._pixels(first).shape[:2]
        self.size = height, width  # upright
        aspect = float(decoding.stream.sample_aspect_ratio or 1)
        self.aspect = 1 / aspect if self._orientation > 4 else aspect

    def frames(self, after: Bookmark | None = None) -> Iterator[Frame]:
        first = after["index"] + 1 if after else 0
        decoded = self._after(after) if after else None
        yield from self._numbered(decoded, first, range(first, sys.maxsize))

    def frames_from(self, index: int, wanted: Container[int]) -> Iterator[Frame]:
        """The wanted frames, from `index` or before. They are numbered as `frames` does it."""
        mark = min(index // _FAR, len(self._marks) - 1)
        if index > _FAR and self.can_jump:
            decoded = self._seek(self._origin + round(index * self._decoding.period))
            for frame in itertools.islice(decoded, 1):
                place = (frame.stamp - self._origin) / self._decoding.period
                if frame.picture and round(place) <= index and abs(place - round(place)) < 0.1:
                    return self._numbered(itertools.chain([frame], decoded), round(place), wanted)
        elif mark > 0 and self._can_seek:
            stamp = self._marks[mark]
            decoded = itertools.dropwhile(lambda one: one.stamp < stamp, self._seek(stamp))
            for frame in itertools.islice(decoded, 1):
                if frame.picture and frame.stamp == stamp and not frame.damaged:
                    return self._numbered(itertools.chain([frame], decoded), mark * _FAR, wanted)
        return self._numbered(None, 0, wanted)

    def pictures(self, wanted: Collection[int]) -> Iterator[Frame]:
        faults, self._threads = (self.lost, self.patched, self.ending), 1
        frames: Iterator[Frame] = iter(())
        frame = None
        try:
            for index in sorted(wanted):
                if frame is None or (index - frame.index > NEAR and self._seeks_to(index)):
                    frames, frame = self.frames_from(index, wanted), None
                while frame is None or frame.index < index:
                    if (frame := next(frames, None)) is None:
                        return
                if frame.index == index:
                    yield frame
        finally:
            self.lost, self.patched, self.ending = faults

    def _seeks_to(self, index: int) -> bool:
        return self.can_jump or (self._can_seek and index < _FAR * len(self._marks))

    @functools.cached_property
    def can_jump(self) -> bool:
        """Whether a frame's time gives its number: the file lists all, and they are even."""
        decoding = self._decoding
        if self._interlaced or not (self._can_seek and _lists_frames(decoding)):
            return False
        entries = [e for e in decoding.stream.index_entries if not e.is_discard]
        stamps = np.array([entry.timestamp for entry in entries])
        even = np.ptp(stamps / decoding.period - np.arange(len(stamps))) < 0.1
        return bool(even) and min(entry.size for entry in entries) > PLACEHOLDER

    def _rewind(self) -> Iterator[Decoded]:
        self._decoding.close()
        self._decoding = Decoding(self._path, self._threads)
        self.lost, self.patched = [], []
        return self._decoding.frames()

    def _seek(self, stamp: int) -> Iterator[Decoded]:
        """The frames from a key frame before this stamp. There are none if the file cannot seek."""
        decoded = self._rewind()
        try:
            self._decoding.seek(stamp - round(_RUN_UP * self._decoding.period))
        except av.FFmpegError:
            return iter(())
        return decoded

    def _after(self, bookmark: Bookmark) -> Iterator[Decoded] | None:
        """The frames after a bookmarked one, if its time and pixels prove that it was reached."""
        stamp = (bookmark["clock"] or {}).get("tick")
        if stamp is None or not self._can_seek:
            return None
        decoded = self._seek(stamp)
        frame = next((one for one in decoded if one.stamp >= stamp), None)
        if not (frame and frame.picture and frame.stamp == stamp):
            return None
        return decoded if checksum(self._pixels(frame.picture)) == bookmark["checksum"] else None

    def _numbered(
        self, decoded: Iterator[Decoded] | None, first: int, wanted: Container[int]
    ) -> Iterator[Frame]:
        """The wanted ones of some frames, which start at number `first`, or of the whole video."""
        if decoded is None:
            decoded, first = self._rewind(), 0
        index, spoilt = first - 1, False
        for index, frame in enumerate(decoded, first):
            picture = frame.picture
            if (picture is None or frame.damaged) and self._threads != 1:
                # What a decoder makes of damage depends on its threads: go on with one.
                self._threads = 1
                again = self._numbered(None, 0, wanted)
                yield from itertools.dropwhile(lambda one: one.index < index, again)  # noqa: B023
                return
            spoilt = picture is None or frame.damaged or (spoilt and not picture.key_frame)
            if spoilt:
                add_span(self.patched if picture else self.lost, index, index + 1)
            if index == _FAR * len(self._marks) and not (self.lost or self.patched):
                self._marks.append(frame.stamp)
            if picture and index in wanted:
                clock = None if self.lost or self.patched else {"tick": frame.stamp}
                seconds = self._seconds(index, frame.stamp)
                yield Frame(index, seconds, self._pixels(picture), clock, self.aspect, spoilt)
        if _ends_early(self._decoding, self._path):
            total = f" of its {self.length}" if (self.length or 0) > index + 1 else ""
            self.ending = f"ends early or is damaged: only {index + 1}{total} frames were read"
        elif (self.lost or self.patched) and not self._decoding.counts_losses:
            self.ending = (
                "is of a kind that does not list its frames, so more may be missing, and those "
                "after the damage may have the wrong numbers"
            )

    def _seconds(self, index: int, stamp: int) -> float:
        if self._given_rate or self._decoding.bare:
            return index / self.rate
        return float((stamp - self._origin) * self._decoding.tick)

    def _pixels(self, picture: av.VideoFrame) -> Array:
        grey = picture.format.name.startswith(("gray", "mono"))
        layout = (("rgb24", "rgb48le"), ("gray", "gray16le"))[grey][self._deep]
        pixels = self._reformatter.reformat(picture, format=layout, threads=1).to_ndarray()
        if layout == picture.format.name:  # the decoder may still need these very bytes
            pixels = pixels.copy()
        upright = turned(pixels, self._orientation)
        return upright if self._orientation == 1 else np.ascontiguousarray(upright)


def _orientation(picture: av.VideoFrame) -> int:
    """The EXIF orientation that does what a frame's display matrix does."""
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 1
    (a, b), (c, d) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    swap = abs(b) > abs(a)
    return orientation_of(swap, (c if swap else a) < 0, (b if swap else d) < 0)


def _needs_16_bits(picture: av.VideoFrame) -> bool:
    """Phones write 10 bits of which the top 8 hold the picture, and 8 convert far quicker."""
    if picture.format.name == "yuv420p10le":
        brightness = np.frombuffer(bytes(picture.planes[0]), "<u2")[::7]
        return bool(np.mean((brightness > 400) & (brightness < 1024)) < 0.05)
    return max(part.bits for part in picture.format.components) > 8


def _lists_frames(decoding: Decoding) -> bool:
    return decoding.indexed and len(decoding.stream.index_entries) > 0


def _length(decoding: Decoding) -> int | None:
    """How many frames the file says that it has. A Matroska file says only how long they last."""
    stream = decoding.stream
    if decoding.kind.startswith("mov"):
        hidden = sum(entry.is_discard for entry in stream.index_entries)
        return len(stream.index_entries) - hidden or None
    if decoding.kind == "avi":
        listed = len(stream.index_entries)
        whole = listed and stream.index_entries[listed - 1].timestamp + 1 >= stream.frames
        return (listed if whole else stream.frames) or None
    if decoding.matroska and decoding.rate:
        tag = re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", ""))
        if tag:
            seconds = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
            return round((seconds - (stream.start_time or 0) * decoding.tick) * decoding.rate)
    return stream.frames or None


def _ends_early(decoding: Decoding, path: str) -> bool:
    """Whether a pass that has ended stopped short of what the file says that it holds."""
    entries, container = decoding.stream.index_entries, decoding.container
    last = entries[len(entries) - 1] if _lists_frames(decoding) else None
    if last and last.size and last.pos > decoding.place:
        return True
    if decoding.matroska and container.duration:
        slack = max(2.5 * decoding.period * decoding.tick, 0.1)
        if decoding.reached < container.duration / av.time_base - slack:
            return True
    size = os.path.getsize(path)
    if decoding.kind == "mpegts":  # it has no header, and packets of one of these sizes
        return all(size % packet for packet in TRANSPORT_PACKETS)
    return _stated_bytes(path) > size


def _stated_bytes(path: str) -> int:
    """The size that an AVI, Matroska or ASF file's header gives it, or else 0."""
    with open(path, "rb") as file:
        start = file.read(4096)
    if start.startswith(b"RIFF") and start[4:8] != b"\xff" * 4:
        return int.from_bytes(start[4:8], "little")
    if segment := re.match(rb"\x1aE\xdf\xa3.{,99}?\x18S\x80g\x01(.{7})", start, re.DOTALL):
        return 0 if segment[1] == b"\xff" * 7 else segment.end() + int.from_bytes(segment[1])
    if header := re.match(rb"0&\xb2u.*?\xa1\xdc\xab\x8cG\xa9.{34}(.{8})", start, re.DOTALL):
        return int.from_bytes(header[1], "little")
    return 0
