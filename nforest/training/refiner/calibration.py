"""Fit what a refiner makes of its votes: how far points follow them, and how sure they are."""

import dataclasses
import itertools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ...native import refiner_for
from ...runtime.cascade.refiner import FROM_HEAD, PER_PASS, SUREST, FrozenRefiner, Refiner
from ...runtime.frames import fit_frame
from ...runtime.records import Array
from ...runtime.spec import ModelSpec
from ..networks.losses import surprise
from .trials import Trial, Trials

_TRUSTS, _ANY_POSE_TRUST = (0.3, 0.6, 0.8, 1.0), 0.55
_CLOSER = 0.92  # the last patch's size beside the one before, so that their errors differ
_LOST = 0.3  # box sizes: the error of a point that is on nothing, as in the confidence head
_PRIOR = 2.0  # the pull of each weight towards 0, in samples


def trusted(frozen: FrozenRefiner, spec: ModelSpec, trials: Trials) -> FrozenRefiner:
    """With the trusts that leave the least error. What keeps its pose is seldom in a video, and has
    time for the fine pass twice."""
    coarse, fine = frozen.passes

    def with_trusts(first: float, second: float) -> FrozenRefiner:
        passes = [dataclasses.replace(coarse, trust=first), dataclasses.replace(fine, trust=second)]
        if not spec.any_pose:
            passes.append(dataclasses.replace(fine, steps=_CLOSER * fine.steps, trust=second / 2))
        mix = np.zeros((FROM_HEAD + PER_PASS * len(passes), 3), np.float32)
        return dataclasses.replace(frozen, passes=tuple(passes), mix=mix)

    if spec.any_pose:  # held-out frames flatter the stages, which have learnt their poses
        return with_trusts(_ANY_POSE_TRUST, _ANY_POSE_TRUST)
    candidates = itertools.starmap(with_trusts, itertools.product(_TRUSTS, _TRUSTS))
    return min(candidates, key=lambda one: mean_error(one, spec, trials.plain))


def mean_error(frozen: FrozenRefiner, spec: ModelSpec, trial: Trial) -> float:
    shapes, _ = refiner_for(frozen, spec.cascade).run(trial.images, trial.fit)
    return float(np.nanmean(trial.errors(shapes)))


def calibrated(
    frozen: FrozenRefiner, spec: ModelSpec, trials: Trials, tolerance: float
) -> FrozenRefiner:
    """With scores that hold on the validation photos, as they are and spoilt.

    The plain ones weigh as much as all the others. A good fit's mean error is under `tolerance`.
    """
    refiner, calibration = refiner_for(frozen, spec.cascade), spec.calibration
    parts = [_outcomes(refiner, trial) for trial in (trials.plain, trials.spoilt)]
    clues, errors, apart, visible = (
        torch.from_numpy(np.concatenate(c)) for c in zip(*parts, strict=True)
    )
    weights = torch.ones(len(clues), 1, dtype=torch.float64)
    weights[: len(parts[0][0])] = min(len(parts[1][0]) / len(parts[0][0]), 10)
    known, shown = errors.isfinite(), visible != 0
    gains = torch.from_numpy(calibration.error_gain)
    scaled, near = apart.nan_to_num(1) / gains, ((errors < frozen.near) & shown).double()
    fits = [
        _fitted(clues, weights * known, lambda x: scaled * torch.exp(-x) + x, scaled.mean().log()),
        _fitted(clues, weights * visible.isfinite(), lambda x: surprise(x, shown.double())),
        _fitted(clues, weights * (known | ~shown), lambda x: surprise(x, near)),
    ]
    mix, offsets = (torch.stack(part, 1) for part in zip(*fits, strict=True))
    likely = (clues @ fits[2][0] + fits[2][1]).clamp(-SUREST, SUREST).mean(1)
    good = (errors.nanmean(1, True) < tolerance).double()
    both = torch.stack([clues[:, 0, 2], likely], 1)[:, None]
    slopes, constant = _fitted(both, weights, lambda x: surprise(x, good))
    overall = torch.cat([slopes, constant - calibration.intercept]) / calibration.slope
    arrays = [part.float().numpy() for part in (mix, offsets, overall)]
    return dataclasses.replace(frozen, mix=arrays[0], offsets=arrays[1], overall=arrays[2])


def _outcomes(refiner: Refiner, trial: Trial) -> tuple[Array, ...]:
    """Clues; errors in the true shapes' sizes, and in the fits' own; and what is visible."""
    shapes, clues = refiner.run(trial.images, trial.fit)
    errors, empty = trial.errors(shapes), trial.empty[:, None]
    apart = errors * trial.sizes / abs(fit_frame(refiner.cascade.mean, shapes)[1])
    errors, apart = (np.where(empty, _LOST, x.clip(1e-4, _LOST)) for x in (errors, apart))
    return clues.astype(float), errors, apart, np.where(empty, np.nan, trial.visible)


@torch.enable_grad()
def _fitted(
    clues: Tensor, weights: Tensor, loss: Callable[[Tensor], Tensor], start: Tensor | float = 0.0
) -> tuple[Tensor, Tensor]:
    """Slopes, and an offset for each point, for which `loss(clues @ slopes + offsets)` is least."""
    centre, spread = clues.mean((0, 1)), clues.std((0, 1)) + 0.1
    standard = (clues - centre) / spread
    slopes, offsets, common = terms = [
        torch.zeros(size, dtype=torch.float64, requires_grad=True)
        for size in (clues.shape[2], clues.shape[1], 1)
    ]
    optimizer = torch.optim.LBFGS(terms, max_iter=60, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimizer.zero_grad()
        pull = slopes.square().sum() + 5 * offsets.square().sum() + 0.02 * common.square().sum()
        losses = loss((standard @ slopes + offsets + common + start).clamp(-30, 30))
        total = ((weights * losses).sum() + _PRIOR * pull) / weights.sum().clamp_min(1)
        total.backward()
        return total

    optimizer.step(objective)
    found = slopes.detach() / spread
    return found, (offsets + common + start).detach() - found @ centre
