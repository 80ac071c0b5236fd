"""What a finder gives: where specimens are, and how to keep each only once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..frames import as_points
from ..records import Array, in_chunks

INSIDE = 0.45  # of a box's width and height, from its centre
NEAR, ALIKE = 0.3, 0.7  # in sizes: the gaps between the centres, and the axes, of rival candidates
LESSER = 0.75  # of a candidate's size: a smaller one may be only its eye or mouth, and is no rival


class Specimen(NamedTuple):
    """One of `Specimens`, from a loop over them or an index."""

    box: Array
    roll: float
    score: float


@dataclass(frozen=True, eq=False)
class Specimens:
    """N specimens without landmarks. Each is a box that may be turned about its centre.

    Attributes:
        centres: (N,) complex, x + iy in the photo's pixels.
        axes: (N,) complex. The length is the box's longer side, and the angle is its roll.
        aspects: (N,) the box's width over its height, before it is turned.
        logits: (N,) the logit of `score`.
    """

    centres: Array
    axes: Array
    aspects: Array
    logits: Array

    def __len__(self) -> int:
        return len(self.centres)

    def __iter__(self) -> Iterator[Specimen]:
        return map(Specimen, self.boxes, self.roll.tolist(), self.score.tolist())

    def __getitem__(self, rows: Any) -> "Specimen | Specimens":
        return (
            next(iter(self.take([rows]))) if isinstance(rows, int | np.integer) else self.take(rows)
        )

    @property
    def score(self) -> Array:
        """(N,) float32: the probability that each specimen is there."""
        return probability(self.logits)

    @property
    def roll(self) -> Array:
        """(N,) in degrees, clockwise in the image."""
        return np.asarray(np.degrees(np.angle(self.axes)))

    @property
    def sides(self) -> Array:
        """(N,) complex: width + i * height."""
        return np.asarray(abs(self.axes) * (self.aspects + 1j) / np.maximum(self.aspects, 1))

    @property
    def boxes(self) -> Array:
        """(N, 4) float32: x0, y0, x1, y1 before the turn. They may pass the photo's edge."""
        corners = self.centres[:, None] + self.sides[:, None] * [-0.5, 0.5]
        return as_points(corners).reshape(-1, 4).astype(np.float32)

    def take(self, rows: Any) -> "Specimens":
        """Some of the specimens, by a slice, a mask or a list of indices."""
        return Specimens(self.centres[rows], self.axes[rows], self.aspects[rows], self.logits[rows])

    @staticmethod
    def join(parts: list["Specimens"]) -> "Specimens":
        """Any number of results as one."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(vars(part).values() for part in (NONE, *parts)), strict=True)
        return Specimens(*map(np.concatenate, columns))

    def hold(self, points: Array, share: float = INSIDE) -> Array:
        """(N, P) whether each box holds each complex point, and not at its very edge."""
        local = (points - self.centres[:, None]) * (abs(self.axes) / self.axes)[:, None]
        reach = share * self.sides[:, None]
        return np.asarray((abs(local.real) < reach.real) & (abs(local.imag) < reach.imag))


NONE = Specimens(np.empty(0, complex), np.empty(0, complex), np.empty(0), np.empty(0))


def probability(logits: Array) -> Array:
    return (0.5 + 0.5 * np.tanh(logits / 2)).astype(np.float32)


def distinct(specimens: Specimens, merit: Array, share: float = INSIDE) -> list[int]:
    """Rows from the best down, without those that lie in a better one or round it."""
    order = np.argsort(-merit, kind="stable")
    if len(order) < 2:
        return [0] * len(order)
    ranked, kept = specimens.take(order), []
    free, sizes = np.ones(len(order), bool), abs(ranked.axes)
    for first in range(0, len(order), 64):  # a block at a time, to bound memory
        rows = slice(first, first + 64)
        block = ranked.take(rows)
        around = ranked.hold(block.centres, share).T & (sizes < 2 * sizes[rows, None])
        for row, same in enumerate(block.hold(ranked.centres, share) | around, first):
            if free[row]:
                kept.append(int(order[row]))
                free &= ~same
    return kept


def peaks(specimens: Specimens) -> Specimens:
    """Those that have no better one of much the same place, size and heading."""
    centres, axes, logits = specimens.centres, specimens.axes, specimens.logits

    def beaten(rows: Array) -> Array:
        reach, own = abs(axes[rows, None]), rows[:, None]
        near = (abs(centres - centres[own]) < NEAR * reach) & (
            abs(axes - axes[own]) < ALIKE * reach
        )
        return np.asarray((near & (abs(axes) > LESSER * reach) & (logits > logits[own])).any(1))

    if len(specimens) < 2:
        return specimens
    return specimens.take(~in_chunks(beaten, np.arange(len(centres)), 4 * len(centres)))
