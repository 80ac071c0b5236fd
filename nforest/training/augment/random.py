"""Random tensors from one seed, so that a sample depends on nothing but its key."""

import zlib

import numpy as np
import torch
from torch import Tensor

Key = tuple[int, ...]


def named_key(seed: int, name: str) -> Key:
    return seed, zlib.crc32(name.encode())


def seed_from(*key: int) -> int:
    """One seed, unrelated to that of any other key."""
    return int(np.random.SeedSequence(key).generate_state(1)[0])


class KeyedRandom:
    """A stream of random tensors that `key` decides. Each has `count` rows, then `shape`."""

    def __init__(self, key: Key, count: int, device: torch.device) -> None:
        self.count, self.device = count, device
        self._generator = torch.Generator(device).manual_seed(seed_from(*key))

    @classmethod
    def from_numpy(cls, random: np.random.Generator, count: int) -> "KeyedRandom":
        """A stream on the CPU, whose key is drawn from a numpy generator."""
        return cls((int(random.integers(2**31)),), count, torch.device("cpu"))

    def normal(self, deviation: float, *shape: int) -> Tensor:
        return self._empty(shape).normal_(0, deviation, generator=self._generator)

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self._empty(shape).uniform_(low, high, generator=self._generator)

    def chance(self, share: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < share

    def index(self, count: int) -> Tensor:
        return torch.randint(count, (self.count,), generator=self._generator, device=self.device)

    def weighted(self, weights: Tensor) -> Tensor:
        edges = weights.double().cumsum(0)
        return torch.searchsorted(edges, self.uniform(0, 1) * edges[-1]).clamp_max(len(edges) - 1)

    def point(self, deviation: float) -> Tensor:
        """(count, 1) complex."""
        return torch.view_as_complex(self.normal(deviation, 1, 2))

    def _empty(self, shape: tuple[int, ...]) -> Tensor:
        return torch.empty(self.count, *shape, device=self.device)
