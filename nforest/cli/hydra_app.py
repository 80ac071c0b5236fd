"""Run a function under Hydra, with paths as typed, one-line errors, and sweeps that go on."""

import functools
import math
import os
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..settings import Command, explained
from .failure import complain, plainly

Task = Callable[[Any], Any]
# Python 3.14 needs Hydra 1.4, which warns of the only ways that 1.3 has.
_DEPRECATED = r"The version_base|register_new_resolver|hydra.utils.instantiate.*_target_='nforest\."


def run(task: Task, command: Command, arguments: list[str] | None) -> None:
    """`arguments` replace the process's own, which Hydra and Lightning both read."""
    with plainly(), tempfile.TemporaryDirectory() as failures:
        sys.argv[1:] = command.as_typed(sys.argv[1:] if arguments is None else arguments)
        os.environ["HYDRA_FULL_ERROR"] = "1"  # raise, so that the message is ours to word
        warnings.filterwarnings("ignore", _DEPRECATED)
        # For hydra.sweep.dir, as OmegaConf's own oc.select takes null for a value
        OmegaConf.register_new_resolver("nforest.first", lambda a, b: str(a or b), replace=True)
        main = hydra.main(f"pkg://{command.package}", command.name, version_base="1.3")
        try:
            main(functools.partial(_guarded, task, Path(failures)))()
        except (HydraException, OmegaConfBaseException) as error:
            raise explained(error) from None
        if failed := sorted(os.listdir(failures), key=int):
            raise ValueError(f"these trials of the sweep failed: {', '.join(failed)}")


def trial_number() -> int | None:
    """None outside a sweep."""
    config = HydraConfig.get()
    return int(config.job.num) if config.mode == RunMode.MULTIRUN else None


def _guarded(task: Task, failures: Path, config: Any) -> Any:
    """A trial that fails gives the sweeper the worst result, as an error would end the sweep. It
    may be in another process, so it leaves its number in the folder `failures`."""
    number = trial_number()
    try:
        with plainly():
            return task(config)
    except (Exception, SystemExit) as error:
        if number is None or (isinstance(error, SystemExit) and error.code != 1):
            raise
        if isinstance(error, Exception):
            traceback.print_exc()
    complain(f"trial {number} failed")
    (failures / str(number)).touch()
    return math.inf
