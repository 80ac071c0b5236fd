"""The base of each kind of model's training."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor

from ...runtime.cascade import Cascade
from ...runtime.frames import as_points
from ...runtime.stage import Stage
from ..config.settings import ModelSettings, Settings, StageSettings
from ..lightning.module import StageModule
from ..lightning.trainer import StageTrainer
from ..networks.outputs import Outputs
from ..networks.regressor import Regressor, stored_descriptor
from ..samples.buffer import Batch
from ..samples.on_device.stage import TorchStage
from ..samples.sampler import StageSampler
from ..samples.source import SampleSource
from .reference import extend_reference
from .regression import Objective, fit_regressor


class Method:
    """Trains the stages of one kind of model. Override `begin` and `train_stage`.

    `settings` are the model's, fitted to the labels. `source` draws samples, and `trainer` fits a
    `StageModule` on them. `settings_type` is the class of the settings, `module_type` that of the
    modules, `fine_tunes` says whether `init=` works, and `needs_numba` that samples are always
    drawn on the CPU.
    """

    settings_type: ClassVar[type[ModelSettings]] = ModelSettings
    module_type: ClassVar[type[StageModule]] = StageModule
    fine_tunes: ClassVar[bool] = True
    needs_numba: ClassVar[bool] = False
    trainer: StageTrainer  # set by the stage loop

    def __init__(self, source: SampleSource) -> None:
        self.source, self.plan = source, source.plan
        self.settings: Any = source.plan.model

    @classmethod
    def check(cls, settings: Settings, examples: int) -> None:
        """Refuse, before any work, settings that this many training examples cannot serve."""

    @classmethod
    def on_device(cls, cascade: Any, stage: Any, device: torch.device) -> Any:
        """A frozen stage as a `TorchStage`, for drawing samples without numba."""
        return TorchStage(stage, device)

    def begin(self, **shared: Any) -> Cascade:
        """A cascade with no stages. `shared` holds the fields of `Cascade`."""
        raise NotImplementedError

    def train_stage(self, cascade: Cascade, spec: StageSettings) -> Any:
        """Train the stage that comes after those of `cascade`, and return it frozen."""
        raise NotImplementedError

    def follows_loss(self) -> bool:
        """Whether the stages train on `model.loss`. If not, a run that sets it is told so."""
        return True

    def stage_name(self, cascade: Cascade) -> str:
        """The name of the next stage, in logs and checkpoints."""
        return f"stage{len(cascade.stages) + 1}"

    def empty_cascade(self) -> Cascade:
        """What `begin` makes of the plan's mean shape and sizes."""
        sizes = {"reach": self.plan.reach, "zoom": self.plan.zoom}
        return self.begin(mean_points=as_points(self.plan.mean), **sizes, judge=None, stages=())

    def sampler(self, cascade: Cascade, spec: StageSettings, kind: type = StageSampler) -> Any:
        """A `StageSampler`, or the subclass `kind`, for the next stage."""
        descriptor = stored_descriptor(self.settings, spec, cascade.mean, self._initial(cascade))
        return kind(self.source, cascade, descriptor)

    def regressor(
        self, sampler: StageSampler, spec: StageSettings, kind: type = Regressor
    ) -> tuple[Any, Outputs]:
        """A `Regressor`, or the subclass `kind`, that moves shapes; and what its outputs mean."""
        sample = self.source.common(sampler.draw, len(sampler.cascade.stages))
        outputs = Outputs(sample, spec, self.source)
        earlier = self._initial(sampler.cascade)
        return kind(
            self.settings, spec, sampler.descriptor, sample, outputs.basis, earlier
        ), outputs

    def fit(self, regressor: Regressor, name: str, spec: StageSettings, goal: Objective) -> None:
        """Train a regressor: choose its projection's blocks, then refine and anneal the rest."""
        fit_regressor(regressor, name, spec, goal, self.source, self.trainer, self.module_type)

    def keep_reference(self, sampler: StageSampler, step: Callable[[Batch], Tensor]) -> None:
        """Record what the trained network does, for export to check the frozen stage against.
        `step` maps a batch to its moved shapes."""
        if self.source.hardware.writes:
            extend_reference(self.trainer.log.checkpoints, sampler, step)

    def _initial(self, cascade: Cascade) -> Stage | None:
        """The stage that comes next in the model being fine-tuned, if there is such a model."""
        initial = self.plan.initial
        return initial.cascade.regressors[len(cascade.stages)] if initial else None
