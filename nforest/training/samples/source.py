"""Where samples come from: photos, the device that draws them, and how many fit at a time."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from ...runtime.cascade.cascade import Cascade
from ..augment.crops import CropStore, ValidationCrops
from ..augment.pipeline import Augmenter
from ..augment.random import Key, named_key, seed_from
from ..config.hardware import Hardware
from ..labels.plan import Plan
from ..labels.shapes import LabelledShapes
from .buffer import Batch, Draw, SampleBuffer, join, sample_bytes
from .frozen import FrozenStages
from .on_device import TorchFrozenStages, working_bytes

_CHUNK_PIXELS = 1 << 23  # of the crops that one CPU thread holds at a time
_CHUNK_CROPS = 2048
_GPU_SHARE = 0.3  # of a GPU's free memory for drawing a chunk, and again for a buffer


class SampleSource:
    """Draws samples for any stage of one model, on `device`. That is the CPU where numba draws
    them; Lightning then moves each batch to the device that trains.

    `training` and `validation` augment crops, and `unaltered` has the validation photos
    as they are. A sample depends on nothing but its key.
    """

    def __init__(
        self,
        plan: Plan,
        shapes: tuple[LabelledShapes, LabelledShapes],
        hardware: Hardware,
        use_numba: bool,
        scratch: Path | None,
    ) -> None:
        self.plan, self.hardware, self._use_numba = plan, hardware, use_numba
        self.shapes, held_out = shapes
        self.device = torch.device("cpu") if use_numba else hardware.device
        self.mean = torch.as_tensor(plan.mean, dtype=torch.complex64, device=self.device)
        own = self.shapes.take(hardware.shard(len(self.shapes)))
        stores = (CropStore(part, plan, scratch, hardware.threads) for part in (own, held_out))
        self.training, self.validation = (
            Augmenter(store, plan, self.device, use_numba) for store in stores
        )
        self.unaltered = ValidationCrops(held_out, plan, self.device)
        self._memory = plan.data.memory_gb * 1e9 / hardware.size
        count = _CHUNK_PIXELS / self.training.crops.side**2
        if self.device.type == "cuda":
            room = _GPU_SHARE * torch.cuda.mem_get_info(self.device)[0]
            self._memory = min(self._memory, room)
            count = 2 ** np.floor(np.log2(room / working_bytes(plan)))  # steady from run to run
        self.chunk = plan.augment.starts * max(2, min(int(count), _CHUNK_CROPS))

    def close(self) -> None:
        self.training.crops.close()
        self.validation.crops.close()

    def key(self, name: str) -> Key:
        """The run's key for a named use of randomness."""
        return named_key(self.plan.seed, name)

    def seed_torch(self, name: str) -> None:
        """Seed torch's own generator, which initialises networks."""
        torch.manual_seed(seed_from(*self.key(name)))

    def frozen(self, cascade: Cascade) -> FrozenStages:
        """A cascade's finished stages, ready to run on augmented crops."""
        return FrozenStages(cascade) if self._use_numba else TorchFrozenStages(cascade, self.device)

    @functools.cached_property
    def teacher(self) -> FrozenStages | None:
        return FrozenStages(self.plan.teacher.cascade) if self.plan.teacher else None

    def chunks(self, draw: Draw, key: Key, count: int) -> Iterator[Batch]:
        """Batches that add up to `count` samples. They do not depend on the number of threads."""
        sizes = [min(self.chunk, count - first) for first in range(0, count, self.chunk)]
        keys = [(*key, index) for index in range(len(sizes))]
        if self.device.type != "cpu":
            yield from map(draw, keys, sizes)
            return
        before, threads = torch.get_num_threads(), self.hardware.threads
        try:
            with ThreadPoolExecutor(threads, "draw", torch.set_num_threads, (1,)) as pool:
                yield from pool.map(draw, keys, sizes)
        finally:
            torch.set_num_threads(before)

    def gather(self, draw: Draw, key: Key, count: int) -> Batch:
        """`count` samples at once, or as many as a third of `data.memory_gb` holds."""
        room = int(self._memory / sample_bytes(draw(key, 2)) / 3)
        return join(self.chunks(draw, key, min(count, max(200, room))))

    def common(self, draw: Draw, number: int, count: int = 2048) -> Batch:
        """Samples to set a network up with. Every process gets the same ones."""
        count = min(count, max(256, self.plan.model.steps * self.plan.model.batch // 8))
        sample = join(self.chunks(draw, (*self.key("sample"), number), count))
        shared: Batch = self.hardware.broadcast({name: x.cpu() for name, x in sample.items()})
        return {name: values.to(self.device) for name, values in shared.items()}

    def buffer(
        self, name: str, draw: Draw, steps: int, batch: int = 0, reuse: int = 0
    ) -> SampleBuffer:
        """Samples for `steps` steps. Processes split each batch, and each draws its part from its
        own photos. `batch` and `reuse` default to the model's settings."""
        key, model = (*self.key(name), self.hardware.rank), self.plan.model
        sizes = steps, max(2, (batch or model.batch) // self.hardware.size), reuse or model.reuse
        chunks = functools.partial(self.chunks, draw)
        return SampleBuffer(chunks, draw(key, 4), key, *sizes, self._memory)
