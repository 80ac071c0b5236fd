"""Who made labels and on what terms: kept in a label file or beside it, and read back.

Predictions that wait for a person are `unconfirmed`. Nothing learns from those, or is scored by
them, unless the user says so.
"""

import dataclasses
import functools
import json
import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ..runtime.atomic import write_text
from ..runtime.model import Model
from .dataset import Dataset, Region, Sample, joined_terms
from .file_names import printable, with_ending

RECORD_SUFFIX = ".nforest.json"
Marked = TypeVar("Marked", Sample, Region)
Entries = list[dict[str, Any]]  # as JSON: an origin each, with its "photos" unless it is of all
_KEYS = ("model_labelled_by", "terms", "unconfirmed")


class Origin(NamedTuple):
    """The fields of a `Sample` or a `Region` that say where it comes from."""

    teacher: str | None = None
    terms: str | None = None
    unconfirmed: bool = False

    @classmethod
    def of(cls, marked: Sample | Region) -> "Origin":
        return cls(marked.teacher, marked.terms, marked.unconfirmed)

    @classmethod
    def of_model(cls, model: Model, unconfirmed: bool = False) -> "Origin":
        """The finder that all face models share is open, and adds nothing to their terms."""
        path = model.path
        name = path and (path.resolve().parent.name if path.name == "model.npz" else path.stem)
        terms = model.info.get("terms") if model.scheme.face else model.spec.terms
        teacher = f"the nforest model {printable(name)}" if name else "an nforest model"
        return cls(teacher, terms or None, unconfirmed)

    @classmethod
    def from_entry(cls, entry: dict[str, Any]) -> "Origin":
        teacher, terms, unconfirmed = map(entry.get, _KEYS)
        return cls(teacher and str(teacher), terms and str(terms), unconfirmed is True)

    def entry(self) -> dict[str, Any]:
        return {key: value for key, value in zip(_KEYS, self, strict=True) if value}

    def on(self, marked: Marked) -> Marked:
        """With this origin. Terms that it has already are kept too."""
        origin = self._replace(terms=joined_terms([self.terms, marked.terms]))
        same = origin == Origin.of(marked)
        return marked if same else dataclasses.replace(marked, **origin._asdict())

    def merged(self, other: "Origin") -> "Origin":
        terms = joined_terms([self.terms, other.terms])
        return Origin(self.teacher or other.teacher, terms, self.unconfirmed or other.unconfirmed)


def refuse_unconfirmed(dataset: Dataset) -> None:
    """Raise if these labels are to be learnt from or scored by, and some are only predictions."""
    waiting = [marked for marked in dataset.marks() if marked.unconfirmed]
    if waiting and not dataset.accept_predictions:
        first = getattr(waiting[0], "where", "") or waiting[0].image_path
        raise ValueError(
            f"{len(waiting)} of these labels are a model's predictions that nobody has confirmed "
            f"(the first is {first}): correct and confirm them, or leave their file out. To use "
            "them as they are, pass --accept-predictions (data.accept_predictions=true in "
            "training, accept_predictions=True in Python)"
        )


def entries(dataset: Dataset, path: Path) -> Entries:
    """What the label file `path` should say of its labels. Nothing, if people made them all."""
    origins = dict.fromkeys(map(Origin.of, dataset.marks()))
    if len(origins) < 2:
        return [origin.entry() for origin in origins if any(origin)]
    return _listed((Origin.of(mark), _name(mark.image_path, path)) for mark in dataset.marks())


def _listed(pairs: Iterable[tuple[Origin, str]]) -> Entries:
    photos: dict[Origin, dict[str, None]] = {}
    for origin, name in pairs:
        photos.setdefault(origin, {})[name] = None
    return [origin.entry() | {"photos": list(names)} for origin, names in photos.items()]


def _name(photo: Path, label_file: Path) -> str:
    """A photo's folder and name, which stay when a project moves. A .pts file stands for itself."""
    if label_file.suffix.lower() == ".pts":
        return printable(label_file.name)
    return printable("/".join(Path(os.path.abspath(photo)).parts[-2:]))


Lookup = Callable[[Path, Path], Origin]


def lookup(listed: Any) -> Lookup:
    """From what `entries` gave: the origin of a photo's labels in a label file.

    A photo whose folder has been renamed is known by its name alone.
    """
    if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
        raise ValueError("its origins are not a list of entries")
    known: dict[str, Origin] = {}
    for entry in listed:
        origin = Origin.from_entry(entry)
        for name in entry.get("photos", [""]):
            for key in {name, name.rpartition("/")[2]}:
                known[key] = known.get(key, origin).merged(origin)

    def origin_of(photo: Path, label_file: Path) -> Origin:
        name = _name(photo, label_file) if len(known) > ("" in known) else ""
        keys = (name, name.rpartition("/")[2], "")
        return next((known[key] for key in keys if key in known), Origin())

    return origin_of


def record_of(output: Path, is_folder: bool = False) -> Path:
    """The JSON file that says what an output cannot say itself."""
    return with_ending(output / "job" if is_folder else output, RECORD_SUFFIX)


def read_record(record: Path) -> dict[str, Any]:
    """Empty if there is none."""
    if not record.is_file():
        return {}
    try:
        return dict(json.loads(record.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"the record {record} is damaged ({error}): mend or delete it") from None


def tracked_video(record: Any) -> str | None:
    """The video that a table's record says was tracked, by its path from the table's folder."""
    inputs = record.get("inputs") if isinstance(record, dict) else None
    if not (isinstance(inputs, dict) and len(inputs) == 1):
        return None
    name: str = next(iter(inputs))
    if record.get("command") == "clean" and (video := tracked_video(record.get("source"))):
        return posixpath.normpath(posixpath.join(posixpath.dirname(name), video))
    return name if record.get("command") == "track" and Path(name).suffix else None


def beside(label_file: Path) -> tuple[Lookup | None, list[Path]]:
    """What a label file's record says, and that record. A folder of .pts files has one for all."""
    shared = [record_of(label_file.parent, is_folder=True)] * (label_file.suffix.lower() == ".pts")
    for record in (record_of(label_file), *shared):
        if os.path.isfile(record):
            facts = record.stat()
            if found := _lookup_in(record, (facts.st_ino, facts.st_size, facts.st_mtime_ns)):
                return found, [record]
    return None, []


@functools.lru_cache(maxsize=4)
def _lookup_in(record: Path, version: object) -> Lookup | None:
    listed = read_record(record).get("origins")
    return lookup(listed) if listed else None


def update_record(record: Path, **fields: Any) -> None:
    """Set these keys and keep the others. An empty value removes its key, and the last the file."""
    kept = {key: value for key, value in (read_record(record) | fields).items() if value}
    if kept:
        write_text(record, json.dumps(kept, indent=1) + "\n")
    else:
        record.unlink(missing_ok=True)


def keep_beside(output: Path, listed: Entries) -> None:
    """For a file whose format has no room for them. What an earlier file there left is removed."""
    update_record(record_of(output), origins=listed)


def keep_in_folder(folder: Path, files: Iterable[tuple[Path, Sample]]) -> None:
    """For .pts files that were just written. The folder's other files keep what is said of them."""
    record = record_of(folder, is_folder=True)
    origins = dict(_by_name(read_record(record).get("origins", [])))
    origins |= {printable(file.name): Origin.of(sample) for file, sample in files}
    update_record(record, origins=_listed((o, name) for name, o in origins.items() if any(o)))


def _by_name(listed: Entries) -> Iterator[tuple[str, Origin]]:
    return ((name, Origin.from_entry(e)) for e in listed for name in e.get("photos", ()))
