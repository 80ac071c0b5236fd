"""Imports point down the layers, and predicting needs no torch."""

import ast
import graphlib
from importlib.util import resolve_name

import pytest
from helpers import KINDS, RELEASED, ROOT, python

import nforest.training

LAYERS = [
    {"runtime"},
    {"native", "kinds", "extras", "settings", "shipped", "pickles"},
    {"loading", "data"},
    {"detection", "drawing", "faces", "suggesting", "tracking", "tree_drawing"},
    {"evaluation", "nn", "teaching"},
    {"training", "sklearn"},
    {"api"},
    {"export", "compat", "pyinstaller"},
    {"cli", "__init__", "__main__", "__version__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
SOURCES = [
    p.relative_to(ROOT) for package in ("nforest", "ccl") for p in (ROOT / package).rglob("*.py")
]


def imports(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name(
                "." * node.level + (node.module or ""), ".".join(path.parent.parts)
            )
            yield from ([*module.split("."), alias.name] for alias in node.names)


def test_imports_point_down():
    for path in SOURCES:
        package, layer = path.with_suffix("").parts[:2]
        for top, *rest in imports(path):
            assert (package, top) != ("nforest", "ccl"), path
            assert top not in ("nforest", "ccl") or LEVEL[rest[0]] <= LEVEL[layer], (path, rest)
            assert top != "torch" or layer in ("nn", "training"), path
            assert top != "numba" or layer in ("training", "sklearn"), path


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_the_base_commands_never_import_torch(command):
    calls = [
        [command, *["--labels"] * (command == "predict"), "labels.json", "--model", f"{kind}.npz"]
        for kind in KINDS
    ]
    code = f"import sys, nforest.cli.main as m; [m.main(c) for c in {calls}]; "
    code += "print('torch' in sys.modules)"
    assert python("-c", code, cwd=RELEASED).stdout.endswith("False\n")


def test_a_missing_extra_is_one_line():
    code = (
        "import sys; sys.modules['torch'] = None; import nforest.cli.main as m; m.main(['train'])"
    )
    done = python("-c", code, check=False)
    assert (
        done.returncode == 1
        and done.stderr.count("\n") == 1
        and 'pip install ".[train]"' in done.stderr
    )


TRAINING = """config labels augment samples networks lightning cascade finder refiner heatmaps run
api __init__"""


def test_trainings_folders_import_only_those_before_them():
    order = TRAINING.split()
    for path in SOURCES:
        own = path.with_suffix("").parts
        for name in (name[2] for name in imports(path) if name[:2] == ["nforest", "training"]):
            if own[:2] == ("nforest", "training"):
                assert order.index(name) <= order.index(own[2]), (path, name)
            elif own[0] == "ccl":
                assert name in nforest.training.__all__, (path, name)


def test_there_is_no_import_circle():
    """Imports inside functions count too. A package's own `__init__` is not its modules' need."""
    names = {
        path: ".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in SOURCES
    }
    needs = {}
    for path, name in names.items():
        wanted = (
            next(filter(set(names.values()).__contains__, map(".".join, (n, n[:-1]))), None)
            for n in imports(path)
        )
        needs[name] = set(wanted) - {None, "nforest"}
    order = list(graphlib.TopologicalSorter(needs).static_order())
    assert order.index("nforest.runtime.engine") < order.index("nforest.runtime.model")
