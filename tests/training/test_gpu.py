"""The GPU path, on a simulated device."""

import numpy as np
import pytest
import torch
from callbacks import Interrupt, Witness
from helpers import QUICK, QUICK_CCL, QUICK_PIXELS, RELEASED, share_of_mean_shapes_error
from simulated_gpu import GPU, simulated_gpu
from walkers import walkers

import nforest
from nforest.data.schemes import IBUG68
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.run.inputs import Inputs

LABELS = RELEASED / "labels.json"
BRIEF = [
    "model.stages=[{zoom:12,outputs:6,parametric:true},{zoom:16}]",
    "model.judge.zoom=12",
    "model.judge.cells=2",
    "model.cells=2",
    "model.adapt=false",
    "augment.starts=8",
    "model.steps=3",
    "model.batch=16",
    "trainer.accelerator=auto",
    "trainer.tensorboard=false",
]
LEARNING = [*BRIEF, "model.stages=[{zoom:16,outputs:6,parametric:true},{zoom:24,effort:0.15}]"]
LEARNING += ["model.steps=30", "model.batch=32", "model.judge.effort=0.03"]
BAR = 0.8  # of the mean shape's error
COMPOSED = ["model.domains=2", "model.qp_steps=1"]


@pytest.fixture
def faces(face, shipped):
    points = shipped.predict(face, [170, 140, 355, 335]).points + np.random.default_rng(0).normal(
        size=(4, 68, 2)
    )
    return nforest.Dataset.from_arrays(
        [face[::2, ::2].copy() for _ in range(4)], points / 2, scheme=IBUG68
    )


def test_the_simulation_refuses_what_a_card_would():
    with simulated_gpu():
        there, here = torch.ones(3, device=GPU), torch.ones(3)
        assert (there * 2).device == GPU and (there.cpu() + here).numpy().sum() == 6
        for mistake in (lambda: there + here, lambda: here[there.long()], there[1:].numpy):
            with pytest.raises((RuntimeError, TypeError), match="GPU"):
                mistake()


@pytest.mark.parametrize(
    "settings",
    [
        [
            "model=gnf",
            *QUICK,
            *LEARNING,
            "finder.train=true",
            "finder.steps=4",
            "finder.verifier_width=8",
        ],
        ["model=gnf_paper", *QUICK, *LEARNING, "model.depth=3", "model.trees=4", "model.steps=90"],
        ["model=gnf_cnn", *QUICK, *LEARNING],
        [*QUICK_CCL, *LEARNING, *COMPOSED, "model.exclusion=true"],
        [*QUICK_CCL, *LEARNING, *COMPOSED, "trainer.scenes=numba"],
        [*QUICK_PIXELS, *LEARNING, *COMPOSED, "model.samples=600", "model.composition=grown"],
        [
            *QUICK,
            *LEARNING,
            f"init={RELEASED / 'gnf.npz'}",
            "model.learning_rate=1e-4",
            "model.steps=4",
        ],
    ],
    ids=lambda settings: f"{settings[0][6:15]} {settings[-1][:24]}",
)
def test_every_form_learns_there(tmp_path, settings):
    with simulated_gpu():
        model = nforest.train(LABELS, tmp_path, *settings, callbacks=(seen := Witness()))
    assert seen.devices == {GPU} and share_of_mean_shapes_error(model, LABELS) < BAR


def test_a_model_that_learns_nothing_misses_the_bar(tmp_path):
    model = nforest.train(LABELS, tmp_path, *QUICK, *BRIEF, "model.learning_rate=1e-9")
    assert share_of_mean_shapes_error(model, LABELS) > 0.95 > BAR


def test_a_roaming_specimens_networks_train_there(tmp_path):
    roaming = "data.boxes=pose finder.train=true finder.steps=2 refiner.steps=3 refiner.batch=4"
    with simulated_gpu():
        nforest.train(
            LABELS, tmp_path, *QUICK, *BRIEF, *roaming.split(), callbacks=(seen := Witness())
        )
    assert seen.devices == {GPU} and {"refiner", "finder-verifier-hard"} < seen.steps.keys()


def test_heat_maps_learn_there(tmp_path):
    """With nothing learnt, the error is over 30 pixels."""
    maps = "model=heatmaps model.length=48 model.width=16 model.steps=100 trainer.tensorboard=false"
    with simulated_gpu():
        model = nforest.train(walkers(30), tmp_path, *maps.split(), callbacks=(seen := Witness()))
    assert seen.devices == {GPU} and nforest.evaluate(model, walkers(9, 1)).summary()["pixels"] < 15


def test_fine_tuning_keeps_its_models_hidden_points(faces):
    for given, wanted in ([], "projected"), (["augment.hidden_points=outline"], "outline"):
        settings = compose_settings(["init=face68-wide", *given], "faces", None)
        inputs = Inputs(settings, faces, Hardware(settings.trainer))
        assert inputs.settings.augment.hidden_points == wanted


def test_faces_are_turned_and_taught_there(tmp_path, faces):
    with simulated_gpu():
        given = [*QUICK, *BRIEF, "model.steps=2", "experiment=wide_pose", "model.teacher=face68"]
        given += ["model.stages=[{zoom:16,outputs:6}]"]
        nforest.train(faces, tmp_path, *given, callbacks=(seen := Witness()))
    assert seen.devices == {GPU} and np.isfinite(seen.losses["stage1"]).all()


def test_a_run_begun_there_resumes_on_the_cpu(tmp_path):
    with simulated_gpu(), pytest.raises(KeyboardInterrupt):
        nforest.train(LABELS, tmp_path, *QUICK, *BRIEF, "model.steps=18", callbacks=Interrupt(33))
    seen = Witness()
    nforest.train(LABELS, tmp_path, *QUICK, *BRIEF, "model.steps=18", "resume=true", callbacks=seen)
    assert seen.devices == {torch.device("cpu")}
    assert "stage1" not in seen.steps and 0 < seen.steps["stage2"] < 12


def test_chunks_fit_the_free_memory(faces):
    settings = compose_settings(["trainer.accelerator=gpu"], "faces", None)

    def sizes(free):
        with simulated_gpu(free):
            return Inputs(settings, faces, Hardware(settings.trainer)).method().source.chunk

    small, large = sizes(1e9), sizes(64e9)
    assert large == 4096 and small * 68 * 20 * 20 * 80 < 0.3e9 and small >= 64


def test_a_card_that_torch_cannot_use(tmp_path, capsys, monkeypatch):
    def ones(*size, device=None, **options):
        if device == GPU:
            raise RuntimeError("CUDA error: no kernel image is available\nadvice")
        return real(*size, device=device, **options)

    real = torch.ones
    monkeypatch.setattr(torch, "ones", ones)
    with simulated_gpu():
        nforest.train(LABELS, tmp_path / "auto", *QUICK, *BRIEF, callbacks=(seen := Witness()))
        with pytest.raises(ValueError, match="no kernel image.*trainer.accelerator=cpu"):
            nforest.train(LABELS, tmp_path / "gpu", *QUICK, "trainer.accelerator=gpu")
    assert seen.devices == {torch.device("cpu")} and "uses the CPU" in capsys.readouterr().err
