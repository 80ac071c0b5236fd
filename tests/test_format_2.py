"""The tiny files of format 2, which brought finders, must keep opening."""

import json
import shutil

import numpy as np
import pytest
from helpers import KINDS, RELEASED, distance

import nforest

FOLDER = RELEASED.with_name("format2")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
SAMPLE = nforest.read_dataset(FOLDER / "labels.json")[0]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_the_points_that_it_gave(kind):
    found = nforest.load(FOLDER / f"{kind}.npz", "numpy").predict(SAMPLE.read_image(), SAMPLE.box)
    assert distance(found.points[0], EXPECTED[kind]["points"]) < 0.05


def test_a_forest():
    found = nforest.load_forest(FOLDER / "forest.npz")(np.linspace(-1, 1, 6))
    np.testing.assert_allclose(found, EXPECTED["forest"], atol=1e-5)


@pytest.mark.parametrize("backend", ["numba", "numpy"])
def test_finders_find_what_they_found(backend):
    found = nforest.load(FOLDER / "gnf.npz", backend).find(SAMPLE.read_image())
    np.testing.assert_allclose(found.points, EXPECTED["found"]["points"], atol=0.05)
    np.testing.assert_allclose(found.score, EXPECTED["found"]["score"], atol=0.01)
    boxes = nforest.load_finder(FOLDER / "finder.npz", backend).find(SAMPLE.read_image()).boxes
    np.testing.assert_allclose(boxes, EXPECTED["finder"], atol=0.01)


def test_a_run_folder_resumes_with_its_finder(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "copy"))
    for name in ("model.npz", "metrics.json"):
        (tmp_path / "copy" / "run" / name).unlink()
    assert cli("train", *EXPECTED["command"], "resume=true")[0] == 0
    found = nforest.load("run").find(SAMPLE.read_image())
    assert distance(found.points, EXPECTED["found"]["points"]) < 0.5
