"""Train a finder: the scanner, then the verifier on its mistakes, then again on the worst."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import torch

from ...data import splits
from ...native import finder_for
from ...runtime.convnet import ConvNet
from ...runtime.finder.frozen import CROP, PIXELS, SPAN, Evidence, FrozenFinder
from ...runtime.finder.specimens import Specimens
from ...runtime.records import Array
from ..augment.random import named_key, seed_from
from ..config.settings import Settings
from ..labels.survey import faces_every_way
from ..lightning.convnets import MuonModule, Samples, fit
from ..lightning.trainer import StageTrainer
from ..networks.losses import platt
from . import mistakes, networks
from .clutter import clutter
from .crops import Crops
from .labels import FinderLabels
from .mosaics import Mosaics
from .photos import Photo, Photos

_FIRST_ROUND = 0.25  # of the verifier's steps come before its mistakes are weighed
_SCANS = 4  # the most for each step of a round. They leave about as many mistakes as it draws
# Of SPAN, the least size that a scanner learns. A `smallest` from the labels has a margin already.
_LEAST, _LEAST_IF_TOLD = 0.87, 0.7
_BESIDE_MAPS = 900  # steps
_SCANNER_WEIGHT = 0.3  # of its logit in a score, beside the verifier's


class _Round(NamedTuple):
    """One run of Lightning's trainer, on one network."""

    name: str
    steps: int
    rate: float  # times the settings'
    decay: bool = True


