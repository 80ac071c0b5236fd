"""The specimens that a tracker remembers, and a grid that says which lie near each other."""

import abc
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from ..runtime.model import Model
from ..runtime.records import Array
from ..runtime.result import Landmarks
from .smoothing import Smoother

REMEMBERED = 60  # frames for which a lost track can get its id back
_FAR = 5e6  # pixels
_FEW = 8  # specimens that are quicker to compare in every pair
Seen = dict[int, Landmarks]  # by id, the one shape of each track that shows in this frame
Box = Sequence[float]  # x0, y0, x1, y1
Item = TypeVar("Item")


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

    @property
    def last_seen(self) -> Array:
        """Its shape in the last frame. If it was missed there, that lies far outside any photo."""
        return np.full_like(self.shape, -_FAR) if self.missed else self.shape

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
        self.trusts_finder = False  # and this: whether a finder's score can make up for it
        self.rows: list[Track] = []
        self.next_id, self.heeds_previous = 0, model.kind == "heatmaps"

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


class Grid(Generic[Item]):
    """Items by their places, so that association takes time in proportion to the specimens.

    Its cells are as large as a typical one of the `usual` boxes, which only affect its speed.
    With few of those, it has no cells.
    """

    def __init__(self, usual: Sequence[Box]) -> None:
        self._side = 0.0
        if len(usual) > _FEW:
            squares = [max(x1 - x0, y1 - y0) ** 2 for x0, y0, x1, y1 in usual]
            self._side = math.sqrt(sum(squares) / len(squares)) + 1
        self._items: list[Item] = []
        self._cells: dict[tuple[int, int], list[int]] = {}

    def add(self, box: Box, item: Item) -> None:
        for cell in self._under(box) if self._side else ():
            self._cells.setdefault(cell, []).append(len(self._items))
        self._items.append(item)

    def near(self, box: Box) -> list[Item]:
        """Every item whose box meets this one, and perhaps some more, oldest first."""
        if not self._side or (box[2] - box[0]) * (box[3] - box[1]) > self._area_of_all():
            return self._items
        rows = {row for cell in self._under(box) for row in self._cells.get(cell, ())}
        return [self._items[row] for row in sorted(rows)]

    def _area_of_all(self) -> float:
        """From this area, a box has more cells to look in than there are items."""
        return len(self._items) * self._side**2

    def _under(self, box: Box) -> Iterator[tuple[int, int]]:
        x0, y0, x1, y1 = (int(edge // self._side) for edge in box)
        return itertools.product(range(x0, x1 + 1), range(y0, y1 + 1))


def around(centre: complex, reach: float) -> Box:
    return centre.real - reach, centre.imag - reach, centre.real + reach, centre.imag + reach


def posing(mean: Array) -> Array:
    """The (2, L) matrix that takes a shape to the centre and axis of the mean shape on it."""
    return np.array([np.full(len(mean), 1 / len(mean)), mean.conj() / np.vdot(mean, mean)])


def can_start(centre: complex, axis: complex, pixels: Array) -> bool:
    """Whether a pose is in the frame, and large enough to fit."""
    height, width = pixels.shape[:2]
    return 0 <= centre.real < width - 1 and 0 <= centre.imag < height - 1 and abs(axis) > 8
