"""The arithmetic behind the tables of the papers' ablations."""

import importlib
import json

import numpy as np
import pytest
from helpers import ROOT
from scipy import stats

from nforest.training.config.compose import compose_settings


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module


def test_an_interval_by_hand_and_its_verdicts(benchmark_module):
    claims, rival = benchmark_module("claims"), np.array([3.0, 5.0, 4.0])
    ratio, low, high = claims.ratio_interval(0.9 * rival * np.exp([-0.01, 0, 0.01]), rival)
    half = stats.t.ppf(0.975, 2) * 0.01 / 3**0.5
    np.testing.assert_allclose([ratio, low, high], 0.9 * np.exp([0, -half, half]))
    verdicts = [claims.verdict(low, high, bound) for bound in (1, 0.9, 0.8)]
    assert verdicts == ["held", "undecided", "failed"]


def test_the_views_of_a_seed_are_weighed_by_their_faces(benchmark_module, tmp_path):
    tables = benchmark_module("ablation_tables")
    for job, (seed, faces, error) in enumerate([(0, 1, 8), (1, 1, 4), (0, 3, 4), (1, 3, 4)]):
        (run := tmp_path / str(job)).mkdir()
        (run / "config.yaml").write_text(f"seed: {seed}")
        test = {"samples": faces, "error": {"box": error}}
        (run / "metrics.json").write_text(json.dumps({"test": test}))
    found = [tables.errors(runs, "box") for runs in tables.runs_by_seed(tmp_path, 2)]
    assert found == [{"error": 5}, {"error": 4}]


def test_every_ablation_is_in_the_sweep_and_every_claim_has_its_runs(benchmark_module):
    claims, used = benchmark_module("claims"), set()
    for paper in (claims.GNF, claims.CCL):
        for ablation in paper.ablations:
            compose_settings(ablation.settings.split(), "labels", None)
            used.add(ablation.settings.split()[0].removeprefix("experiment="))
        named = {name for claim in paper.claims for name in (claim.ablation, claim.rival)}
        assert named <= {ablation.name for ablation in paper.ablations}
    files = {path.stem for path in ROOT.glob("conf/experiment/[cg][cn][lf]_*.yaml")}
    assert files - used == {"gnf_paper_sizes", "ccl_one_domain"}


def test_settings_that_undo_a_row_are_refused_before_training(
    benchmark_module, tmp_path, monkeypatch
):
    script = benchmark_module("ablations")
    paper = script.GNF._replace(ablations=script.GNF.ablations[:3])
    monkeypatch.setenv("NFOREST_DATA", str(tmp_path))
    with pytest.raises(SystemExit, match="train.json is missing"):
        script.check(paper, [])
    (tmp_path / "300w").mkdir()
    for name in (paper.train, *paper.tests):
        (tmp_path / name).touch()
    script.check(paper, ["model.steps=20"])
    for setting, message in [
        ("model.sparsity=0.8", "leave out model.sparsity"),
        ("model.stesp=20", "cannot take these settings.*stesp"),
        ("model.steps=abc", "cannot take these settings.*abc"),
    ]:
        with pytest.raises(SystemExit, match=message):
            script.check(paper, [setting])


def test_a_rolled_copy_takes_its_labels_along(benchmark_module):
    script, image = benchmark_module("domain_gain"), np.zeros((41, 41), np.uint8)
    image[20, 30] = 255
    shape = np.array([30 + 20j, 10 + 20j, np.nan])
    faces = script.Faces([image] * 2, np.array([[10.0, 10, 30, 30]] * 2), np.array([shape] * 2))
    copies = faces.rolled(90)
    np.testing.assert_allclose(copies.shapes[:, 0], [20 + 10j, 20 + 30j])
    assert copies.images[0][10, 20] == copies.images[1][30, 20] == 255
    np.testing.assert_allclose(copies.rolls(np.array([1, -1, 5j])), [-90, 90])
    row = script.row_of("All", np.array([[1.0, 2, 3, 18], [2, 4, 6, 36]]))
    assert list(row.values())[2:] == [
        "6.00 / 12.00",
        "0.500",
        "0.50 to 0.50",
        "2.50 / 5.00",
        "25.0 / 25.0",
    ]
