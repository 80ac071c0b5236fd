"""The figures that labs publish, against values worked out by hand."""

import json
from pathlib import Path

import numpy as np
import pytest

import nforest
from nforest import Landmarks
from nforest.data.dataset import Dataset, Sample
from nforest.data.images import write_image
from nforest.evaluation import crossval, wording
from nforest.evaluation.scores import Scores
from nforest.runtime.scheme import Scheme

NAN = np.nan


@pytest.fixture
def scores():
    """Four frames of a nose and a paw. The last animal is missed, and two have one label."""
    scheme = Scheme("rat", ("nose", "paw"))
    labels = np.array([[0, 10], [0, NAN], [0, NAN], [0, 10]])[..., None] * [1, 1]
    visible = np.array([[1, 0], [1, 0], [1, NAN], [1, 1]])
    errors = np.array([[1, 2], [3, 50], [8, 50], [NAN, NAN]])
    likelihood = np.array([[0.9, 0.7], [0.65, 0.55], [0.3, 0.9], [0, 0]])
    points = np.nan_to_num(labels) + errors[..., None] * [0.6, 0.8]
    found = Landmarks(points, np.ones(4), errors, None, None, scheme, likelihood=likelihood)
    samples = [Sample(Path(f"{i}.png"), labels[i], visible=visible[i]) for i in range(4)]
    dataset = Dataset(samples, scheme)
    return Scores(dataset, dataset.boxes, found)


def picked(figures, expected):
    return {key: figures.get(key) for key in expected} == pytest.approx(expected)


def test_kept_points_and_empty_labels_overall_and_by_landmark(scores):
    summary = scores.measured(0.5, "mm").summary()
    assert picked(summary, {"pixels": 3.5, "cutoff": 0.6, "kept": 50, "kept_pixels": 2})
    assert picked(summary, {"kept_units": 1, "empty_labels": 1, "empty_present": 100})
    nose, paw = summary["by_landmark"].values()
    assert picked(nose, {"mean": 2, "kept": 50, "kept_pixels": 2, "empty_labels": None})
    assert picked(paw, {"mean": 1, "kept": 50, "kept_units": 1, "empty_present": 100})
    assert "50.0 % over a likelihood of 0.6 at 2.00 px" in wording.headline(summary)
    assert wording.landmark_table(summary).split()[-4:] == ["50.0", "1", "1", "100.0"]
    heading, *_, total = crossval.landmark_rows(scores)
    assert picked(dict(zip(heading, total, strict=True)), {"kept": 50, "kept_px": 2})


def test_another_cutoff_and_chosen_points(scores):
    assert picked(scores.summary(cutoff=0.8), {"kept": 100 / 6, "kept_pixels": 1})
    assert picked(scores.summary(cutoff=0.95), {"kept": 0, "kept_pixels": None})
    assert picked(scores.focused(points=["nose"]).summary(), {"kept": 50, "empty_labels": None})
    with pytest.raises(ValueError, match="from 0 to under 1"):
        scores.summary(cutoff=60)


@pytest.mark.parametrize("start", [[], ["--find"]])
def test_a_sample_with_one_labelled_point_is_scored(folder, shipped, face, cli, start):
    write_image("face.png", face)
    found = shipped.predict(face)
    points = np.where(np.arange(68)[:, None] == 30, found.points[0] + (3, 4), NAN)
    nforest.write_dataset(Dataset([Sample(Path("face.png"), points)], shipped.scheme), "one.csv")
    command = [
        "evaluate",
        "one.csv",
        "--model",
        "face68",
        "--cutoff",
        "0.01",
        "--json",
        "--report",
        "one.html",
    ]
    figures = json.loads(cli(*command, *start)[1])
    assert (figures["cutoff"], figures["kept"]) == (0.01, 100)
    assert figures["kept_pixels"] == pytest.approx(5, abs=0.01)
    assert "one.html" in {path.name for path in folder.iterdir()}
