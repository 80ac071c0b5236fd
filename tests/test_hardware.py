"""How many cores a training takes."""

import os

import pytest

from nforest.training.config.hardware import Hardware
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
