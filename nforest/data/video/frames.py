"""What every source of frames gives."""

import abc
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...runtime.inputs import as_boxes, as_image
from ...runtime.records import Array

USUAL_RATE = 30.0
NEAR = 100  # frames that are sooner decoded than jumped over
Bookmark = dict[str, Any]  # a place in a video, as plain values
_NEARLY_SQUARE = 1.15  # faces differ in width by as much as pixels up to this far from square


@dataclass(frozen=True)
class Frame:
    index: int  # from 0; frames that cannot be decoded count too
    seconds: float
    pixels: Array  # RGB or grey, of 8 or 16 bits: upright, and otherwise as they are stored
    clock: dict[str, Any] | None = None  # what its source needs to go on from here without decoding
    aspect: float = 1.0  # a pixel's width over its height
    patched: bool = False  # whether the decoder made up for damage in it, or in a frame it rests on

    def bookmark(self) -> Bookmark:
        return {"index": self.index, "clock": self.clock, "checksum": checksum(self.pixels)}

    def tracked(self, tracker: Any, boxes: Any = None) -> Any:
        """The tracker's result for this frame. Boxes and points are in its stored pixels.

        A face model learned from photos, so it gets the frame stretched as a player shows it. Other
        models learn from frames as they are stored, which is how labelling programs show them.
        """
        if 1 / _NEARLY_SQUARE < self.aspect < _NEARLY_SQUARE or not tracker.model.scheme.face:
            return tracker.update(self.pixels, boxes)
        axis, gain = (1, self.aspect) if self.aspect > 1 else (0, 1 / self.aspect)
        shown = _stretched(self.pixels, axis, gain)
        gains = np.divide(shown.shape[1::-1], self.pixels.shape[1::-1], dtype=np.float32)
        if boxes is not None:
            corners = np.reshape(as_boxes(boxes, "xyxy", as_image(self.pixels)), (-1, 2))
            boxes = ((corners + 0.5) * gains - 0.5).reshape(-1, 4)
        found = tracker.update(shown, boxes)
        return replace(found, points=(found.points + 0.5) / gains - 0.5)


def _stretched(pixels: Array, axis: int, gain: float) -> Array:
    from PIL import Image

    size = list(pixels.shape[1::-1])
    size[1 - axis] = round(size[1 - axis] * gain)
    if pixels.dtype != np.uint8 and pixels.ndim > 2:  # which Pillow has no mode for
        return np.dstack([_stretched(plane, axis, gain) for plane in np.moveaxis(pixels, 2, 0)])
    return np.asarray(Image.fromarray(pixels).resize((size[0], size[1])))


def checksum(pixels: Array) -> int:
    return zlib.crc32(pixels.tobytes())


class Video(abc.ABC):
    """A source of frames. Get one from `open_video`."""

    aspect = 1.0  # a pixel's width over its height

    def __init__(self, name: str, rate: float | None, length: int | None) -> None:
        self.name, self.length = name, length  # in frames, if it is known
        self.rate, self.rate_known = rate or USUAL_RATE, bool(rate)
        self.lost: list[range] = []  # the frames so far that could not be decoded
        self.patched: list[range] = []  # and those that are `Frame.patched`
        self.ending: str | None = None  # what was wrong with how it ended

    @abc.abstractmethod
    def frames(self, after: Bookmark | None = None) -> Iterator[Frame]:
        """Every frame that decodes, from the first or after a bookmarked one."""

    def pictures(self, wanted: Collection[int]) -> Iterator[Frame]:
        """Some frames again, in order, of those that can be had again. `problems` stay the same."""
        return iter(())

    def problems(self) -> list[str]:
        kinds = {
            "has frames that cannot be decoded, which are left out": self.lost,
            "has damaged frames that the decoder patched up, so check their points": self.patched,
        }
        texts = [f"{text}: {_listed(spans)}" for text, spans in kinds.items() if spans]
        return [f"{self.name} {text}" for text in (*texts, self.ending) if text]


def add_span(spans: list[range], start: int, stop: int) -> None:
    """Add frames to rising spans, whose last they may go on from."""
    if stop > start:
        joins = spans and spans[-1].stop == start
        spans.append(range(spans.pop().start if joins else start, stop))


def _listed(spans: list[range]) -> str:
    texts = [f"{span.start}" + f" to {span[-1]}" * (len(span) > 1) for span in spans[:20]]
    return ", ".join(texts) + ", and more" * (len(spans) > 20)
