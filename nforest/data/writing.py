"""Write labels or predictions, in the format that a name asks for."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..extras import require_extra
from ..runtime.atomic import StrPath, refuse_existing, refuse_inputs, together
from . import formats, origins
from .dataset import Dataset
from .formats.target import filled_fields
from .frame_names import in_video
from .naming import are_numbers

WRITABLE = [name for name, entry in formats.FORMATS.items() if entry.writable]
_NUMBER = rb"(?:nan|-?\d+(?:\.\d{0,3}[1-9])?)"
_OWN_PTS = re.compile(rb"version: 1\nn_points: \d+\n\{\n(?:%b %b\n)+\}\n" % (_NUMBER, _NUMBER))
_WORDS = {
    "labelled_box": "boxes",
    "hidden": "visibility",
    "id": "ids",
    "scale": "scale",
    "yaw": "yaw",
    "confidence": "confidence",
    "likelihood": "likelihood",
    "individual": "individuals",
    "comment": "comments",
    "curves": "curves",
    "depth": "depth",
}
_EXPLAINED = {
    "curves": "curves (their points become landmarks)",
    "splits": "which split each photo is in",
    "edges": "the skeleton's edges",
    "regions": "boxes without points",
    "backgrounds": "photos with nothing in them",
}


def output_format(path: StrPath, format: str | None = None) -> str:
    """A name with no suffix is a folder of .pts files."""
    by_suffix = {formats.FORMATS[name].suffix: name for name in WRITABLE}
    name = format or by_suffix.get(Path(path).suffix.lower() or ".pts")
    if name not in WRITABLE:
        raise ValueError(f"cannot write {path}: use one of the suffixes {', '.join(by_suffix)}")
    if name == "deeplabcut" and Path(path).suffix.lower() == ".h5":
        name = "deeplabcut-h5"
    require_extra("lab", *formats.FORMATS[name].needs)
    return name


def files_of(dataset: Dataset) -> Iterator[StrPath]:
    """What a data set is made of, and no output may replace: label files, photos and videos."""
    yield from dataset.files
    photos = itertools.chain(
        (photo for photo, _ in dataset.photos()),
        (region.image_path for region in dataset.regions),
        dataset.backgrounds,
    )
    for photo in photos:
        yield frame.file if (frame := in_video(photo)) else photo


def write_dataset(
    dataset: Dataset, path: StrPath, format: str | None = None, overwrite: bool = False
) -> list[str]:
    """Write labels as COCO (.json), CSV, TPS, imglab (.xml), SLEAP (.slp), DeepLabCut (.h5, or CSV
    with `format="deeplabcut"`), or .pts files in a folder.

    `format` is the format's name, if the suffix does not tell it. A file that exists is replaced
    only with `overwrite`, and is never left half written. The files that the data set was read
    from are never replaced. The photos must be files, not arrays.
    Returns notes on what is lost, because the format cannot hold it or it was never read.
    """
    name, target = output_format(path, format), Path(path)
    module, filled = formats.module(name), filled_fields(dataset)
    if "pixels" in filled:
        raise ValueError(
            "these photos are in memory, and a label file names files: save each photo, and give "
            "its samples that path with dataclasses.replace(sample, image_path=path, pixels=None)"
        )
    files = module.files(dataset, target) if name == "pts" else [target]
    there = [file for file in files if os.path.lexists(file)]
    refuse_inputs(there, files_of(dataset))
    for file in there:
        refuse_existing(file, overwrite)
    refuse_foreign(file for file in there if file != target and not is_own_pts(file))
    replace_with(dataset, target, name)
    record = origins.record_of(target)  # a job's, of the file that has now been replaced
    if stale := origins.read_record(record).keys() - {"origins"}:
        origins.update_record(record, **dict.fromkeys(stale))
    return _losses(dataset, name, filled)


def replace_with(dataset: Dataset, path: Path, format: str) -> None:
    """Write all of the files or none, for a caller that has checked what they replace."""
    with together():
        formats.module(format).write(dataset, path)
        if formats.FORMATS[format].origins_beside:
            origins.keep_beside(path, origins.entries(dataset, path))


def is_own_pts(file: Path) -> bool:
    """Whether it is laid out exactly as nforest writes one, and as other programs do not."""
    return file.is_file() and bool(_OWN_PTS.fullmatch(file.read_bytes()))


def refuse_foreign(files: Iterable[Path]) -> None:
    """For what lies in an output folder, under a name that is needed, and is not nforest's."""
    for file in files:
        raise FileExistsError(
            f"{file} is not known as nforest's own, and in a folder only such files are replaced: "
            "move it away, or choose another folder"
        )


def _losses(dataset: Dataset, format: str, filled: set[str]) -> list[str]:
    present = [word for field, word in _WORDS.items() if field in filled]
    present += ["names"] * (not are_numbers(dataset.scheme.names))
    present += [n for n in ("regions", "backgrounds", "edges", "splits") if getattr(dataset, n)]
    present += ["classes"] * ("category" in filled and len({s.category for s in dataset}) > 1)
    held = formats.FORMATS[format].holds.split()
    held += ["visibility"] * ("gaps" in held and "covered" not in filled)
    lost = ", ".join(_EXPLAINED.get(word, word) for word in present if word not in held)
    notes = [f"the {format} format cannot hold: {lost}"] * bool(lost)
    return notes + [f"not carried over: {', '.join(dataset.unread)}"] * bool(dataset.unread)
