"""Read label files or folders of them, in any format, and report every bad record at once."""

import dataclasses
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..runtime.atomic import StrPath
from ..runtime.scheme import Scheme
from . import formats, naming, schemes
from .dataset import Dataset, Problems, as_region
from .formats.deeplabcut import HDF5
from .formats.deeplabcut_project import as_project
from .formats.photo_search import PhotoSearch
from .formats.source import Options, Source
from .joining import joined
from .label_files import format_of, label_files, passed_over, project_folder
from .origins import RECORD_SUFFIX
from .splits import NAMES

__all__ = ["joined", "read_dataset", "with_scheme"]


def read_dataset(
    path: StrPath | Iterable[StrPath],
    *,
    format: str | None = None,
    scheme: str | None = None,
    **options: Any,
) -> Dataset:
    """Read a label file, a folder of them, or a list of either. Photos are not decoded.

    Several files are joined by landmark name. What was skipped or assumed is in `Dataset.notes`.

    Args:
        path: The labels.
        format: The format's name, if the suffix does not tell it.
        scheme: A scheme's name, in place of the one that is recognised.
        **options: What a file cannot say about itself. `images` is the photos' folder. `y_up`
            says that a CSV file's y counts from the bottom. `label` picks a class, a DeepLabCut
            individual or a SLEAP track.
            A point with no place is hidden where its format means that, as DeepLabCut's and
            SLEAP's do: `unlabelled_hidden=False` turns that off, and `"always"` on for any format.
            `skip_missing` leaves out the labels of photos that are not found.
            Where the labels give another size than a photo has, `rescale` moves them onto it, and
            `ignore_sizes` leaves them as they are. `page` picks a page in files that have several.
            `boxes_only` needs no points, and gives every specimen as a region and none as a sample.
            `by_position` pairs landmarks in order where their names differ, here and wherever the
            result is used. `accept_predictions` lets training and scoring take predictions that
            nobody has confirmed for labels.

    Raises:
        ValueError: With a line for each bad record.
        FileNotFoundError: If the labels do not exist.
    """
    if format is not None:
        formats.module(format)
    paths = [Path(one) for one in ([path] if isinstance(path, str | os.PathLike) else path)]
    if not paths:
        raise ValueError("the list of label files is empty")
    if not (paths := [one for one in paths if not one.name.endswith(RECORD_SUFFIX)]):  # from a *
        raise ValueError(f"a {RECORD_SUFFIX} file only tells of labels: name the file beside it")
    settings = Options(**options)
    chosen, left = zip(*(label_files(one, format) for one in paths), strict=True)
    groups, others = _sources(chosen, format, settings), [file for part in left for file in part]
    groups = [as_project(project_folder(p), g) for p, g in zip(paths, groups, strict=True)]
    sources = [source for group in groups for source in group]
    problems = [line for source in sources for line in source.problems]
    if problems := problems + [line for group in groups for line in _miscounted(group)]:
        raise Problems(problems)
    for one, group, unread in zip(paths, groups, left, strict=True):
        _refuse_empty(one, group, unread, settings.boxes_only)
    dataset = joined([_dataset(source) for source in sources], [str(s.path) for s in sources])
    notes = _counts(sources) + passed_over(others, [file for part in chosen for file in part])
    notes += dataset.notes + _predicted(sources)
    dataset = _divided(dataclasses.replace(dataset, notes=notes))
    return _recognised(dataset, scheme or sources[0].scheme) if len(dataset) else dataset


def _sources(
    files: Iterable[list[Path]], format: str | None, options: Options
) -> list[list[Source]]:
    """Read again if a search has led two different paths to one photo, now without that search."""
    search = PhotoSearch()
    while True:
        sources = [[_read(file, format, options, search) for file in group] for group in files]
        if not search.bar_shared():
            return sources


def _read(file: Path, format: str | None, options: Options, search: PhotoSearch) -> Source:
    source = Source(file, options, search)
    with source.record():
        name = format or format_of(source)
        if options.y_up and name not in ("csv", "tps"):
            raise ValueError(f"the y_up option is for CSV files; in {name} files, y points down")
        as_hdf5 = name == "deeplabcut" and file.suffix.lower() in HDF5
        formats.module("deeplabcut-h5" if as_hdf5 else name).read(source)
    with source.record():
        source.finish()
    if source.doubt:
        (source.problems if source.problems else source.notes).append(source.doubt)
    return source


