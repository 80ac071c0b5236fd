"""The numba engine of a finder."""

from ..runtime.finder import FrozenFinder
from ..runtime.finding import FinderEngine
from .convnet import CompiledConvNet
from .resampling import resample


def finder_engine(frozen: FrozenFinder) -> FinderEngine:
    return FinderEngine(resample, CompiledConvNet(frozen.scanner), CompiledConvNet(frozen.verifier))
