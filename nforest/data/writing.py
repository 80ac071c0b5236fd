"""Write labels or predictions, in the format that a name asks for."""

from pathlib import Path

from ..runtime.atomic import StrPath, refuse_existing
from . import formats
from .dataset import Dataset

WRITABLE = [name for name, entry in formats.FORMATS.items() if entry.writable]


def output_format(path: StrPath, format: str | None = None) -> str:
    """A name with no suffix is a folder of .pts files."""
    by_suffix = {formats.FORMATS[name].suffix: name for name in WRITABLE}
    name = format or by_suffix.get(Path(path).suffix.lower() or ".pts")
    if name not in WRITABLE:
        raise ValueError(f"cannot write {path}: use one of the suffixes {', '.join(by_suffix)}")
    return name


def write_dataset(
    dataset: Dataset, path: StrPath, format: str | None = None, overwrite: bool = False
) -> list[str]:
    """Returns a note for each thing that the format cannot hold."""
    name, target = output_format(path, format), Path(path)
    module = formats.module(name)
    for file in module.files(dataset, target) if hasattr(module, "files") else [target]:
        refuse_existing(file, overwrite)
    module.write(dataset, target)
    held = formats.FORMATS[name].holds.split()
    lost = [
        word
        for word, field in _FIELDS.items()
        if word not in held and any(getattr(sample, field) is not None for sample in dataset)
    ]
    if "names" not in held and not all(name.isdigit() for name in dataset.scheme.names):
        lost.append("names")
    return [f"the {name} format cannot hold: {', '.join(lost)}"] if lost else []


_FIELDS = {
    "boxes": "labelled_box",
    "visibility": "visible",
    "ids": "id",
    "scale": "scale",
    "yaw": "yaw",
}
