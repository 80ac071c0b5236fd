"""The GPU path, on a simulated device."""

import numpy as np
import pytest
import torch
from callbacks import Interrupt, Witness
from helpers import QUICK, QUICK_CCL, QUICK_PIXELS, RELEASED, ROOT
from simulated_gpu import GPU, simulated_gpu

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
    "model.steps=6",
    "model.batch=16",
    "trainer.accelerator=auto",
    "trainer.tensorboard=false",
]
GNF_PRESETS = [path.stem for path in sorted(ROOT.glob("conf/model/gnf*.yaml"))]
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
        *([f"model={name}", *QUICK] for name in GNF_PRESETS),
        [*QUICK_CCL, *COMPOSED, "model.exclusion=true"],
        [*QUICK, f"init={RELEASED / 'gnf.npz'}", "model.learning_rate=1e-4"],
        [*QUICK_CCL, *COMPOSED, "trainer.scenes=numba"],
        [*QUICK_PIXELS, *COMPOSED, "model.samples=300", "model.composition=grown"],
        [*QUICK, "trainer.scenes=numba"],
        [*QUICK, "finder.train=true"],
        [*QUICK, "finder.train=true", "refiner.steps=3", "refiner.batch=4", "data.boxes=pose"],
    ],
    ids=lambda settings: f"{settings[0][6:15]} {settings[-1]}",
)
def test_every_preset_trains_there(tmp_path, settings):
    with simulated_gpu():
        model = nforest.train(LABELS, tmp_path, *settings, *BRIEF, callbacks=(seen := Witness()))
    assert seen.devices == {GPU} and model.info["validation"]["error"]["box"] < 15


def test_faces_are_turned_and_taught_there(tmp_path, faces):
    with simulated_gpu():
        given = [*QUICK, *BRIEF, "model.steps=2", "experiment=wide_pose", "model.teacher=face68"]
        given += ["model.stages=[{zoom:16,outputs:6}]"]
        model = nforest.train(faces, tmp_path, *given, callbacks=(seen := Witness()))
    assert seen.devices == {GPU} and model.info["validation"]["error"]["box"] < 15


def test_a_run_begun_there_resumes_on_the_cpu(tmp_path):
    with simulated_gpu(), pytest.raises(KeyboardInterrupt):
        nforest.train(LABELS, tmp_path, *QUICK, *BRIEF, "model.steps=40", callbacks=Interrupt(70))
    seen = Witness()
    nforest.train(LABELS, tmp_path, *QUICK, *BRIEF, "model.steps=40", "resume=true", callbacks=seen)
    assert seen.devices == {torch.device("cpu")}
    assert "stage1" not in seen.steps and 0 < seen.steps["stage2"] < 27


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
