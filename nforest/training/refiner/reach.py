"""How wide each point's patches are, from the errors that the stages leave."""

import numpy as np

from ...runtime.records import Array
from ...runtime.refiner import SIDE
from .trials import Trial, Trials

_FINEST = 0.8  # of the photo's pixels: the least from one of a patch's pixels to the next
_FINE = 6.0  # a fine patch reaches this many usual errors to each side
_COARSE = 2.5  # and a coarse one this many large errors
_RATIO = 2.2  # but at least this many times as far as the fine one
_LIMB = 0.5  # box sizes: and, for a roaming specimen, as far as a limb may swing


def usual_error(trials: Trials) -> float:
    """The median error of the stages, in box sizes."""
    return float(np.median(_usual(trials)))


def patch_steps(trials: Trials, size: float, roams: bool, reach: float) -> Array:
    """(2, L) in box sizes, coarse and then fine. `size` is a typical box's, in pixels."""
    fine = np.maximum(reach * _FINE * _usual(trials) / (SIDE / 2), _FINEST / size)
    large = np.maximum(_COARSE * _quantiles(trials.altered, 0.9), _LIMB * roams)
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
