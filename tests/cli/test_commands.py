import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX, SIZE, distance

import nforest
from nforest.data.dataset import Dataset, Sample
from nforest.data.images import write_image
from nforest.evaluation import metrics


@pytest.fixture
def photo(folder, face):
    write_image(folder / "face.png", face)
    return folder / "face.png"


def test_predict_detects_draws_and_writes(photo, cli, shipped, face):
    assert (
        cli("predict", "face.png", "--model", "face68", "--draw", "out", "--output", "found.json")[
            0
        ]
        == 0
    )
    (sample,) = nforest.read_dataset("found.json")
    assert distance(sample.points, shipped.predict(face, BOX).points[0]) < 0.01 * SIZE
    x, y = sample.points[30].round().astype(int)
    assert nforest.read_image("out/face.png")[y, x].tolist() == [60, 230, 60]
    assert "--overwrite" in cli("predict", "face.png", "--output", "found.json")[2]
    assert "itself an input" in cli("predict", "face.png", "--draw", ".", "--overwrite")[2]


def test_predict_goes_on_past_bad_photos(photo, cli):
    Path("b.jpg").write_bytes(Path("b.jpg").read_bytes()[:-30])
    status, _, err = cli("predict", ".", "gone.jpg", "--output", "found.csv")
    assert status == 1 and "b.jpg is unreadable" in err and "gone.jpg is missing" in err
    assert len(nforest.read_dataset("found.csv")) == 1


def test_evaluate_gives_figures_worked_by_hand(photo, cli, shipped, face):
    points = shipped.predict(face, BOX).points[0].astype(float)
    near, far = points + (0.6, 0.8), points + (6, 8)
    far[:9] = np.nan
    samples = [Sample(photo, near, BOX, yaw=10), Sample(photo, far, BOX, yaw=-70)]
    nforest.write_dataset(Dataset(samples, shipped.scheme), "labels.json")
    figures = json.loads(cli("evaluate", "labels.json", "--model", "face68", "--json")[1])
    eyes, pupils = (
        distance(points[36], points[45]),
        distance(points[36:42].mean(0), points[42:48].mean(0)),
    )
    expected = {"inter-ocular": 550 / eyes, "inter-pupil": 550 / pupils, "box": 550 / SIZE}
    assert figures["error"] == pytest.approx(expected, rel=1e-3)
    assert figures["failure_rate"] == 50 and figures["auc"] == pytest.approx(
        (1 - 100 / eyes / 8) / 2, rel=1e-3
    )
    assert figures["by_yaw"] == pytest.approx(
        {"0-30": 100 / SIZE, "60-90": 1000 / SIZE, "mean": 550 / SIZE}, rel=1e-3
    )


def test_roc_area_agrees_with_scikit_learn():
    from sklearn.metrics import roc_auc_score

    scores, labels = np.random.default_rng(0).integers(5, size=(2, 99))
    assert metrics.roc_area(scores, labels > 1) == pytest.approx(roc_auc_score(labels > 1, scores))


def test_evaluate_refuses_what_the_scheme_lacks(run, cli):
    labels = run.parent / "test.json"
    assert "68 landmarks, but the labels have 8" in cli("evaluate", labels)[2]
    assert (
        "has no inter-ocular"
        in cli("evaluate", labels, "--model", run, "--normaliser", "inter-ocular")[2]
    )


def test_check_finds_swaps_strays_and_missing_photos(stars, folder, cli):
    dataset = nforest.read_dataset(stars / "train.json")
    dataset[3].points[[0, 4]] = dataset[3].points[[4, 0]]
    dataset[5].points[2] = (300, 20)
    samples = [dataclasses.replace(dataset[0], image_path=Path("gone.png")), *dataset.samples[1:]]
    nforest.write_dataset(dataclasses.replace(dataset, samples=samples), "labels.csv")
    status, out, _ = cli("check", "labels.csv")
    assert status == 1 and "120 samples" in out and "gone.png is missing" in out
    assert (
        "line 5: landmarks 1 and 5 look swapped" in out
        and "line 7: outside the 128 x 128 photo" in out
    )
    assert "1 errors, 3 warnings" in out and Path("labels-check.png").exists()


def test_convert_says_what_a_format_cannot_hold(stars, folder, cli):
    status, _, err = cli("convert", stars / "test.json", "out.tps")
    assert status == 0 and "cannot hold: boxes" in err


def test_info(cli):
    assert "Research use only" in cli("info", "face68")[1]
    assert json.loads(cli("info", "--json")[1])["projection_zeros"] >= 0.9
    assert cli("info", "gone.npz") == (1, "", "nforest: gone.npz: No such file or directory\n")
