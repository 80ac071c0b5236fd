"""What the stages make of the validation photos, for a refiner to be fitted to."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ... import kinds
from ...runtime.cascade import Cascade, Fit
from ...runtime.frames import fit_frame
from ...runtime.records import Array
from ..samples.augment.decoys import with_decoys, with_turned_starts
from ..samples.scenes import Scenes
from ..samples.source import SampleSource

_PIXELS, _STARTS = 1 << 26, 600  # the most in all the altered scenes


class Trial(NamedTuple):
    images: list[Array]
    fit: Fit
    truth: Array  # (N, L) complex
    labelled: Array  # (N, L) bool
    visible: Array  # (N, L) 1, 0 or NaN
    sizes: Array  # (N, 1) of the boxes, in pixels
    empty: Array  # (N,) whether the start had no specimen to find

    def errors(self, shapes: Array) -> Array:
        """(N, L) in box sizes, and NaN where there is nothing to compare with."""
        errors = abs(shapes - self.truth) / self.sizes
        return np.where(self.labelled & ~self.empty[:, None], errors, np.nan)


class Trials(NamedTuple):
    plain: Trial  # the photos as they are
    altered: Trial  # as training varies them
    spoilt: Trial  # the same, with some starts turned round or on nothing

    @classmethod
    def of(cls, source: SampleSource, cascade: Cascade) -> "Trials":
        plan, key, tiles = source.plan, source.key("refiner trials"), source.validation.tiles
        starts = min(_STARTS, plan.model.steps * 2, _PIXELS // tiles.side**2 * plan.augment.starts)
        altered = [
            source.validation.draw((*key, first), min(source.chunk, 64), tiles.zoom, cascade.reach)
            for first in range(0, max(starts, 1), min(source.chunk, 64))
        ]
        spoilt = []
        for index, scenes in enumerate(altered):
            if plan.roams:
                scenes = with_turned_starts(scenes, source.mean, plan.offset, (*key, index, 1))
            spoilt.append(with_decoys(scenes, source.mean, (*key, index, 2), share=0.12))
        plain = source.unaltered.scenes(cascade)
        whole = ([(s, torch.zeros(len(s.starts)) > 0) for s in part] for part in (plain, altered))
        return cls(*(_trial(cascade, part) for part in (*whole, spoilt)))


def _trial(cascade: Cascade, parts: list[tuple[Scenes, Tensor]]) -> Trial:
    def column(name: str) -> Array:
        return np.concatenate([getattr(s, name).resolve_conj().cpu().numpy() for s, _ in parts])

    images = []
    for scenes, _ in parts:
        greys = scenes.images.cpu().numpy()[..., None]
        images += [greys[owner] for owner in scenes.owners.tolist()]
    starts, truth = (column(name).astype(complex) for name in ("starts", "truth"))
    fit = kinds.resolve(cascade.variant, "engine")(cascade).run(images, starts)
    sizes, empty = abs(fit_frame(cascade.mean, truth)[1]), torch.cat([e.cpu() for _, e in parts])
    labelled = column("weights") > 0.999
    return Trial(images, fit, truth, labelled, column("visible"), sizes, empty.numpy())
