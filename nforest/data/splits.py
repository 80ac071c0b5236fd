"""Split samples so that no photo and no specimen lies on both sides."""

import re

import numpy as np

from ..runtime.records import Array
from .dataset import Dataset


def groups(dataset: Dataset, pattern: str | None = None) -> Array:
    """A number for each sample, shared by those of one photo, one source photo or one id.

    `pattern` is a regular expression: image names in which it finds the same text also share one.
    """
    try:
        compiled = re.compile(pattern) if pattern else None
    except re.error as error:
        raise ValueError(f"data.specimen is not a regular expression: {error}") from None
    parent = list(range(len(dataset)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = parent[parent[index]]
            index = parent[index]
        return index

    one_id = len({sample.id for sample in dataset}) == 1  # a placeholder, such as ID=0 throughout
    first: dict[tuple[str, object], int] = {}
    for index, sample in enumerate(dataset):
        keys = {
            "photo": sample.image_path,
            "source": sample.source,
            "id": None if one_id else sample.id,
        }
        if compiled:
            match = compiled.search(sample.image_path.name)
            if not match:
                raise ValueError(f"data.specimen finds nothing in {sample.image_path.name}")
            keys["specimen"] = match[1] if compiled.groups else match[0]
        for key in keys.items():
            if key[1] is not None:
                parent[root(index)] = root(first.setdefault(key, index))
    return np.unique([root(index) for index in range(len(dataset))], return_inverse=True)[1]


def _shuffled(numbers: Array, needed: int, seed: int) -> Array:
    count = int(numbers.max()) + 1
    if count < needed:
        raise ValueError(
            f"the labels hold {count} separate photos or specimens, and this needs {needed}: "
            "label more, or give each specimen its own id"
        )
    return np.random.default_rng(seed).permutation(count)[numbers]


def hold_out(numbers: Array, share: float, seed: int) -> Array:
    """A mask of about `share` of the groups: at least one, and never all."""
    ranks = _shuffled(numbers, 2, seed)
    return ranks < np.clip(round(share * (ranks.max() + 1)), 1, ranks.max())


def folds(numbers: Array, count: int, seed: int) -> Array:
    """Each sample's fold."""
    return _shuffled(numbers, count, seed) % count
