"""Differentiable forests, sparse projections and shape models, as plain PyTorch modules."""

from ..extras import require_extra

require_extra("train", "torch")

from .forest import NeuralForest, depth_bound  # noqa: E402
from .freezing import freeze  # noqa: E402
from .projection import CompactProjection, SparseProjection, TruncatedGradient  # noqa: E402
from .shape_model import ShapeModel, procrustes  # noqa: E402

__all__ = [
    "CompactProjection",
    "NeuralForest",
    "ShapeModel",
    "SparseProjection",
    "TruncatedGradient",
    "depth_bound",
    "freeze",
    "procrustes",
]
