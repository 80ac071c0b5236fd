"""Partition samples into domains by principal components of shape and local appearance."""

import torch
from torch import Tensor

from nforest.runtime.cascade import Cascade
from nforest.runtime.frames import fit_frame
from nforest.runtime.orientations import Orientations
from nforest.training.augment.scenes import Scenes
from nforest.training.pool import Batch
from nforest.training.session import Session

_LOOKS = Orientations(zoom=32.0, cells=2)


class Partition:
    """Component j halves each of the 2^j parts so far at its median, so domains are of one size."""

    def __init__(self, session: Session, cascade: Cascade) -> None:
        self._mean, self._viewer = session.mean, session.viewer(cascade)
        zoom = min(session.director.bank.zoom, 2 * _LOOKS.zoom)

        def draw(key: tuple[int, ...], count: int) -> Batch:
            return self._traits(session.director.draw(key, count, zoom, cascade.reach))

        sample = session.common_sample(draw, 2000, count=256 * max(session.model.domains, 8))
        spreads = sample["shape"].var(0).sum(), sample["looks"].var(0).sum().clamp_min(1e-9)
        self._weight = (session.model.appearance * spreads[0] / spreads[1]).sqrt()
        rows, bits = self._rows(sample), session.model.domains.bit_length() - 1
        session.seed("partition")
        axes = torch.pca_lowrank(rows, q=min(bits + 6, *rows.shape), niter=6)[2]
        self._axes = session.cluster.agree(axes[:, :bits].cpu()).to(rows)
        self._medians: list[Tensor] = []
        domains = torch.zeros(len(rows), dtype=torch.long, device=rows.device)
        for bit, scores in enumerate((rows @ self._axes).T):
            parts = [scores[domains == part].nanmedian().nan_to_num() for part in range(1 << bit)]
            self._medians.append(torch.stack(parts))
            domains = 2 * domains + (scores > self._medians[bit][domains])

    def __call__(self, scenes: Scenes) -> Tensor:
        """Each start's domain, which its true shape decides."""
        domains = torch.zeros_like(scenes.owners)
        if self._medians:
            scores = (self._rows(self._traits(scenes)) @ self._axes).T
            for column, medians in zip(scores, self._medians, strict=True):
                domains = 2 * domains + (column > medians[domains])
        return domains

    def _traits(self, scenes: Scenes) -> Batch:
        centres, axes = fit_frame(self._mean, scenes.truth)
        looks = self._viewer.describe(scenes, scenes.truth, _LOOKS).flatten(1).float()
        return {
            "shape": torch.view_as_real((scenes.truth - centres) / axes).flatten(1),
            "looks": looks,
        }

    def _rows(self, traits: Batch) -> Tensor:
        return torch.cat([traits["shape"], self._weight * traits["looks"]], dim=1)
