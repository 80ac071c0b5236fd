"""A DeepLabCut project: which of its files hold the labels, and what its config.yaml adds."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .source import Source
from .text import read_yaml

MACHINE = "machinelabels"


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
    """A project keeps copies of its labels: in training-datasets, and as both CSV and .h5.

    A model's labels count only where there are no others.
    """
    tables = [file for file in files if file.suffix.lower() in (".csv", ".h5")]
    found = [file for file in tables if file.name.startswith("CollectedData")]
    found = [file for file in found if "labeled-data" in file.relative_to(folder).parts] or found
    if not found:
        found = [file for file in tables if file.name.startswith(f"{MACHINE}-iter")]
    twins = {file.with_suffix("") for file in found if file.suffix.lower() == ".csv"}
    return [f for f in found if f.suffix.lower() == ".csv" or f.with_suffix("") not in twins]


def as_project(folder: Path, sources: list[Source]) -> list[Source]:
    """The files of a project as its config.yaml has them. Other files are left as they are."""
    path = folder / "config.yaml"
    if not (path.is_file() and (folder / "labeled-data").is_dir()):
        return sources
    try:
        config = read_config(path)
    except ValueError as error:
        sources[0].notes.append(f"{error}; the labels are read without it")
        return sources
    kept = _of_scorer(sources, config.scorer)
    _settle_parts([source for source in kept if source.names], config.parts)
    kept[0].edges = config.edges
    read = {source.path.parent for source in kept}
    if left := {f.parent for f in folder.glob(f"labeled-data/*/{MACHINE}*")} - read:
        kept[0].skipped["folders with only a model's labels, not yet corrected"] += len(left)
    return kept


def _of_scorer(sources: list[Source], scorer: str) -> list[Source]:
    """Two people's labels of one frame would be taken for two animals."""
    own = f"CollectedData_{scorer}"
    folders = {source.path.parent for source in sources if source.path.stem == own}
    kept = [s for s in sources if s.path.stem == own or s.path.parent not in folders]
    if others := len(sources) - len(kept):
        kept[0].skipped[f"label files beside those of the scorer {scorer}"] += others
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
    samples = [
        dataclasses.replace(
            sample,
            points=np.vstack([sample.points, [np.nan, np.nan]])[order],
            likelihood=None if sample.likelihood is None else np.r_[sample.likelihood, 0][order],
        )
        for sample in source.samples
    ]
    source.names, source.samples = names, [sample for sample in samples if sample.labelled.any()]
