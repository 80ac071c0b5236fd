"""Tell PyInstaller what a frozen program needs of nforest. It finds this by an entry point."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from ..kinds import KINDS

_PACKAGE = Path(__file__).parents[1]
_FONT = "mpl-data/fonts/ttf/DejaVuSans.ttf"  # matplotlib's, in which `draw` writes
_FILES = "models/*", "**/*.html", "**/*.yaml"

_VIDEO = "read_video open_video VideoWriter"
_TRAINING = "train training train_shape_predictor"
_LABELS = f"read_dataset write_dataset evaluate test_shape_predictor {_TRAINING}"
# nforest imports these when it needs them. Each comes only into a program that uses one of its
# names. PyAV's x264 is under the GPL, and the others are large, or may bring PyAV with them.
ON_DEMAND = {
    "av": _VIDEO,
    "cv2": f"{_VIDEO} {_TRAINING}",
    "nforest.training": _TRAINING,
    "mediapipe": "teach Teacher",
    **dict.fromkeys(("h5py", "pandas", "scipy.io", "sleap_io"), _LABELS),
}


def hook_dirs() -> list[str]:
    return [str(Path(__file__).parent)]


def pre_find_module_path(api: Any) -> None:
    """PyInstaller does not follow an editable install by itself."""
    api.search_dirs = [str(_PACKAGE.parent)]


def hook(api: Any) -> None:
    from PyInstaller.utils import hooks

    api.add_datas(hooks.collect_data_files("nforest", includes=_FILES))
    api.add_binaries(hooks.collect_dynamic_libs("nforest", search_patterns=["*.so", "*.dll"]))
    if _is_installed("matplotlib"):
        font = Path(hooks.get_package_paths("matplotlib")[1], _FONT)
        api.add_datas([(str(font), str(Path("matplotlib", _FONT).parent))])
        api.add_datas(hooks.copy_metadata("matplotlib"))
    api.add_imports(*(kind.cascade.partition(":")[0] for kind in KINDS.values()))
    api.add_imports(*_modules_in("data.formats"))  # like the kinds, they are imported by name
    wanted = on_demand(_programs(api.module_graph))
    api.add_imports(*filter(_is_installed, wanted))
    if "nforest.training" in wanted:
        api.add_imports("nforest.training.api")


def on_demand(programs: list[CodeType]) -> list[str]:
    """Those of `ON_DEMAND` that the code asks for."""
    used = {name for code in programs for name in _names(code)}
    return [module for module, names in ON_DEMAND.items() if used.intersection(names.split())]


def _programs(graph: Any) -> list[CodeType]:
    """The code of the user's modules that import any part of nforest."""
    parts = [node.identifier for node in graph.iter_graph() if _is_ours(node.identifier)]
    users = {name: code for part in parts for name, code in graph.get_code_using(part).items()}
    return [code for name, code in users.items() if not _is_ours(name)]


def _names(code: CodeType) -> Iterator[str]:
    """Its variables, attributes and imports, and the strings that `getattr` may be given."""
    yield from (part for name in code.co_names for part in name.split("."))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
        elif isinstance(constant, str) and "_" in constant:
            yield constant


def _modules_in(package: str) -> list[str]:
    files = _PACKAGE.joinpath(*package.split(".")).glob("[!_]*.py")
    return [f"nforest.{package}.{file.stem}" for file in files]


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("nforest", "ccl")


def _is_installed(module: str) -> bool:
    return importlib.util.find_spec(module.partition(".")[0]) is not None
