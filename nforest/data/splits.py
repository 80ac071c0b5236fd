"""Split samples so that no photo, no specimen and no moment of a video lies on both sides.

Labels that come with their own splits are held to them.
"""

import dataclasses
import itertools
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..runtime.records import Array
from .dataset import Dataset, Sample

NAMES = ("train", "val", "test")
CLOSE = 30  # frames of one video that are no farther apart are much the same picture
_WHOLE = 0.25  # of the photos: a stretch of close frames is cut only if it has more, or must be

Moment = tuple[str, int]  # a video, and a frame's number


def for_scoring(dataset: Dataset) -> Dataset:
    """The test split, or else the validation split, with any photos that are in no split."""
    present = {marked.image_path for marked in dataset.marks()}
    name = next((n for n in ("test", "val") if present & dataset.splits.get(n, set())), None)
    if not name:
        return dataset
    others = frozenset[Path]().union(*dataset.splits.values()) - dataset.splits[name]
    chosen = dataclasses.replace(dataset.in_photos(lambda photo: photo not in others), splits={})
    if left := len(present & others):
        return chosen.noting(f"scoring the {name} split alone, without {left} other photos")
    return chosen


def for_training(dataset: Dataset) -> tuple[Dataset, Dataset | None]:
    """The photos to learn from and to validate on, and those of the test split if there is one.

    YOLO requires a `val`, so many data sets name one folder twice. That divides nothing.
    """
    train, val, test = (dataset.splits.get(name, frozenset()) for name in NAMES)
    if val and val == train:
        dataset, val = (
            dataset.noting("the val split is the train split: holding some out"),
            frozenset(),
        )
    if test and test == val:
        dataset, test = dataset.noting("the test split is the val split: no test"), frozenset()
    refuse_shared("the val split", "the train split", {photo: photo for photo in val & train})
    both = {photo: photo for photo in test & (train | val)}
    refuse_shared("the test split", "the train or val split", both)
    kept = dataset.in_photos(lambda photo: photo not in test)
    if dataset.splits and all(marked.image_path in val for marked in kept.marks()):
        raise ValueError("the labels have no photo outside their val and test splits to learn from")
    tested = dataclasses.replace(dataset.in_photos(test.__contains__), splits={}, notes=[])
    kept = dataclasses.replace(kept, splits={"val": val} if val else {})
    return kept, tested if len(tested) else None


def refuse_shared(held: str, learnt: str, shared: Mapping[Path, Path]) -> None:
    """`shared` has each photo that is held out, and the same picture among those learnt from."""
    if shared:
        lines = [f"{a}" if a == b else f"{a} is {b}" for a, b in sorted(shared.items())]
        heading = f"{held} shares {len(lines)} photos with {learnt}, which would flatter the model"
        raise ValueError("\n  ".join([f"{heading}: keep each on one side only", *lines]))


def groups(
    dataset: Dataset,
    pattern: str | None = None,
    close: int = CLOSE,
    share: float = 0.1,
    needed: int = 2,
    pictures: Mapping[Path, object] | None = None,
) -> Array:
    """A number for each sample, shared by those of one photo, one source photo or one id.

    `pattern` is a regular expression: image names in which it finds the same text also share one.
    So do photos that have one value in `pictures`, which are copies of each other.

    So do the frames of a video that follow each other within `close` frames. A stretch of them that
    is too long for one side is cut into runs, of about `share` of the photos. That gives the
    `needed` number of groups, if there are so many frames.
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
    moments = [_moment(sample) if close else None for sample in dataset]
    others = len({s.image_path for s, moment in zip(dataset, moments, strict=True) if not moment})
    runs = _runs(_stretches(set(filter(None, moments)), close), others, share, needed)
    first: dict[tuple[str, object], int] = {}
    for index, sample in enumerate(dataset):
        keys = {
            "photo": sample.image_path,
            "picture": pictures.get(sample.image_path) if pictures else None,
            "source": sample.source,
            "id": None if one_id else sample.id,
            "run": runs.get(moments[index] or ("", -1)),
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


def _moment(sample: Sample) -> Moment | None:
    frame = sample.frame
    return None if frame is None else (str(sample.video), frame)


def _stretches(moments: set[Moment], close: int) -> list[list[Moment]]:
    """The moments in order, parted wherever the video changes or time jumps."""
    stretches: list[list[Moment]] = []
    for video, frame in sorted(moments):
        last = stretches[-1][-1] if stretches else None
        if not last or last[0] != video or frame - last[1] > close:
            stretches.append([])
        stretches[-1].append((video, frame))
    return stretches


def _runs(
    stretches: list[list[Moment]], others: int, share: float, needed: int
) -> dict[Moment, Moment]:
    """For each moment, the first of its run. `others` counts the photos that are of no video."""
    sizes = np.array([len(stretch) for stretch in stretches], int)
    total = max(sizes.sum() + others, 1)
    pieces = np.where(sizes > _WHOLE * total, np.rint(sizes / (share * total)), 1)
    pieces = np.clip(pieces, 1, sizes).astype(int)
    while pieces.sum() + others < needed and (pieces < sizes).any():
        pieces[(sizes / pieces).argmax()] += 1
    firsts: dict[Moment, Moment] = {}
    for stretch, count in zip(stretches, pieces, strict=True):
        cuts = _cuts(np.array([frame for _, frame in stretch]), count)
        for start, stop in itertools.pairwise([0, *cuts, len(stretch)]):
            firsts |= dict.fromkeys(stretch[start:stop], stretch[start])
    return firsts


def _cuts(frames: Array, count: int) -> list[int]:
    """Where each run but the first begins: after the longest pause near its even place."""
    pauses, slack = np.diff(frames, prepend=frames[0]), len(frames) // (4 * count)
    offsets = np.array(sorted(range(-slack, slack + 1), key=abs))
    choices = [len(frames) * run // count + offsets for run in range(1, count)]
    return [int(near[pauses[near].argmax()]) for near in choices]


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
