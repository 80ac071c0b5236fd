"""Write DeepLabCut's tables, as CSV or .h5: results with likelihoods, or labels to train on."""

import io
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...extras import require_extra
from ...runtime.records import Array
from ..dataset import Dataset, Sample
from ..frame_names import in_video
from ..spreadsheet import write_rows
from .target import hdf5_file, relative_to

KEY = "df_with_missing"
SCORER = "nforest"
_COORDS = ("x", "y", "likelihood")
_LABELS = "CollectedData"
_BLOCK = 1 << 18  # numbers written at once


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

    def values(rows: list[int]) -> Array:
        return _values([dataset[row] for row in rows], individuals, spare)

    if is_one_video(dataset) and not is_labels(path):
        frames = {frame: rows for photo, rows in dataset.photos() if (frame := in_video(photo))}
        last = max(frames)
        count = max(last.number + 1, dataset.frames.get(last.video, 0))
        numbered = ((frame.number, values(frames[frame])) for frame in sorted(frames))
        write_frames(path, hdf, names, individuals, count, numbered)
    else:
        relative = relative_to(project_root(path) / path.name)
        index = [relative(photo) for photo, _ in dataset.photos()]
        _write(path, hdf, names, individuals, index, (values(r) for _, r in dataset.photos()))


def _individuals(dataset: Dataset) -> list[str]:
    """Their own names, then as many as the nameless need. One nameless animal is [""]."""
    named = dict.fromkeys(filter(None, dataset.individuals))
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


def write_frames(
    path: Path,
    hdf: bool,
    names: Sequence[str],
    individuals: Sequence[str],
    count: int,
    frames: Iterable[tuple[int, Array]],
) -> None:
    """A row for each of `count` frames, which is blank unless `frames` has it.

    They come in order, each as its number and its (individuals, L, 3) values.
    """

    def rows() -> Iterator[Array]:
        empty, start = blank(len(individuals), len(names)), 0
        for frame, values in frames:
            yield from itertools.repeat(empty, frame - start)
            yield values
            start = frame + 1
        yield from itertools.repeat(empty, count - start)

    _write(path, hdf, names, individuals, range(count), rows())


def _write(
    path: Path,
    hdf: bool,
    names: Sequence[str],
    individuals: Sequence[str],
    index: range | list[str],
    rows: Iterable[Array],
) -> None:
    """A file called CollectedData_NAME has no likelihoods, and NAME is its scorer."""
    scorer = path.stem.removeprefix(_LABELS).lstrip("_") if is_labels(path) else ""
    levels = {
        "scorer": [scorer or SCORER],
        **({"individuals": individuals} if any(individuals) else {}),
        "bodyparts": names,
        "coords": _COORDS[: 2 if is_labels(path) else 3],
    }
    flat = (values[..., : len(levels["coords"])].ravel().round(4) for values in rows)
    if hdf:
        _write_hdf(path, levels, index, flat)
        return
    columns = zip(*itertools.product(*levels.values()), strict=True)
    headings = [[level, *cells] for level, cells in zip(levels, columns, strict=True)]
    lines = ([name, *values.tolist()] for name, values in zip(index, flat, strict=True))
    write_rows(path, itertools.chain(headings, lines))


def _write_hdf(
    path: Path, levels: dict[str, Any], index: range | list[str], rows: Iterator[Array]
) -> None:
    """pandas writes a table only from memory. So it writes one row, and the rest take its place."""
    require_extra("lab", "pandas", "tables", "h5py")
    import h5py
    import pandas

    columns = pandas.MultiIndex.from_product(list(levels.values()), names=list(levels))
    labels = _index(index)
    with hdf5_file(path, _stored(pandas.DataFrame(0.0, labels[:1], columns))) as (file, check):
        if not index:
            return
        table = file[KEY]
        with h5py.File(io.BytesIO(_stored(pandas.DataFrame(index=labels)))) as alone:
            for name in [name for name in table if name.startswith("axis1")]:
                del table[name]
                table.copy(alone[KEY][name], name)
        del table["block0_values"]
        values = table.create_dataset("block0_values", (len(index), len(columns)), float)
        values.attrs["transposed"] = 1
        step = max(1, _BLOCK // len(columns))
        for start in range(0, len(index), step):
            values[start : start + step] = np.array(list(itertools.islice(rows, step)))
            check()


def _index(names: range | list[str]) -> Any:
    """DeepLabCut splits the path of a project's photo into its three parts."""
    import pandas

    if isinstance(names, range) or not names:
        return pandas.RangeIndex(len(names))
    parts = [tuple(name.split("/")) for name in names]
    in_project = all(len(part) == 3 and part[0] == "labeled-data" for part in parts)
    return pandas.MultiIndex.from_tuples(parts) if in_project else pandas.Index(names)


def _stored(table: Any) -> bytes:
    """The file that pandas would write."""
    import pandas

    in_memory = {"driver": "H5FD_CORE", "driver_core_backing_store": 0}
    with pandas.HDFStore(f"{os.urandom(8).hex()}.h5", "w", **in_memory) as store:
        store.put(KEY, table, format="fixed")
        return bytes(store.root._v_file.get_file_image())
