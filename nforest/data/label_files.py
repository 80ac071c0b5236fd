"""Find the label files that a path stands for, and the format of each."""

import itertools
import re
from pathlib import Path

from . import formats
from .formats import deeplabcut_project, yolo
from .formats.columns import is_header
from .formats.source import Source
from .formats.table import Table

_PER_PHOTO = (".pts", ".mat")
_LAB = (".slp", ".h5")  # in a folder, these count only where there is no other label file
_UNREAD = {
    ".xlsx": "nforest has no reader for this suffix: save the sheet as CSV",
    ".xls": "nforest has no reader for this suffix: save the sheet as CSV",
    ".ods": "nforest has no reader for this suffix: save the sheet as CSV",
    ".zip": "nforest has no reader for this suffix: unpack it, and name the folder",
}


def label_files(path: Path, format: str | None) -> list[Path]:
    if not path.exists():
        raise FileNotFoundError(f"the labels {path} do not exist: check the path")
    if not (path := project_folder(path)).is_dir():
        return [path]
    known = {f.suffix for name, f in formats.FORMATS.items() if format in (None, name)}
    known |= {".h5"} if format == "deeplabcut" else set()
    files = sorted(f for f in path.rglob("*") if f.suffix.lower() in known and f.is_file())
    files = [f for f in files if not f.name.startswith(".") and not f.name.endswith("_pts.mat")]
    if chosen := deeplabcut_project.label_files(path, files):
        return chosen
    for suffix in _PER_PHOTO:
        if chosen := [file for file in files if file.suffix.lower() == suffix]:
            return chosen
    if format is None:
        files = [file for file in files if file.suffix.lower() != ".txt"] or files
        files = [file for file in files if file.suffix.lower() not in _LAB] or files
    alone = len(files) == 1 and files[0].suffix != ".txt" and files[0].name != "notes.json"
    if not alone and format in (None, "yolo") and (start := _yolo(path)):
        return [start]
    if len(files) == 1:
        return files
    if not files and (path / "labeled-data").is_dir():
        raise ValueError(f"no frame of the project {path} is labelled: label some in DeepLabCut")
    found = ", ".join(str(file.relative_to(path)) for file in files[:10])
    cause = f"several label files ({found}): name one" if files else "no label file"
    raise ValueError(f"the folder {path} holds {cause}")


def project_folder(path: Path) -> Path:
    """DeepLabCut's config.yaml stands for its folder."""
    is_config = path.name == "config.yaml" and (path.parent / "labeled-data").is_dir()
    return path.parent if is_config else path


def _yolo(folder: Path) -> Path | None:
    """A YOLO data set is read as one: from its data.yaml, or from a folder of it."""
    files = (file for file in yolo.text_files(folder) if file.stat().st_size)
    if not any(map(yolo.looks_like, itertools.islice(files, 20))):
        return None
    return yolo.config_in(folder) or folder


def format_of(source: Source) -> str:
    suffix = source.path.suffix.lower()
    if source.path.is_dir() or (suffix in (".txt", *yolo.YAML) and yolo.looks_like(source.path)):
        return "yolo"
    if suffix in yolo.YAML:
        raise ValueError(
            "it is neither YOLO's data.yaml, nor DeepLabCut's config.yaml beside labeled-data"
        )
    suffix = _true_suffix(source) if suffix in (".txt", ".tsv") else suffix
    suffix = ".h5" if suffix == ".hdf5" else suffix
    for name, entry in formats.FORMATS.items():
        if entry.suffix == suffix and (not entry.marked or entry.marked(source)):
            return name
    known = ", ".join(dict.fromkeys(entry.suffix for entry in formats.FORMATS.values()))
    raise ValueError(
        _UNREAD.get(suffix)
        or f"its suffix is not one of {known}: rename it, or use the format option"
    )


def _true_suffix(source: Source) -> str:
    """Spreadsheets save a table as .txt, and Notepad adds that to any name."""
    start = source.text[:4096].lstrip().lower()
    if re.match(r"lm\s*=", start):
        return ".tps"
    is_table = start.startswith("scorer") or Table(source, is_header).rows is not None
    return ".csv" if is_table or source.path.suffix.lower() == ".tsv" else ".txt"
