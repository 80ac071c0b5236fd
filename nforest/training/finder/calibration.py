"""Make a finder's scores probabilities that hold on its validation photos, and measure it there."""

import dataclasses

import numpy as np
import torch

from ...kernels.finder import CompiledFinder
from ...runtime.finder import Evidence, FrozenFinder
from ...runtime.records import Array
from ...runtime.specimens import Specimens
from ..cascade.calibration import platt
from .photos import Photo, Photos


def calibrated(frozen: FrozenFinder, validation: Photos, shrunk: float) -> FrozenFinder:
    """`shrunk` is the size of specimens in these photos over their size in the labels."""
    finder = CompiledFinder(dataclasses.replace(frozen, smallest=frozen.smallest * shrunk))
    judged = [_judged(finder.find(p.grey, min_score=0.002), p) for p in validation.photos]
    logits, right = map(np.concatenate, zip(*judged, strict=True))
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


def _judged(found: Specimens, photo: Photo) -> tuple[Array, Array]:
    """The logits of those that are not ignored, and whether each is the first on a specimen."""
    true, right = photo.specimens, np.zeros(len(found), bool)
    on = true.hold(found.centres, 0.35) & (abs(np.log2(abs(found.axes / true.axes[:, None]))) < 0.7)
    for row in on[on.any(1)]:
        right[row.argmax()] = True
    counted = right | ~photo.ignored.hold(found.centres).any(0)
    return found.logits[counted], right[counted]
