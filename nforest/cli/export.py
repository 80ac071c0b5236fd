"""`nforest export` and `export.py`."""

from typing import Any

from ..settings import EXPORT, typed
from . import hydra_app
from .failure import terminable


def main(arguments: list[str] | None = None) -> None:
    hydra_app.run(export, EXPORT, arguments)


def export(config: Any) -> None:
    from ..export.job import ExportSettings, run

    with terminable():
        run(typed(ExportSettings, config))
