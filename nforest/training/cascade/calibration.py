"""Turn a judge's verdicts into probabilities and distances that hold on unseen photos."""

import numpy as np
import torch
from torch import Tensor

from ...runtime.blueprint import Calibration
from ..samples.buffer import Batch, join


def calibrate(plain: Batch, altered: Batch, hidden: bool) -> Calibration:
    """Fit to the `verdicts` on validation photos: as they are, and `altered` so that some fits
    fail. `hidden` says whether the labels had hidden points."""
    mixed = join([plain, altered])
    slope, intercept = platt(mixed["verdicts"][:, 0], mixed["good"])
    expected = plain["verdicts"][:, 1 : 1 + plain["errors"].shape[1]].exp() * plain["labelled"]
    found = plain["errors"] * plain["labelled"]
    overall, prior = found.sum() / expected.sum(), 30 * expected.mean()
    gains = (found.sum(0) + prior * overall) / (expected.sum(0) + prior)
    return Calibration(slope, intercept, gains.cpu().numpy().astype(np.float32), hidden)


def platt(logits: Tensor, good: Tensor) -> tuple[float, float]:
    """The slope and intercept of a logistic fit, pulled gently towards 1 and 0."""
    design = torch.stack([logits, torch.ones_like(logits)], dim=1).double()
    start = design.new_tensor([1.0, 0.0])
    line = start.clone()
    for _ in range(100):
        chance = (design @ line).sigmoid()
        gradient = design.T @ (chance - good) + (line - start)
        curvature = design.T * (chance * (1 - chance)) @ design + torch.eye(2).to(design)
        line -= torch.linalg.solve(curvature, gradient).clamp(-0.2, 0.2)
    return max(float(line[0]), 0.05), float(line[1])
