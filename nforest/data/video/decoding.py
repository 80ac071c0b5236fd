"""One pass through a video file with FFmpeg, which notices every frame that does not come out.

Each packet is a frame, and has a stamp: its time, in the stream's ticks. Frames come out of the
decoder in the order of showing, so the nth frame has the nth stamp. A stamp whose packet never
comes out is a lost frame.
"""

import bisect
import contextlib
import heapq
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.format import Flags
from av.video.frame import PictureType

from .frames import USUAL_RATE

_REORDERED = 16  # the most frames that may be shown before one that is stored ahead of them
_BESIDE = 4  # frames before a lost one, any of which may have been stored next to it
PLACEHOLDER = 8  # bytes. A packet this small may say that there is no new picture
_CHUNK_HEADER = 8  # bytes before each packet in an AVI file
TRANSPORT_PACKETS = (188, 192, 204)  # the sizes in bytes that a transport stream's may have
_BLOCK_HEADERS = 128  # more bytes than lie between the packets of a whole Matroska or FLV file


@dataclass(frozen=True)
class Decoded:
    stamp: int
    picture: av.VideoFrame | None  # None if it was lost
    damaged: bool = False  # whether the decoder says so, of it or of a later frame that it rests on


class Decoding:
    """A file's best video stream, open at its start. Close it after use."""

    def __init__(self, path: str, threads: int | None) -> None:
        self._path = path
        self.container: Any = av.open(
            f"file:{Path(path).absolute()}",
            container_options={"protocol_whitelist": "file"},  # a playlist may name a server
            metadata_errors="replace",
        )
        stream = self.container.streams.best("video")
        self.kind: str = self.container.format.name
        if not (stream and stream.codec_context) or self.kind == "tty":
            self.close()
            raise ValueError("it holds no pictures that can be decoded")
        self.stream: Any = stream
        self._decoder: Any = self.stream.codec_context
        flags = Flags(self.container.format.flags)
        self._decoder.thread_type, self._decoder.thread_count = "AUTO", threads or 0
        if self._decoder.name == "mjpeg":
            self._decoder.options = {"err_detect": "explode"}
        self.bare = Flags.no_timestamps in flags or self.kind.endswith(("_pipe", "image2"))
        self._broadcast = Flags.ts_discont in flags
        self.matroska = self.kind.startswith("matroska")
        self.indexed = self.kind.startswith(("mov", "avi"))  # such a file lists its frames
        self._gapless = self.matroska or self.kind == "flv"  # only headers lie between its packets
        self.counts_losses = self.indexed or self._gapless or self.kind == "mpegts"
        self.rate, self.tick = self._rate(), Fraction(stream.time_base or 1)
        self.period = max(float(1 / (self.rate or USUAL_RATE) / self.tick), 1)  # in ticks
        # A seek is not exact where packets are stamped in the order of storing, as in an AVI file
        self.can_seek = not self.bare  # known after the first frame
        self.place = -1  # the furthest byte at which one of its packets has started
        self.reached = 0.0  # seconds, by any stream
        self._breaks: deque[int] = deque(maxlen=64)  # stamps near bytes that were skipped
        self._harmed: deque[int | None] = deque(maxlen=64)  # stamps of packets that are not whole
        self._due: list[int] = []  # a heap of the stamps that no frame has taken yet
        self._optional: set[int] = set()  # those of them that need not give a frame

    def _rate(self) -> Fraction | None:
        stream = self.stream
        rates = (
            [self._decoder.framerate] if self.bare else [stream.average_rate, stream.guessed_rate]
        )
        most = 1000 if self.bare else 1 / stream.time_base
        return next((Fraction(rate) for rate in rates if rate and rate <= most), None)

    def close(self) -> None:
        self.container.close()

    def seek(self, stamp: int) -> None:
        """Go to a key frame at or before this stamp. Call it before `frames`."""
        self.container.seek(stamp, stream=self.stream)

    def frames(self) -> Iterator[Decoded]:
        """Every frame in the order of showing, lost ones too.

        Damage shows late, so frames wait to hear of it. A B-frame rests on a frame that is shown
        after it, and a hole in the file begins in a packet that may still have given a picture.
        """
        held: deque[Decoded] = deque()
        run = 0  # of B-frames, at the end of those held
        for frame in self._with_lost():
            beside = _BESIDE if self._decoder.has_b_frames else int(bool(self._breaks))
            doubted = max(run, beside) if frame.picture is None else run * frame.damaged
            for back in range(1, min(doubted, len(held)) + 1):
                held[-back] = replace(held[-back], damaged=True)
            held.append(frame)
            run = run + 1 if frame.picture and frame.picture.pict_type == PictureType.B else 0
            while len(held) > min(max(run, beside, 1), _REORDERED):
                yield held.popleft()
        yield from held

    def _with_lost(self) -> Iterator[Decoded]:
        """Where packets may be missing, it is the frames' times that say how many."""
        last: Decoded | None = None
        gone: list[int] = []
        due = 0.0  # the next frame's stamp, if none is lost
        for frame in self._ordered():
            if frame.picture is None:
                gone.append(frame.stamp)
                continue
            lost = self._lost(gone, last, frame)
            if lost:
                self._suspect(lost[0])
            if last and self._breaks and self._near_break(last.stamp, frame.stamp):
                count = round((frame.stamp - due) / self.period)
                if count < 0:  # damage has made two pictures of one
                    continue
                lost = [round(due + step * self.period) for step in range(count)]
                due += (count + 1) * self.period
            else:
                due = frame.stamp + self.period
            yield from (Decoded(stamp, None) for stamp in lost)
            yield frame
            last, gone = frame, []
        yield from (Decoded(stamp, None) for stamp in self._lost(gone, last, None))

    def _lost(self, gone: list[int], last: Decoded | None, frame: Decoded | None) -> list[int]:
        """The frames between two, of which `gone` had packets. Not every packet is a frame."""
        if not gone or (last is None and (self._broadcast or self.bare)):
            return []  # such a stream may start anywhere, and its frames count from a key frame
        shown = [one for one in (last, frame) if one]
        if self._decoder.name == "vp8":  # a hidden reference has about the time of its neighbour
            gone = [s for s in gone if all(abs(s - one.stamp) > self.period / 4 for one in shown)]
        if self._decoder.name == "h264" and last and last.picture and last.picture.interlaced_frame:
            return gone[1::2]  # each of a frame's two fields may have a packet
        return gone

    def _near_break(self, start: int, stop: int) -> bool:
        reach = _REORDERED * self.period
        plausible = stop - start < 100_000 * self.period
        return plausible and any(start - reach <= stamp <= stop + reach for stamp in self._breaks)

    def _ordered(self) -> Iterator[Decoded]:
        """Stamps in rising order. Frames wait while an earlier stamp's packet may come out."""
        waiting: deque[av.VideoFrame] = deque()
        out: Counter[int] = Counter()
        for picture in self._pictures():
            if picture is not None:
                if picture.is_corrupt:
                    self._suspect(picture.pts)
                if picture.pts is None or self._due.count(picture.pts) <= out[picture.pts]:
                    picture.pts = self._due[0] if self._due else 0  # a packet gave two frames
                    heapq.heappush(self._due, picture.pts)
                waiting.append(picture)
                out[picture.pts] += 1
            ended = picture is None
            while self._due and (self._due[0] in out or len(waiting) > _REORDERED or ended):
                stamp = heapq.heappop(self._due)
                if stamp in out:
                    out -= Counter([stamp])
                    shown = waiting.popleft()
                    yield Decoded(stamp, shown, shown.is_corrupt or shown.pts in self._harmed)
                elif stamp not in self._optional:
                    yield Decoded(stamp, None)
                self._optional.discard(stamp)

    def _pictures(self) -> Iterator[av.VideoFrame | None]:
        """What the decoder gives, and then None."""
        for packet in self._stamped():
            try:
                pictures = self._decoded(packet)
            except MemoryError:
                raise
            except av.FFmpegError:
                self._optional.discard(packet.pts if packet else 0)
                self._suspect(packet.pts if packet else None)
            else:
                yield from pictures
        yield None

    def _decoded(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """Motion JPEG's decoder tells of damage only by giving up. Another then makes do."""
        try:
            return list(self._decoder.decode(packet))
        except av.InvalidDataError:
            if self._decoder.name != "mjpeg" or packet is None:
                raise
        lenient: Any = av.CodecContext.create("mjpeg", "r")
        lenient.extradata = self._decoder.extradata
        self._harmed.append(packet.pts)
        return list(lenient.decode(packet))

    def _suspect(self, stamp: int | None) -> None:
        """In some kinds of file, the only sign of missing packets is damage next to them."""
        if stamp is not None and not (self.indexed or self._gapless or self.bare):
            self._breaks.append(stamp)

    def _stamped(self) -> Iterator[av.Packet | None]:
        """The packets, each with a stamp that is then due. None follows, to drain the decoder."""
        first: int | None = None
        stored: int | None = None  # the last packet's time of decoding
        latest = shift = 0
        for packet, broken in self._listed() if self.kind == "avi" else self._demuxed():
            if self._broadcast and packet.dts is not None:  # its clock starts again at a join
                if stored is not None and packet.dts < stored - _REORDERED * self.period:
                    shift += stored + round(self.period) - packet.dts
                stored = packet.dts
            unstamped = self.bare or packet.pts is None
            stamp = packet.pts = latest + round(self.period) if unstamped else packet.pts + shift
            if first is None:
                first = latest = stamp
                self.can_seek &= not (self._decoder.has_b_frames and stamp == packet.dts)
            if broken:
                self._breaks += (latest, stamp)
            if packet.is_corrupt and not self._broadcast:
                self._harmed.append(stamp)
            latest = max(latest, stamp)
            if not packet.is_discard:  # an edit list hides it
                heapq.heappush(self._due, stamp)
                if packet.size <= PLACEHOLDER or stamp < first:  # which rests on what was cut off
                    self._optional.add(stamp)
            yield packet
        yield None

    def _demuxed(self) -> Iterator[tuple[Any, bool]]:
        """The stream's packets, and whether the demuxer skipped damage near each."""
        end, skipped = None, False
        recent: deque[tuple[int, int]] = deque(maxlen=3)  # times of decoding, and places
        gapless = self._gapless and "alpha_mode" not in map(str.lower, self.stream.metadata)
        with contextlib.suppress(av.InvalidDataError, av.PatchWelcomeError):  # it ends early
            for packet in self.container.demux():
                if not packet.size:
                    continue
                if self.matroska and packet.pts is not None:
                    seconds = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    self.reached = max(self.reached, seconds)
                if gapless and packet.pos is not None:
                    skipped |= end is not None and packet.pos > end + _BLOCK_HEADERS
                    end = max(end or 0, packet.pos) + packet.size  # laced packets share a place
                if packet.stream_index == self.stream.index:
                    self.place = max(self.place, packet.pos or 0)
                    if self.kind == "mpegts" and None not in (packet.dts, packet.pos):
                        if recent and packet.dts > recent[-1][0] + 1.5 * self.period:
                            skipped = _is_torn(self._path, recent[0][1], packet.pos, self.stream.id)
                        recent.append((packet.dts, packet.pos))
                    yield packet, skipped or (self._broadcast and packet.is_corrupt)
                    skipped = False

    def _listed(self) -> Iterator[tuple[Any, bool]]:
        """An AVI file's packets, stamped by its index. FFmpeg's own stamps close up any holes."""
        entries, slot, shift = self.stream.index_entries, None, 0
        for packet, _ in self._demuxed():
            place = packet.pos - _CHUNK_HEADER
            found = bisect.bisect_left(entries, place, slot or 0, key=lambda entry: entry.pos)
            if found < len(entries) and entries[found].pos == place:
                near_start = slot is None and packet.dts == entries[0].timestamp
                for missing in range(0 if near_start else found if slot is None else slot, found):
                    heapq.heappush(self._due, entries[missing].timestamp)
                slot, shift = found + 1, entries[found].timestamp - packet.dts
            packet.pts = packet.dts + shift
            yield packet, False


def _is_torn(path: str, start: int, stop: int, stream: int) -> bool:
    """Whether some bytes of a transport stream lack packets, by their counters (ITU-T H.222.0).

    FFmpeg checks them too, but its mark is lost with the frame that bore it.
    """
    data = np.fromfile(path, np.uint8, max(stop - start, 0) + 8, offset=start).astype(np.int16)
    for size in TRANSPORT_PACKETS:
        sync, high, low, flags = (
            data[4 * (size == 192) + n : -3 + n or None : size] for n in range(4)
        )
        if (sync == 0x47).all():
            own = ((high & 0x1F) << 8 | low == stream) & (flags & 0x10 > 0)
            return bool((np.diff(flags[own]) % 16 > 1).any())
    return True
