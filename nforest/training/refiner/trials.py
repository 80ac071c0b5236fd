"""What the stages make of the validation photos, and how wide that makes a refiner's patches."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...native import stages_for
from ...runtime.cascade.cascade import Cascade, Fit
from ...runtime.cascade.refiner import SIDE
from ...runtime.frames import fit_frame
from ...runtime.records import Array
from ..augment.crops import Scenes
from ..augment.starts import with_decoys, with_turned_starts
from ..samples.source import SampleSource

_PIXELS, _STARTS = 1 << 26, 600  # the most in all the altered crops
_FINEST = 0.8  # of the photo's pixels: the least from one of a patch's pixels to the next
_FINE = 6.0  # a fine patch reaches this many usual errors to each side
_COARSE = 2.5  # and a coarse one this many large errors
_RATIO = 2.2  # but at least this many times as far as the fine one
_LIMB = 0.5  # box sizes: and, for a freely moving specimen, as far as a limb may swing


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
        plan, key, crops = source.plan, source.key("refiner trials"), source.validation.crops
        starts = min(_STARTS, plan.model.steps * 2, _PIXELS // crops.side**2 * plan.augment.starts)
        altered = [
            source.validation.draw((*key, first), min(source.chunk, 64), crops.zoom, cascade.reach)
            for first in range(0, max(starts, 1), min(source.chunk, 64))
        ]
        spoilt = []
        for index, scenes in enumerate(altered):
            if plan.any_pose:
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
    fit = stages_for(cascade).run(images, starts)
    sizes, empty = abs(fit_frame(cascade.mean, truth)[1]), torch.cat([e.cpu() for _, e in parts])
    labelled = column("weights") > 0.999
    return Trial(images, fit, truth, labelled, column("visible"), sizes, empty.numpy())


def usual_error(trials: Trials) -> float:
    """The median error of the stages, in box sizes."""
    return float(np.median(_usual(trials)))


def patch_steps(trials: Trials, size: float, any_pose: bool, reach: float) -> Array:
    """(2, L) in box sizes, coarse and then fine. `size` is a typical box's, in pixels."""
    fine = np.maximum(reach * _FINE * _usual(trials) / (SIDE / 2), _FINEST / size)
    large = np.maximum(_COARSE * _quantiles(trials.altered, 0.9), _LIMB * any_pose)
    return np.array([np.maximum(reach * large / (SIDE / 2), _RATIO * fine), fine]).clip(1e-5, 0.2)


def _usual(trials: Trials) -> Array:
    """Held-out frames may be almost copies of training ones, so altered ones set a floor."""
    return np.asarray(
        np.maximum(_quantiles(trials.plain, 0.5), _quantiles(trials.altered, 0.5) / 2)
    )


def _quantiles(trial: Trial, share: float) -> Array:
    """(L,) of each point's errors. Few photos say little, so each leans on that of all points."""
    errors = trial.errors(trial.fit.shapes).T
    overall = np.nanquantile(errors, share) + 1e-6
    own = [np.nanquantile(row, share) if np.isfinite(row).any() else overall for row in errors]
    return np.asarray(np.sqrt(overall * np.clip(own, overall / 4, overall * 9)))
