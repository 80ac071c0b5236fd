"""A DeepLabCut project: which of its files hold the labels, and what its config.yaml adds."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import origins
from ..dataset import Sample, joined_terms
from ..origins import Origin
from ..samples import PER_POINT
from .source import Source
from .text import read_yaml, start_of

MACHINE = "machinelabels"
_LABELS, _FRAMES = "CollectedData", "labeled-data"


@dataclass(frozen=True)
class Config:
    scorer: str
    parts: list[str]
    individuals: list[str]  # [""] in a project of one animal
    edges: list[tuple[str, str]]
    iteration: int
    videos: list[str]


def read_config(path: Path) -> Config:
    fields = read_yaml(path)
    several = str(fields.get("multianimalproject")).lower() in ("true", "yes")
    parts = fields.get("multianimalbodyparts" if several else "bodyparts")
    individuals = fields.get("individuals") if several else [""]
    for key, names in (("bodyparts", parts), ("individuals", individuals)):
        if not (isinstance(names, list) and names and all(isinstance(n, str) for n in names)):
            raise ValueError(f"{path} has no list of {key}")
    edges = [edge for edge in fields.get("skeleton") or () if isinstance(edge, list)]
    iteration = str(fields.get("iteration"))
    return Config(
        str(fields.get("scorer")),
        list(parts or ()),
        list(individuals or ()),
        [(str(edge[0]), str(edge[1])) for edge in edges if len(edge) == 2],
        int(iteration) if iteration.isdecimal() else 0,
        list(fields.get("video_sets") or ()),
    )


def label_files(folder: Path, files: list[Path]) -> list[Path]:
    """Those in labeled-data, and those beside it, where Lightning Pose keeps its own.

    A table is read as CSV, and as .h5 only if it has none. A model's count where there is no other.
    """
    tables = [file for file in files if file.suffix.lower() in (".csv", ".h5")]
    named = [file for file in tables if file.name.startswith(_LABELS)]
    inside = [file for file in named if _FRAMES in file.relative_to(folder).parts]
    roots = [file for file in tables if (file.parent / _FRAMES).is_dir()]
    found = inside + [file for file in roots if file in named or _is_labels(file)]
    found = found or named or [file for file in tables if file.name.startswith(f"{MACHINE}-iter")]
    twins = {file.with_suffix("") for file in found if file.suffix.lower() == ".csv"}
    return [f for f in found if f.suffix.lower() == ".csv" or f.with_suffix("") not in twins]


def _is_labels(file: Path) -> bool:
    """Whether it has DeepLabCut's headings, and no likelihoods. Lightning Pose takes any name."""
    start = start_of(file).lower() if file.suffix.lower() == ".csv" else ""
    return start.startswith("scorer") and "\ncoords" in start and "likelihood" not in start


def is_copy(file: Path) -> bool:
    """Whether DeepLabCut made it from the project's own labels, to train on."""
    return "training-datasets" in file.parts and file.name.startswith(_LABELS)


def as_project(folder: Path, sources: list[Source]) -> list[Source]:
    """The files of a project as its config.yaml has them. Other files are left as they are."""
    for source in sources:
        _inherit_terms(source)
    path, config = folder / "config.yaml", None
    if path.is_file() and (folder / _FRAMES).is_dir():
        sources[0].files.append(path)
        try:
            config = read_config(path)
        except ValueError as error:
            sources[0].notes.append(f"{error}; the labels are read without it")
    if config:
        sources = _of_scorer(sources, config.scorer)
        _settle_parts([source for source in sources if source.names], config.parts)
        sources[0].edges = config.edges
    roots = [source for source in sources if (source.path.parent / _FRAMES).is_dir()]
    _once_each(roots, [source for source in sources if source not in roots])
    for source in roots if len(roots) > 1 else ():  # such as CollectedData_test.csv
        first, _, last = source.path.stem.rpartition("_")
        if last == "new" and any(other.path.stem == first for other in roots):
            last = "test"  # Lightning Pose scores that file, and never learns from it
        for sample in source.samples:
            source.put_in_split(sample.image_path, last)
    return sources


def _inherit_terms(source: Source) -> None:
    """A person's corrections of a model's labels keep that model's terms."""
    if not source.path.name.startswith(_LABELS):
        return
    for record in sorted(source.path.parent.glob(f"{MACHINE}*{origins.RECORD_SUFFIX}")):
        listed = origins.read_record(record).get("origins", [])
        terms = Origin(terms=joined_terms(Origin.from_entry(entry).terms for entry in listed))
        source.samples = [Origin.of(s).merged(terms).on(s) for s in source.samples]


def _once_each(roots: list[Source], folders: list[Source]) -> None:
    """A table at the root often repeats the folders' frames, which would be taken for two animals.

    A folder's own table is the one that DeepLabCut edits, and wins.
    """
    shapes: dict[str, set[bytes]] = {}
    for sample in (sample for source in folders if roots for sample in source.samples):
        shapes.setdefault(os.path.realpath(sample.image_path), set()).add(_rounded(sample))
    for source in roots:
        theirs = [shapes.get(os.path.realpath(sample.image_path)) for sample in source.samples]
        pairs = list(zip(source.samples, theirs, strict=True))
        source.samples = [sample for sample, known in pairs if known is None]
        if changed := sum(_rounded(sample) not in known for sample, known in pairs if known):
            reason = f"rows of {source.path} whose frames have other points in their own folder"
            source.skipped[reason] += changed


def _rounded(sample: Sample) -> bytes:
    """The same in any order of parts."""
    return np.sort(sample.points[sample.labelled].round(2), axis=0).tobytes()


def _of_scorer(sources: list[Source], scorer: str) -> list[Source]:
    """Two people's labels of one frame would be taken for two animals."""
    own = f"{_LABELS}_{scorer}"
    folders = {source.path.parent for source in sources if source.path.stem == own}
    kept = [s for s in sources if s.path.stem == own or s.path.parent not in folders]
    if others := len(sources) - len(kept):
        kept[0].skipped[f"label files beside those of the scorer {scorer}"] += others
        kept[0].files += [source.path for source in sources]
    return kept


def _settle_parts(sources: list[Source], parts: list[str]) -> None:
    """Folders differ if parts were added or removed after some were labelled."""
    sets = {frozenset(source.names or ()) for source in sources}
    present = frozenset[str]().union(*sets)
    names, others = [part for part in parts if part in present], sorted(present - set(parts))
    if len(sets) > 1 and all(own & set(names) for own in sets):
        for source in sources:
            _rename(source, names)
        dropped = f", without {', '.join(others)}" * bool(others)
        sources[0].notes.append(f"the folders have different parts: took config.yaml's{dropped}")
    elif others and len(sets) == 1:
        sources[0].notes.append(f"read parts that config.yaml does not list: {', '.join(others)}")


def _rename(source: Source, names: Sequence[str]) -> None:
    own = list(source.names or ())
    order = [own.index(name) if name in own else len(own) for name in names]

    def renamed(sample: Sample) -> Sample:
        """Nobody looked for a part that the folder lacks, so it is not known to be hidden."""
        fields = {name: getattr(sample, name) for name in PER_POINT}
        longer: dict[str, Any] = {
            name: np.insert(values, len(own), np.nan, axis=0)[order]
            for name, values in fields.items()
            if values is not None
        }
        return dataclasses.replace(sample, **longer)

    source.names = names
    source.samples = [sample for sample in map(renamed, source.samples) if sample.labelled.any()]
