"""Train a stage of a greedy neural forest cascade."""

from typing import Any

import torch
from torch import Tensor

from ...runtime.cascade.cascade import Cascade, GnfCascade
from ..config.settings import StageSettings
from ..networks.losses import shape_loss
from ..networks.regressor import Regressor
from ..samples.buffer import Batch
from ..samples.sampler import StageSampler
from .method import Method, Objective


class GnfMethod(Method):
    """The method of the `gnf` presets. Override `prepare` to change what a stage learns."""

    def begin(self, **shared: Any) -> Cascade:
        return GnfCascade(**shared)

    def follows_loss(self) -> bool:
        return self.settings.leaves != "constant" or self.plan.initial is not None

    def train_stage(self, cascade: Cascade, spec: StageSettings) -> Any:
        sampler, regressor, objective = self.prepare(cascade, spec)
        name = self.stage_name(cascade)
        self.fit(regressor, name, spec, objective)
        self.trainer.log.record(name, _routing_errors(regressor, objective.validation))
        self.keep_reference(sampler, regressor.shapes)
        return regressor.freeze()

    def prepare(
        self, cascade: Cascade, spec: StageSettings
    ) -> tuple[StageSampler, Regressor, Objective]:
        """The next stage's sampler, its untrained network, and its objective."""
        sampler = self.sampler(cascade, spec)
        regressor, outputs = self.regressor(sampler, spec)
        if self.follows_loss():
            return sampler, regressor, Objective(_shape_error, sampler.draw, sampler.validation())
        regressor.forest.draw_leaves(*outputs.moments)
        validation = outputs.with_targets(sampler.validation())
        objective = Objective(
            _expected_error, lambda *what: outputs.with_targets(sampler.draw(*what)), validation
        )
        return sampler, regressor, objective


def _shape_error(regressor: Regressor, batch: Batch) -> Tensor:
    return shape_loss(regressor.shapes(batch), batch, regressor.settings.loss)


def _expected_error(regressor: Regressor, batch: Batch) -> Tensor:
    """GNF's Eq. 8. Targets have unit deviation, which gives each output its own learning rate."""
    return regressor.forest.expected_error(regressor.encoder(batch), batch["outputs"])


@torch.no_grad()
def _routing_errors(regressor: Regressor, batch: Batch) -> dict[str, float]:
    """The error in torch with soft routing, and with greedy routing, which is left on."""
    errors = {}
    for routing, hard in (("soft", 0.0), ("greedy", 1.0)):
        regressor.forest.hard.fill_(hard)
        errors[routing] = 100 * float(shape_loss(regressor.shapes(batch), batch))
    return errors
