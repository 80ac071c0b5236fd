"""The devices and processes that a training runs on, and the state that it borrows from its own."""

import contextlib
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import lightning
import numpy as np
import torch
from lightning.fabric.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.fabric.utilities.warnings import PossibleUserWarning

from ...runtime.records import Array
from .settings import TrainerSettings

_TORCH = threading.RLock()
_ANNOUNCERS = (
    "lightning.pytorch.utilities.rank_zero",
    "lightning.fabric.utilities.rank_zero",
    "lightning.fabric.utilities.distributed",
    "lightning.pytorch.accelerators.cuda",
)


class Hardware:
    """With several devices, making one starts the other processes, which run the same command."""

    def __init__(self, settings: TrainerSettings) -> None:
        self.settings = settings
        self.accelerator, self.notes = _accelerator(settings)
        self.threads = settings.threads or _share_of_cores(settings.devices)
        self._fabric = lightning.Fabric(**self.lightning_options("ddp"))
        if settings.processes > 1:
            self._fabric.launch()
        self.rank, self.size = self._fabric.global_rank, self._fabric.world_size
        self.device, self.writes = self._fabric.device, self.rank == 0

    def lightning_options(self, strategy: str) -> dict[str, Any]:
        """The arguments that `Fabric` and `Trainer` share. `strategy` is for several processes."""
        return {
            "accelerator": self.accelerator,
            "devices": self.settings.devices,
            "num_nodes": self.settings.num_nodes,
            "strategy": strategy if self.settings.processes > 1 else "auto",
            "plugins": _environment(self.settings),
        }

    def broadcast(self, value: Any) -> Any:
        """The first process's value, in all of them."""
        return self._fabric.broadcast(value) if self.size > 1 else value

    def on_first(self, action: Callable[[], object]) -> None:
        """Act in the first process while the others wait. If that fails, they all do."""
        failure = None
        try:
            if self.writes:
                action()
        except (OSError, ValueError) as error:
            failure = error
        if failure := self.broadcast(failure):
            raise failure

    def shard(self, count: int) -> Array:
        """This process's share of `count` examples."""
        return np.arange(self.rank % count, count, self.size)


def _share_of_cores(processes: int) -> int:
    """At most OMP_NUM_THREADS, by which joblib and schedulers keep jobs off each other's cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = min((cores or 1) // processes, 16)
    allowed = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # one for each nesting
    return max(1, min(share, int(allowed)) if allowed.isdecimal() else share)


def _accelerator(settings: TrainerSettings) -> tuple[str, list[str]]:
    """Lightning's name for the device, and what to tell the user. Apple's GPUs are passed over:
    they lack the float64 that qpth and PCA need."""
    chosen = settings.accelerator
    if chosen == "cpu" or (chosen == "auto" and not torch.cuda.is_available()):
        return "cpu", []
    if (found := torch.cuda.device_count()) < settings.devices:
        raise ValueError(
            f"found {found} GPUs: lower trainer.devices, or set trainer.accelerator=cpu"
        )
    rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
    try:  # torch calls a card available even if it has no kernels for it
        torch.ones(1, device=torch.device("cuda", rank % found)).add_(1).item()
    except RuntimeError as error:
        problem = f"this torch cannot run on the GPU ({str(error).splitlines()[0]})"
        if chosen == "auto":
            return "cpu", [f"{problem}, so training uses the CPU"]
        cure = "install a build for that card, or set trainer.accelerator=cpu"
        raise ValueError(f"{problem}: {cure}") from None
    return "cuda", []


class _SlurmTasks(SLURMEnvironment):
    @staticmethod
    def _validate_srun_variables() -> None:
        """Lightning refuses `--ntasks`. `_environment` checks the count of tasks instead."""


def _environment(settings: TrainerSettings) -> Any:
    """Who starts the processes; None leaves that to Lightning.

    A SLURM job's tasks are our processes only if `srun` started them. One process, such as a batch
    script that asked for tasks to get cores, stays one.
    """
    if settings.processes == 1:
        return LightningEnvironment()
    if TorchElasticEnvironment.detect() or not SLURMEnvironment.detect():
        return None
    tasks = int(os.environ["SLURM_NTASKS"]) if "SLURM_STEP_ID" in os.environ else 1
    if tasks == settings.processes:
        return _SlurmTasks()
    if tasks == settings.num_nodes == 1:
        return LightningEnvironment()
    raise ValueError(
        f"trainer.devices and trainer.num_nodes ask for {settings.processes} processes, and SLURM "
        f"started {tasks}: use srun, with one task for each device"
    )


@contextlib.contextmanager
def torch_to_ourselves(hardware: Hardware) -> Iterator[None]:
    """Trainings in one process take turns, because they share torch's generator and threads."""
    gpus = [hardware.device] if hardware.device.type == "cuda" else []
    with _TORCH, torch.random.fork_rng(gpus), torch.enable_grad():
        before = torch.get_num_threads()
        torch.set_num_threads(hardware.threads)
        try:
            yield
        finally:
            torch.set_num_threads(before)


@contextlib.contextmanager
def quiet_lightning() -> Iterator[None]:
    """It would announce its devices, and offer tips, at every stage.

    Each filter is taken out by itself. `warnings.catch_warnings` would also undo whatever other
    threads did meanwhile.
    """
    thread = threading.get_ident()

    def worth_saying(record: logging.LogRecord) -> bool:
        return record.thread != thread or record.levelno >= logging.WARNING

    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, _ANNOUNCERS):
            logger.addFilter(worth_saying)
            stack.callback(logger.removeFilter, worth_saying)
        for category in (PossibleUserWarning, FutureWarning):
            warnings.filterwarnings("ignore", category=category, module=f"lightning(?#{id(stack)})")
            stack.callback(_remove_filter, warnings.filters[0])
        yield


def _remove_filter(entry: object) -> None:
    warnings.filters[:] = [other for other in warnings.filters if other != entry]  # type: ignore[index]