class FinderTraining:
    """Of labels that are loaded. `steps` are the verifier's, unless the settings name a number.

    The networks of an `initial` finder are trained further, at the widths that they have.
    """

    def __init__(
        self,
        labels: FinderLabels,
        settings: Settings,
        trainer: StageTrainer,
        steps: int,
        initial: FrozenFinder | None = None,
    ) -> None:
        self.labels, self.trainer, self.initial = labels, trainer, initial
        self.settings, self.seed = settings.finder, settings.seed
        if initial:
            widths = {
                f"{name}_width": getattr(initial, name).layers[-1].weights.shape[3]
                for name in ("scanner", "verifier")
            }
            self.settings = dataclasses.replace(self.settings, **widths)
        batch = 3 * settings.model.batch // 8
        if (
            settings.model.kind == "heatmaps"
        ):  # whose steps are another measure, and need less of it
            steps, batch = min(settings.model.steps or _BESIDE_MAPS, _BESIDE_MAPS), 64
        self.steps, self.batch = self.settings.steps or steps, self.settings.batch or max(6, batch)
        self.symmetric = labels.symmetric and self.settings.mirror
        self.photos, self.validation = self._split(labels.held, settings.data.validation)

    def _random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(named_key(self.seed, f"finder {purpose}"))

    def _split(self, photos: list[Photo], share: float | None) -> tuple[Photos, Photos]:
        """Drawn clutter joins the training photos. Those with no specimen all train too."""
        full = [photo for photo in photos if len(photo.specimens)]
        share = share or float(np.clip(150 / len(full), 0.02, 0.1))
        held = splits.hold_out(np.arange(len(full)), share, self.seed)
        validation = [photo for photo, out in zip(full, held, strict=True) if out]
        if held_out := self.labels.held_out:
            pairs = zip(self.labels.photos, photos, strict=True)
            validation = [photo for path, photo in pairs if path in held_out]
        real, random = Photos([p for p in photos if p not in validation]), self._random("clutter")
        drawn = [clutter(real, random) for _ in range(min(len(photos) // 4 + 4, self.steps // 8))]
        return Photos(real.photos + drawn), Photos(validation)

    def run(self) -> FrozenFinder:
        effort, rounds = self.settings.scanner_effort, self._rounds()
        scanning = max(2, round(self.steps * effort)) if effort else 0
        progress = self.trainer.log.progress
        progress.close()
        progress.begin(scanning + sum(one.steps for one in rounds), 0)
        torch.manual_seed(seed_from(*named_key(self.seed, "finder")))
        scanner = networks.scanner(self.settings.scanner_width)
        verifier = networks.verifier(self.settings.verifier_width)
        progress.announce("finder: scanner", 0)
        frozen = self._unverified(self._fit_scanner(scanner, scanning), verifier)
        progress.announce("finder: verifier", done := scanning)
        found, held = (self._mistakes(frozen, photos) for photos in (self.photos, self.validation))
        if self.initial:
            frozen = dataclasses.replace(frozen, verifier=self.initial.verifier)
            self._thaw(verifier, frozen.verifier, self._crops(self.photos, found))
        for number, one in enumerate(rounds):
            progress.announce("finder: verifier", done)
            if number > 1:
                found = self._mistakes(frozen, self.photos, one.name)
            if number or self.initial:
                unlabelled = self.settings.unlabelled
                found = mistakes.weighted(found, finder_for(frozen), self.photos, unlabelled)
            crops = self._crops(self.photos, found), self._crops(self.validation, held)
            frozen = dataclasses.replace(frozen, verifier=self._fit(verifier, crops, one))
            done += one.steps
        shrunk = self.photos.size / float(np.median(abs(self.labels.specimens.axes)))
        return calibrated(frozen, self.validation, shrunk)

    def _rounds(self) -> list[_Round]:
        """The verifier's. Over those on its worst mistakes, the rate falls in steps."""
        longest = self.settings.round_steps or self.steps + 2
        first = max(2, min(round(self.steps * _FIRST_ROUND), longest))
        rest = max(2, self.steps - first)
        count, rounds = math.ceil(rest / longest), [_Round("verifier", first, 0.6)]
        for index in range(count):
            name, steps = "verifier-hard" + f"-{index + 1}" * (index > 0), (rest + index) // count
            rounds.append(_Round(name, steps, 0.5 * (1 - index / count), index + 1 == count))
        return rounds

    def _crops(self, photos: Photos, found: mistakes.Mistakes) -> Crops:
        return Crops(photos, found, self.symmetric, self.settings.obscured)

    def _thaw(self, network: networks.Network, frozen: ConvNet, samples: Samples) -> None:
        random = self._random("thaw")
        greys = samples.vary(samples.draw(random, 256), random)["greys"]
        networks.thaw(network, frozen, torch.from_numpy(greys))

    def _fit(
        self, network: networks.Network, samples: tuple[Samples, Samples], one: _Round
    ) -> ConvNet:
        scans = one.name == "scanner"
        loss = networks.scanner_loss if scans else networks.verifier_loss
        groups = [{"lr": one.rate * self.settings.learning_rate}]
        module = MuonModule(network, loss, groups, f"finder-{one.name}", one.decay)
        batch = max(2, self.batch // 6) if scans else self.batch
        typical = fit(module, samples, one.steps, batch, self.trainer, self.seed)
        frozen: ConvNet = self.trainer.hardware.broadcast(network.freeze(typical))
        return frozen

    def _fit_scanner(self, network: networks.Network, steps: int) -> ConvNet:
        if self.initial and not steps:
            return self.initial.scanner
        roll, obscured = math.radians(self.settings.roll), self.settings.obscured
        least = SPAN * (_LEAST_IF_TOLD if self.settings.smallest else _LEAST)
        training, validation = (
            Mosaics(photos, roll, self.symmetric, least, obscured)
            for photos in (self.photos, self.validation)
        )
        if self.initial:
            self._thaw(network, self.initial.scanner, training)
        return self._fit(network, (training, validation), _Round("scanner", steps, 1))

    def _unverified(self, scanner: ConvNet, verifier: networks.Network) -> FrozenFinder:
        """The finder, with all that the labels say of it, and a verifier that has yet to learn."""
        specimens, settings = self.labels.specimens, self.settings
        any_heading = settings.any_heading
        if any_heading is None:
            any_heading = self.labels.any_heading or faces_every_way(specimens.axes)
        frozen = FrozenFinder(
            scanner,
            verifier.freeze(torch.zeros(1, CROP, CROP)),
            aspect=float(np.median(specimens.aspects).clip(0.01, 100)),
            smallest=settings.smallest or 0.7 * float(np.quantile(specimens.sides.real, 0.02)),
            any_heading=any_heading,
            symmetric=self.symmetric,
            propose_above=-3.0,
            evidence=Evidence(scanner=_SCANNER_WEIGHT),
            info={
                "settings": dataclasses.asdict(settings) | {"steps": self.steps, "seed": self.seed}
            },
        )
        needed = math.ceil(self.labels.largest / frozen.step(frozen.smallest) ** 2)
        return dataclasses.replace(frozen, pixels=max(PIXELS, needed))

    def _mistakes(
        self, frozen: FrozenFinder, photos: Photos, purpose: str = "scans"
    ) -> mistakes.Mistakes:
        """Few photos are scanned more often, if there are steps enough to learn from that."""
        scans = int(np.clip(self.steps * self.batch / 50 / len(self.photos.photos), 1, 12))
        scans = self.settings.scans or scans
        most = self.settings.round_steps and _SCANS * self.settings.round_steps
        return mistakes.collect(finder_for(frozen), photos, scans, most, self._random(purpose))


def calibrated(frozen: FrozenFinder, validation: Photos, shrunk: float) -> FrozenFinder:
    """`shrunk` is the size of specimens in these photos over their size in the labels."""
    finder = finder_for(dataclasses.replace(frozen, smallest=frozen.smallest * shrunk))
    matched = [_matched(finder.find(p.grey, min_score=0.002), p) for p in validation.photos]
    logits, right = map(np.concatenate, zip(*matched, strict=True))
    slope, bias = platt(torch.from_numpy(logits), torch.from_numpy(right).double())
    given, old = slope * logits + bias >= 0, frozen.evidence
    figures = {
        "photos": len(validation.photos),
        "recall": round(100 * float((given & right).sum()) / len(validation.owners), 2),
        "false_per_photo": round(float((given & ~right).sum()) / len(validation.photos), 3),
    }
    evidence = Evidence(slope * old.scanner, slope * old.verifier, old.landmarks, bias)
    return dataclasses.replace(
        frozen, evidence=evidence, info=frozen.info | {"validation": figures}
    )


def _matched(found: Specimens, photo: Photo) -> tuple[Array, Array]:
    """The logits of those that are not ignored, and whether each is the first on a specimen."""
    true, right = photo.specimens, np.zeros(len(found), bool)
    on = true.hold(found.centres, 0.35) & (abs(np.log2(abs(found.axes / true.axes[:, None]))) < 0.7)
    for row in on[on.any(1)]:
        right[row.argmax()] = True
    counted = right | ~photo.ignored.hold(found.centres).any(0)
    return found.logits[counted], right[counted]
