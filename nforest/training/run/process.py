"""Borrow the process's shared state for a training, and hand it back as it was."""

import contextlib
import logging
import threading
import warnings
from collections.abc import Iterator

import torch
from lightning.fabric.utilities.warnings import PossibleUserWarning

from ..config.hardware import Hardware

_TORCH = threading.RLock()
_ANNOUNCERS = (
    "lightning.pytorch.utilities.rank_zero",
    "lightning.fabric.utilities.rank_zero",
    "lightning.fabric.utilities.distributed",
    "lightning.pytorch.accelerators.cuda",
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
