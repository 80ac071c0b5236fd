"""Learn a composition: a soft forest first, then the same forest through the QP."""

import dataclasses
import functools

import torch
from torch import Tensor, nn
from torch.nn import functional

from nforest.nn import NeuralForest
from nforest.nn.forest import to_numpy
from nforest.runtime.forest import GreedyForest
from nforest.training import Batch, Draw, Key, Method, SampleSource, StageDataModule

from ..nn import CompositionQP, GramForest, sparsemax
from ..runtime.composer import Composer
from .grown import grow_composer, label_grams, shape_grams
from .settings import ComposedSettings

_SHARPNESS = 3.0  # logits per unit of score
_HINT = 0.002  # the weight of the domain's label. Without it, a domain at zero never comes back
_QP_BATCH = 96
_MOST_GROWN = 90_000  # samples
_VALIDATION_SAMPLES = 192


class Gate(nn.Module):
    """Scores the domains from features, which it standardises by `centre` and `spread`."""

    centre: Tensor

    def __init__(self, centre: Tensor, spread: float, settings: ComposedSettings) -> None:
        super().__init__()
        self.kind, self.spread = settings.composition, spread
        self.register_buffer("centre", centre)
        sizes = (settings.composer_trees, settings.composer_depth)
        self.forest = NeuralForest(len(centre), settings.domains, *sizes, tree_dropout=0.1)

    def standardise(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.spread

    def forward(self, features: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The composition, and a loss that keeps each sample's own domain in reach."""
        scores = self.forest(self.standardise(features))
        hint = functional.cross_entropy(_SHARPNESS * scores, batch["domain"])
        scores = scores.masked_fill(~batch["allowed"], -1e4)
        if self.kind not in ("softmax", "classifier"):
            return sparsemax(scores), _HINT * hint
        weights = (_SHARPNESS * scores).softmax(1)
        return (weights.detach() if self.kind == "classifier" else weights), _HINT * hint

    def unstandardised(self, forest: GreedyForest, unit: float) -> GreedyForest:
        """The forest on raw features times `unit`, with int8 splits."""
        thresholds = (
            forest.thresholds * self.spread + forest.splits @ to_numpy(self.centre)
        ) * unit
        return dataclasses.replace(forest, thresholds=thresholds).quantised(leaves=False)


def composed_error(weights: Tensor, batch: Batch) -> Tensor:
    """Eq. 5 with distances, from each domain's residuals (B, K, L, 2)."""
    x, y = torch.einsum("bk,bklc->blc", weights.float(), batch["residuals"]).unbind(-1)
    return ((x * x + y * y + 1e-8).sqrt() * batch["weights"]).mean()


def gate_data(
    source: SampleSource,
    name: str,
    draws: tuple[Draw, Draw],
    steps: int,
    batch: int = 0,
    reuse: int = 0,
) -> StageDataModule:
    """From a draw on the training photos, and one on the validation photos."""
    buffer = source.buffer(name, draws[0], steps, batch, reuse)
    return StageDataModule(buffer, draws[1](source.key(name), _VALIDATION_SAMPLES))


def finish_composer(
    method: Method, name: str, gate: Gate, draws: tuple[Draw, Draw], unit: float
) -> Composer:
    """Turn a trained gate into the composer that `model.composition` asks for.

    `draws` give features, residuals, weights, and the true and the allowed domains. The
    runtime's features are these times `unit`.
    """
    settings, key = method.settings, method.source.key(f"{name}-composer")
    if settings.grown:  # from as many samples, and with as many trees, as a trained forest has
        count = min(settings.batch * -(-settings.steps // settings.reuse), _MOST_GROWN)
        sample = {k: v.cpu() for k, v in method.source.gather(draws[0], key, count).items()}
        matrices = shape_grams(sample) if gate.kind == "grown" else label_grams(sample)
        features = (sample["features"].float() * unit).round().numpy()
        return grow_composer(features, matrices, settings.composer_trees, settings.grown_depth, key)
    gate.forest.anneal(1.0)  # with one domain, it never trained
    if gate.kind != "qp":
        forest = gate.forest.freeze()
        forest = dataclasses.replace(forest, scale=forest.scale * _SHARPNESS)
        return Composer(gate.unstandardised(forest, unit), quadratic=False)
    grams = GramForest(gate.forest)
    if settings.through_qp:
        steps = min(settings.qp_steps, settings.steps)
        ready = (functools.partial(_standardised, gate, draw) for draw in draws)
        data = gate_data(
            method.source, f"{name}-qp", (next(ready), next(ready)), steps, _QP_BATCH, 1
        )
        groups = [{"params": [p for p in grams.parameters() if p.requires_grad], "lr": 1e-3}]
        module = method.module_type(grams, _through_qp, groups, f"{name}-qp")
        method.trainer.fit(module, data, steps, clip=0.01)
    return Composer(gate.unstandardised(grams.freeze(), unit), quadratic=True)


def _standardised(gate: Gate, draw: Draw, key: Key, count: int) -> Batch:
    batch = draw(key, count)
    return batch | {"features": gate.standardise(batch["features"])}


def _through_qp(grams: GramForest, batch: Batch) -> Tensor:
    return composed_error(CompositionQP()(grams(batch["features"]), batch["allowed"]), batch)
