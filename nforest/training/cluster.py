"""The processes and devices of one training."""

import os
from typing import Any

import lightning
import numpy as np
import torch

from ..runtime.records import Array
from .settings import TrainerSettings


def _share_of_cores(processes: int) -> int:
    """At most OMP_NUM_THREADS, by which joblib and schedulers keep jobs off each other's cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = min((cores or 1) // processes, 16)
    allowed = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # one for each nesting
    return max(1, min(share, int(allowed)) if allowed.isdecimal() else share)


class Cluster:
    """With several devices, this starts the other processes, which run the same command."""

    def __init__(self, settings: TrainerSettings) -> None:
        many = settings.devices * settings.num_nodes > 1
        if settings.accelerator in ("auto", "cpu") and not (
            settings.accelerator == "auto" and torch.cuda.is_available()
        ):
            settings.accelerator = "cpu"  # Apple's GPUs lack the float64 that qpth and PCA need
        elif torch.cuda.device_count() < settings.devices:
            found = torch.cuda.device_count()
            raise ValueError(
                f"found {found} GPUs: lower trainer.devices, or set trainer.accelerator=cpu"
            )
        self.threads = settings.threads or _share_of_cores(settings.devices)
        self._fabric = lightning.Fabric(
            accelerator=settings.accelerator,
            devices=settings.devices,
            num_nodes=settings.num_nodes,
            strategy="ddp" if many else "auto",
        )
        if many:
            self._fabric.launch()
        torch.set_num_threads(self.threads)
        self.rank, self.size = self._fabric.global_rank, self._fabric.world_size
        self.device, self.writes = self._fabric.device, self.rank == 0

    def agree(self, value: Any) -> Any:
        """The first process's value, in all of them."""
        return self._fabric.broadcast(value) if self.size > 1 else value

    def shard(self, count: int) -> Array:
        """This process's examples."""
        return np.arange(self.rank % count, count, self.size)
