"""Export a frozen forest, network or estimator as a module or as C, and check what was written."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from ..loading import load_estimator, load_forest
from ..native.packing import forest_bin
from ..runtime import archive
from ..runtime.records import Array, require
from ..runtime.tabular import estimator, network
from ..runtime.tabular.estimator import FrozenEstimator
from ..runtime.tabular.network import FrozenNetwork
from .c_folder import ENGINE
from .checks import import_folder
from .examples import NEEDS
from .module import write_module

KINDS = (network.KIND, estimator.KIND)
SOURCES = Path(__file__).with_name("forest_c")
_SHARED = "numbers.h frames.h heap.h archive.h simd/*.h tabular/*.h"
_ROWS = 9
Rows = list[list[float | str | None]]


def export_forest(source: Path, folder: Path, format: str) -> list[str]:
    """Gives the lines that report the check."""
    require(format in ("module", "c"), "a forest or an estimator exports with format=module or c")
    load = load_forest if archive.kind_of(source) == network.KIND else load_estimator
    frozen = load(source, "numpy")
    rows = _rows(frozen)
    found: Array | None
    if format == "module":
        write_module(frozen, folder)
        found = _outputs(import_folder(folder).model, rows)
    else:
        write_c(frozen, folder)
        if (found := _outputs_in_c(folder, rows)) is None:
            return [f"the export was not run, as there is {NEEDS['c']}"]
    expected = _outputs(frozen, rows)
    gap = np.median(np.abs(found - expected).max(1))  # rounding may send one row another way
    require(
        gap <= 1e-3 * np.abs(expected).max(), f"the export's outputs are {gap:g} off: not written"
    )
    return [f"the export's outputs are {gap:.2g} from the forest's, on made-up rows"]


def write_c(frozen: FrozenNetwork | FrozenEstimator, folder: Path) -> None:
    shutil.copytree(SOURCES, folder, copy_function=shutil.copyfile)
    for file in (file for pattern in _SHARED.split() for file in ENGINE.glob(pattern)):
        (copy := folder / "src" / file.relative_to(ENGINE)).parent.mkdir(
            parents=True, exist_ok=True
        )
        shutil.copyfile(file, copy)
    shutil.copyfile(ENGINE / "nforest.h", folder / "nforest.h")
    header = folder / "src/tabular/nforest_tabular.h"
    (folder / header.name).write_bytes(header.read_bytes().replace(b"../nforest.h", b"nforest.h"))
    header.write_text(f'#include "../../{header.name}"\n')
    (folder / "model.bin").write_bytes(forest_bin(frozen))


def _rows(frozen: FrozenNetwork | FrozenEstimator) -> Rows:
    """An estimator's have the values and levels of its own columns. Times are left as gaps."""
    random = np.random.default_rng(0)
    if isinstance(frozen, FrozenNetwork):
        return list(random.normal(size=(_ROWS, frozen.in_features)).round(3).tolist())
    knots = dict(zip(frozen.encoding.columns[::-1], frozen.encoding.curves[::-1], strict=True))
    choices: Rows = []
    for index, column in enumerate(frozen.schema.columns):
        numbers = knots[index][0].tolist() if column.kind == "number" and index in knots else []
        levels = [x for x in column.levels if column.kind == "category" and x.isascii()]
        choices.append([*numbers, *(x for x in levels if x.isprintable() and len(x) < 99), None])
    return [[cells[random.integers(len(cells))] for cells in choices] for _ in range(_ROWS)]


def _outputs(frozen: Any, rows: Rows) -> Array:
    if not hasattr(frozen, "schema"):  # a module has classes of its own
        return frozen(np.array(rows))
    named = [dict(zip(frozen.feature_names, row, strict=True)) for row in rows]
    predict = frozen.predict_proba if frozen.labels else frozen.predict
    return predict(named if frozen.schema.named else rows).reshape(len(rows), -1)


def _outputs_in_c(folder: Path, rows: Rows) -> Array | None:
    """Of the example, which is built elsewhere. None if there is no compiler that can build it."""
    with tempfile.TemporaryDirectory() as scratch:
        program, sources = Path(scratch, "example"), map(str, folder.absolute().glob("*.c"))
        build = ["cc", "-std=c99", "-ffp-contract=off", "-o", str(program), *sources, "-lm"]
        if not shutil.which("cc") or subprocess.run(build, capture_output=True).returncode:
            return None
        outputs = []
        for row in rows:
            cells = ("" if cell is None else str(cell) for cell in row)
            done = subprocess.run([program, folder / "model.bin", *cells], capture_output=True)
            problem = done.stderr.decode(errors="replace").strip()
            require(not done.returncode, f"the export does not run, and was not written: {problem}")
            outputs.append(done.stdout.split())
    return np.array(outputs, float)
