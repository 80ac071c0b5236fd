"""A bounded store of samples, part of which is drawn afresh before each epoch."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor

from ..augment.random import Key, seed_from

Batch = dict[str, Tensor]
Draw = Callable[[Key, int], Batch]  # from a key and a count to that many samples
_LARGEST = 64_000  # samples. More would not mix any better


def join(batches: Iterable[Batch]) -> Batch:
    parts = list(batches)
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def sample_bytes(batch: Batch) -> int:
    return sum(values[0].nbytes for values in batch.values())


class SampleBuffer:
    """Holds `reuse` slabs of samples. Epoch e sees slabs e to e + reuse - 1, each from its own key.

    So every sample is seen `reuse` times, and a resumed run sees what an unbroken one would.
    With `draws_ahead`, a thread draws the next slab during each epoch, so that a GPU does not wait.
    """

    def __init__(
        self,
        draw: Callable[[Key, int], Iterator[Batch]],
        like: Batch,
        key: Key,
        steps: int,
        batch: int,
        reuse: int,
        memory: float,
    ) -> None:
        self._draw, self._key, self.batch = draw, key, batch
        wanted = min(_LARGEST, memory / sample_bytes(like), steps * batch / reuse / 3)
        self._slab = math.ceil(max(wanted, batch) / reuse)
        self._held: list[int | None] = [None] * reuse
        size = self._slab * reuse
        self._store = {name: x.new_empty(size, *x.shape[1:]) for name, x in like.items()}
        self.draws_ahead, self._ahead = False, dict[int, Future[list[Batch]]]()
        self.steps_per_epoch = size // batch
        self.device = next(iter(like.values())).device

    def epoch(self, number: int, shuffle: int) -> Iterator[Batch]:
        for slab in range(number, number + len(self._held)):
            self._load(slab)
        if self.draws_ahead and slab + 1 not in self._ahead:
            pool = ThreadPoolExecutor(1)
            self._ahead = {slab + 1: pool.submit(list, self._parts_of(slab + 1))}
            pool.shutdown(wait=False)
        generator = torch.Generator().manual_seed(seed_from(*self._key, number, shuffle))
        order = torch.randperm(self._slab * len(self._held), generator=generator)
        for rows in order.to(self.device).split(self.batch)[: self.steps_per_epoch]:
            yield {name: values.index_select(0, rows) for name, values in self._store.items()}

    def _parts_of(self, slab: int) -> Iterator[Batch]:
        return self._draw((*self._key, slab), self._slab)

    def _load(self, slab: int) -> None:
        slot = slab % len(self._held)
        if self._held[slot] == slab:
            return
        first = slot * self._slab
        for part in self._ahead.pop(slab).result() if slab in self._ahead else self._parts_of(slab):
            count = len(next(iter(part.values())))
            for name, values in part.items():
                self._store[name][first : first + count] = values
            first += count
        self._held[slot] = slab
