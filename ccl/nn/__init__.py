"""The differentiable parts of a composition."""

from nforest.extras import require_extra

require_extra("train", "torch")

from .gram_forest import GramForest, sparsemax  # noqa: E402
from .qp import CompositionQP  # noqa: E402

__all__ = ["CompositionQP", "GramForest", "sparsemax"]
