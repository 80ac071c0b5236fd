"""Train a stage of `ccl`: one encoder and forest, K linear experts, and their composition."""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from nforest.nn.forest import to_numpy
from nforest.runtime.cascade import Cascade
from nforest.runtime.forest import to_int8
from nforest.runtime.stage import UNIT
from nforest.training.augment.scenes import Scenes
from nforest.training.device.stage import TorchStage, forest_outputs
from nforest.training.method import Method
from nforest.training.moves import Outputs, moved, shape_loss
from nforest.training.pool import Batch
from nforest.training.reference import extend_reference
from nforest.training.regressor import Regressor
from nforest.training.sampling import StageSampler
from nforest.training.schedule import build_encoder, train_regressor
from nforest.training.settings import Settings, StageSettings
from nforest.training.viewer import Reached

from ..nn import CompositionQP
from ..runtime.joined import JoinedCascade, JoinedStage
from ..runtime.simplex import SMALLEST
from .domains import Partition
from .gate import Gate, finish_composer
from .settings import ComposedSettings

_OWN_DOMAIN = 0.1  # the weight of each expert's error on its own domain, beside the composed error


class Experts(Regressor):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings: Any = self.settings
        outputs, units = self.linear.weight.shape
        self.experts = nn.Parameter(torch.zeros(settings.domains, outputs, units))
        self.expert_bias = nn.Parameter(torch.zeros(settings.domains, outputs))
        self.gate = Gate(torch.zeros(units), 1.0, settings)

    def anneal(self, progress: float) -> None:
        super().anneal(progress)
        self.gate.forest.anneal(progress)

    def by_domain(self, units: Tensor) -> Tensor:
        """(B, K, O) outputs."""
        own = torch.einsum("bu,kou->bko", units, self.experts) + self.expert_bias
        return self.outputs(units)[:, None] + own

    def loss(self, batch: Batch) -> Tensor:
        units = self.encoder(batch)
        outputs, (weights, hint) = self.by_domain(units), self.gate(units, batch)
        composed = (weights[..., None] * outputs).sum(1)
        own = outputs[torch.arange(len(units)), batch["domain"]]
        errors = [
            shape_loss(moved(batch["local"], x @ self.basis), batch, self.settings.loss)
            for x in (composed, own)
        ]
        return errors[0] + _OWN_DOMAIN * errors[1] + hint

    @torch.no_grad()
    def candidates(self, batch: Batch) -> Batch:
        """What a composer learns from."""
        units = self.encoder(batch)
        shapes = moved(batch["local"][:, None], self.by_domain(units) @ self.basis)
        residuals = shapes - batch["target"][:, None]
        return {"features": units, "residuals": residuals} | {
            k: batch[k] for k in ("weights", "allowed")
        }


class DomainSampler(StageSampler):
    partition: Partition

    def batch(self, scenes: Scenes, reached: Reached) -> Batch:
        allowed = (reached.composition > 0) | (not self.session.model.exclusion)
        return super().batch(scenes, reached) | {
            "domain": self.partition(scenes),
            "allowed": allowed,
        }


class JoinedMethod(Method):
    settings_type = ComposedSettings

    @classmethod
    def check(cls, settings: Settings, examples: int) -> None:
        settings.model.check_data(examples)

    def begin(self, **shared: Any) -> Cascade:
        model, initial = self.session.model, self.session.initial
        if initial and initial.cascade.domains != model.domains:
            raise ValueError(
                f"init has other domains: pass model.domains={initial.cascade.domains}"
            )
        cascade = JoinedCascade(**shared, domain_count=model.domains, exclusion=model.exclusion)
        self._partition = Partition(self.session, cascade)
        return cascade

    def train_stage(self, cascade: Cascade, spec: StageSettings) -> Any:
        session, settings, name = (
            self.session,
            self.session.model,
            f"stage{len(cascade.stages) + 1}",
        )
        earlier = session.initial_stage(cascade)
        sampler = DomainSampler(
            session, cascade, spec, earlier.encoder.descriptor if earlier else None
        )
        sampler.partition = self._partition
        sample = sampler.sample()
        encoder = build_encoder(settings, spec, sampler.descriptor, sample, earlier)
        basis = (
            torch.tensor(earlier.basis) if earlier else Outputs(sample, spec.outputs, None).basis
        )
        network = Experts(encoder, basis, max(1, round(settings.trees * spec.width)), settings)
        if earlier:  # the domains are drawn anew from these labels, so their experts start anew
            network.thaw(earlier, sample)
        train_regressor(session, name, network, spec, sampler.draw, network.loss, bool(earlier))
        network.eval().anneal(1.0)

        def draw(key: tuple[int, ...], count: int) -> Batch:
            return network.candidates(sampler.draw(key, count))

        composer = finish_composer(session, name, network.gate, draw, UNIT)

        def trained(batch: Batch) -> Tensor:
            found = network.candidates(batch)
            weights = composer(to_numpy(found["features"]) * UNIT, batch["allowed"].cpu().numpy())
            residuals = (
                found["residuals"]
                * torch.from_numpy(weights).to(found["residuals"])[..., None, None]
            )
            return batch["target"] + residuals.sum(1)

        extend_reference(sampler, trained)
        experts, step = to_int8(to_numpy(network.experts), axis=2)
        bias = to_numpy(network.expert_bias)
        return JoinedStage(network.freeze(), experts, step[..., 0] / UNIT, bias, composer)

    @classmethod
    def on_device(cls, cascade: Any, stage: Any, device: torch.device) -> Any:
        return _TorchJoinedStage(stage, cascade.exclusion, device)


class _TorchJoinedStage(TorchStage):
    """The twin of `JoinedStage`, for drawing samples on a GPU."""

    def __init__(self, stage: JoinedStage, exclusion: bool, device: torch.device) -> None:
        super().__init__(stage.shared, device)
        self._experts = self.tensor(stage.experts * stage.expert_scale[..., None])
        self._bias, self._exclusion = self.tensor(stage.expert_bias), exclusion
        self._quadratic, self._layer = stage.composer.quadratic, CompositionQP()
        self._composer = functools.partial(
            forest_outputs, self.forest_tensors(stage.composer.forest)
        )

    def outputs(self, units: Tensor, composition: Tensor) -> tuple[Tensor, Tensor]:
        allowed, sums = (composition > 0) | (not self._exclusion), self._composer(units)
        if self._quadratic:
            weights = self._layer(sums.unflatten(1, (len(self._bias), -1)), allowed)
        else:
            weights = sums.masked_fill(~allowed, -torch.inf).softmax(1)
        weights = nn.functional.normalize(weights * (weights >= SMALLEST), p=1, dim=1)
        own = torch.einsum("bu,kou->bko", units, self._experts) + self._bias
        return super().outputs(units, weights)[0] + (weights[..., None] * own).sum(1), weights
