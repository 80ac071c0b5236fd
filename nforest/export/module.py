"""A folder that imports and predicts with numpy alone: the runtime's source, and a model."""

import sys
from pathlib import Path

from .. import runtime
from ..runtime.finder.finder import Finder
from ..runtime.model import Model
from ..runtime.tabular.estimator import FrozenEstimator
from ..runtime.tabular.network import FrozenNetwork

MARK = "Exported by nforest"
_LANDMARKS = '''"""{mark}. Needs only numpy: use `find(image)` or `predict(image, boxes)`.
{terms}"""

from pathlib import Path

from .runtime import archive
from .runtime.spec import ModelSpec
from .runtime.model import Model
from .{home} import {cascade}  # noqa: F401  (importing it registers the kind)

_FILE = Path(__file__).with_name("model.npz")
model = Model(archive.read(_FILE, lambda kind: ModelSpec), _FILE)
find, predict, predict_batch = model.find, model.predict, model.predict_batch
'''
_FINDER = '''"""{mark}. Needs only numpy: `find(image).boxes` is (N, 4).
{terms}"""

from pathlib import Path

from .runtime import archive
from .runtime.finder.frozen import FrozenFinder
from .runtime.finder.finder import Finder

finder = Finder(archive.read(Path(__file__).with_name("model.npz"), lambda kind: FrozenFinder))
find = finder.find
'''
_FOREST = '''"""{mark}. Needs only numpy: `predict(array)` runs the forest."""

from pathlib import Path

from .runtime.tabular.network import load_forest

model = load_forest(Path(__file__).with_name("model.npz"))
predict, apply = model.__call__, model.apply
'''
_ESTIMATOR = '''"""{mark}. Needs only numpy: use `predict(table)` or `predict_proba(table)`."""

from pathlib import Path

from .runtime.tabular.estimator import load_estimator

model = load_estimator(Path(__file__).with_name("model.npz"))
predict, predict_proba, apply = model.predict, model.predict_proba, model.apply
'''


def write_module(model: Model | Finder | FrozenNetwork | FrozenEstimator, folder: Path) -> None:
    _copy(Path(runtime.__file__).parent, folder / "runtime")
    model.save(folder / "model.npz")
    if isinstance(model, FrozenNetwork | FrozenEstimator):
        source = _FOREST if isinstance(model, FrozenNetwork) else _ESTIMATOR
        (folder / "__init__.py").write_text(source.format(mark=MARK))
        return
    terms = ""
    if text := model.spec.terms if isinstance(model, Model) else model.info.get("terms"):
        (folder / "TERMS.txt").write_text(f"{text}\n", encoding="utf-8")
        terms = "\nThe model has terms of its own: see TERMS.txt.\n"
    if isinstance(model, Finder):
        (folder / "__init__.py").write_text(_FINDER.format(mark=MARK, terms=terms))
        return
    cascade = type(model.spec.cascade)
    package, _, name = cascade.__module__.split(".", 2)
    home = "runtime" if package == "nforest" else f"{package}_runtime"
    _copy(Path(sys.modules[f"{package}.runtime"].__file__ or "").parent, folder / home)
    fields = {"mark": MARK, "terms": terms, "home": f"{home}.{name}", "cascade": cascade.__name__}
    (folder / "__init__.py").write_text(_LANDMARKS.format(**fields))


def _copy(source: Path, target: Path) -> None:
    for file in source.rglob("*.py"):
        name = file.relative_to(source)
        runtime = f"from {'.' * (len(name.parts) + 1)}runtime"
        text = file.read_text(encoding="utf-8").replace("from nforest.runtime", runtime)
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text(text, encoding="utf-8")
