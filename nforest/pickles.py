"""Where the classes that a release's pickles name are today, so that `pickle.load` opens them."""

import importlib.machinery
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, cast

# By the module that a release had: its classes, each as NAME or as OLD=NEW, by today's module.
MOVED: dict[str, dict[str, str]] = {
    "nforest.kernels": {},
    "nforest.kernels.engine": {"native": "gnf_engine=engine_for"},
    "nforest.kernels.finder": {"native": "CompiledFinder=finder_for"},
    "ccl.kernels": {},
    "ccl.kernels.joined": {"native": "JoinedEngine=engine_for"},
    "ccl.kernels.pixel": {"native": "PixelEngine=engine_for"},
    "nforest.nn.truncation": {"nn.projection": "TruncatedGradient"},
    "nforest.runtime.blueprint": {"runtime.spec": "Blueprint=ModelSpec Calibration"},
    "nforest.runtime.cascade": {"runtime.cascade.cascade": "Cascade GnfCascade"},
    "nforest.runtime.columns": {"runtime.tabular.columns": "Column Schema"},
    "nforest.runtime.convolutions": {"runtime.cascade.convolutions": "Convolutions"},
    "nforest.runtime.encoding": {"runtime.tabular.network": "Encoding"},
    "nforest.runtime.finder": {"runtime.finder.frozen": "Evidence FrozenFinder"},
    "nforest.runtime.finding": {"runtime.finder.finder": "Finder"},
    "nforest.runtime.framing": {"runtime.spec": "Framing"},
    "nforest.runtime.network": {
        "runtime.tabular.network": "FrozenNetwork EncodedForest=FrozenNetwork"
    },
    "nforest.runtime.orientations": {"runtime.cascade.orientations": "Orientations"},
    "nforest.runtime.refiner": {"runtime.cascade.refiner": "FrozenRefiner Pass"},
    "nforest.runtime.sparse_forest": {"runtime.tabular.sparse_forest": "SparseForest"},
    "nforest.runtime.specimens": {"runtime.finder.specimens": "Specimens"},
    "nforest.runtime.stage": {"runtime.cascade.stage": "Encoder Stage"},
    "nforest.runtime.table": {"runtime.tabular.estimator": "FrozenEstimator"},
    "nforest.smoothing": {"tracking.smoothing": "Smoother"},
    "nforest.tracking": {"tracking.tracks": "_Track=Track"},
    "nforest.tracking.apart": {"tracking.independent": "TracksApart=IndependentTracks"},
    "nforest.tracking.bodies": {"tracking.detections": "Build=BodyAxis"},
    "nforest.tracking.results": {"tracking.tracker": "Tracked"},
    "nforest.tracking.sightings": {"tracking.detections": "Sighter=Detector"},
    "nforest.tracking.together": {"tracking.identities": "TracksTogether=IdentityTracks"},
}


def _moved_from(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`."""

    def look_up(name: str) -> Any:
        for home, classes in MOVED[module].items():
            for names in (each.split("=") for each in classes.split()):
                if names[0] == name:
                    return pkgutil.resolve_name(f"nforest.{home}:{names[-1]}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return look_up


class _OldModules:
    """Python asks this last, and it stands in for the modules that are gone."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name not in MOVED:
            return None
        return importlib.machinery.ModuleSpec(name, cast(Any, self), is_package=True)

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        answer_for(module.__name__)


def answer_for(name: str) -> None:
    """Have a module that is imported give the classes that have left it."""
    vars(sys.modules[name])["__getattr__"] = _moved_from(name)


def install() -> None:
    sys.meta_path.append(_OldModules())
    answer_for("nforest.runtime.cascade")
    answer_for("nforest.runtime.finder")
