"""Training runs side by side."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ..runtime.atomic import replacing

RUN_FILES = (
    "run.json config.yaml model.npz metrics.json metrics.csv landmark_errors.csv held_out.csv"
)
_OF_TEST = ("pixels", "missed")


@dataclass(frozen=True)
class RunRecord:
    path: Path
    settings: dict[str, Any]
    metrics: dict[str, Any]


def find_runs(paths: list[Path]) -> tuple[list[RunRecord], list[Path]]:
    """The finished runs in or just below `paths`, and the folders of unfinished ones."""
    folders = []
    for path in paths:
        found = (
            [path]
            if (path / "run.json").exists()
            else sorted(p.parent for p in path.glob("*/run.json"))
        )
        if not found:
            raise FileNotFoundError(f"{path} is not a run folder, and holds none")
        folders += found
    runs = [_read(folder) for folder in folders if (folder / "metrics.json").exists()]
    if not runs:
        raise ValueError("none of these runs has finished: go on with resume=true")
    return runs, [folder for folder in folders if not (folder / "metrics.json").exists()]


def _read(folder: Path) -> RunRecord:
    try:
        run, metrics = (
            json.loads((folder / name).read_text()) for name in ("run.json", "metrics.json")
        )
        return RunRecord(folder, run["settings"], {"error": metrics["error"], **metrics})
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"the records in {folder} are damaged ({error})") from None


def table(runs: list[RunRecord]) -> list[list[object]]:
    """A heading and a row for each run, with the settings that differ. A % is of the box."""
    keys = dict.fromkeys(key for run in runs for key in run.settings)
    varied = [key for key in keys if len({str(run.settings.get(key)) for run in runs}) > 1]
    varied = [key for key in varied if all(len(str(run.settings.get(key))) < 30 for run in runs)][
        :6
    ]
    heading = ["validation %", "test %", "MB", "minutes", "validation px", "test px", "test missed"]
    rows: list[list[object]] = [["run", *varied, *heading]]
    for run in runs:
        test = run.metrics.get("test", {})
        held = run.metrics.get("cross_validation") or run.metrics.get("validation", {})
        size = (run.path / "model.npz").stat().st_size / 1e6
        figures = [run.metrics["error"], test.get("error", {}).get("box"), size]
        figures += [run.metrics["seconds"] / 60, held.get("pixels"), *map(test.get, _OF_TEST)]
        rows.append([str(run.path), *(str(run.settings.get(key, "")) for key in varied), *figures])
    return rows


def plot(runs: list[RunRecord], path: Path) -> None:
    """The validation error after each stage."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes, lines = figure.subplots(), []
    for run in runs:
        errors = [stage["frozen"] for stage in run.metrics["stages"].values() if "frozen" in stage]
        lines += axes.plot(range(1, len(errors) + 1), errors, marker="o")
    axes.set(xlabel="stage", ylabel="validation error, % of the box")
    axes.locator_params(axis="x", integer=True)
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, [str(run.path) for run in runs], fontsize=8).get_texts():
        text.set_parse_math(False)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)
