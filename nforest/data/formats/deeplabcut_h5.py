"""DeepLabCut's tables in .h5 files, as pandas stores them."""

import pickletools
from pathlib import Path
from typing import Any

from ...extras import require_extra
from ..dataset import Dataset
from . import deeplabcut_writer
from .deeplabcut import add_rows
from .source import Source

_CALLS = {"GLOBAL", "STACK_GLOBAL", "INST", "EXT1", "EXT2", "EXT4"}
_AS_CSV = "use the CSV file that DeepLabCut saves beside it"


def read(source: Source) -> None:
    table = _loaded(source.path)
    names = [[str(part) for part in _as_tuple(name)] for name in table.index]
    lead = [""] * table.index.nlevels
    headings = {
        str(level): [*lead, *map(str, table.columns.get_level_values(level))]
        for level in table.columns.names
        if level
    }
    rows = (
        (f"row {row + 1}", [*names[row], *values.tolist()])
        for row, values in enumerate(table.to_numpy())
    )
    add_rows(source, headings, rows, float)


def _as_tuple(name: Any) -> tuple[Any, ...]:
    return name if isinstance(name, tuple) else (name,)


def _loaded(path: Path) -> Any:
    require_extra("lab", "pandas", "h5py", "tables")
    import h5py
    import pandas

    try:
        with h5py.File(path, "r") as file:
            _refuse_code("", file)
            file.visititems_links(_refuse_link)
            file.visititems(_refuse_code)
            keys = [key for key in file if "pandas_type" in file[key].attrs]
            if "tracks" in file and "node_names" in file:
                raise ValueError("it is SLEAP's analysis file: name the .slp that it came from")
        if not keys:
            raise ValueError("it holds no table of DeepLabCut's")
        return pandas.read_hdf(path, deeplabcut_writer.KEY if len(keys) > 1 else keys[0])
    except (OSError, RuntimeError, KeyError) as error:
        cause = " ".join(str(error).split())[-200:]
        raise ValueError(f"it is damaged, or is not an HDF5 table ({cause})") from None


def _refuse_link(name: str, link: Any) -> None:
    if hasattr(link, "filename"):
        raise ValueError(f"its {name} is a link to another file: {_AS_CSV}")


def _refuse_code(name: str, node: Any) -> None:
    """PyTables unpickles what it finds, which would run whatever a file's author put there."""
    values = [v.encode() if isinstance(v, str) else v for v in node.attrs.values()]
    texts = [value for value in values if isinstance(value, bytes)]
    if node.attrs.get("PSEUDOATOM") == b"object" or any(map(_calls, texts)):
        raise ValueError(
            f"its {name or 'root'} holds Python objects, which could run code: {_AS_CSV}"
        )


def _calls(text: bytes) -> bool:
    """Whether this is a pickle of more than plain values."""
    try:
        return text.endswith(b".") and any(op.name in _CALLS for op, *_ in pickletools.genops(text))
    except ValueError:
        return b"\n" in text or not text.isascii()  # a call needs one or the other


def write(dataset: Dataset, path: Path) -> None:
    deeplabcut_writer.write(dataset, path, hdf=True)
