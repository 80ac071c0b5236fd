"""Landmarks that move together along one axis, as two views of a paw do in a mirror rig."""

from dataclasses import dataclass

import numpy as np

from ..records import require
from .network import Votes

_FREEDOM = 5  # degrees of it, in the Student's t by which a gap varies. Labels have outliers


@dataclass(frozen=True)
class Link:
    """A landmark's x, or its y if the link is `vertical`, is its partner's plus about `gap`.

    The gap and its deviation are in a crop's pixels.
    """

    landmark: int
    partner: int
    vertical: bool
    gap: float
    deviation: float

    def __post_init__(self) -> None:
        require(self.deviation >= 1, "a link's deviation is under a pixel")


def linked(votes: Votes, links: tuple[Link, ...], step: float) -> Votes:
    """With each landmark's share moved to the votes that its partner's bear out, as far as that
    partner shows. `step` is a crop's pixel, in the votes' own."""
    shares = votes.shares.copy()
    for link in links:
        own, other = link.landmark, link.partner
        gaps = (votes.places[own, :, None] - votes.places[other]) / step
        off = ((gaps.imag if link.vertical else gaps.real) - link.gap) / link.deviation
        support = (1 + off**2 / _FREEDOM) ** -3 @ votes.shares[other]
        shows = 0.5 + 0.5 * np.tanh(votes.presence[other] / 2)
        moved = shares[own] * support**shows
        shares[own] = moved * shares[own].sum() / moved.sum()
    return votes._replace(shares=shares)
