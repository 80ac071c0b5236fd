"""Fit a heat-map network to labels, and calibrate it on the frames that were held out."""

import contextlib
import dataclasses
import math
from pathlib import Path
from typing import cast

import numpy as np
import torch

from ...data.dataset import Dataset
from ...loading import from_spec
from ...runtime.finder.finder import logit
from ...runtime.frames import as_complex
from ...runtime.heatmaps.heatmaps import HeatMaps
from ...runtime.heatmaps.network import CELL, MapNetwork
from ...runtime.records import Array
from ...runtime.result import Landmarks
from ...runtime.spec import Calibration, ModelSpec
from ..augment.random import named_key, seed_from
from ..cascade.depth import fit_depth
from ..config.settings import HeatMapSettings, Settings
from ..labels.shapes import LabelledShapes
from ..lightning.convnets import MuonModule
from ..lightning.module import StageDataModule
from ..lightning.trainer import StageTrainer
from ..networks.losses import platt
from ..samples.buffer import SampleBuffer, join
from .crops import MapCrops
from .network import Network, maps_loss, steps_for
from .views import View, lengths, unfitted_maps

NAME = "heatmaps"
_NEAR, _GOOD = 0.05, 0.1  # of the animal's length: a point is near, and a fit's mean error good
_EPOCH = 200  # steps from one checkpoint to the next
_SMALL = 16_000  # pixels: a smaller crop gets no more steps for that
_TYPICAL = 96  # crops to freeze with, and to validate on
_MOST_HELD = 300  # frames to calibrate on
_TUNING = 0.4  # of the learning rate and the steps, for a model that is fine-tuned
_TRUSTED = 8.0  # points: how firmly calibration keeps to what the network says by itself


