"""Partition samples into domains by roll, and by principal components of shape and appearance."""

from typing import Any

import torch
from torch import Tensor

from nforest.runtime.cascade.cascade import Cascade
from nforest.runtime.cascade.orientations import Orientations
from nforest.runtime.frames import fit_frame
from nforest.training import Batch, Key, SampleSource, Scenes

_LOOKS = Orientations(zoom=32.0, cells=2)
_FEWEST_FOR_ROLL = 8  # domains. Fewer are better spent on views
_ROLLED = 1 / 3  # of the samples
_ROLL_WEIGHT = 0.3  # of the distance that a roll moves the landmarks


class Partition:
    """A tree that halves each part at the median of its own first component.

    Shapes are aligned first, so a face's domain tells its yaw, pitch, expression and looks. With
    `posed`, they keep their place, size and roll from the start, which are largely its jitter.
    With `roll`, the faces that are most rolled from their starts first get a quarter of the
    domains for each way.
    """

    def __init__(
        self, source: SampleSource, cascade: Cascade, posed: bool = False, roll: bool = False
    ) -> None:
        self._mean, self._frozen, self._posed = source.mean, source.frozen(cascade), posed
        model: Any = source.plan.model
        zoom = min(source.training.crops.zoom, 2 * _LOOKS.zoom)
        self._by_roll = roll and model.domains >= _FEWEST_FOR_ROLL

        def draw(key: Key, count: int) -> Batch:
            return self._traits(source.training.draw(key, count, zoom, cascade.reach))

        sample = source.common(draw, 2000, count=256 * max(model.domains, 8))
        spreads = sample["shape"].var(0).sum(), sample["looks"].var(0).sum().clamp_min(1e-9)
        self._weight = (model.appearance * spreads[0] / spreads[1]).sqrt()
        rows, nodes = self._rows(sample), model.domains - 1
        source.seed_torch("partition")
        self._axes, self._medians = rows.new_zeros(nodes, rows.shape[1]), rows.new_zeros(nodes)
        parts, width = [rows], rows.shape[1] - 2 * self._by_roll
        for node in range(nodes):
            part = parts[node]
            if self._by_roll and node == 0:
                self._axes[node, -2], self._medians[node] = 1, part[:, -2].quantile(1 - _ROLLED)
            elif self._by_roll and node == 2:
                self._axes[node, -1] = 1
            elif len(part) > 1:
                axis = torch.pca_lowrank(part[:, :width], q=min(6, len(part), width), niter=6)[2]
                self._axes[node, :width] = source.hardware.broadcast(axis[:, 0].cpu())
                self._medians[node] = (part @ self._axes[node]).median()
            right = part @ self._axes[node] > self._medians[node]
            parts += [part[~right], part[right]]
        self._centres = torch.stack([(p if len(p) else rows).mean(0) for p in parts[nodes:]])
        if self._by_roll:
            self._centres[:, -2] = 0  # so that the size of a roll does not count twice

    def __call__(self, scenes: Scenes) -> Tensor:
        """Each start's domain, which its true shape decides."""
        return self.nearest(scenes, 1)[:, 0]

    def nearest(self, scenes: Scenes, count: int) -> Tensor:
        """(N, count) domains for each start: its own, and then those whose centres are nearest."""
        node, nodes = torch.zeros_like(scenes.owners), len(self._axes)
        if not nodes:
            return node[:, None]
        rows = self._rows(self._traits(scenes))
        for _ in range(nodes.bit_length()):
            node = 2 * node + 1 + ((rows * self._axes[node]).sum(1) > self._medians[node])
        distances = torch.cdist(rows, self._centres).scatter(1, node[:, None] - nodes, -1.0)
        return distances.argsort(dim=1, stable=True)[:, :count]

    def _traits(self, scenes: Scenes) -> Batch:
        start, own = fit_frame(self._mean, scenes.starts), fit_frame(self._mean, scenes.truth)
        centres, axes = start if self._posed else own
        looks = self._frozen.describe(scenes, scenes.truth, _LOOKS).flatten(1).float()
        shapes = torch.view_as_real((scenes.truth - centres) / axes)
        roll = _ROLL_WEIGHT * self._mean.norm() * (own[1] / start[1]).angle()
        return {"shape": shapes.flatten(1), "looks": looks, "roll": roll}

    def _rows(self, traits: Batch) -> Tensor:
        rolls = [traits["roll"].abs(), traits["roll"]] if self._by_roll else []
        return torch.cat([traits["shape"], self._weight * traits["looks"], *rolls], dim=1)
