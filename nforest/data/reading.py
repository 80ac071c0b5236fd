"""Read a label file or a folder of them, in any format, and report every bad record at once."""

import dataclasses
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.atomic import StrPath
from . import formats, schemes
from .dataset import Dataset, Problems, Sample
from .formats.source import Options, Source

_PER_PHOTO = (".pts", ".mat")


def read_dataset(
    path: StrPath, *, format: str | None = None, scheme: str | None = None, **options: Any
) -> Dataset:
    """Read labels. `options` are `images`, `y_up`, `label` and `unlabelled_hidden`.

    `format` overrides the suffix; `scheme` overrides the scheme found. Images are not decoded.
    """
    if format is not None:
        formats.module(format)
    sources = [_read(file, format, Options(**options)) for file in _files(Path(path), format)]
    samples = [sample for source in sources for sample in source.samples]
    names = next((source.names for source in sources if source.names), None)
    problems = [line for source in sources for line in source.problems]
    problems += _miscounted(samples, len(names) if names else None)
    problems += [
        f"{source.path}: its landmark names differ from those of the files beside it"
        for source in sources
        if source.names and list(source.names) != list(names or ())
    ]
    if problems:
        raise Problems(problems)
    skipped = sum((source.skipped for source in sources), Counter[str]())
    notes = [f"skipped {reason}: {count}" for reason, count in skipped.items()]
    notes += dict.fromkeys(note for source in sources for note in source.notes)
    if not samples:
        raise ValueError("; ".join([f"{path} holds no labelled points", *notes]))
    found = schemes.recognise(names, np.array([sample.points for sample in samples]))
    scheme = scheme or sources[0].scheme
    return Dataset(samples, schemes.choose(scheme, found) if scheme else found, notes)


def _files(path: Path, format: str | None) -> list[Path]:
    if not path.exists():
        raise FileNotFoundError(f"the labels {path} do not exist: check the path")
    if not path.is_dir():
        return [path]
    known = {f.suffix for name, f in formats.FORMATS.items() if format in (None, name)}
    files = sorted(f for f in path.rglob("*") if f.suffix.lower() in known and f.is_file())
    files = [f for f in files if not f.name.startswith(".") and not f.name.endswith("_pts.mat")]
    for suffix in _PER_PHOTO:
        if chosen := [file for file in files if file.suffix.lower() == suffix]:
            return chosen
    if chosen := [f for f in files if f.name.startswith("CollectedData") and f.suffix == ".csv"]:
        return chosen
    if format is None:
        files = [file for file in files if file.suffix.lower() != ".txt"] or files
    if len(files) != 1:
        found = ", ".join(str(file.relative_to(path)) for file in files[:10])
        cause = f"several label files ({found}): name one" if files else "no label file"
        raise ValueError(f"the folder {path} holds {cause}")
    return files


def _read(file: Path, format: str | None, options: Options) -> Source:
    source = Source(file, options)
    with source.record():
        name = format or _format_of(source)
        if options.y_up and name not in ("csv", "tps"):
            raise ValueError(f"the y_up option is for CSV files; in {name} files, y points down")
        formats.module(name).read(source)
    return source


def _format_of(source: Source) -> str:
    for name, entry in formats.FORMATS.items():
        if entry.suffix == source.path.suffix.lower() and (
            not entry.marked or entry.marked(source)
        ):
            return name
    known = ", ".join(dict.fromkeys(entry.suffix for entry in formats.FORMATS.values()))
    raise ValueError(f"its suffix is not one of {known}: rename it, or use the format option")


def _miscounted(samples: list[Sample], named: int | None) -> list[str]:
    counts = Counter(len(sample.points) for sample in samples)
    usual = named or max(counts, key=counts.__getitem__, default=0)
    others = "the file names" if named else "most records have"
    return [
        f"{sample.where}: it has {len(sample.points)} points, but {others} {usual}"
        for sample in samples
        if len(sample.points) != usual
    ]


def joined(datasets: list[Dataset]) -> Dataset:
    """Several sets of the same landmarks as one."""
    counts = sorted({len(dataset.scheme) for dataset in datasets})
    if len(counts) > 1:
        raise ValueError(f"the label files have different numbers of points: {counts}")
    samples = [sample for dataset in datasets for sample in dataset]
    notes = [note for dataset in datasets for note in dataset.notes]
    return dataclasses.replace(datasets[0], samples=samples, notes=notes)
