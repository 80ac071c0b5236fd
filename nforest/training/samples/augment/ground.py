"""Stand a roaming specimen on other ground: add the faint marks of another place to its picture."""

from torch import Tensor

from ..random import KeyedRandom

MOVED = 0.4  # the share of pictures
_MARKS = 20  # grey levels: the most that is taken from the other place, so that it covers nothing


def usual_grey(greys: Tensor) -> Tensor:
    """(B, 1, 1): the median of each (H, W) picture."""
    ranked = greys[:, ::4, ::4].flatten(1).sort(1).values
    return ranked[:, ranked.shape[1] // 2, None, None]


def marked(greys: Tensor, others: Tensor, strength: Tensor) -> Tensor:
    """Bytes, from bytes. `strength` (B, 1, 1) is from 0 to 1."""
    marks = (others.float() - usual_grey(others)).clamp_(-_MARKS, _MARKS)
    return marks.mul_(0.4 + strength).add_(greys).clamp_(0, 255).round_().byte()


def on_other_ground(tiles: Tensor, random: KeyedRandom) -> Tensor:
    """The marks are another tile's, shifted so that its specimen lies in the corners."""
    rows, half = random.chance(MOVED).nonzero()[:, 0], tiles.shape[1] // 2
    others = tiles[rows - 1].mT.roll((half, half), (1, 2))
    return tiles.index_copy(0, rows, marked(tiles[rows], others, random.uniform(0, 1, 1, 1)[rows]))