class HeatMapMethod:
    """`parts` are the labels to learn from, and those to calibrate on. Photos wait in a file in the
    folder `scratch`."""

    settings_type, fine_tunes = HeatMapSettings, True

    def __init__(
        self,
        settings: Settings,
        parts: tuple[Dataset, Dataset],
        view: View,
        whole_photo: bool,
        initial: ModelSpec | None,
        scratch: Path,
    ) -> None:
        self.settings, (self.learnt, self.held), self._scratch = settings, parts, scratch
        self.view, self.whole_photo = view, whole_photo
        self._initial = cast(HeatMaps, initial.cascade) if initial else None
        self._depth = initial.depth if initial else None

    @classmethod
    def check(cls, settings: Settings, examples: int) -> None:
        """Any number of examples will do."""

    def train(self, trainer: StageTrainer) -> ModelSpec:
        settings, view = self.settings, self.view
        mean, offset = _mean_in_box(view, self.learnt)
        if self._initial and view.turns:  # its network keeps seeing the animal the same way round
            mean = mean * np.exp(1j * np.angle(np.vdot(mean, self._initial.mean)))
        length = settings.model.length
        if self._initial:  # and at the same size
            length = float(lengths(self._initial.mean[None])[0] * self._initial.zoom)
        maps = unfitted_maps(view, self.learnt, mean, length, self.whole_photo)
        trainer.log.say("crops of {} by {} pixels".format(*maps.sides))
        recorded = {
            name: dataclasses.asdict(getattr(settings, name)) for name in ("model", "augment")
        }
        if self._initial:
            recorded["model"] |= {"length": round(length), "width": None}
        spec = ModelSpec(
            dataclasses.replace(maps, stages=(self._fitted(maps, trainer),)),
            self.learnt.scheme,
            Calibration(1.0, 0.0, np.ones(len(mean), np.float32), visibility=True),
            np.array([offset.real, offset.imag]),
            whole_photo=self.whole_photo,
            retry_below=0.5 * view.turns,
            any_pose=view.turns,
            depth=fit_depth(self.learnt, maps.mean) or self._depth,
            info={
                "settings": recorded | {"seed": settings.seed, "fine_tuned": bool(self._initial)},
                "training_samples": len(self.learnt),
                "good_fit": f"{100 * _GOOD:.0f} % of the animal's length",
                "near": f"{100 * _NEAR:.0f} % of the animal's length",
                "stages": {},
            },
        )
        return _calibrated(
            spec, self.held, float(np.nanmedian(lengths(as_complex(self.learnt.points))))
        )

    def _fitted(self, maps: HeatMaps, trainer: StageTrainer) -> MapNetwork:
        settings, model, hardware = self.settings, self.settings.model, trainer.hardware
        key, area = named_key(settings.seed, NAME), math.prod(maps.sides)
        with contextlib.ExitStack() as stack:
            crops, unseen = (
                stack.enter_context(
                    contextlib.closing(MapCrops(part, maps, settings.augment, self._scratch))
                )
                for part in (self.learnt, self.held)
            )
            typical, validation = (join(each.draw(key, _TYPICAL)) for each in (crops, unseen))
            torch.manual_seed(seed_from(*key))
            if self._initial:
                network, share = Network.thawed(self._initial.stages[0], typical["greys"]), _TUNING
            else:
                network, share = Network(steps_for(model.width), len(maps.mean), area // CELL**2), 1
            pixels = share * model.pixels
            steps = model.steps or max(1, round(pixels / max(area, _SMALL) / model.batch))
            memory = min(_EPOCH * model.batch * area, settings.data.memory_gb * 1e9)
            buffer = SampleBuffer(
                crops.draw, typical, (*key, hardware.rank), steps, model.batch, 1, memory
            )
            buffer.draws_ahead = hardware.device.type != "cpu"
            module = MuonModule(network, maps_loss, [{"lr": share * model.learning_rate}], NAME)
            trainer.log.progress.begin(steps, 0)
            trainer.log.progress.announce("heat maps", 0)
            trainer.fit(module, StageDataModule(buffer, validation), steps)
        frozen: MapNetwork = hardware.broadcast(network.freeze(typical["greys"]))
        return frozen


def _mean_in_box(view: View, dataset: Dataset) -> tuple[Array, complex]:
    """The mean shape in box sizes, and the way to it from a box's centre."""
    if view.turns:
        return LabelledShapes.of(dataset).mean_shape()
    sizes = np.sqrt((dataset.boxes[:, 2:] - dataset.boxes[:, :2]).prod(1))
    return view.mean * float(np.nanmedian(lengths(as_complex(dataset.points)) / sizes)), 0j


def _calibrated(spec: ModelSpec, held: Dataset, length: float) -> ModelSpec:
    """A likelihood becomes the chance that a point shows and is near, on held-out frames."""
    held = held.take(np.arange(0, len(held), -(-len(held) // _MOST_HELD)))
    model, truth = from_spec(spec), held.points
    found = Landmarks.join([model.predict(sample.read_image(), sample.box) for sample in held])
    assert found.visibility is not None and found.likelihood is not None
    maps, errors = cast(HeatMaps, spec.cascade), np.linalg.norm(found.points - truth, axis=2)
    own = np.fmax(lengths(as_complex(truth)), length / 2)[:, None]
    shares = errors / (length if maps.size else own)
    shows = np.where(np.isfinite(errors), np.nan_to_num(held.visible, nan=1), held.visible)
    told = np.isfinite(shows) & (found.likelihood > 0)
    visible = _line(found.visibility[told], shows[told])
    likely = _line(found.likelihood[told], ((shares < _NEAR) & (shows == 1))[told])
    good = _line(found.confidence, np.nanmean(np.minimum(shares, 0.3), 1) < _GOOD)
    gain = (
        np.nanmean(np.minimum(errors / found.error, 10), where=shows == 1)
        if (shows == 1).any()
        else 1
    )
    maps = dataclasses.replace(maps, lines=np.array([visible, likely], np.float32))
    calibration = Calibration(*good, np.full(truth.shape[1], max(gain, 0.1), np.float32), True)
    return dataclasses.replace(spec, cascade=maps, calibration=calibration)


def _line(chances: Array, truth: Array) -> tuple[float, float]:
    logits = torch.tensor([logit(chance) for chance in chances.clip(1e-5, 1 - 1e-5).tolist()])
    return platt(logits, torch.tensor(truth, dtype=torch.float64), _TRUSTED)
