"""Paths as they were typed, and sweeps."""

import shutil
from pathlib import Path

import pytest
from helpers import RELEASED, TINY, contents
from joblib.externals.loky import get_reusable_executor

import nforest
from nforest.settings import EXPORT, TRAIN
from nforest.training.config.compose import compose_settings

SHORT = [*TINY, "model.steps=4"]
LABELS = f"data.train={RELEASED / 'labels.json'}"
PATHS = [
    "Flügel (2)/wings.tps",
    "läufe/1",
    r"\\server\share\(old)\x",
    "C:\\runs\\",
    "2024_01",
    "007",
    "1e3",
    "true",
    "Smith, J/it's #1 & {more}.csv",
    '"a" or "b"',
    "[old] scans/a=b.csv",
    "翅/range(3)",
]


@pytest.mark.parametrize("path", PATHS)
def test_a_path_works_as_typed(path):
    keys = "data.test", "data.images", "init", "model.teacher"
    settings = compose_settings([f"{key}={path}" for key in keys], path, path)
    data, others = settings.data, (settings.output, settings.init, settings.model.teacher)
    assert {data.train, data.test, data.images, *others} == {path}
    config = EXPORT.compose(
        EXPORT.as_typed([f"{key}={path}" for key in ("run", "model", "output")])
    )
    assert config.run == config.model == config.output == path


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("[a,b]", ["a", "b"]),
        ("[Flügel (2)/a.tps, 2024_01,'c,d']", ["Flügel (2)/a.tps", "2024_01", "c,d"]),
        ("'a (1).csv'", "a (1).csv"),
        ('"[a,b]"', "[a,b]"),
        ("ü/${seed}/${oc.env:NO_SUCH,x}", "ü/0/x"),
        ("null", None),
        ("~/a", str(Path.home() / "a")),
    ],
)
def test_hydras_forms_keep_their_meaning(typed, meant):
    assert compose_settings([f"data.test={typed}"], "labels", None).data.test == meant


def test_other_texts_and_python_paths_are_taken_as_they_are():
    typed = "data.unit=µm", r"data.specimen=^(\d+)_[LR]", "data.points=[flügel,2]", "terms=A, b (c)"
    settings = compose_settings(typed, "${a", "${seed}")
    data = settings.data
    assert (data.unit, data.specimen, data.points) == ("µm", r"^(\d+)_[LR]", ["flügel", 2])
    assert (settings.terms, data.train, settings.output) == ("A, b (c)", "${a", "${seed}")


@pytest.mark.parametrize("sweep", ["-m", "hydra.mode=MULTIRUN", "experiment=ccl_domains"])
@pytest.mark.parametrize(
    ("typed", "quoted"),
    [
        ("ä (1),2024_01", "'ä (1)','2024_01'"),
        ("[a,b],c", "['a','b'],'c'"),
        ("choice(ä,b)", "choice('ä','b')"),
    ],
)
def test_commas_make_a_sweep(sweep, typed, quoted):
    arguments = TRAIN.as_typed([sweep, f"data.train={typed}"])
    assert arguments == [sweep, f"data.train={quoted}"] == TRAIN.as_typed(arguments)


def test_both_commands_take_such_paths(folder, cli):
    shutil.copytree(RELEASED / "photos", "Flügel (2)/photos")
    shutil.copy(RELEASED / "labels.json", "Flügel (2)")
    assert cli("train", "data.train=Flügel (2)/labels.json", "output=2024_01", *SHORT)[0] == 0
    assert cli("export", "run=2024_01", "output=läufe/a (1).npz")[0] == 0
    assert len(nforest.load("läufe/a (1).npz").scheme) == 6


def test_a_sweep_outlives_a_failed_trial_and_resumes(folder, cli):
    sweep = "train", "-m", "hydra.sweeper.max_batch_size=1", "output=läufe", *SHORT
    status, _, err = cli(*sweep, f"data.train=gone.json,{RELEASED / 'labels.json'}")
    assert status == 1 and "gone.json" in err and err.endswith("sweep failed: 0\n")
    assert {"multirun.yaml", "1/model.npz"} < (before := contents("läufe")).keys()
    assert "holds a sweep" in cli(*sweep, LABELS, "seed=0,1")[2]
    assert "itself an input" in cli(*sweep, LABELS, "init=läufe/1,null", "overwrite=true")[2]
    assert contents("läufe") == before and not Path("runs").exists()
    assert cli(*sweep, LABELS, "seed=1,0", "resume=true")[0] == 0
    assert Path("läufe/0/model.npz").exists()
    assert contents("läufe")["1/model.npz"] == before["1/model.npz"]


def test_another_programs_sweep_is_left_alone(folder, cli):
    Path("multirun.yaml").write_text("theirs")
    assert cli("train", "-m", LABELS, "output=.", "overwrite=true")[0] == 1
    assert Path("multirun.yaml").read_text() == "theirs"


def test_a_parallel_sweep_and_its_comparison(folder, cli):
    settings = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", LABELS, "output=sweep", *SHORT
    status, _, err = cli("train", "-m", *settings, "model.depth=99,2,3")
    get_reusable_executor(reuse=True).shutdown()
    assert status == 1 and err.endswith("sweep failed: 0\n")
    assert Path("sweep/multirun.yaml").exists() and not Path("runs").exists()
    status, out, _ = cli("compare", "sweep")
    assert status == 0 and "model.depth" in out and len(out.splitlines()) == 4
    assert Path("compare.png").exists()
