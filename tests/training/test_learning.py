import dataclasses
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    QUICK,
    QUICK_CCL,
    QUICK_PIXELS,
    RELEASED,
    ROOT,
    TINY,
    distance,
    python,
    share_of_mean_shapes_error,
)
from PIL import Image

import nforest
from nforest import train
from nforest.data import splits
from nforest.data.synthetic import make_stars
from nforest.evaluation.scoring import score
from nforest.training.config.compose import compose_settings

BRIEF = [*TINY, "model.steps=4"]
LEAN = ["model.reuse=4", "model.judge.effort=0.03", "augment.starts=4"]  # draws few crops
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def test_a_short_run_beats_the_mean_shape_and_leaves_its_records(run):
    assert share_of_mean_shapes_error(nforest.load(run), run.parent / "test.json") < 0.35
    assert {"config.yaml", "metrics.csv", "checkpoints", "tensorboard"} < {
        p.name for p in run.iterdir()
    }
    for stage in json.loads((run / "metrics.json").read_text())["stages"].values():
        assert stage["frozen"] == pytest.approx(stage["greedy"], abs=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        ["model=gnf_paper", *QUICK, "model.steps=100", "model.depth=3", "model.trees=4"],
        ["model=gnf_cnn", *QUICK, "model.cells=2", "model.batch=32"],
        [*QUICK, "model.regressor=perceptron", "model.loss=wing"],
        [*QUICK_CCL, "model.exclusion=true"],
        [*QUICK_CCL, "model.composition=classifier"],
        QUICK_PIXELS,
        [*QUICK_PIXELS, "model.composition=grown"],
        [*QUICK_PIXELS, "model.visibility=false", "model.composition=posterior"],
        [*QUICK_PIXELS, "model.domains=1"],
        pytest.param([*QUICK, "trainer.accelerator=gpu"], marks=NO_GPU),
        pytest.param([*QUICK_CCL, "trainer.accelerator=gpu"], marks=NO_GPU),
    ],
    ids=lambda settings: f"{settings[0][6:15]} {settings[-1]}",
)
def test_every_form_learns(stars, tmp_path, settings):
    model = train(stars / "train.json", tmp_path, *settings, *LEAN)
    assert share_of_mean_shapes_error(model, stars / "test.json") < 0.7


@pytest.mark.parametrize("landmarks", [3, 200])
def test_few_and_many_landmarks(tmp_path, landmarks):
    nforest.write_dataset(make_stars(tmp_path, 40, landmarks), tmp_path / "stars.csv")
    model = train(tmp_path / "stars.csv", tmp_path / "run", *QUICK, "model.judge.effort=0.03")
    assert (
        len(model.scheme) == landmarks
        and share_of_mean_shapes_error(model, tmp_path / "stars.csv") < 0.8
    )


def test_hidden_points_teach_visibility(folder):
    samples = []
    for index, sample in enumerate(dataset := make_stars(folder, 80)):
        hidden = np.arange(8) == (0 if index % 2 else -1)
        with Image.open(sample.image_path) as image:
            x, y = sample.points[0].astype(int)
            image.paste(0, (x - 9, y - 9, x + 9, y + 9) if index % 2 else (0, 0, 1, 1))
            image.save(sample.image_path)
        points = np.where(hidden[:, None], np.nan, sample.points)
        samples.append(dataclasses.replace(sample, points=points, visible=1.0 - hidden))
    nforest.write_dataset(dataclasses.replace(dataset, samples=samples), "stars.json")
    model = train(
        "stars.json", "run", *QUICK, "model.judge.effort=2", "augment.occluded=0", "model.reuse=4"
    )
    seen = score(model, nforest.read_dataset("stars.json")).found.visibility[:, 0]
    assert seen[::2].mean() > 0.7 and seen[1::2].mean() < 0.3


def test_whole_photos_cross_validate_in_the_users_units(folder, cli):
    stars = make_stars(folder / "photos", 24)
    samples = [dataclasses.replace(s, id=f"fly{n // 2}", scale=0.5) for n, s in enumerate(stars)]
    nforest.write_dataset(dataclasses.replace(stars, samples=samples), "stars.tps")
    status, out, _ = cli("train", "data.train=stars.tps", "output=run", "data.folds=2", *BRIEF)
    assert status == 0 and "Procrustes" in out
    errors = np.genfromtxt("run/landmark_errors.csv", delimiter=",", names=True)
    np.testing.assert_allclose(errors["mean_units"], 0.5 * errors["mean_px"])
    rows = [line.split(",") for line in Path("run/held_out.csv").read_text().splitlines()[1:]]
    assert len(rows) == 24 and len({(row[1], row[2]) for row in rows}) == 12
    assert cli("predict", "photos", "--model", "run", "--output", "found.tps")[0] == 0
    assert len(nforest.read_dataset("found.tps")) == 24


