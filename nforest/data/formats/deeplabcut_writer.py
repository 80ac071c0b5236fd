"""Write DeepLabCut's tables, as CSV or .h5: results with likelihoods, or labels to train on."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import require_extra
from ...runtime.atomic import replacing
from ...runtime.records import Array
from ..dataset import Dataset, Sample
from ..frame_names import in_video
from ..spreadsheet import write_rows
from .target import relative_to

KEY = "df_with_missing"
SCORER = "nforest"
Row = tuple[Any, Array]  # a frame's number or a photo's path, and (individuals, L, 3) values
_COORDS = ("x", "y", "likelihood")
_LABELS = "CollectedData"


def is_labels(path: Path) -> bool:
    return path.name.startswith(_LABELS)


def project_root(path: Path) -> Path:
    """The folder from which a table's paths start."""
    inside = Path(os.path.abspath(path)).parent.parent.name == "labeled-data"
    return Path(os.path.normpath(path.parent / "../..")) if inside else path.parent


def is_one_video(dataset: Dataset) -> bool:
    frames = (in_video(photo) for photo, _ in dataset.photos())
    videos = {frame and frame.video for frame in frames}
    return len(videos) == 1 and None not in videos


def write(dataset: Dataset, path: Path, hdf: bool, individuals: Sequence[str] = ()) -> None:
    """The frames of one video get a row each from frame 0, as programs take rows to be time."""
    individuals, names = individuals or _individuals(dataset), dataset.scheme.names
    named = {sample.individual for sample in dataset}
    spare = [place for place, name in enumerate(individuals) if name not in named]
    rows: Iterable[Row] = (
        (photo, _values([dataset[row] for row in places], individuals, spare))
        for photo, places in dataset.photos()
    )
    if is_one_video(dataset) and not is_labels(path):
        numbered = ((int(str(photo).rpartition("#")[2]), values) for photo, values in rows)
        rows = every_frame(sorted(numbered, key=lambda row: row[0]))
    else:
        relative = relative_to(project_root(path) / path.name)
        rows = ((relative(photo), values) for photo, values in rows)
    write_table(path, hdf, names, individuals, rows)


def _individuals(dataset: Dataset) -> list[str]:
    """Their own names, then as many as the nameless need. One nameless animal is [""]."""
    named: dict[str, None] = {}
    nameless = 0
    for _, rows in dataset.photos():
        own = {name: None for row in rows if (name := dataset[row].individual)}
        named, nameless = named | own, max(nameless, len(rows) - len(own))
    if not named and nameless < 2:
        return [""]
    spare = (name for n in itertools.count(1) if (name := f"individual{n}") not in named)
    return [*named, *itertools.islice(spare, nameless)]


def _values(samples: list[Sample], individuals: Sequence[str], spare: list[int]) -> Array:
    """The nameless take the `spare` places, in order."""
    places: dict[int, Sample] = {}
    nameless = []
    for sample in samples:
        known = sample.individual in individuals
        if not known or places.setdefault(individuals.index(sample.individual), sample) != sample:
            nameless.append(sample)
    places |= dict(zip(spare[: len(nameless)], nameless, strict=True))
    values = blank(len(individuals), len(samples[0].points))
    for place, sample in places.items():
        values[place] = np.c_[sample.points, _likelihood(sample)]
    return values


def _likelihood(sample: Sample) -> Array:
    """A person's label is certain, unless it is hidden."""
    if sample.likelihood is not None:
        return np.where(sample.labelled, sample.likelihood, 0)
    shows = sample.labelled & ~sample.hidden
    return np.asarray(shows * (1.0 if sample.confidence is None else sample.confidence))


def blank(individuals: int, landmarks: int) -> Array:
    return np.tile([np.nan, np.nan, 0], (individuals, landmarks, 1))


def every_frame(rows: Iterable[Row]) -> Iterator[Row]:
    """Rows in order of frame, with a blank one for each frame that they leave out."""
    start = 0
    for frame, values in rows:
        yield from ((gap, blank(*values.shape[:2])) for gap in range(start, frame))
        yield frame, values
        start = frame + 1


def write_table(
    path: Path, hdf: bool, names: Sequence[str], individuals: Sequence[str], rows: Iterable[Row]
) -> None:
    """A file called CollectedData_NAME has no likelihoods, and NAME is its scorer."""
    scorer = path.stem.removeprefix(_LABELS).lstrip("_") if is_labels(path) else ""
    levels = {
        "scorer": [scorer or SCORER],
        **({"individuals": individuals} if any(individuals) else {}),
        "bodyparts": names,
        "coords": _COORDS[: 2 if is_labels(path) else 3],
    }
    flat = ((name, values[..., : len(levels["coords"])].ravel().round(4)) for name, values in rows)
    if hdf:
        _write_hdf(path, levels, flat)
        return
    columns = zip(*itertools.product(*levels.values()), strict=True)
    headings = [[level, *cells] for level, cells in zip(levels, columns, strict=True)]
    write_rows(path, itertools.chain(headings, ([name, *v.tolist()] for name, v in flat)))


def _write_hdf(path: Path, levels: dict[str, Any], rows: Iterable[Row]) -> None:
    require_extra("lab", "pandas", "tables")
    import pandas
    import tables

    columns = pandas.MultiIndex.from_product(list(levels.values()), names=list(levels))
    index: list[Any] = []

    def values() -> Iterator[Array]:
        for name, row in rows:
            index.append(name)
            yield row

    table = pandas.DataFrame(np.fromiter(values(), (float, len(columns))), columns=columns)
    parts = [tuple(name.split("/")) for name in index if isinstance(name, str)]
    in_project = parts and all(len(part) == 3 and part[0] == "labeled-data" for part in parts)
    table.index = (
        pandas.MultiIndex.from_tuples(parts) if in_project else pandas.Index(index or table.index)
    )
    with replacing(path) as draft:
        try:
            table.to_hdf(draft, key=KEY, mode="w")
        except tables.HDF5ExtError:
            raise OSError(f"{path} could not be written: check that the disk has room") from None
