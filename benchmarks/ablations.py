"""Train every ablation of both papers, and judge their claims: python benchmarks/ablations.py RUNS

Each row of the tables is one Hydra sweep over the seeds, into its own folder under RUNS. A sweep
that has finished is not run again, unless its folder is deleted. The tables are printed, and
written to RUNS/gnf.md and RUNS/ccl.md.
"""

import argparse
import dataclasses
import functools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ablation_tables import tables
from claims import CCL, GNF, Ablation, Paper
from hydra.errors import HydraException
from timing import data_folder

from nforest.training.config.compose import compose_settings
from nforest.training.config.settings import Settings

PAPERS = {"gnf": GNF, "ccl": CCL}


@functools.cache
def composed(paper: Paper, ablation: Ablation, *extra: str) -> Settings:
    return compose_settings([*ablation.settings.split(), *extra], paper.train, None)


def changes(paper: Paper, ablation: Ablation, extra: list[str]) -> set[str]:
    """The model's settings in which a row differs from its baseline."""
    baseline = vars(composed(paper, paper.ablations[0], *extra).model)
    own = vars(composed(paper, ablation, *extra).model)
    return {f"model.{name}" for name in own if own[name] != baseline[name]}


def check(paper: Paper, extra: list[str]) -> None:
    """Refuse, before any training, what would fail later or would make a row's title untrue."""
    for name in (paper.train, *paper.tests):
        if not (data_folder() / name).exists():
            raise SystemExit(f"{data_folder() / name} is missing: check NFOREST_DATA")
    for ablation in paper.ablations:
        try:
            undone = changes(paper, ablation, []) - changes(paper, ablation, extra)
        except (HydraException, ValueError) as error:
            reason = str(error).splitlines()[0]
            raise SystemExit(f"{paper.title} cannot take these settings: {reason}") from None
        if undone:
            raise SystemExit(f'leave out {", ".join(sorted(undone))}: "{ablation.title}" tests it')


def sweep(paper: Paper, ablation: Ablation, seeds: int, runs: Path, extra: list[str]) -> None:
    folder, data = runs / ablation.name, data_folder().resolve()
    tests = ",".join(f"'{data / name}'" for name in paper.tests)
    settings = [
        *ablation.settings.split(),
        f"seed=range({seeds})",
        f"data.train='{data / paper.train}'",
        f"data.test=[{tests}]",
        "trainer.progress=false",
        "trainer.tensorboard=false",
        *extra,
    ]
    preset = composed(paper, ablation, *extra)
    wanted = json.dumps({"overrides": settings, "settings": dataclasses.asdict(preset)})
    record, finished = folder / "sweep.json", folder / "finished.txt"
    if folder.exists() and not (record.exists() and record.read_text() == wanted):
        raise SystemExit(f"{folder} is from other seeds, settings or data: use other RUNS")
    if finished.exists():
        return
    print(f"training {ablation.name}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    record.write_text(wanted)
    command = [sys.executable, "-m", "nforest", "train", "--multirun", *settings]
    command += [f"output='{folder}'", f"hydra.sweep.dir='{folder}'", "overwrite=true"]
    with (folder / "log.txt").open("w") as log:
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        if subprocess.run(command, stdout=log, stderr=log, env=one_thread, check=False).returncode:
            raise SystemExit(f"{ablation.name} failed: see {log.name}")
    finished.touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path)
    parser.add_argument("settings", nargs="*", help="for every run, such as model.steps=20")
    parser.add_argument("--paper", choices=PAPERS, help="only this paper's ablations")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=2, help="sweeps at a time, on a core each")
    options = parser.parse_intermixed_args()
    if options.seeds < 2 or options.jobs < 1:
        parser.error("it takes at least 2 seeds, for a spread, and at least 1 job")
    papers = {options.paper: PAPERS[options.paper]} if options.paper else PAPERS
    for paper in papers.values():
        check(paper, options.settings)
    shared = options.seeds, options.runs, options.settings
    rows = [(paper, ablation) for paper in papers.values() for ablation in paper.ablations]
    with ThreadPoolExecutor(options.jobs) as pool:  # after an error, `map` cancels those that wait
        list(pool.map(lambda row: sweep(*row, *shared), rows))
    for name, paper in papers.items():
        changed = " ".join(options.settings) or "none"
        text = tables(paper, options.runs, options.seeds)
        text += f"\n\nSeeds: {options.seeds}. Further settings: {changed}.\n"
        (options.runs / f"{name}.md").write_text(text, encoding="utf-8")
        print(text)


if __name__ == "__main__":
    main()
