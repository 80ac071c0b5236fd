"""Write an export that is a folder, over an earlier one, and touch none of the user's files."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..runtime.atomic import refuse_inputs, replacing, write_text
from .module import MARK

MANIFEST = ".nforest-files"  # lists the files that the export wrote

# Exports of formats 1 and 2 have no manifest. They wrote these, under a marked first file.
_UNLISTED = {
    "__init__.py": {
        "{}": "__init__.py model.npz",
        "runtime/{}.py": """__init__ archive atomic spec canvas cascade cells chunks columns
        convnet convolutions descriptor descriptors encoding finder finding forest frames framing
        inputs limits migrations model network orientations patch projection records refiner
        refining reporter resampling result rules scheme search sparse_forest specimens stage table
        tiles""",
        "ccl_runtime/{}.py": "__init__ composer joined local_features pixel simplex",
    },
    "Makefile": {
        "{}": """Makefile README.md TERMS.txt binding.mjs example.c example.mjs exporter.mk
        index.html inputs.mjs model.bin nforest.c nforest.d.mts nforest.h nforest.mjs page.mjs
        wasm.c""",
        "src/{}.h": """bodies canvas cascade context convnet domains finder finding forest frames
        freestanding glimpse heap inputs model numbers orientations patch pixels projection reader
        refiner reporter resampling search sightings simd simd_neon simd_plain simd_wasm simd_x86
        simplex smoothing specimens stage tiles together tracking tracks""",
    },
}


def check_folder(folder: Path, inputs: list[Path]) -> None:
    """Refuse, before any work, a folder that an export may not go into."""
    own = _own_files(folder)
    refuse_inputs((folder / name for name in own), inputs)
    if not own and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise FileExistsError(f"{folder} is a folder that nforest did not export: choose another")


@contextlib.contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden name to write a folder to. If all goes well, its files go to `folder`."""
    if not folder.exists():
        with replacing(folder) as draft:
            yield draft
            _list(draft, _files(draft))
        return
    with tempfile.TemporaryDirectory(".partial", ".", folder) as scratch:
        yield (draft := Path(scratch, "export"))
        _merge(draft, folder)


def _merge(draft: Path, folder: Path) -> None:
    old, new = _own_files(folder), _files(draft)
    for name in sorted(new - old):
        path, parents = folder / name, [folder / part for part in Path(name).parents[:-1]]
        if os.path.lexists(path) or any(p.is_file() or p.is_symlink() for p in parents):
            raise FileExistsError(
                f"{path} would replace what nforest did not write: move that, or choose another "
                "output="
            )
    _list(folder, old | new)  # so that the same command can finish this, if it is killed
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    for name in old - new:
        (folder / name).unlink()
        with contextlib.suppress(OSError):  # it holds more
            os.removedirs((folder / name).parent)
    _list(folder, new)


def _own_files(folder: Path) -> set[str]:
    if (folder / MANIFEST).is_file():
        listed = (folder / MANIFEST).read_text("utf-8", "replace").splitlines()
        return _files(folder).intersection(listed)
    for first, groups in _UNLISTED.items():
        text = (folder / first).read_bytes() if (folder / first).is_file() else b""
        if text.lstrip(b'"# ').startswith(MARK.encode()):
            listed = [form.format(n) for form, names in groups.items() for n in names.split()]
            return _files(folder).intersection(listed + ["TERMS.txt"] * (b"TERMS.txt" in text))
    return set()


def _files(folder: Path) -> set[str]:
    """Those in it at any depth, but not beyond a link."""
    paths = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
    return {path.relative_to(folder).as_posix() for path in paths}


def _list(folder: Path, names: set[str]) -> None:
    write_text(folder / MANIFEST, "".join(f"{name}\n" for name in sorted(names)))
