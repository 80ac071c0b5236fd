"""A bounded store of samples, part of which is drawn afresh before each epoch."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from .augment.dice import seed_from

Batch = dict[str, Tensor]
Draw = Callable[[tuple[int, ...], int], Batch]  # from a key and a count to that many samples
_LARGEST = 64_000  # samples. More would not mix any better


def draw_many(
    draw: Draw, key: tuple[int, ...], count: int, chunk: int, threads: int
) -> Iterator[Batch]:
    """Chunks that add up to `count` samples. They do not depend on the number of threads."""
    sizes = [min(chunk, count - first) for first in range(0, count, chunk)]
    before = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield from pool.map(lambda index: draw((*key, index), sizes[index]), range(len(sizes)))
    finally:
        torch.set_num_threads(before)


def join(batches: Iterator[Batch]) -> Batch:
    parts = list(batches)
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def sample_bytes(batch: Batch) -> int:
    return sum(values[0].nbytes for values in batch.values())


class Pool:
    """Holds `reuse` slabs of samples. Epoch e sees slabs e to e + reuse - 1, each from its own key.

    So every sample is seen `reuse` times, and a resumed run sees what an unbroken one would.
    """

    def __init__(
        self,
        draw: Callable[[tuple[int, ...], int], Iterator[Batch]],
        like: Batch,
        key: tuple[int, ...],
        steps: int,
        batch: int,
        reuse: int,
        memory: float,
    ) -> None:
        self._draw, self._key, self._batch = draw, key, batch
        wanted = min(_LARGEST, memory / sample_bytes(like), steps * batch / reuse / 3)
        self._slab = math.ceil(max(wanted, batch) / reuse)
        self._held: list[int | None] = [None] * reuse
        size = self._slab * reuse
        self._store = {name: x.new_empty(size, *x.shape[1:]) for name, x in like.items()}
        self.steps_per_epoch = size // batch

    def epoch(self, number: int, steps: int, shuffle: int = 0) -> Iterator[Batch]:
        for slab in range(number, number + len(self._held)):
            self._load(slab)
        generator = torch.Generator().manual_seed(seed_from(*self._key, number, shuffle))
        order = torch.randperm(self._slab * len(self._held), generator=generator)
        order = order.to(next(iter(self._store.values())).device)
        for rows in order.split(self._batch)[:steps]:
            yield {name: values.index_select(0, rows) for name, values in self._store.items()}

    def _load(self, slab: int) -> None:
        slot = slab % len(self._held)
        if self._held[slot] == slab:
            return
        first = slot * self._slab
        for part in self._draw((*self._key, slab), self._slab):
            count = len(next(iter(part.values())))
            for name, values in part.items():
                self._store[name][first : first + count] = values
            first += count
        self._held[slot] = slab
