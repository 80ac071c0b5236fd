"""Kills, Ctrl-C and full disks lose no finished work and leave no half file."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, QUICK_CCL, QUICK_PIXELS, RELEASED, ROOT
from job_samples import full_disk

from nforest.training.lightning.log import Progress, TrainingLog

LABELS = RELEASED / "labels.json"


def assert_same_model(first, second):
    first, second = np.load(Path(first) / "model.npz"), np.load(Path(second) / "model.npz")
    for name in set(first) - {"header"}:
        np.testing.assert_array_equal(first[name], second[name], name)


def test_a_killed_run_resumes_to_the_same_model(run, tmp_path, cli):
    settings = [
        f"data.train={run.parent / 'train.json'}",
        f"output={tmp_path}",
        *QUICK,
        "model.steps=150",
    ]
    process = subprocess.Popen([sys.executable, ROOT / "train.py", *settings])
    while process.poll() is None and not (tmp_path / "checkpoints/stage2.ckpt").exists():
        time.sleep(0.01)
    process.kill()
    process.wait()
    status, _, err = cli("train", *settings, "resume=true")
    assert status == 0 and "stage 1:" not in err
    assert_same_model(run, tmp_path)


@pytest.mark.parametrize(
    "settings", [QUICK, QUICK_CCL, QUICK_PIXELS], ids=["gnf", "ccl", "ccl_paper"]
)
def test_a_run_interrupted_again_and_again(folder, cli, monkeypatch, settings):
    command = ["train", f"data.train={LABELS}", *settings, "model.steps=12"]
    command += ["model.domains=2"] * (settings is not QUICK)
    assert cli(*command, "output=unbroken")[0] == 0
    steps, statuses = [], []

    def advance(*_):
        steps.append(1)
        if len(steps) % 11 == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "on_train_batch_end", advance)
    while 0 not in statuses and len(statuses) < 12:
        statuses.append(cli(*command, "output=broken", f"resume={bool(statuses)}")[0])
    assert set(statuses[:-1]) == {130}
    assert_same_model("unbroken", "broken")


def test_a_full_disk_in_training_is_one_line_and_resumes(folder, cli, monkeypatch):
    command = ["train", f"data.train={LABELS}", *QUICK, "model.steps=8", "output=run"]
    with contextlib.ExitStack() as stack, monkeypatch.context() as patch:
        patch.setattr(
            TrainingLog,
            "say",
            lambda _, line: "stage 1" in line and stack.enter_context(full_disk(9000)),
        )
        status, _, err = cli(*command)
    assert status == 1 and "File too large" in err
    assert not list(folder.rglob("*partial*"))
    assert cli(*command, "resume=true")[0] == 0


@pytest.mark.parametrize(
    "command",
    [
        f"convert {LABELS} old.json --overwrite",
        "export model=shipped output=old.json overwrite=true",
        "export model=shipped format=module output=new",
        f"predict --labels {LABELS} --model {RELEASED / 'gnf.npz'} --output old.json --overwrite",
    ],
    ids=lambda command: command.split()[0],
)
def test_a_full_disk_keeps_the_old_file(folder, cli, command):
    Path("old.json").write_text("old")
    with full_disk(1000):
        status, _, err = cli(*command.split())
    assert status == 1 and "File too large" in err and "partial" not in err
    assert {path.name for path in folder.iterdir()} - {".old.json.resume"} == {
        "a.jpg",
        "b.jpg",
        "old.json",
    }
    assert Path("old.json").read_text() == "old"
