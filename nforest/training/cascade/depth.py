"""Learn depth from labels that have it, by ridge regression of reduced rank."""

import numpy as np

from ...data.dataset import Dataset
from ...runtime.depth import DepthModel, in_own_frames
from ...runtime.frames import as_points
from ...runtime.records import Array

_RANK = 8  # of what a shape's departure from the usual says of depth. More gains nothing
_NOISE = 0.005  # box sizes by which a fitted point is taken to be off
_MOST = 4000  # shapes


def fit_depth(dataset: Dataset, mean: Array, yaw: float = 0) -> DepthModel | None:
    """None if no whole shape has depth. If the points are fixed on a solid, as those on an outline
    are not, it can also learn from each shape turned by up to `yaw` degrees."""
    deep = [x for x in dataset if x.depth is not None and x.labelled.all()]
    solids = np.array([np.c_[x.points, x.depth] for x in deep[:: len(deep) // _MOST + 1]])
    if not deep or not len(solids := solids[np.isfinite(solids).all((1, 2))]):
        return None
    solids -= solids.mean(1, keepdims=True)
    if mirror := dataset.scheme.mirror:
        solids = np.r_[solids, solids[:, list(mirror)] * (-1, 1, 1)]
    if yaw:
        turns = np.radians(yaw) * np.sin(np.arange(len(solids)))[:, None]
        turned = (solids[..., 0] + 1j * solids[..., 2]) * np.exp(1j * turns)
        solids = np.r_[solids, np.stack([turned.real, solids[..., 1], turned.imag], 2)]
    local, sizes = in_own_frames(mean, solids[..., :2])
    depths, usual = solids[..., 2] / sizes, local.mean(0)
    spread = np.cov(local.T, bias=True)
    weights = np.linalg.solve(
        spread + _NOISE**2 * np.eye(len(usual)), (local - usual).T @ depths / len(local)
    )
    basis = np.linalg.eigh(weights.T @ spread @ weights)[1][:, :-_RANK:-1].T
    modes = weights @ basis.T
    # Every shape in its own frame has the same product with the mean shape: that is the constant.
    one = as_points(mean).ravel() / (abs(mean) ** 2).sum()
    constant = depths.mean(0) - usual @ modes @ basis
    return DepthModel(
        as_points(mean), np.c_[one, modes].astype("f2"), np.r_[[constant], basis].astype("f2")
    )
