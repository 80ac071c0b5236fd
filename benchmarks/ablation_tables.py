"""Read the sweeps of one paper's ablations, and tabulate their errors and the verdicts."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from claims import Claim, Paper, ratio_interval, verdict
from omegaconf import OmegaConf
from tabulate import tabulate
from timing import data_folder, faces, one_by_one, race

import nforest

Measures = dict[str, dict[str, list[float]]]  # by ablation and measure, a value for each seed
_YAWS = ("0-30", "30-60", "60-90")


def runs_by_seed(sweep: Path, seeds: int) -> list[list[Path]]:
    """A seed has several runs if each takes a part of the faces."""
    found = defaultdict(list)
    for config in sorted(sweep.glob("*/config.yaml")):
        found[OmegaConf.load(config).seed].append(config.parent)
    return [found[seed] for seed in range(seeds)]


def errors(runs: list[Path], normaliser: str) -> dict[str, float]:
    """The test error over all the runs' faces. A single run also gives its other figures."""
    metrics = [json.loads((run / "metrics.json").read_text()) for run in runs]
    tests = [each["test"] for each in metrics]
    error = np.average(
        [t["error"][normaliser] for t in tests], weights=[t["samples"] for t in tests]
    )
    if len(runs) > 1:
        return {"error": error}
    routings = list(metrics[0]["stages"].values())[-1]
    size = (runs[0] / "model.npz").stat().st_size / 1e6
    return {"error": error, "MB": size} | routings | tests[0].get("by_yaw", {})


def measure(paper: Paper, folder: Path, seeds: int) -> Measures:
    """The models of one seed are timed in one race."""
    runs = {row.name: runs_by_seed(folder / row.name, seeds) for row in paper.ablations}
    photos = faces(nforest.read_dataset(data_folder() / paper.tests[0]), 100)
    measures: Measures = {name: defaultdict(list) for name in runs}
    for seed in range(seeds):
        models = {name: nforest.load(r[seed][0]) for name, r in runs.items() if len(r[seed]) == 1}
        times = race({name: one_by_one(m.predict, *photos) for name, m in models.items()}, 100)
        for name in runs:
            figures = errors(runs[name][seed], paper.normaliser)
            for key, value in (figures | ({"time": times[name]} if name in times else {})).items():
                measures[name][key].append(value)
    return measures


def tables(paper: Paper, folder: Path, seeds: int) -> str:
    measures = measure(paper, folder, seeds)
    baseline = np.array(measures[paper.ablations[0].name]["time"])
    rows = []
    for ablation in paper.ablations:
        own = measures[ablation.name]
        row = {"Ablation": ablation.title, "Error": _spread(own["error"])}
        row |= {
            f"Yaw {yaw}°".replace("-", "–"): f"{np.mean(own[yaw]):.2f}" for yaw in _YAWS if own[yaw]
        }
        if own["time"]:
            row |= {"Time": _spread(own["time"] / baseline), "MB": f"{np.mean(own['MB']):.1f}"}
        rows.append(row | ({"The paper's error": ablation.published} if ablation.published else {}))
    verdicts = [_judged(claim, measures) for claim in paper.claims]
    return "\n\n".join([f"## {paper.title}", _markdown(rows), _markdown(verdicts)])


def _judged(claim: Claim, measures: Measures) -> dict[str, str]:
    ours = measures[claim.ablation][claim.measure]
    rival = measures[claim.rival][claim.rival_measure or claim.measure]
    ratio, low, high = ratio_interval(ours, rival)
    row = {
        "Claim": claim.text,
        "Ratio": f"{ratio:.3f}",
        "95 % interval": f"{low:.3f} to {high:.3f}",
        "Verdict": verdict(low, high, claim.bound),
    }
    if claim.published:
        row["The paper's ratio"] = f"{claim.published:.2f}"
        row["By that much"] = verdict(low, high, claim.published)
    return row


def _spread(values: Any) -> str:
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}"


def _markdown(rows: list[dict[str, Any]]) -> str:
    return str(tabulate(rows, "keys", "github", disable_numparse=True))
