"""What a scanner proposes where there is no specimen: the background that a verifier learns."""

import math
from dataclasses import dataclass

import numpy as np

from ...runtime.finder.finder import Finder
from ...runtime.finder.frozen import SPAN, THERE
from ...runtime.finder.specimens import Specimens
from ...runtime.finder.tiles import plan
from ...runtime.records import Array
from .photos import Photo, Photos

_AT_RANDOM = 2  # frames in each scan of a photo, so that a faultless scanner still leaves some
_PIXELS = 250 * 250  # about the most in one scan


@dataclass(frozen=True, eq=False)
class Mistakes:
    owners: Array  # the photo of each
    frames: Specimens
    chances: Array  # the running total of their weights

    def draw(self, random: np.random.Generator, count: int) -> tuple[Array, Specimens]:
        rows = np.searchsorted(self.chances, random.random(count) * self.chances[-1])
        return self.owners[rows], self.frames.take(rows)


def collect(
    finder: Finder, photos: Photos, scans: int, most: int | None, random: np.random.Generator
) -> Mistakes:
    """Scan each photo several times, at random scales, and in turn upright and turned.

    Where that would be more than `most` scans in all, photos are drawn by their areas.
    """
    areas = np.array([photo.grey.size for photo in photos.photos])
    counts, begins_turned = np.full(len(areas), scans), np.zeros(len(areas), int)
    if most and counts.sum() > most:
        counts = random.multinomial(most, areas / areas.sum())
        begins_turned = counts.cumsum() % 2  # or those that are scanned once would all be upright
    found = [
        Specimens.join([_scan(finder, photo, photos.size, first + n, random) for n in range(count)])
        for photo, first, count in zip(photos.photos, begins_turned, counts, strict=True)
    ]
    if not any(map(len, found)):  # specimens fill their photos: take a speck of one's corner
        found[0] = Specimens(
            np.zeros(1, complex), np.full(1, photos.size / 8 + 0j), *np.ones((2, 1))
        )
    owners = np.repeat(np.arange(len(found)), list(map(len, found)))
    return Mistakes(owners, Specimens.join(found), np.arange(1.0, len(owners) + 1))


def _scan(
    finder: Finder, photo: Photo, size: float, scan: int, random: np.random.Generator
) -> Specimens:
    step = min(size / SPAN / 2, math.sqrt(photo.grey.size) / 200) * 2 ** random.random()
    parts = math.ceil(photo.grey.size / step**2 / _PIXELS)
    tiles = plan(*photo.grey.shape, step, parts)[random.integers(parts)]
    turn = int(random.integers(1, 4)) if scan % 2 else 0
    proposed = finder.propose(photo.grey[..., None], tiles, range(turn, turn + 1))
    centres = np.array([photo.anywhere(random) for _ in range(_AT_RANDOM)])
    axes = size * np.exp(random.normal(-0.3, 0.5, _AT_RANDOM) + 1j * random.normal(size=_AT_RANDOM))
    guesses = Specimens(centres, axes, np.ones(_AT_RANDOM), np.zeros(_AT_RANDOM))
    frames = Specimens.join([proposed, guesses])
    return frames.take(is_background(frames, photo))


def is_background(frames: Specimens, photo: Photo) -> Array:
    """Whether each frame is far from every specimen, in place or in size, and is not ignored."""
    sizes, true, ignored = abs(frames.axes), abs(photo.specimens.axes)[:, None], photo.ignored
    near = abs(frames.centres - photo.specimens.centres[:, None]) < 0.5 * np.maximum(true, sizes)
    alike = abs(np.log2(sizes / true)) < 1
    doubted = ignored.hold(frames.centres) & (sizes < 2 * abs(ignored.axes)[:, None])
    return np.asarray(~(near & alike).any(0) & ~doubted.any(0))


def weighted(mistakes: Mistakes, finder: Finder, photos: Photos, unlabelled: float) -> Mistakes:
    """The same, with those that still tempt the finder's verifier drawn most often.

    The share `unlabelled` that both networks are surest of are left out if they are upright: they
    are probably specimens that the labels missed.
    """
    logits, frames = np.empty(len(mistakes.owners)), mistakes.frames
    for rows in np.split(np.arange(len(logits)), np.flatnonzero(np.diff(mistakes.owners)) + 1):
        grey = photos.photos[mistakes.owners[rows[0]]].grey[..., None]
        logits[rows] = finder.look(grey, frames.centres[rows], frames.axes[rows])[:, THERE]
    weights = np.exp(0.6 * logits.clip(-7, -1.5))
    upright = np.flatnonzero(abs(np.angle(frames.axes)) < np.pi / 4)
    surest = np.argsort(-(logits + 0.5 * frames.logits)[upright], kind="stable")
    weights[upright[surest[: int(unlabelled * len(upright))]]] = 0
    return Mistakes(mistakes.owners, frames, weights.cumsum())
