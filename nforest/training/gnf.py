"""Train a stage of a greedy neural forest cascade."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..runtime.cascade import Cascade, GnfCascade
from ..runtime.stage import POSE, Stage
from .method import Method
from .moves import Outputs, moved, shape_loss
from .pool import Batch
from .reference import extend_reference
from .regressor import Regressor
from .sampling import StageSampler
from .schedule import build_encoder, train_regressor
from .settings import StageSettings


class GnfMethod(Method):
    def begin(self, **shared: Any) -> Cascade:
        return GnfCascade(**shared)

    def train_stage(self, cascade: Cascade, spec: StageSettings) -> Any:
        session, settings = self.session, self.session.model
        earlier: Stage | None = session.initial_stage(cascade)
        sampler = StageSampler(
            session, cascade, spec, earlier.encoder.descriptor if earlier else None
        )
        sample = sampler.sample()
        outputs = self.outputs(spec, sample)
        encoder = build_encoder(settings, spec, sampler.descriptor, sample, earlier)
        trees = max(1, round(settings.trees * spec.width))
        regressor = Regressor(encoder, outputs.basis, trees, settings)
        if earlier:
            regressor.thaw(earlier, sample)
        draw, loss = sampler.draw, self._loss(regressor)
        if settings.leaves == "constant" and not earlier:
            targets = outputs.targets(sample)
            regressor.forest.draw_leaves(targets.mean(0).cpu(), targets.std(0).cpu())
            draw, loss = _with_targets(draw, outputs), _expected_error(regressor)
        name = f"stage{len(cascade.stages) + 1}"
        train_regressor(session, name, regressor, spec, draw, loss, thawed=earlier is not None)
        self.report(name, regressor, sampler)
        extend_reference(sampler, lambda batch: moved(batch["local"], regressor(batch)))
        return regressor.freeze()

    def outputs(self, spec: StageSettings, sample: Batch) -> Outputs:
        model = self.session.shape_model((spec.outputs or 20) - POSE) if spec.parametric else None
        return Outputs(sample, spec.outputs, model)

    def _loss(self, regressor: Regressor) -> Callable[[Batch], Tensor]:
        kind = self.session.model.loss
        return lambda batch: shape_loss(moved(batch["local"], regressor(batch)), batch, kind)

    @torch.no_grad()
    def report(self, name: str, regressor: Regressor, sampler: StageSampler) -> None:
        """Record the stage's validation error in torch, with soft and with greedy routing."""
        batch, errors = sampler.validation(), {}
        regressor.eval().to(batch["local"].device)
        for routing, hard in (("soft", 0.0), ("greedy", 1.0)):
            regressor.forest.hard.fill_(hard)
            errors[routing] = 100 * float(
                shape_loss(moved(batch["local"], regressor(batch)), batch)
            )
        self.session.record(name, errors)


def _with_targets(draw: Any, outputs: Outputs) -> Any:
    def with_targets(key: tuple[int, ...], count: int) -> Batch:
        batch: Batch = draw(key, count)
        return batch | {"outputs": outputs.targets(batch)}

    return with_targets


def _expected_error(regressor: Regressor) -> Callable[[Batch], Tensor]:
    """GNF's Eq. 8. Targets have unit deviation, which gives each output its own learning rate."""
    return lambda batch: regressor.forest.expected_error(regressor.encoder(batch), batch["outputs"])
