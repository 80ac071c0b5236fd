"""Train a stage of `ccl`: one encoder and forest, K linear experts, and their composition."""

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nforest.nn import NeuralForest
from nforest.nn.forest import to_numpy
from nforest.runtime.cascade.cascade import Cascade
from nforest.runtime.cascade.stage import UNIT
from nforest.runtime.forest import to_int8
from nforest.runtime.records import Array
from nforest.training import (
    Batch,
    Draw,
    Estimates,
    Method,
    Objective,
    Regressor,
    Scenes,
    Settings,
    StageSampler,
    StageSettings,
    TorchForest,
    TorchStage,
    moved,
    shape_loss,
)

from ..native import solve_many
from ..runtime.joined import JoinedCascade, JoinedStage
from ..runtime.simplex import SMALLEST
from .domains import Partition
from .gate import Gate, finish_composer
from .settings import ComposedSettings

_OWN_DOMAIN = 0.1  # the weight of each expert's error on its own domain, beside the composed error


class Experts(Regressor):
    """When fine-tuning, domains are drawn anew from the labels, so their experts start anew."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings: Any = self.settings
        outputs, units = self.linear.weight.shape
        self.experts = nn.Parameter(torch.zeros(settings.domains, outputs, units))
        self.expert_bias = nn.Parameter(torch.zeros(settings.domains, outputs))
        self.gate = Gate(torch.zeros(units), 1.0, settings)
        self.gate.forest.anneal(float(self.thawed))
        self.to(self.basis.device)

    def annealed(self) -> list[NeuralForest]:
        return [*super().annealed(), self.gate.forest]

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
            k: batch[k] for k in ("weights", "allowed", "domain")
        }


class DomainSampler(StageSampler):
    cascade: Any
    partition: Partition

    def batch(self, scenes: Scenes, estimates: Estimates) -> Batch:
        allowed = self.cascade.allowed(estimates.composition)
        return super().batch(scenes, estimates) | {
            "domain": self.partition(scenes),
            "allowed": allowed,
        }


class JoinedMethod(Method):
    settings_type = ComposedSettings

    @classmethod
    def check(cls, settings: Settings, examples: int) -> None:
        settings.model.check_data(examples)

    def begin(self, **shared: Any) -> Cascade:
        model, initial = self.settings, self.plan.initial
        if initial and initial.cascade.domains != model.domains:
            raise ValueError(
                f"init has other domains: pass model.domains={initial.cascade.domains}"
            )
        cascade = JoinedCascade(**shared, domain_count=model.domains, exclusion=model.exclusion)
        self._partition = Partition(self.source, cascade)
        return cascade

    def train_stage(self, cascade: Cascade, spec: StageSettings) -> Any:
        sampler, name = (
            self.sampler(cascade, spec, DomainSampler),
            self.stage_name(cascade),
        )
        sampler.partition = self._partition
        network, _ = self.regressor(sampler, dataclasses.replace(spec, parametric=False), Experts)
        self.fit(network, name, spec, Objective(Experts.loss, sampler.draw, sampler.validation()))

        def candidates(sampler: StageSampler) -> Draw:
            return lambda key, count: network.candidates(sampler.draw(key, count))

        draws = candidates(sampler), candidates(sampler.held_out())
        composer = finish_composer(self, name, network.gate, draws, UNIT)

        def trained(batch: Batch) -> Tensor:
            found = network.candidates(batch)
            weights = composer(to_numpy(found["features"]) * UNIT, batch["allowed"].cpu().numpy())
            residuals = (
                found["residuals"]
                * torch.from_numpy(weights).to(found["residuals"])[..., None, None]
            )
            return batch["target"] + residuals.sum(1)

        self.keep_reference(sampler, trained)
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
        self._quadratic = stage.composer.quadratic
        self._composer = TorchForest(stage.composer.forest, device)

    def outputs(self, units: Tensor, composition: Tensor) -> tuple[Tensor, Tensor]:
        allowed, sums = (composition > 0) | (not self._exclusion), self._composer(units)
        if self._quadratic:
            grams = sums.unflatten(1, (len(self._bias), -1))
            weights = sums.new_tensor(_compositions(to_numpy(grams), allowed.cpu().numpy()))
        else:
            weights = sums.masked_fill(~allowed, -torch.inf).softmax(1)
        weights = nn.functional.normalize(weights * (weights >= SMALLEST), p=1, dim=1)
        own = torch.einsum("bu,kou->bko", units, self._experts) + self._bias
        return super().outputs(units, weights)[0] + (weights[..., None] * own).sum(1), weights


def _compositions(grams: Array, allowed: Array) -> Array:
    """By the runtime's solver, on the CPU, so that drawing samples needs no qpth."""
    weights, (masks, groups) = (
        np.zeros(allowed.shape),
        np.unique(allowed, axis=0, return_inverse=True),
    )
    for group, mask in enumerate(masks):
        rows = groups.ravel() == group
        weights[np.ix_(rows, mask)] = solve_many(grams[np.ix_(rows, mask, mask)])
    return weights
