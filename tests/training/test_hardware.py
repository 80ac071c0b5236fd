"""How many cores a training takes, and who starts its processes."""

import os

import pytest
from helpers import RELEASED, TINY
from lightning.fabric.plugins.environments import LightningEnvironment, SLURMEnvironment

import nforest
from nforest.training.config.hardware import Hardware, _environment
from nforest.training.config.settings import TrainerSettings


@pytest.mark.parametrize(
    ("variable", "setting", "threads"),
    [
        ("", None, 8),
        ("2", None, 2),
        ("3,1", None, 3),
        ("64", None, 8),
        ("all", None, 8),
        ("2", 5, 5),
    ],
)
def test_a_run_keeps_to_its_share_of_the_cores(monkeypatch, variable, setting, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    hardware = Hardware(TrainerSettings("cpu", 1, 1, setting, "auto", False, False))
    assert hardware.threads == threads


def environment(monkeypatch, devices, nodes=1, **slurm):
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    return type(_environment(TrainerSettings("cpu", devices, nodes, 1, "auto", False, False)))


def test_a_batch_script_that_asked_for_tasks_trains_alone(monkeypatch, tmp_path):
    assert environment(monkeypatch, 1, NTASKS=8, PROCID=0) is LightningEnvironment
    assert len(nforest.train(RELEASED / "labels.json", tmp_path, *TINY).scheme) == 6


def test_slurms_tasks_are_the_processes_only_if_srun_started_them(monkeypatch):
    assert environment(monkeypatch, 4, NTASKS=8) is LightningEnvironment
    assert issubclass(environment(monkeypatch, 4, 2, NTASKS=8, STEP_ID=0), SLURMEnvironment)
    with pytest.raises(ValueError, match="ask for 4 processes, and SLURM started 8"):
        environment(monkeypatch, 4, NTASKS=8, STEP_ID=0)
