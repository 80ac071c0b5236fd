"""Make one data set of several."""

import dataclasses
import functools
import operator
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from . import naming
from .dataset import Dataset, Problems, Region, Sample
from .origins import Marked, Origin

Key = TypeVar("Key")


def joined(datasets: Sequence[Dataset], titles: Sequence[str] | None = None) -> Dataset:
    """Landmarks are paired by name, in the order of the first set that has names.

    What is there twice is kept once. `titles` say which set is which, in messages.
    """
    titles = titles or [f"set {number}" for number in range(1, len(datasets) + 1)]
    labelled = [(title, part) for title, part in zip(titles, datasets, strict=True) if len(part)]
    lead = min(labelled, key=lambda pair: naming.are_numbers(pair[1].scheme.names), default=None)
    by_position = any(part.by_position for part in datasets)
    parts = _aligned(labelled, lead, by_position) if lead else []
    spelling = _speller()
    samples, again = _distinct([sample for part in parts for sample in part], spelling)
    regions, _ = _distinct([region for part in datasets for region in part.regions], spelling)
    used = {marked.image_path for group in (samples, regions) for marked in group}
    empty = dict.fromkeys(spelling(path) for part in datasets for path in part.backgrounds)
    notes = list(dict.fromkeys(note for part in (*datasets, *parts) for note in part.notes))
    if again:
        notes.append(f"skipped repeated rows: {len(again)} (the first is {again[0].where})")
    scheme = (lead[1] if lead else datasets[0]).scheme
    if scheme.mirror is None:  # a later file may pair left and right
        mirror = next(filter(None, (part.scheme.mirror for part in parts)), None)
        scheme = dataclasses.replace(scheme, mirror=mirror)
    waiting = [part for part in datasets if any(mark.unconfirmed for mark in part.marks())]
    return Dataset(
        samples,
        scheme,
        notes,
        regions=regions,
        edges=next((part.edges for part in datasets if part.edges), ()),
        backgrounds=[path for path in empty if path not in used],
        unread=list(dict.fromkeys(what for part in datasets for what in part.unread)),
        files=list(dict.fromkeys(file for part in datasets for file in part.files)),
        splits={
            name: frozenset(spelling(p) for part in datasets for p in part.splits.get(name, ()))
            for name in dict.fromkeys(name for part in datasets for name in part.splits)
        },
        frames=functools.reduce(operator.or_, (Counter(part.frames) for part in datasets)),
        individuals=list(dict.fromkeys(name for part in datasets for name in part.individuals)),
        image_ids=_ids((spelling(p), n) for part in datasets for p, n in part.image_ids.items()),
        category_ids=_ids(pair for part in datasets for pair in part.category_ids.items()),
        by_position=by_position,
        accept_predictions=all(part.accept_predictions for part in waiting or datasets),
    )


def _ids(pairs: Iterable[tuple[Key, int | str]]) -> dict[Key, int | str]:
    """None are kept if two files give one id to different things."""
    ids = dict(pairs)
    return ids if len(set(ids.values())) == len(ids) else {}


def _aligned(
    labelled: list[tuple[str, Dataset]], lead: tuple[str, Dataset], by_position: bool
) -> list[Dataset]:
    orders = {lead[1].scheme.names: lead[0]}  # each naming that has been met, and where
    parts, problems = [], []
    for title, part in labelled:
        try:
            parts.append(_in_order(part, title, orders, by_position))
        except ValueError as error:
            problems.append(str(error))
    if problems:
        raise Problems(problems)
    return parts


def _in_order(
    part: Dataset, title: str, orders: dict[tuple[str, ...], str], by_position: bool
) -> Dataset:
    names = part.scheme.names
    for wanted, owner in orders.items():
        if (order := naming.by_name(names, wanted, (title, owner), False, by_position)) is not None:
            return naming.reordered(part, order)
    wanted, owner = next(iter(orders.items()))
    if len(names) != len(wanted):
        raise ValueError(
            f"the label files have different numbers of points: {len(wanted)} in {owner}, "
            f"and {len(names)} in {title}"
        )
    note = naming.in_order(names, wanted, (title, owner), by_position)
    orders[names] = title
    return part.noting(note)


def _speller() -> Callable[[Path], Path]:
    """Gives the first of the ways in which a photo's path has been written."""
    real = functools.cache(os.path.realpath)
    first: dict[tuple[str, str], Path] = {}

    def spelling(path: Path) -> Path:
        folder, name = os.path.split(path)
        return first.setdefault((real(folder), name), path)

    return spelling


def _distinct(
    items: list[Marked], spelling: Callable[[Path], Path]
) -> tuple[list[Marked], list[Marked]]:
    """Each specimen once, and the repeats. A copy that has lost its origin gets it back."""
    kept: dict[tuple[object, ...], Marked] = {}
    again = []
    item: Marked
    for item in items:
        path = spelling(item.image_path)
        key = (path, *_marks(item))
        if key in kept:
            again.append(item)
            origin = Origin.of(kept[key]).merged(Origin.of(item))
            waits = kept[key].unconfirmed and item.unconfirmed
            kept[key] = origin._replace(unconfirmed=waits).on(kept[key])
        else:
            same = path == item.image_path
            kept[key] = item if same else dataclasses.replace(item, image_path=path)
    return list(kept.values()), again


def _marks(item: Sample | Region) -> list[bytes]:
    """`fmin` gives every NaN one spelling."""
    arrays = [item.points, item.labelled_box] if isinstance(item, Sample) else [item.box]
    return [np.fmin(np.array(array, float), np.inf).tobytes() for array in arrays]
