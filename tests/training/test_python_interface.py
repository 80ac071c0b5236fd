"""`nforest.train` and `nforest.evaluate`, as a part of someone else's program."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from callbacks import Interrupt
from helpers import BOX, QUICK, RELEASED, TINY, distance, python
from hydra import compose, initialize_config_dir

import nforest
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.run.inputs import Inputs

LABELS = RELEASED / "labels.json"
DATA = nforest.read_dataset(LABELS)


def points(model):
    return nforest.evaluate(model, DATA).found.points


def test_files_arrays_threads_and_other_hydra_programs_give_one_model(tmp_path):
    expected = points(nforest.train(LABELS, tmp_path / "file", *TINY))
    arrays = nforest.Dataset.from_arrays([s.read_image() for s in DATA], DATA.points, DATA.boxes)
    (tmp_path / "theirs.yaml").write_text("model: theirs")
    with initialize_config_dir(str(tmp_path), version_base="1.3"), ThreadPoolExecutor(2) as pool:
        jobs = [
            pool.submit(nforest.train, x, tmp_path / str(n), *TINY)
            for n, x in enumerate([arrays, DATA])
        ]
        for job in jobs:
            np.testing.assert_array_equal(points(job.result()), expected)
        assert compose("theirs").model == "theirs"


PROCESS = """
import logging, os, random, signal, sys, warnings
import cv2, hydra, lightning, numpy, torch, PIL.Image

def state():
    loggers = [logging.root, *map(logging.getLogger, names)]
    return {
        "logging": [(x.name, x.level, x.handlers[:], x.filters[:], x.propagate) for x in loggers],
        "warnings": warnings.filters[:],
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "pixels": PIL.Image.MAX_IMAGE_PIXELS,
        "torch": (torch.get_num_threads(), torch.get_rng_state().tolist(), torch.is_grad_enabled()),
        "random": (random.getstate(), numpy.random.get_state()[1].tolist()),
        "environment": (dict(os.environ), os.getcwd(), sys.argv[:]),
    }

names = [name for name in logging.root.manager.loggerDict if name.startswith("lightning")]
torch.set_num_threads(3)
torch.set_grad_enabled(False)
before = state()
from nforest import *
assert "nforest.training" not in sys.modules
evaluate(train(*sys.argv[1:]), sys.argv[1])
print("changed:", [name for name, value in state().items() if value != before[name]])
"""


def test_importing_and_training_leave_the_process_as_it_was(tmp_path):
    done = python("-c", PROCESS, LABELS, tmp_path, *TINY, "trainer.tensorboard=true")
    assert done.stdout.endswith("changed: []\n")
    assert "GPU available" not in done.stderr and "Warning" not in done.stderr


def test_evaluate_scores_as_the_command_does(cli):
    scores = nforest.evaluate(RELEASED / "gnf.npz", LABELS, points=[3])
    model = nforest.load(RELEASED / "gnf.npz")
    found = [model.predict(sample.read_image(), sample.box).points[0, 3] for sample in DATA]
    assert scores.summary()["pixels"] == pytest.approx(distance(found, DATA.points[:, 3]))
    out = cli("evaluate", LABELS, "--model", RELEASED / "gnf.npz", "--points", 3, "--json")[1]
    assert json.loads(out) == scores.summary()


def test_a_second_run_cannot_enter_a_folder_in_use(tmp_path, cli):
    def intrude():
        for again in ("resume=true", "overwrite=true", "seed=0"):
            refusals.append(cli("train", f"data.train={LABELS}", f"output={tmp_path}", again)[2])

    refusals = []
    nforest.train(LABELS, tmp_path, *TINY, callbacks=Interrupt(10, intrude))
    assert len(refusals) == 3 and all("another run is writing to" in text for text in refusals)


def test_a_teacher_pulls_the_labels_and_passes_on_its_terms(tmp_path, face, shipped):
    photos = [face[::2, ::2].copy() for _ in range(4)]
    taught = shipped.predict(photos[0], BOX / 2).points[0]
    data = nforest.Dataset.from_arrays(photos, [taught + (6, 0)] * 4, [BOX / 2] * 4)
    still = [
        "augment.turned=0",
        "augment.occluded=0",
        "data.mirror=none",
        "model.stages=[{zoom:90}]",
    ]

    def targets(*teacher):
        settings = compose_settings([*TINY, *still, *teacher], "faces", None)
        method = Inputs(settings, data, Hardware(settings.trainer)).method()
        sampler = method.sampler(method.empty_cascade(), settings.model.stages[0])
        return sampler.draw((0,), 64)["target"].mean((0, 1)).numpy()

    pull = (targets("model.teacher=face68") - targets()) * (BOX[2] - BOX[0]) / 2
    np.testing.assert_allclose(pull, [-3, 0], atol=0.7)
    model = nforest.train(
        data, tmp_path, *TINY, "model.steps=2", "model.teacher=face68", "terms=Ours"
    )
    assert model.info["terms"] == f"Ours\n{shipped.info['terms']}"


def test_a_fold_does_not_depend_on_the_models_before_it():
    settings = compose_settings(TINY, "stars", None)
    inputs = Inputs(settings, DATA, Hardware(settings.trainer))
    plan = inputs.method().plan
    assert plan.for_confidence(0.001).model.judge.zoom == 48
    assert (
        inputs.method().plan.for_confidence(0.1).model.judge.zoom == settings.model.judge.zoom == 44
    )


@pytest.mark.parametrize("kind", ["gnf_paper", "gnf_cnn", "ccl"])
def test_fine_tuning_any_form_starts_from_its_function(tmp_path, kind):
    settings = [
        f"model={kind}",
        *QUICK,
        "model.steps=2",
        "model.batch=8",
        "model.learning_rate=1e-8",
    ]
    settings += ["model.domains=2", "model.qp_steps=1"] * (kind == "ccl")
    tuned = nforest.train(LABELS, tmp_path, *settings, f"init={RELEASED / kind}.npz")
    assert distance(points(tuned), points(RELEASED / f"{kind}.npz")) < (
        1.5 if kind == "ccl" else 0.5
    )
