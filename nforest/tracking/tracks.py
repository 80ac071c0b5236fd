"""The specimens that a tracker remembers."""

import abc
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from ..smoothing import Smoother

REMEMBERED = 60  # frames for which a lost track can get its id back
Seen = dict[int, Landmarks]  # by id, the one shape of each track that shows in this frame


@dataclass(eq=False)
class Track:
    id: int
    shape: Array  # the last fit, complex
    smoother: Smoother = field(default_factory=Smoother)
    velocity: complex = 0j
    missed: int = 0  # frames since it was seen
    strength: float = 0.0  # the recent logit of its specimen being real
    length: float = 0.0  # its body's usual length, in pixels
    crowded: bool = False  # whether another is close by

    def state(self) -> dict[str, Any]:
        shapes = {"shape": self.shape, "smoother": self.smoother.shape, "velocity": self.velocity}
        return vars(self) | {name: _plain(value) for name, value in shapes.items()}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Track":
        shape, smoothed, velocity = (_complex(state[k]) for k in ("shape", "smoother", "velocity"))
        made = {"shape": shape, "smoother": Smoother(smoothed), "velocity": complex(velocity)}
        return cls(**state | made)


def _plain(values: Any) -> Any:
    if values is None:
        return None
    array = np.asarray(values)
    return [array.dtype.name, array.real.tolist(), array.imag.tolist()]


def _complex(plain: Any) -> Any:
    return None if plain is None else (plain[1] + 1j * np.array(plain[2])).astype(plain[0])


class Tracks(abc.ABC):
    """Tracks, oldest first. A subclass says which shape in a new frame belongs to which."""

    def __init__(self, model: Model) -> None:
        self.model, self.min_confidence = model, 0.0  # the tracker sets it for each frame
        self.rows: list[Track] = []
        self.next_id = 0

    @abc.abstractmethod
    def follow(self, pixels: Array) -> Seen:
        """Fit each track where it is expected."""

    @abc.abstractmethod
    def adopt(self, found: Landmarks, seen: Seen) -> None:
        """Give shapes that are not yet `seen` to lost tracks, or to new ones."""

    def miss_one(self, seen: Seen) -> bool:
        """Whether all of this frame should be searched, for one that was lately lost."""
        return False

    def are_settled(self, seen: Seen) -> bool:
        """Whether no search could change anything."""
        return False

    def begin(self, shape: Array) -> Track:
        self.rows.append(Track(self.next_id, shape))
        self.next_id += 1
        return self.rows[-1]

    def age(self, seen: Seen, for_ever: bool) -> None:
        """End a frame. Unless they are kept `for_ever`, tracks that are long lost are forgotten."""
        for track in self.rows:
            track.missed = 0 if track.id in seen else track.missed + 1
            if track.missed:
                track.smoother = Smoother()
        self.rows = [track for track in self.rows if for_ever or track.missed <= REMEMBERED]


def posing(mean: Array) -> Array:
    """The (2, L) matrix that takes a shape to the centre and axis of the mean shape on it."""
    return np.array([np.full(len(mean), 1 / len(mean)), mean.conj() / np.vdot(mean, mean)])


def can_start(centre: complex, axis: complex, pixels: Array) -> bool:
    """Whether a pose is in the frame, and large enough to fit."""
    height, width = pixels.shape[:2]
    return 0 <= centre.real < width - 1 and 0 <= centre.imag < height - 1 and abs(axis) > 8
