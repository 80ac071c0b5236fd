"""Find the label files that a path stands for, and the format of each."""

import re
from pathlib import Path

from . import formats
from .formats.columns import is_header
from .formats.source import Source
from .formats.table import Table

_PER_PHOTO = (".pts", ".mat")
_AS_COCO = "export the labels as COCO keypoints from the tool that made them"
_YOLO = f"nforest has no reader for YOLO labels: {_AS_COCO}, or convert them with sleap-io"
_UNREAD = {
    ".h5": "nforest has no reader for this suffix: name the CollectedData CSV file beside it",
    ".xlsx": "nforest has no reader for this suffix: save the sheet as CSV",
    ".xls": "nforest has no reader for this suffix: save the sheet as CSV",
    ".ods": "nforest has no reader for this suffix: save the sheet as CSV",
    ".zip": "nforest has no reader for this suffix: unpack it, and name the folder",
}
_YAML = (".yaml", ".yml")
_YOLO_LINE = re.compile(r"\s*\d+(\s+-?[012](\.\d*)?(e-\d+)?){4,}\s*")


def label_files(path: Path, format: str | None) -> list[Path]:
    if not path.exists():
        raise FileNotFoundError(f"the labels {path} do not exist: check the path")
    if path.name == "config.yaml" and (path.parent / "labeled-data").is_dir():
        path = path.parent
    if not path.is_dir():
        return [path]
    known = {f.suffix for name, f in formats.FORMATS.items() if format in (None, name)}
    files = sorted(f for f in path.rglob("*") if f.suffix.lower() in known and f.is_file())
    files = [f for f in files if not f.name.startswith(".") and not f.name.endswith("_pts.mat")]
    if chosen := _deeplabcut(path, files):
        return chosen
    for suffix in _PER_PHOTO:
        if chosen := [file for file in files if file.suffix.lower() == suffix]:
            return chosen
    if format is None:
        files = [file for file in files if file.suffix.lower() != ".txt"] or files
    if len(files) == 1:
        return files
    if any(file.suffix.lower() == ".txt" and _is_yolo(file) for file in files[:20]):
        raise ValueError(f"{path}: {_YOLO}")
    found = ", ".join(str(file.relative_to(path)) for file in files[:10])
    cause = f"several label files ({found}): name one" if files else "no label file"
    raise ValueError(f"the folder {path} holds {cause}")


def _deeplabcut(folder: Path, files: list[Path]) -> list[Path]:
    """A project keeps copies of its labels, in training-datasets and elsewhere."""
    found = [f for f in files if f.name.startswith("CollectedData") and f.suffix.lower() == ".csv"]
    return [file for file in found if "labeled-data" in file.relative_to(folder).parts] or found


def format_of(source: Source) -> str:
    suffix = source.path.suffix.lower()
    if suffix in (".txt", *_YAML) and _is_yolo(source.path):
        raise ValueError(_YOLO)
    suffix = _true_suffix(source) if suffix in (".txt", ".tsv") else suffix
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


def _is_yolo(path: Path) -> bool:
    """Its list of folders, or a file of a class and fractions of the photo on each line."""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        start = file.read(1 << 16)
    if path.suffix.lower() in _YAML:
        return bool(re.search(r"^(kpt_shape|train):", start, re.MULTILINE))
    return bool(_YOLO_LINE.fullmatch(start.strip().partition("\n")[0]))
