"""What the stages of one training share: examples, scenes, devices, logs and progress."""

import dataclasses
import functools
import math
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .. import kinds
from ..nn import ShapeModel
from ..runtime.blueprint import Blueprint
from ..runtime.cascade import Cascade
from ..runtime.frames import as_points, fit_frame
from .augment.bank import Bank
from .augment.dice import seed_from
from .augment.scenes import Director, Scenes
from .cluster import Cluster
from .design import Design
from .device.viewer import TorchViewer
from .examples import Examples
from .fitting import Phase, Task, interruptible, make_trainer
from .holdout import HeldOut
from .journal import Journal
from .pool import Batch, Draw, Pool, draw_many, join
from .settings import ModelSettings, Settings
from .viewer import Viewer

_SAMPLE = 2048
_CHUNK_PIXELS = 1 << 23  # of the scenes that one thread holds at a time


class Session:
    def __init__(
        self,
        settings: Settings,
        design: Design,
        examples: Examples,
        validation: Examples,
        cluster: Cluster,
        journal: Journal,
    ) -> None:
        self.settings, self.design, self.cluster, self.journal = settings, design, cluster, journal
        self.model: Any = design.model
        self.augment, self.examples, self.device = design.augment, examples, cluster.device
        self.initial: Blueprint | None = design.initial
        self.mean = torch.as_tensor(design.mean, dtype=torch.complex64, device=self.device)
        self.tolerance = design.tolerance
        self.use_numba = settings.trainer.scenes == "numba" or (
            settings.trainer.scenes == "auto" and self.device.type == "cpu"
        )
        self.director = self._director(examples.take(cluster.shard(len(examples))))
        self.validation_director = self._director(validation)
        self.held_out = HeldOut(validation, design.mean + design.offset)
        self.teacher = None
        if design.teacher:
            cascade = design.teacher.cascade
            self.teacher = kinds.resolve(cascade.variant, "engine")(cascade)
        pixels = self.director.bank.side**2 * (1 if self.device.type == "cpu" else 1 / 16)
        self._chunk = self.augment.starts * max(2, min(int(_CHUNK_PIXELS / pixels), 2048))

    def _director(self, examples: Examples) -> Director:
        design, folder = self.design, self.journal.folder.path
        bank = Bank(
            examples, design.mean, design.reach, design.tile_zoom, folder, self.cluster.threads
        )
        return Director(bank, design.mean, design.offset, self.augment, self.device, self.use_numba)

    def close(self) -> None:
        self.director.bank.close()
        self.validation_director.bank.close()

    def key(self, name: str) -> tuple[int, ...]:
        return self.settings.seed, zlib.crc32(name.encode())

    def seed(self, name: str) -> None:
        torch.manual_seed(seed_from(*self.key(name)))

    def viewer(self, cascade: Cascade) -> Viewer:
        return Viewer(cascade) if self.use_numba else TorchViewer(cascade, self.device)

    def draw_many(self, draw: Draw, key: tuple[int, ...], count: int) -> Iterator[Batch]:
        threads = self.cluster.threads if self.device.type == "cpu" else 2
        return draw_many(draw, key, count, self._chunk, threads)

    def common_sample(self, draw: Draw, number: int, count: int = _SAMPLE) -> Batch:
        """A sample that is the same in every process."""
        count = min(count, max(256, self.model.steps * self.model.batch // 8))
        sample = join(self.draw_many(draw, (*self.key("sample"), number), count))
        shared: Batch = self.cluster.agree({name: x.cpu() for name, x in sample.items()})
        return {name: values.to(self.device) for name, values in shared.items()}

    def pool(self, name: str, draw: Draw, steps: int, batch: int = 0, reuse: int = 0) -> Pool:
        """Processes split each batch, and each draws its part from its own photos."""
        key, memory = (*self.key(name), self.cluster.rank), self.settings.data.memory_gb * 1e9
        batch = max(2, (batch or self.model.batch) // self.cluster.size)
        source = functools.partial(self.draw_many, draw)
        return Pool(
            source,
            draw(key, 4),
            key,
            steps,
            batch,
            reuse or self.model.reuse,
            memory / self.cluster.size,
        )

    def fit(self, network: nn.Module, phase: Phase, pool: Pool) -> None:
        """Train, going on from the phase's checkpoint if it has one."""
        checkpoint = self.journal.folder.checkpoint(phase.name)
        task = Task(
            network.train(), phase, pool, self.key(phase.name), checkpoint, self.journal.advance
        )
        trainer = make_trainer(
            self.settings.trainer,
            self.journal.loggers,
            max_epochs=math.ceil(phase.steps / pool.steps_per_epoch),
            gradient_clip_val=phase.clip,
        )
        found = self.cluster.agree(checkpoint.exists())
        with interruptible():
            trainer.fit(task, ckpt_path=checkpoint if found else None, weights_only=True)
        network.to(self.device)

    def record(self, name: str, errors: dict[str, float]) -> None:
        self.journal.record(name, errors)

    def initial_stage(self, cascade: Cascade) -> Any:
        """The stage of the model being fine-tuned that comes next, if there is such a model."""
        return self.initial.cascade.regressors[len(cascade.stages)] if self.initial else None

    def validation_scenes(self, cascade: Cascade) -> Iterator[Scenes]:
        return self.held_out.scenes(cascade, self.device)

    def shape_model(self, modes: int) -> ShapeModel:
        """The modes of the training shapes, mirror images included, about the cascade's mean."""
        shapes, mirror = self.examples.shapes, self.examples.dataset.scheme.mirror
        if mirror:
            shapes = np.concatenate([shapes, -shapes[:, list(mirror)].conj()])
        if self.augment.turned and self.examples.dataset.scheme.name == "ibug68":
            drawn = self.director.draw(self.key("shapes"), 4096, 16.0, 1.0).truth
            shapes = np.concatenate([shapes, self.cluster.agree(drawn.cpu().numpy()) / 16.0])
        fitted = ShapeModel.from_shapes(torch.from_numpy(as_points(shapes)), modes)
        axis = fit_frame(torch.view_as_complex(fitted.mean), torch.from_numpy(self.design.mean))[1]
        turned = torch.view_as_real(torch.view_as_complex(fitted.modes.contiguous()) * axis.sgn())
        model = ShapeModel(
            torch.view_as_real(self.mean.cpu()), turned.float(), fitted.deviations.float()
        )
        return model.to(self.device)

    def tolerances(self, scenes: Scenes) -> Tensor:
        """The largest mean error of a good fit, in each scene's pixels."""
        ends = self.examples.dataset.scheme.normalisers.get("inter-ocular")
        if not ends:
            return torch.full_like(scenes.weights[:, 0], self.tolerance * scenes.zoom)
        eyes = (scenes.truth[:, ends[0]].mean(1) - scenes.truth[:, ends[1]].mean(1)).abs()
        return 0.08 * eyes.clamp_min(0.5 * fit_frame(self.mean, scenes.truth)[1].abs()[:, 0])

    def judge_settings(self) -> ModelSettings:
        """The judge is a compact regressor, whatever form the stages take."""
        compact = {"descriptor": "orientations", "truncation": "blocks", "regressor": "forest"}
        if self.model.leaves == "constant":
            compact |= {"depth": 3, "trees": 64}  # type: ignore[dict-item]
        settings: ModelSettings = dataclasses.replace(
            self.model, **compact, leaves="learned", linear=True, anneal=True
        )
        return settings
