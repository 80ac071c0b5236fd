"""Pair the landmarks of two label files, or of labels and a model: by name, if they have names."""

import dataclasses
import re
import unicodedata
from collections.abc import Sequence

from ..runtime.scheme import Scheme
from .dataset import Dataset
from .samples import with_landmarks

_LABELS_AND_MODEL = ("the labels", "the model")
_LISTED = 12  # names in a message


def are_numbers(names: Sequence[str]) -> bool:
    return all(name.isascii() and name.isdigit() for name in names)


def matched(
    dataset: Dataset, scheme: Scheme, owners: tuple[str, str] = _LABELS_AND_MODEL, some: bool = True
) -> Dataset:
    """The labels of a model's landmarks, in its order. With `some`, the labels may have more."""
    names, wanted = dataset.scheme.names, _as_numbered(scheme, dataset.scheme)
    order = by_name(names, wanted, owners, some, dataset.by_position)
    if order is None and some and scheme.name == f"{dataset.scheme.name}-subset":
        order = [names.index(name) for name in wanted] if set(wanted) <= set(names) else None
    if order is not None:
        return reordered(dataset, order) if len(order) == len(names) else dataset.with_points(order)
    if len(wanted) != len(names):
        have = "have" if owners[0].endswith("labels") else "has"
        raise ValueError(
            f"{owners[1]} has {len(wanted)} landmarks, but {owners[0]} {have} {len(names)}: "
            "both need the same ones"
        )
    return dataset.noting(in_order(names, wanted, owners, dataset.by_position))


def _as_numbered(scheme: Scheme, labels: Scheme) -> tuple[str, ...]:
    """A model's names as the labels count them: one may start at 0 and the other at 1."""
    if not are_numbers(scheme.names) or scheme.from_one == labels.from_one:
        return scheme.names
    shift = 1 if labels.from_one else -("0" in labels.names)
    return tuple(str(int(name) + shift) for name in scheme.names)


def by_name(
    names: Sequence[str],
    wanted: Sequence[str],
    owners: tuple[str, str],
    some: bool = False,
    by_position: bool = False,
) -> list[int] | None:
    """Where each wanted landmark is among `names`. None if the names do not say.

    Letter case and what parts a name's words do not matter. With `some`, `names` may have more.
    With `by_position`, names that match in part are no error if those are in the same places.
    """
    if tuple(names) == tuple(wanted):
        return list(range(len(names)))
    keys, goals = [name_key(name) for name in names], [name_key(name) for name in wanted]
    if len(set(keys)) < len(keys) or len(set(goals)) < len(goals):
        keys, goals = list(names), list(wanted)
    places = {key: index for index, key in enumerate(keys)}
    numbered = are_numbers(names) or are_numbers(wanted)
    if set(goals) <= set(keys) and (len(goals) == len(keys) or some and not numbered):
        if len(places) < len(keys):
            raise ValueError(f"two landmarks of {owners[0]} have one name: rename one")
        return [places[goal] for goal in goals]
    shared = [(places[goal], index) for index, goal in enumerate(goals) if goal in places]
    if numbered or not shared or (by_position and all(a == b for a, b in shared)):
        return None
    extra = [name for name, key in zip(names, keys, strict=True) if key not in goals]
    absent = [name for name, goal in zip(wanted, goals, strict=True) if goal not in places]
    sides = zip(owners, (extra, absent), strict=True)
    lone = "; ".join(f"only in {owner}: {_listed(odd)}" for owner, odd in sides if odd)
    raise ValueError(f"the landmarks' names match only in part ({lone}): make them the same")


def in_order(
    names: Sequence[str], wanted: Sequence[str], owners: tuple[str, str], by_position: bool
) -> str:
    """The note for landmarks that `by_name` could not pair. Two sets of names need the option."""
    pairs = _listed([f"{name} = {goal}" for name, goal in zip(names, wanted, strict=True)], 3)
    both = f"the landmarks of {owners[0]} and of {owners[1]}"
    if not (by_position or are_numbers(names) or are_numbers(wanted)):
        raise ValueError(
            f"{both} have no name in common ({_listed(names)}, against {_listed(wanted)}): make "
            f"the names the same or, if they are in the same order ({pairs}), pass --by-position "
            "(data.by_position=true in training, by_position=True in Python)"
        )
    return f"{both} are paired by position, as their names differ: {pairs}"


def reordered(dataset: Dataset, order: list[int]) -> Dataset:
    """All the landmarks, in another order."""
    if order == list(range(len(order))):
        return dataset
    scheme = dataclasses.replace(dataset.scheme.subset(order), name=dataset.scheme.name)
    samples = [with_landmarks(sample, order) for sample in dataset]
    return dataclasses.replace(dataset, samples=samples, scheme=scheme)


def name_key(name: str) -> str:
    """The same for all the spellings of a landmark's name."""
    return re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", name).casefold())


def _listed(names: Sequence[str], most: int = _LISTED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" * (len(names) > most))
