"""The base of each kind of model's training: what fits a stage, and keeps a record of it."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from lightning import Callback
from torch import Tensor

from ...evaluation.reference import Reference
from ...nn import SparseProjection, TruncatedGradient
from ...runtime.cascade.cascade import Cascade
from ...runtime.cascade.stage import Stage
from ...runtime.frames import as_complex, as_points, fit_frame
from ..config.settings import ModelSettings, Settings, StageSettings
from ..lightning.callbacks import Annealing, Truncation
from ..lightning.module import Loss, StageDataModule, StageModule
from ..lightning.trainer import StageTrainer
from ..networks.outputs import Outputs
from ..networks.regressor import Regressor, stored_descriptor
from ..samples.buffer import Batch, Draw, join
from ..samples.on_device import TorchStage
from ..samples.sampler import StageSampler
from ..samples.source import SampleSource

_FINE_TUNING_RATE = 1.5  # at the coarsest zoom
_MOST = 200


class Objective(NamedTuple):
    """What a network learns: `loss(network, batch)`, on batches from `draw` and on `validation`."""

    loss: Loss
    draw: Draw
    validation: Batch


def fit_regressor(
    regressor: Regressor,
    name: str,
    spec: StageSettings,
    objective: Objective,
    source: SampleSource,
    trainer: StageTrainer,
    module_type: type[StageModule] = StageModule,
) -> None:
    settings, encoder = regressor.settings, regressor.encoder
    steps, (loss, draw, validation) = settings.steps_for(spec), objective
    buffer = source.buffer(name, draw, steps)
    callbacks: list[Callback] = [Truncation(encoder.sparsity)] if encoder.sparsity else []
    if callbacks and encoder.in_blocks:
        count = max(1, min(max(round(settings.selecting * steps), 80), steps // 3))
        module = module_type(regressor, loss, regressor.parameter_groups(), f"{name}-select", False)
        trainer.fit(module, StageDataModule(buffer, validation, refresh=False), count, callbacks)
        # If a callback stopped that early, the projection is still dense.
        assert isinstance(encoder.projection, SparseProjection)
        TruncatedGradient(encoder.projection, sparsity=encoder.sparsity).step(math.inf)
        encoder.compact()
        steps, callbacks = steps - count, []
    rate = 1.0
    if regressor.thawed:
        # Coarse stages must learn the new data's poses. Fine ones gain more from what they knew.
        rate = _FINE_TUNING_RATE * min(1, settings.stages[0].zoom / spec.zoom)
    else:
        callbacks.append(Annealing(regressor.annealed()))
    module = module_type(regressor, loss, regressor.parameter_groups(rate), name)
    trainer.fit(module, StageDataModule(buffer, validation), steps, callbacks)
    for forest in regressor.annealed():  # even after an early stop, as freezing will
        forest.anneal(1.0)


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
        return self.begin(
            mean_points=as_points(self.plan.mean), **sizes, confidence_head=None, stages=()
        )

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


@torch.no_grad()
def extend_reference(folder: Path, sampler: StageSampler, step: Callable[[Batch], Tensor]) -> None:
    """Take the trained networks' shapes through one more stage. `step` gives local shapes."""
    scenes = sampler.source.unaltered.scenes(sampler.cascade)[:_MOST]
    earlier = Reference.load(folder)
    trained = earlier.trained[: len(sampler.cascade.stages)] if earlier else ()
    starts, truth = (torch.cat([getattr(s, name) for s in scenes]) for name in ("starts", "truth"))
    shapes = torch.from_numpy(as_complex(trained[-1])).to(starts) if trained else starts
    batch = join(
        sampler.batch(scene, sampler.frozen.run(scene)._replace(shapes=shape[None]))
        for scene, shape in zip(scenes, shapes, strict=True)
    )
    centres, axes = fit_frame(sampler.mean, shapes)
    shapes = centres + axes * torch.view_as_complex(step(batch))
    first, labels, last = (as_points(x.cpu().numpy()) for x in (starts, truth, shapes))
    patches = tuple(scene.images[0].cpu().numpy() for scene in scenes)
    weights = torch.cat([scene.weights for scene in scenes]).cpu().numpy()
    sizes = np.array([scene.zoom for scene in scenes])
    Reference(patches, sizes, first, labels, weights, (*trained, last)).save(folder)
