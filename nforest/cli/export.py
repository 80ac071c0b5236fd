"""`nforest export` and `export.py`."""

from typing import Any

from . import hydra_app


def main(arguments: list[str] | None = None) -> None:
    hydra_app.run(export, "nforest.export", "settings", arguments)


def export(config: Any) -> None:
    from ..export.job import ExportSettings, run
    from ..settings import typed

    run(typed(ExportSettings, config))
