"""Train a stage of `ccl_paper`: forests, then regressors, then scores, then the composition."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nforest.data import splits
from nforest.runtime.cascade.cascade import Cascade
from nforest.runtime.forest import to_int8
from nforest.runtime.frames import fit_frame
from nforest.runtime.records import Array
from nforest.training import Annealing, Batch, Draw, Key, Method, Settings, StageSettings, seed_from

from ..native import binary_features
from ..runtime.composer import Composer
from ..runtime.local_features import LocalForests
from ..runtime.pixel import SURE, PixelCascade, PixelStage
from . import ridge
from .domains import Partition
from .gate import Gate, composed_error, finish_composer, gate_data
from .hough import grow
from .pixel_samples import PixelSampler
from .settings import PixelSettings

_VIEWS = 200  # the most samples that are drawn from one photo, on average
_GROWN_FROM = 60_000  # samples, before the negatives
_MISS, _PULL = 0.25, 1.7  # Huber's threshold, in radii, and a gain that makes up for the clipping


class PixelMethod(Method):
    settings_type = PixelSettings
    fine_tunes = False
    needs_numba = True  # pixel features have no torch twin

    @classmethod
    def check(cls, settings: Settings, examples: int) -> None:
        settings.model.check_data(examples)
        if settings.trainer.processes > 1:
            raise ValueError("ccl_paper grows its forests in one process: set trainer.devices=1")

    def follows_loss(self) -> bool:
        return False

    def begin(self, **shared: Any) -> Cascade:
        source, model = self.source, self.settings
        means = np.repeat(shared["mean_points"][None], model.domains, 0)
        cascade = PixelCascade(
            **shared, domain_count=model.domains, exclusion=model.exclusion, domain_means=means
        )
        self._partition = Partition(source, cascade, model.posed)
        data = self.plan.data
        groups = splits.groups(source.shapes.dataset, data.specimen, data.close_frames)
        everyone = torch.arange(len(groups))
        self._seen = self._mixed = everyone
        # A composer would trust regressors too much on their own photos, and overfit a few others.
        # One domain has no composer, but keeps the same photos out, so that it compares fairly.
        if model.held_out and groups.max() > 0:
            held = torch.from_numpy(splits.hold_out(groups, model.held_out, self.plan.seed))
            self._seen, unseen = everyone[~held], everyone[held]
            self._mixed = torch.cat([everyone, unseen.repeat(3)])
        return dataclasses.replace(cascade, domain_means=self._domain_means(cascade))

    def _domain_means(self, cascade: PixelCascade) -> Array:
        def draw(key: Key, count: int) -> Batch:
            scenes = self.source.training.draw(key, count, 48.0, cascade.reach)
            centres, axes = fit_frame(self.source.mean, scenes.starts)
            local = torch.view_as_real((scenes.truth - centres) / axes)
            return {"local": local, "domain": self._partition(scenes)}

        sample = self._gather(draw, "means", 400 * cascade.domains)
        parts = [sample["local"][sample["domain"] == domain] for domain in range(cascade.domains)]
        return np.array(
            [part.mean(0) if len(part) else cascade.mean_points for part in parts], float
        )

    def _gather(self, draw: Draw, name: str, count: int) -> dict[str, Array]:
        """As many of `count` samples as the cap on memory allows."""
        sample = self.source.gather(draw, self.source.key(name), count)
        return {name: values.cpu().numpy() for name, values in sample.items()}

    def train_stage(self, cascade: Any, spec: StageSettings) -> Any:
        name, model = self.stage_name(cascade), self.settings
        count = min(model.samples, _VIEWS * len(self._seen))
        sampler = PixelSampler(self.source, cascade, spec, self._partition)
        sampler.among = self._seen
        sample = self._gather(sampler.for_regressors, name, count)
        sampler.forests = forests = self._grow(sampler, sample, spec, name)
        weights, bias = self._regress(forests, sample, sampler.radius)
        regressors, step = to_int8(weights, axis=1)
        sampler.regressors = list(zip(ridge.padded(regressors * step), bias, strict=True))
        sampler.scorer = np.zeros(forests.features, np.int16)
        if model.domains > 1:
            sampler.scorer = _scorer(
                forests, self._gather(sampler.for_scorer, f"{name}-scorer", count // 6)
            )
        sampler.among = self._mixed
        composer = self._composer(sampler, spec, name)
        return PixelStage(forests, regressors, step[:, 0], bias, sampler.scorer, composer)

    def _grow(
        self, sampler: PixelSampler, sample: dict[str, Array], spec: StageSettings, name: str
    ) -> LocalForests:
        model, landmarks = self.settings, sample["greys"].shape[1]
        trees = max(1, round(model.local_trees * spec.width * spec.tree_share))
        nodes = np.zeros((landmarks, trees, 2**model.local_depth - 1, 3), np.int16)
        patches = {key: sample[key][:_GROWN_FROM] for key in ("greys", "offsets", "visible")}
        negatives = round(model.negatives * len(patches["greys"]))
        if model.visibility and negatives:
            missed = self._gather(sampler.negatives, f"{name}-negatives", negatives)
            patches = {key: np.concatenate([own, missed[key]]) for key, own in patches.items()}

        def grow_one(point: int) -> None:
            """Without visibility it is plain LBF, which learns from the positives alone."""
            positive = patches["visible"][:, point]
            rows = np.flatnonzero(positive | (model.visibility or not positive.any()))
            data = (x[rows, point] for x in patches.values())
            grow(*data, model.tries, seed_from(*self.source.key(name), point), nodes[point])

        with ThreadPoolExecutor(self.source.hardware.threads) as pool:
            list(pool.map(grow_one, range(landmarks)))
        return LocalForests(sampler.pixels, nodes)

    def _regress(
        self, forests: LocalForests, sample: dict[str, Array], radius: float
    ) -> tuple[Array, Array]:
        """One regressor for all faces, refined for each domain: alone, a domain has too few."""
        model, offsets, domains = self.settings, sample["offsets"], sample["domain"]
        columns = binary_features(forests, sample["greys"]).reshape(len(offsets), -1)
        targets = _clipped(offsets, 1.5 * radius)
        weights, bias = ridge.fit(columns, targets, forests.features, model.ridge)

        def left_over() -> tuple[Array, Array]:
            """The fit, and a step from it on which far misses pull no harder than near ones."""
            fitted = ridge.predict(columns, weights) + bias
            misses = offsets - fitted.reshape(offsets.shape)
            return fitted, _PULL * _clipped(misses, _MISS * radius)

        weights, bias = ridge.fit(columns, np.add(*left_over()), forests.features, model.ridge)
        if model.domains == 1:  # a third step on the same samples would only overfit them
            return weights[None], bias[None]
        rest = left_over()[1]

        def refine(domain: int) -> tuple[Array, Array]:
            rows = domains == domain
            return ridge.fit(columns[rows], rest[rows], forests.features, model.domain_ridge)

        with ThreadPoolExecutor(self.source.hardware.threads) as pool:
            extra, extra_bias = zip(*pool.map(refine, range(model.domains)), strict=True)
        return weights + np.array(extra), bias + np.array(extra_bias)

    def _composer(self, sampler: PixelSampler, spec: StageSettings, name: str) -> Composer:
        model, draws = self.settings, (sampler.for_composer, sampler.held_out().for_composer)
        features = sampler.for_composer(self.source.key(f"{name}-scores"), 256)["features"]
        gate = Gate(features.mean(0), max(float(features.std(0).mean()), 0.01), model)
        if not model.visibility:  # format 1's checkpoints of such a gate saw other features
            name += "-offsets"
        if model.domains > 1 and not model.grown:
            groups = [
                {"params": [*gate.parameters()], "lr": model.learning_rate, "weight_decay": 0.1}
            ]
            module, steps = (
                self.module_type(gate, _gate_loss, groups, f"{name}-gate"),
                model.steps_for(spec),
            )
            self.trainer.fit(
                module, gate_data(self.source, module.name, draws, steps), steps, [Annealing()]
            )
        return finish_composer(self, name, gate, draws, SURE)


def _gate_loss(gate: Gate, batch: Batch) -> Tensor:
    weights, hint = gate(batch["features"], batch)
    return composed_error(weights, batch) + hint


def _clipped(offsets: Array, longest: float) -> Array:
    """(N, L, 2) offsets as (N, 2L), each no longer than `longest`."""
    lengths = np.linalg.norm(offsets, axis=2, keepdims=True) + 1e-9
    return (offsets * np.minimum(1, longest / lengths)).reshape(len(offsets), -1)


def _scorer(forests: LocalForests, sample: dict[str, Array]) -> Array:
    """For each landmark, a linear map from its own features to its label."""
    landmarks, trees = forests.nodes.shape[:2]
    size, parts = forests.features // landmarks, []
    for point in range(landmarks):
        columns = sample["features"][:, point] - np.int32(point * size)
        weights, bias = ridge.fit(columns, sample["label"][:, point, None], size, 50.0)
        parts.append(weights[:, 0] + bias / trees)
    return np.rint(np.clip(np.concatenate(parts), -8, 8) * SURE).astype(np.int16)
