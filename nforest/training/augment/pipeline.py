"""Take crops through every step of augmentation. Each gets its true shape and starting shapes."""

import math

import numpy as np
import torch
from torch import Tensor

from ...runtime.records import Array
from ..labels.plan import Plan
from .coverings import cover
from .crops import CropStore, Scenes
from .depth import DepthMaps
from .geometry import Warp, plain_warp, turning_warp
from .lighting import Lighting
from .limbs import Limbs, Unfolding, on_other_ground
from .occlusion import covered, draw_occluders
from .random import Key, KeyedRandom, seed_from
from .render import SPACING, Recipe, render_numba, render_torch
from .starts import follow, jittered

_FRAMED = 0.3  # the share of crops with other content round the crop, in place of its smeared edge
# A point is hidden this many box sizes behind the surface. At the jaw, depth maps are vague.
_HIDDEN, _HIDDEN_JAW = 0.12, 0.35
# With lifelike occluders, the share of faces on which each of these is drawn, in this order
_WORN = {"mask": 0.12, "sunglasses": 0.1, "glasses": 0.05, "hat": 0.05, "hand": 0.05}


class Augmenter:
    """Augments the crops of a store, in batched torch on `device`."""

    def __init__(self, crops: CropStore, plan: Plan, device: torch.device, use_numba: bool) -> None:
        mean, offset, settings = plan.mean, plan.offset, plan.augment
        self.crops, self.settings, self.device = crops, settings, device
        self._render = render_numba if use_numba else render_torch
        scheme, examples = crops.labelled.dataset.scheme, crops.labelled
        self._placed, self._shapes = self._tensor(mean + offset), self._tensor(crops.shapes)
        self._boxes = self._tensor(crops.box_centres), self._tensor(crops.box_axes)
        self._weights, self._visible = map(self._tensor, (examples.weights, examples.visible))
        self._mirror = torch.tensor(scheme.mirror, device=device) if scheme.mirror else None
        distance = abs(examples.shapes - mean - offset).mean(1)
        self._rarity = self._tensor(
            np.clip(distance / np.median(distance), 0.5, 4) ** settings.balance
        )
        reliefs = crops.reliefs()
        deep = scheme.name == "ibug68" or (scheme.face and all(reliefs))
        self.turns = bool(deep and scheme.mirror and settings.turned)
        self._depth = DepthMaps.of(crops.shapes, mean, reliefs, device) if self.turns else None
        self._mobility = None if plan.mobility is None else self._tensor(plan.mobility)
        edge = np.isin(np.arange(len(scheme)), scheme.groups.get("jaw", []))
        on_edge = _HIDDEN_JAW if settings.hidden_points == "projected" else np.inf
        self._hidden_at = self._tensor(np.where(edge, on_edge, _HIDDEN))

    def _tensor(self, array: Array) -> Tensor:
        dtype = torch.complex64 if np.iscomplexobj(array) else torch.float32
        return torch.as_tensor(array, dtype=dtype, device=self.device)

    def draw(
        self,
        key: Key,
        count: int,
        zoom: float,
        reach: float,
        among: Tensor | None = None,
    ) -> Scenes:
        """`count` starts, in crops that reach `reach` box sizes to each side of the specimen."""
        random = KeyedRandom((*key, 0), -(-count // self.settings.starts), self.device)
        among = torch.arange(len(self.crops), device=self.device) if among is None else among
        balanced = self.settings.balance > 0
        rows = among[random.weighted(self._rarity[among]) if balanced else random.index(len(among))]
        cells = math.ceil(2 * reach * zoom / SPACING)
        middle = cells * SPACING / 2
        nodes = (torch.arange(cells + 1, device=self.device) * SPACING - middle) / zoom
        crops, posed = self._specimens(rows, random)
        crops, shown = self._dressed(crops, rows, key)
        warp, flipped = self._warp(nodes, rows, posed, random)
        mirrored = random.chance(0.5 if self._mirror is not None else 0, 1)
        mesh, keep = self._mesh(nodes, warp, mirrored, random)
        truth = _flip(warp.shapes, mirrored)
        swapped = flipped ^ mirrored
        centres, axes = self._boxes[0][rows], self._boxes[1][rows]
        centres, axes = _flip(centres, swapped), torch.where(swapped, axes.conj(), axes)
        centres, axes = follow(centres, axes, _flip(self._shapes[rows], swapped), truth)
        truth, weights, visible = (
            self._swap(values, swapped) for values in (truth, self._weights[rows], shown)
        )
        origin = middle * (1 + 1j)
        occluders = draw_occluders(truth * zoom + origin, zoom, self.settings, random)
        light = Lighting.of_stage(self.settings, zoom).draw(random)
        recipe = Recipe(mesh, keep * zoom + middle, occluders, *light)
        if self.settings.marks_hidden:
            hidden = self._swap(warp.buried, swapped) > self._hidden_at
            hidden |= covered(occluders, truth.real * zoom + middle, truth.imag * zoom + middle)
            visible = visible.nan_to_num(1) * ~hidden
        each = torch.arange(count, device=self.device) % len(rows)
        random = KeyedRandom((*key, 1), count, self.device)
        starts = jittered(
            centres[each], axes[each], self._placed, truth[each], self.settings, random
        )
        shapes = (starts * zoom + origin, truth[each] * zoom + origin)
        labels = (weights[each], visible[each], rows[each])
        return Scenes(self._render(crops, recipe), each, *shapes, *labels, zoom)

    def _specimens(self, rows: Tensor, random: KeyedRandom) -> tuple[Tensor, Tensor]:
        """Crops and their shapes, some with a limb unfolded, and some on other ground."""
        crops = torch.from_numpy(self.crops.read(rows.cpu().numpy())).to(self.device)
        if self._mobility is None:
            return crops, self._shapes[rows]
        unfolding = Unfolding(self._shapes[rows], self._placed - self._placed.mean(), random)
        return on_other_ground(unfolding.painted(crops, self.crops.zoom), random), unfolding.shapes

    def _dressed(self, crops: Tensor, rows: Tensor, key: Key) -> tuple[Tensor, Tensor]:
        """Faces, some with masks, glasses, hats or hands drawn on; and which points are visible."""
        settings, store, visible = self.settings, self.crops, self._visible[rows]
        known = store.labelled.dataset.scheme.name in ("ibug68", "mediapipe478")
        if not (known and settings.occluded and settings.occluders == "lifelike"):
            return crops, visible
        greys, hidden = crops.cpu().numpy(), np.zeros(visible.shape, bool)
        shapes = store.shapes[rows.cpu().numpy()] * store.zoom + (store.side - 1) / 2 * (1 + 1j)
        random = np.random.default_rng(seed_from(*key, 6))
        for index, shape in enumerate(shapes):
            if kinds := [kind for kind, share in _WORN.items() if random.random() < share]:
                greys[index], hidden[index] = cover(greys[index], shape, kinds, random)
        marked = torch.as_tensor(hidden & settings.marks_hidden, device=self.device)
        return torch.as_tensor(greys, device=self.device), torch.where(marked, 0, visible)

    def _warp(
        self, nodes: Tensor, rows: Tensor, shapes: Tensor, random: KeyedRandom
    ) -> tuple[Warp, Tensor]:
        """The warp, and which of its crops are mirror images already."""
        if self._mobility is not None:
            limbs = Limbs(shapes, self._mobility, True, random)
            warp = plain_warp(nodes, limbs.moved(shapes), self.settings, random)
            mesh = limbs.source(torch.complex(warp.x, warp.y).flatten(1)).view(warp.x.shape)
            return warp._replace(x=mesh.real, y=mesh.imag), random.chance(0, 1)
        if self._depth is None:
            return plain_warp(nodes, shapes, self.settings, random), random.chance(0, 1)
        warp = turning_warp(nodes, shapes, self._depth, rows, self.settings, random)
        return warp, self._depth.facing[rows, None] < 0

    def _mesh(
        self, nodes: Tensor, warp: Warp, mirrored: Tensor, random: KeyedRandom
    ) -> tuple[Tensor, Tensor]:
        """The mesh in the crop's pixels, and the span of each row that shows the crop."""
        mesh = torch.stack([warp.x, warp.y], dim=-1) * self.crops.zoom + (self.crops.side - 1) / 2
        radius = torch.view_as_real(warp.shapes).abs().amax((1, 2))[:, None]
        frame = radius + random.uniform(0.1, 0.4, 1) + 100 * ~random.chance(_FRAMED, 1)
        half = torch.where(nodes.abs() < frame + nodes[1] - nodes[0], frame, -100)
        keep = torch.stack([-half, torch.minimum(half, warp.edge)], dim=-1)
        mesh = torch.where(mirrored[..., None, None], mesh.flip(2), mesh)
        return mesh, torch.where(mirrored[..., None], -keep.flip(2), keep)

    def _swap(self, values: Tensor, swapped: Tensor) -> Tensor:
        return (
            values
            if self._mirror is None
            else torch.where(swapped, values[:, self._mirror], values)
        )


def _flip(points: Tensor, where: Tensor) -> Tensor:
    return torch.where(where, -points.conj(), points)
