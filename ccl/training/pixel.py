"""Train a stage of `ccl_paper`: the domains' descents, then scores, then the composition."""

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
from ..runtime.local_features import LocalForests, Pixels
from ..runtime.pixel import SURE, PixelCascade, PixelStage
from . import ridge
from .domains import Partition
from .gate import Gate, composed_error, finish_composer, gate_data
from .hough import grow
from .pixel_samples import Descent, PixelSampler
from .settings import PixelSettings

_VIEWS = 200  # the most samples that are drawn from one photo, on average
_GROWN_FROM = 60_000  # samples, before the negatives
_SCORING = 0.6  # the trees that score estimates, as a share of a domain's own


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
        self._partition = Partition(source, cascade, model.posed, model.roll)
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

    def _patches(self, draw: Draw, name: str, count: int) -> dict[str, Array]:
        """The same, with a row for each of a sample's shapes."""
        sample = self._gather(draw, name, count)
        return {name: values.reshape(-1, *values.shape[2:]) for name, values in sample.items()}

    def train_stage(self, cascade: Any, spec: StageSettings) -> Any:
        name, model = self.stage_name(cascade), self.settings
        count = min(model.samples, _VIEWS * len(self._seen))
        trees = max(1, round(model.local_trees * spec.width * spec.tree_share))
        sampler = PixelSampler(self.source, cascade, spec, self._partition)
        sampler.among = self._seen
        descents = self._descents(sampler, count, trees, name)
        regressors, step = to_int8(np.array([descent.weights for descent in descents]), axis=1)
        sampler.descents = [
            descent._replace(weights=ridge.padded(whole * unit))
            for descent, whole, unit in zip(descents, regressors, step, strict=True)
        ]
        sampler.forests = descents[0].forests
        sampler.scorer = np.zeros(sampler.forests.features, np.int16)
        if model.domains > 1:
            self._learn_scores(sampler, count // 8, max(1, round(_SCORING * trees)), name)
        sampler.among = self._mixed
        return PixelStage(
            sampler.forests,
            regressors,
            step[:, 0],
            np.array([descent.bias for descent in descents]),
            sampler.scorer,
            self._composer(sampler, spec, name),
            tuple(descent.forests for descent in descents if model.separate),
        )

    def _descents(self, sampler: PixelSampler, count: int, trees: int, name: str) -> list[Descent]:
        """Eq. 4: each domain's regressor is fitted on its own, to the samples that teach it."""
        model, sample = self.settings, self._patches(sampler.for_regressors, name, count)
        taught, shared = sample.pop("domains"), None
        if model.domains > 1 and not model.own_forests:
            shared = self._grow_to_score(sampler, sample, trees, name)

        def descent(domain: int) -> Descent:
            rows = np.flatnonzero((taught == domain).any(1))
            own = {key: values[rows] for key, values in sample.items()}
            forests = shared or self._grow(sampler.pixels, own, trees, f"{name}-{domain}")
            columns = binary_features(forests, own["greys"])
            columns = columns.reshape(len(rows), forests.nodes.shape[0] * trees)
            penalty = model.ridge if model.domains == 1 else model.domain_ridge
            fit = ridge.fit_robustly(
                columns, own["offsets"], forests.features, penalty, sampler.radius
            )
            return Descent(forests, *fit)

        with ThreadPoolExecutor(self.source.hardware.threads) as pool:
            return list(pool.map(descent, range(model.domains)))

    def _learn_scores(self, sampler: PixelSampler, count: int, trees: int, name: str) -> None:
        """Without visibility, a score is what plain LBF encodes: the way to a landmark, along x."""
        sample = self._patches(sampler.for_scorer, f"{name}-scorer", count)
        if self.settings.separate:
            sampler.forests = self._grow_to_score(sampler, sample, trees, name)
        along = (np.clip(sample["offsets"][..., 0] / sampler.radius, -1, 1) + 1) / 2
        labels = sample["visible"].astype(np.float32) if self.settings.visibility else along
        sampler.scorer = _scorer(sampler.forests, sample["greys"], labels)

    def _grow_to_score(
        self, sampler: PixelSampler, sample: dict[str, Array], trees: int, name: str
    ) -> LocalForests:
        """Forests that also learn from patches which miss their landmarks."""
        patches = {key: values[:_GROWN_FROM] for key, values in sample.items()}
        negatives = round(self.settings.negatives * len(patches["greys"]))
        if self.settings.visibility and negatives:
            missed = self._patches(sampler.negatives, f"{name}-negatives", negatives)
            patches = {key: np.concatenate([own, missed[key]]) for key, own in patches.items()}
        return self._grow(sampler.scored_pixels, patches, trees, name)

    def _grow(
        self, pixels: Pixels, patches: dict[str, Array], trees: int, name: str
    ) -> LocalForests:
        """Without visibility it is plain LBF, which learns from the positives alone."""
        model, landmarks = self.settings, patches["greys"].shape[1]
        nodes = np.zeros((landmarks, trees, 2**model.local_depth - 1, 3), np.int16)
        for point in range(landmarks):
            positive = patches["visible"][:_GROWN_FROM, point]
            rows = np.flatnonzero(positive | (model.visibility or not positive.any()))
            data = (patches[key][rows, point] for key in ("greys", "offsets", "visible"))
            grow(*data, model.tries, seed_from(*self.source.key(name), point), nodes[point])
        return LocalForests(pixels, nodes)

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


def _scorer(forests: LocalForests, greys: Array, labels: Array) -> Array:
    """For each landmark, a linear map from its own features to its label."""
    landmarks, trees = forests.nodes.shape[:2]
    features, size, parts = binary_features(forests, greys), forests.features // landmarks, []
    for point in range(landmarks):
        columns = features[:, point] - np.int32(point * size)
        weights, bias = ridge.fit(columns, labels[:, point, None], size, 50.0)
        parts.append(weights[:, 0] + bias / trees)
    return np.rint(np.clip(np.concatenate(parts), -8, 8) * SURE).astype(np.int16)