def _miscounted(sources: list[Source]) -> list[str]:
    counts = Counter(len(sample.points) for source in sources for sample in source.samples)
    usual = max(counts, key=counts.__getitem__, default=0)
    return [
        f"{sample.where}: it has {len(sample.points)} points, but "
        + (f"the file names {len(source.names)}" if source.names else f"most records have {usual}")
        for source in sources
        for sample in source.samples
        if len(sample.points) != (len(source.names) if source.names else usual)
        and not source.options.boxes_only
    ]


def _refuse_empty(path: Path, sources: list[Source], unread: list[Path], boxes_only: bool) -> None:
    if any(s.samples or (boxes_only and (s.regions or s.backgrounds)) for s in sources):
        return
    what = "boxes" if boxes_only else "labelled points"
    notes = [*_counts(sources), *passed_over(unread, [])]
    raise ValueError("; ".join([f"{path} holds no {what}", *notes]))


def _counts(sources: list[Source]) -> list[str]:
    """Notes on what happened to so many records, in all the files."""
    skipped, counted = Counter[str](), Counter[str]()
    for source in sources:
        skipped.update(source.skipped)
        counted.update(source.counted)
    notes = [f"skipped {reason}: {count}" for reason, count in skipped.items()]
    notes += [f"{what}: {count}" for what, count in counted.items()]
    if lost := list(dict.fromkeys(path for source in sources for path in source.missing)):
        notes.append(
            f"photos that are missing: {len(lost)}, such as {lost[0]}; "
            "--images names their folder, and --skip-missing leaves their labels out"
        )
    return notes


def _predicted(sources: list[Source]) -> list[str]:
    made = [s.path for s in sources if s.samples and all(sample.teacher for sample in s.samples)]
    if len(made) > 1:
        return [
            f"{len(made)} files hold only predictions, such as {made[0]}: they are model-labelled"
        ]
    return [f"{path} holds only predictions: its points are model-labelled" for path in made]


def _divided(dataset: Dataset) -> Dataset:
    """Labels that are all of one split were named on purpose, and are not divided."""
    if not dataset.splits:
        return dataset
    first, *others = dataset.splits.values()
    if not others and all(marked.image_path in first for marked in dataset.marks()):
        return dataclasses.replace(dataset, splits={})
    counts = ", ".join(f"{len(photos)} in {name}" for name, photos in dataset.splits.items())
    return dataset.noting(f"read every split ({counts})")


def _dataset(source: Source) -> Dataset:
    samples, regions = source.samples, source.regions
    if source.options.boxes_only:
        samples, regions = [], [*map(as_region, samples), *regions]
    names = tuple(source.names or schemes.numbered(len(samples[0].points))) if samples else ()
    mirror = source.mirror if samples else None
    return Dataset(
        samples,
        Scheme("custom", names, mirror, from_one=source.from_one and bool(samples)),
        source.notes,
        regions=regions,
        backgrounds=source.backgrounds,
        unread=list(source.unread),
        edges=source.edges,
        files=source.files,
        splits={name: frozenset(source.splits[name]) for name in NAMES if name in source.splits},
        frames=source.frames,
        individuals=list(source.individuals),
        image_ids=source.image_ids,
        category_ids=source.category_ids,
        by_position=source.options.by_position,
        accept_predictions=source.options.accept_predictions,
    )


def _recognised(dataset: Dataset, chosen: str | None) -> Dataset:
    found = schemes.recognise(dataset.scheme.names, dataset.points)
    dataset = dataset if found.name == "custom" else dataclasses.replace(dataset, scheme=found)
    return with_scheme(dataset, chosen) if chosen else dataset


def with_scheme(dataset: Dataset, name: str) -> Dataset:
    """The labels under a scheme that the user chose. If they have its names, in its order."""
    scheme = schemes.choose(name, dataset.scheme)
    if not naming.are_numbers(scheme.names) and sorted(scheme.names) == sorted(
        dataset.scheme.names
    ):
        dataset = naming.matched(dataset, scheme)
    return dataclasses.replace(dataset, scheme=scheme)
