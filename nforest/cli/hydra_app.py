"""Run a function under Hydra, with one-line errors."""

import functools
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from .failure import plainly


def run(task: Callable[[Any], Any], package: str, name: str, arguments: list[str] | None) -> None:
    """Settings come from `name`.yaml in `package`.

    `arguments` replace the process's own, which Hydra and Lightning both read.
    """
    if arguments is not None:
        sys.argv[1:] = arguments
    with plainly():
        import hydra
        from hydra.errors import HydraException
        from omegaconf.errors import OmegaConfBaseException

        os.environ["HYDRA_FULL_ERROR"] = "1"  # raise, so that the message is ours to word
        try:
            hydra.main(f"pkg://{package}", name, version_base="1.3")(
                functools.partial(_guarded, task)
            )()
        except (HydraException, OmegaConfBaseException) as error:
            raise ValueError(_one_line(str(error))) from None


def _guarded(task: Callable[[Any], Any], config: Any) -> Any:
    with plainly():
        return task(config)


def _one_line(message: str) -> str:
    if unknown := re.match(r"Could not override '(.*?)'\.", message):
        return f"unknown setting {unknown[1]}: --help lists the settings"
    if "https://hydra.cc" in message:
        return (
            f"{message.splitlines()[0]}: write key=value, and quote odd paths: \"key='a (1).csv'\""
        )
    return " ".join(message.split("Config search path")[0].split())
