"""Find the label files that a path stands for, and the format of each."""

import itertools
import os
import re
from pathlib import Path

from . import formats
from .file_names import files_in, is_hidden
from .formats import deeplabcut_project, labelme, yolo
from .formats.columns import is_header
from .formats.source import Source
from .formats.table import Table
from .formats.text import start_of
from .origins import RECORD_SUFFIX

_PER_PHOTO = (".pts", ".mat")
_LAB = (".slp", ".h5")  # in a folder, these count only where there is no other label file
_COORDINATES = re.compile(
    r"(?im)^\s*lm\s*=|(\d[\d.]*[,;| \t]+){3}-?\d"
)  # a .txt file's sign of labels
_LISTED = 10
_UNREAD = {
    ".xlsx": "nforest has no reader for this suffix: save the sheet as CSV",
    ".xls": "nforest has no reader for this suffix: save the sheet as CSV",
    ".ods": "nforest has no reader for this suffix: save the sheet as CSV",
    ".zip": "nforest has no reader for this suffix: unpack it, and name the folder",
}


def label_files(path: Path, format: str | None) -> tuple[list[Path], list[Path]]:
    """The files to read, and the others there that may hold labels."""
    if not path.exists():
        raise FileNotFoundError(f"the labels {path} do not exist: check the path")
    if not (path := project_folder(path)).is_dir():
        return [path], []
    known = {f.suffix for name, f in formats.FORMATS.items() if format in (None, name)}
    known |= {".h5"} if format == "deeplabcut" else set()
    sought = known | ({".tsv", ".hdf5", *_UNREAD} - {".zip"} if format is None else set())
    listed = [Path(f) for f in files_in(path) if os.path.splitext(f)[1].lower() in sought]
    listed = sorted(f for f in listed if f.is_file() and not _is_aside(f.relative_to(path)))
    chosen = _chosen(path, [f for f in listed if f.suffix.lower() in known], format)
    as_yolo = chosen[0].is_dir() or chosen[0].suffix in yolo.YAML
    read = set(chosen) | {file.with_suffix(".h5") for file in chosen if file.suffix == ".csv"}
    read |= set(labelme.files(path)) if chosen[0].is_dir() else set()
    others = (f for f in listed if f not in read and not (as_yolo and f.suffix == ".txt"))
    return chosen, [file for file in others if _may_hold_labels(file)]


def _is_aside(file: Path) -> bool:
    return is_hidden(file) or file.name.endswith(("_pts.mat", RECORD_SUFFIX))


def _may_hold_labels(file: Path) -> bool:
    if file.suffix.lower() != ".txt":
        return not deeplabcut_project.is_copy(file) and file.name != "notes.json"
    return bool(_COORDINATES.search(start_of(file, 1 << 16)))


def _chosen(path: Path, files: list[Path], format: str | None) -> list[Path]:
    if chosen := deeplabcut_project.label_files(path, files):
        return chosen
    for suffix in _PER_PHOTO:
        if chosen := [file for file in files if file.suffix.lower() == suffix]:
            return chosen
    described = format is None and any(map(yolo.looks_like, path.glob("*.y*ml"))) and _yolo(path)
    if format in (None, "labelme") and not described and any(map(labelme.looks_like, files)):
        return [path]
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
    found = ", ".join(str(file.relative_to(path)) for file in files[:_LISTED])
    cause = f"several label files ({found}): name one" if files else "no label file"
    raise ValueError(f"the folder {path} holds {cause}")


def passed_over(files: list[Path], read: list[Path]) -> list[str]:
    """Notes on the files that `label_files` left, unless they were named as well."""
    named = set(map(os.path.realpath, read)) if files else set()
    files = [file for file in files if os.path.realpath(file) not in named]
    machine = {file for file in files if file.name.startswith(deeplabcut_project.MACHINE)}
    notes = []
    if folders := {file.parent for file in machine} - {file.parent for file in read}:
        notes.append(
            f"skipped folders with only a model's labels, not yet corrected: {len(folders)}"
        )
    if others := [str(file) for file in files if file not in machine]:
        more = f" and {len(others) - _LISTED} more" * (len(others) > _LISTED)
        notes.append(
            f"passed over files that may hold labels too: {', '.join(others[:_LISTED])}{more}; "
            "name one to read it"
        )
    return notes


def project_folder(path: Path) -> Path:
    """DeepLabCut's config.yaml and labeled-data stand for the folder that holds them."""
    inner = path.name in ("config.yaml", "labeled-data") and (path.parent / "labeled-data").is_dir()
    return path.parent if inner else path


def _yolo(folder: Path) -> Path | None:
    """A YOLO data set is read as one: from its data.yaml, or from a folder of it."""
    files = (file for file in yolo.text_files(folder) if file.stat().st_size)
    if not any(map(yolo.looks_like, itertools.islice(files, 20))):
        return None
    return yolo.config_in(folder) or folder


def format_of(source: Source) -> str:
    suffix = source.path.suffix.lower()
    if source.path.is_dir():
        return "labelme" if any(labelme.files(source.path)) else "yolo"
    if suffix in (".txt", *yolo.YAML) and yolo.looks_like(source.path):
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
