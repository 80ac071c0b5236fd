"""Train every ablation of both papers, and judge their claims: python benchmarks/ablations.py RUNS

Each row of the tables is one Hydra sweep over the seeds, into its own folder under RUNS. A sweep
that has finished is not run again, unless its folder is deleted. The tables are printed, and
written to RUNS/tables.md.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ablation_tables import tables
from claims import CCL, GNF, Ablation, Paper
from timing import data_folder

PAPERS = {"gnf": GNF, "ccl": CCL}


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
    record, finished = folder / "settings.txt", folder / "finished.txt"
    if folder.exists() and not (record.exists() and record.read_text().splitlines() == settings):
        raise SystemExit(f"{folder} holds something other than this sweep: choose another folder")
    if finished.exists():
        return
    print(f"training {ablation.name}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    record.write_text("\n".join(settings))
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
    papers = [PAPERS[options.paper]] if options.paper else list(PAPERS.values())
    shared = options.seeds, options.runs, options.settings
    with ThreadPoolExecutor(options.jobs) as pool:
        sweeps = [pool.submit(sweep, p, row, *shared) for p in papers for row in p.ablations]
        for each in sweeps:
            each.result()
    text = "\n\n".join(tables(paper, options.runs, options.seeds) for paper in papers)
    (options.runs / "tables.md").write_text(text + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
