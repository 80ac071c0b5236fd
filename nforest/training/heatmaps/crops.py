"""A heat-map network's samples: augmented crops of the labelled photos, with their points."""

import math
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ... import native
from ...data.dataset import Dataset
from ...runtime.frames import as_complex
from ...runtime.heatmaps.heatmaps import HeatMaps
from ...runtime.inputs import as_image
from ...runtime.records import Array
from ..augment.geometry import plain_warp
from ..augment.lighting import Lighting
from ..augment.limbs import Limbs
from ..augment.occlusion import draw_occluders
from ..augment.random import Key, KeyedRandom
from ..augment.render import SPACING, Recipe, render_numba
from ..config.settings import AugmentSettings
from ..samples.buffer import Batch
from .views import crop_frames, lengths, with_twins

_AT_ONCE = 64
_DETAIL = 1.4  # a stored pixel is this much finer than a crop's, so that warping blurs little
_AROUND = 1.8  # crops' lengths: the side of what is stored round an animal that a finder finds
_WIDEST = 5  # and the most that is stored, each way, of a photo that is scanned
_ELSEWHERE, _HALF_OFF = 0.1, 0.12  # the shares of scanned crops that lie anywhere, and that cut it
_CROWDED, _CLEAR = 0.4, 0.06  # the share of found crops with a neighbour, and its lengths away
_TILTED = 0.15  # the share that are turned three times as far
_EXPOSURE = 0.3  # the deviation of the logarithm of a crop's brightness
_MOBILITY = 0.075  # of the animal's radius: how far a limb is moved
_CPU = torch.device("cpu")


