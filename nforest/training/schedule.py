"""The course of a regressor's training: choose its blocks, then refine what is left."""

import math
from collections.abc import Callable

from torch import Tensor

from ..nn import SparseProjection, TruncatedGradient
from ..runtime.descriptor import Descriptor
from ..runtime.stage import Stage
from .encoder import TrainableEncoder
from .features import features_type
from .fitting import Phase
from .pool import Batch, Draw, Pool
from .regressor import Regressor
from .session import Session
from .settings import ModelSettings, StageSettings

_SELECTING = 0.08  # the share of steps that choose blocks. They are dense, and so the slowest
_FINE_TUNING_RATE = 1.5  # at the coarsest zoom


def build_encoder(
    settings: ModelSettings,
    spec: StageSettings,
    stored: Descriptor,
    sample: Batch,
    earlier: Stage | None,
) -> TrainableEncoder:
    units = max(1, round(settings.units * spec.width))
    features = features_type(settings.descriptor)(stored, sample["described"])
    return TrainableEncoder(
        features, earlier.forest.in_features if earlier else units, settings, sample
    )


def stage_steps(settings: ModelSettings, spec: StageSettings) -> int:
    return max(2, round(settings.steps * spec.effort))


def train_regressor(
    session: Session,
    name: str,
    regressor: Regressor,
    spec: StageSettings,
    draw: Draw,
    loss: Callable[[Batch], Tensor],
    thawed: bool = False,
) -> Pool:
    settings, steps = regressor.settings, stage_steps(regressor.settings, spec)
    pool = session.pool(name, draw, steps)
    projection, truncate = regressor.encoder.projection, None
    if isinstance(projection, SparseProjection) and settings.sparsity:
        truncate = _truncation(projection, settings.sparsity)
    if truncate and settings.truncation == "blocks":
        count = max(1, min(max(round(_SELECTING * steps), 80), steps // 3))
        groups = regressor.parameter_groups()
        phase = Phase(f"{name}-select", count, lambda b, _: loss(b), groups, truncate, False, False)
        session.fit(regressor, phase, pool)
        regressor.encoder.compact()
        steps, truncate = steps - count, None

    def annealed(batch: Batch, progress: float) -> Tensor:
        regressor.anneal(1.0 if thawed else progress)
        return loss(batch)

    # Coarse stages must learn the new data's poses. Fine ones gain more from what they knew.
    rate = _FINE_TUNING_RATE * min(1, settings.stages[0].zoom / spec.zoom) if thawed else 1.0
    groups = regressor.parameter_groups(rate)
    session.fit(regressor, Phase(name, steps, annealed, groups, truncate), pool)
    return pool


def _truncation(projection: SparseProjection, sparsity: float) -> Callable[[float, float], None]:
    """Raise the threshold along a cubic, and end with all that is under it at exactly zero."""
    gradient = TruncatedGradient(projection, strength=1.0)

    def after_step(progress: float, rate: float) -> None:
        ramp = min(max((progress - 0.15) / 0.6, 0), 1)
        gradient.sparsity = sparsity * (1 - (1 - ramp) ** 3)
        if ramp > 0:
            gradient.step(math.inf if progress >= 1 else rate)

    return after_step
