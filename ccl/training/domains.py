"""Partition samples into domains by principal components of shape and local appearance."""

from typing import Any

import torch
from torch import Tensor

from nforest.runtime.cascade.cascade import Cascade
from nforest.runtime.cascade.orientations import Orientations
from nforest.runtime.frames import fit_frame
from nforest.training import Batch, Key, SampleSource, Scenes

_LOOKS = Orientations(zoom=32.0, cells=2)


class Partition:
    """A tree that halves each part at the median of its own first component.

    Shapes are aligned first, so a face's domain tells its yaw, pitch, expression and looks. With
    `posed`, they keep their place, size and roll from the start, which are largely its jitter.
    """

    def __init__(self, source: SampleSource, cascade: Cascade, posed: bool = False) -> None:
        self._mean, self._frozen, self._posed = source.mean, source.frozen(cascade), posed
        model: Any = source.plan.model
        zoom = min(source.training.crops.zoom, 2 * _LOOKS.zoom)

        def draw(key: Key, count: int) -> Batch:
            return self._traits(source.training.draw(key, count, zoom, cascade.reach))

        sample = source.common(draw, 2000, count=256 * max(model.domains, 8))
        spreads = sample["shape"].var(0).sum(), sample["looks"].var(0).sum().clamp_min(1e-9)
        self._weight = (model.appearance * spreads[0] / spreads[1]).sqrt()
        rows, nodes = self._rows(sample), model.domains - 1
        source.seed_torch("partition")
        self._axes, self._medians = rows.new_zeros(nodes, rows.shape[1]), rows.new_zeros(nodes)
        parts = [rows]
        for node in range(nodes):
            if len(part := parts[node]) > 1:
                axis = torch.pca_lowrank(part, q=min(6, *part.shape), niter=6)[2][:, 0]
                self._axes[node] = source.hardware.broadcast(axis.cpu())
                self._medians[node] = (part @ self._axes[node]).median()
            right = part @ self._axes[node] > self._medians[node]
            parts += [part[~right], part[right]]

    def __call__(self, scenes: Scenes) -> Tensor:
        """Each start's domain, which its true shape decides."""
        node, nodes = torch.zeros_like(scenes.owners), len(self._axes)
        rows = self._rows(self._traits(scenes)) if nodes else node
        for _ in range(nodes.bit_length()):
            node = 2 * node + 1 + ((rows * self._axes[node]).sum(1) > self._medians[node])
        return node - nodes

    def _traits(self, scenes: Scenes) -> Batch:
        centres, axes = fit_frame(self._mean, scenes.starts if self._posed else scenes.truth)
        looks = self._frozen.describe(scenes, scenes.truth, _LOOKS).flatten(1).float()
        shapes = torch.view_as_real((scenes.truth - centres) / axes)
        return {"shape": shapes.flatten(1), "looks": looks}

    def _rows(self, traits: Batch) -> Tensor:
        return torch.cat([traits["shape"], self._weight * traits["looks"]], dim=1)