class MapCrops:
    """The surroundings of each labelled animal, in grey, in a file in the folder `scratch`."""

    def __init__(
        self, dataset: Dataset, maps: HeatMaps, settings: AugmentSettings, scratch: Path | None
    ) -> None:
        self.maps, self.settings = maps, settings
        shapes, photos = (
            as_complex(dataset.points),
            np.array([s.image_size()[::-1] for s in dataset]),
        )
        self._length = float(lengths(maps.mean[None])[0] * maps.zoom)  # in a crop's pixels
        size = np.nanmedian(lengths(shapes)) * maps.zoom / self._length
        centres, pixels = crop_frames(maps, shapes, photos, float(size)).T
        steps = np.maximum(abs(pixels) / _DETAIL, np.minimum(abs(pixels), 1))
        seen = photos / steps[:, None]
        sides = np.minimum(seen.max(0), _WIDEST * _DETAIL * np.array(maps.sides))
        sides = sides if maps.size else np.full(2, _AROUND * _DETAIL * max(maps.sides))
        width, height = self._sides = np.maximum(np.ceil(sides), 2).astype(int).tolist()
        middles = centres.copy()
        if maps.size:  # keep what is stored inside the photo
            spare = np.maximum(seen - sides, 0) * steps[:, None] / 2
            own = np.stack([centres.real, centres.imag], 1) - (photos - 1) / 2
            middles = as_complex((photos - 1) / 2 + own.clip(-spare, spare))
        origins = middles - steps * complex(width - 1, height - 1) / 2
        file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115  (it lives as long as this does)
        self.close = weakref.finalize(self, file.close)
        for sample, origin, step in zip(dataset, origins, steps, strict=True):
            grid = np.array([origin]), np.array([step], complex)
            file.write(native.resample(as_image(sample.read_image()), *grid, height, width).data)
        file.flush()
        self._greys = np.memmap(file, np.uint8, "r", shape=(len(dataset), height, width))
        self._centres, self._pixels = _tensor((centres - origins) / steps), _tensor(pixels / steps)
        self._shows = torch.tensor(
            np.where(np.isfinite(shapes), np.nan_to_num(dataset.visible, nan=1), dataset.visible),
            dtype=torch.float32,
        )
        twinned = with_twins(shapes, None if maps.turns else maps.mirror)
        self._guesses = _tensor((twinned - origins[:, None]) / steps[:, None])

    def draw(self, key: Key, count: int) -> Iterator[Batch]:
        for first in range(0, count, _AT_ONCE):
            yield self._batch(KeyedRandom((*key, first), min(_AT_ONCE, count - first), _CPU))

    def _batch(self, random: KeyedRandom) -> Batch:
        """`greys`; `points` in their pixels, which are a guess or NaN where a label is empty; and
        whether each point `shows`, which is NaN where that is unknown."""
        maps, rows = self.maps, random.index(len(self._greys))
        (width, height), length = maps.sides, self._length
        centres, pixels = self._frames(rows, random)
        mirrored = random.chance(0.5 if maps.mirror else 0, 1)
        local = (self._guesses[rows] - centres) / pixels / length
        local, known = torch.where(mirrored, -local.conj(), local), local.isfinite()
        middles = local.nan_to_num(0).sum(1, True) / known.sum(1, True)
        mesh, points = self._warp(torch.where(known, local, middles), random)
        mesh = centres[..., None] + (pixels * length)[..., None] * torch.where(
            mirrored[..., None], -mesh.conj(), mesh
        )
        points = points * length + complex(width, height) / 2
        shows = self._shows[rows]
        inside = (
            (points.real > -0.5)
            & (points.real < width - 0.5)
            & (points.imag > -0.5)
            & (points.imag < height - 0.5)
        )
        shows = torch.where(known & ~inside, 0, shows)
        occluders = draw_occluders(points, length / 2, self.settings, random)
        points = torch.where(known & inside, points, torch.nan)
        if maps.mirror:
            points, shows = (
                torch.where(mirrored, x[:, list(maps.mirror)], x) for x in (points, shows)
            )
        shifts, blur, tone = self._lighting().draw(random)
        tone[:, :3] *= random.normal(_EXPOSURE, 1).exp()
        keep = torch.tensor([0.0, width]).expand(len(rows), mesh.shape[1], 2)
        recipe = Recipe(torch.view_as_real(mesh), keep, occluders, shifts, blur, tone)
        greys = render_numba(torch.from_numpy(self._greys[rows.numpy()]), recipe)
        greys = greys if maps.size else _with_neighbours(greys, points, length, random)
        return {"greys": greys, "points": torch.view_as_real(points), "shows": shows}

    def _lighting(self) -> Lighting:
        settings = self.settings
        return Lighting(
            (0.4, 1.2), settings.blurred, 0.5, (settings.contrast, 1.15), settings.noise
        )

    def _frames(self, rows: Tensor, random: KeyedRandom) -> tuple[Tensor, Tensor]:
        """The (B, 1) centres and pixels of crops, as a finder or the last frame might give them."""
        settings, sides = self.settings, torch.tensor(self.maps.sides)
        turn = random.normal(settings.rotation, 1) * (1 + 2 * random.chance(_TILTED, 1))
        pixels = self._pixels[rows, None] * torch.polar(
            random.normal(settings.scale, 1).exp(), turn
        )
        shifts = random.normal(settings.shift, 2) * sides
        centres = self._centres[rows, None] + pixels * torch.view_as_complex(shifts)[:, None]
        spare = (torch.tensor(self._sides) - self._pixels[rows, None].abs() * sides).clamp_min(0)
        if self.maps.size:
            anywhere = (torch.tensor(self._sides) + random.uniform(-1, 1, 2) * spare) / 2
            aside = random.uniform(-0.6, 0.6, 2) * torch.minimum(
                spare, self._pixels[rows, None].abs() * sides
            )
            kind = random.uniform(0, 1, 1)
            centres = centres + (kind < _HALF_OFF) * torch.view_as_complex(aside)[:, None]
            centres = torch.where(
                kind > 1 - _ELSEWHERE, torch.view_as_complex(anywhere)[:, None], centres
            )
        return centres, pixels

    def _warp(self, shapes: Tensor, random: KeyedRandom) -> tuple[Tensor, Tensor]:
        """The mesh, and where it puts the shapes: both in lengths from the crop's middle."""
        side = max(self.maps.sides)
        nodes = (torch.arange(side // SPACING + 1) * SPACING - side / 2) / self._length
        columns, rows = (
            slice(cut, len(nodes) - cut)
            for cut in ((side - own) // SPACING // 2 for own in self.maps.sides)
        )
        mobility = torch.full(shapes.shape[1:], _MOBILITY * self.settings.limbs)
        limbs = (
            Limbs(shapes, mobility, False, random)
            if self.settings.limbs and self.maps.turns
            else None
        )
        warp = plain_warp(nodes, limbs.moved(shapes) if limbs else shapes, self.settings, random)
        mesh = torch.complex(warp.x, warp.y)[:, rows, columns]
        return limbs.source(mesh.flatten(1)).view(mesh.shape) if limbs else mesh, warp.shapes


def _with_neighbours(greys: Tensor, points: Tensor, length: float, random: KeyedRandom) -> Tensor:
    """Put the crop before it, turned or not, beside the animal in some crops. It fades out near
    the animal's own points, so that it hides none."""
    (height, width), crowded = greys.shape[1:], greys.clone()
    moves = torch.polar(random.uniform(0.35, 0.75, 1) * length, random.uniform(0, math.tau, 1))[
        :, 0
    ]
    turned, across = random.chance(0.5, 1), random.chance(0.5, 1)
    grid = torch.complex(torch.arange(0.0, width, 4)[None], torch.arange(0.0, height, 4)[:, None])
    for row in random.chance(_CROWDED, 1).nonzero()[:, 0].tolist():
        other = greys[row - 1].float()
        other = other - other[::4, ::4].median()
        other = other.flip(0, 1) if turned[row] else other
        other = other.T if across[row] and height == width else other
        x, y = (
            int(moves[row].real.clamp(1 - width, width - 1)),
            int(moves[row].imag.clamp(1 - height, height - 1)),
        )
        other = functional.pad(other, (x, -x, y, -y))
        gaps = (grid[..., None] - points[row].nan_to_num(1e6)).abs().amin(2) / (_CLEAR * length)
        shown = functional.interpolate(
            (gaps - 1).clamp(0, 1)[None, None], (height, width), mode="bilinear"
        )
        crowded[row] = (greys[row] + shown[0, 0] * other).clamp(0, 255)
    return crowded


def _tensor(values: Array) -> Tensor:
    return torch.tensor(values, dtype=torch.complex64)