def test_fine_tuning_starts_from_the_models_own_function(run, tmp_path):
    settings = [*BRIEF, f"init={run / 'model.npz'}", "model.learning_rate=1e-8"]
    tuned, test = train(run.parent / "train.json", tmp_path, *settings), run.parent / "test.json"
    found = [score(m, nforest.read_dataset(test)).found.points for m in (tuned, nforest.load(run))]
    assert distance(*found) < 0.3


def test_a_subset_of_a_face(data, tmp_path):
    faces = data / "formats/imglab/testing_with_face_landmarks.xml"
    eyes = train(faces, tmp_path / "eyes", *BRIEF, "data.points=eyes")
    assert eyes.scheme.mirror == (9, 8, 7, 6, 11, 10, 3, 2, 1, 0, 5, 4)
    assert score(eyes, nforest.read_dataset(faces)).found.group("left_eye").shape == (25, 6, 2)


def test_a_photo_never_lies_on_both_sides(stars):
    dataset = nforest.read_dataset(stars / "test.json").take(list(range(20)) * 3)
    held = splits.hold_out(splits.groups(dataset), 0.25, 0).reshape(3, 20)
    assert held.sum() == 15 and (held == held[0]).all()
    assert splits.groups(dataset, r"star(\d{3})").max() == 1


def test_two_processes_learn_as_well_as_one(stars, tmp_path):
    settings, labels = [*QUICK, *LEAN, "model.stages=[{zoom:28,outputs:10}]"], stars / "train.json"
    one = train(labels, tmp_path, *settings)
    given = f"data.train={labels}", f"output={tmp_path}", "overwrite=true", "trainer.devices=2"
    assert python("-m", "nforest", "train", *settings, *given).stdout.count("wrote") == 1
    models = one, nforest.load(tmp_path)
    errors = [share_of_mean_shapes_error(model, stars / "test.json") for model in models]
    assert errors[0] != errors[1] < 1.25 * errors[0] < 0.9


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/[em]*/*.yaml")), ids=lambda path: path.stem)
def test_every_preset_and_experiment_has_valid_settings(path):
    settings = compose_settings([f"{path.parent.name}={path.stem}"], "labels", None)
    assert settings.model.kind.startswith(
        next((k for k in ("ccl", "heatmaps") if k in path.stem), "gnf")
    )


@pytest.mark.parametrize(
    "settings, cause",
    [
        ("model.tres=3", "unknown setting model.tres"),
        ("+model.tres=3", "unknown setting model.tres"),
        ("model=gfn", "gnf_tiny"),
        ("model.depth=deep", "model.depth"),
        ("model.loss=l7", "distance, squared, wing"),
        ("model=ccl model.domains=6", "power of two"),
        (
            "experiment=ccl_reduced model.composition=grown model.grown_depth=12 model.domains=64",
            "not fit",
        ),
        ("model=ccl_paper", "too many for"),
        ("data.mirror=[1,2,0,3,4,5]", "own inverse"),
        ("data.points=eyes", "no landmark or group 'eyes'"),
        ("data.folds=99", "label more"),
        ("init=face68", "68 landmarks"),
        ("data.train=gone.csv", "do not exist"),
        ("resume=true", "no run to resume"),
        ("trainer.devices=2 -m", "cannot use several devices"),
    ],
)
def test_mistakes_give_one_line_before_training(folder, cli, settings, cause):
    status, _, err = cli(
        "train", f"data.train={RELEASED / 'labels.json'}", "output=run", *settings.split()
    )
    assert status == 1 and cause in err and len(err.splitlines()) == 1
    assert not Path("run").exists()


def test_every_bad_photo_is_listed_before_training(tmp_path, cli):
    copy = shutil.copytree(RELEASED, tmp_path / "copy")
    (copy / "photos/star0001.png").unlink()
    (copy / "photos/star0002.png").write_bytes((copy / "photos/star0002.png").read_bytes()[:500])
    status, _, err = cli(
        "train", f"data.train={copy / 'labels.json'}", f"output={tmp_path / 'run'}"
    )
    assert status == 1 and "star0001.png is missing" in err and "star0002.png is unreadable" in err


def test_only_training_through_the_qp_needs_qpth(folder, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "qpth", None)
    status, _, err = cli("train", "data.train=unread.json", "model=ccl")
    assert status == 1 and "[ccl]" in err and not Path("runs").exists()
    grown = "model.domains=2", "model.composition=grown", "model.steps=4", "trainer.scenes=torch"
    assert (
        train(
            RELEASED / "labels.json", "run", *QUICK_CCL, *grown, "model.batch=16", "model.cells=2"
        ).kind
        == "ccl"
    )
