"""The tiny models and the run folder of every format keep opening, and give what they gave."""

import itertools
import json
import shutil

import numpy as np
import pytest
from helpers import KINDS, RELEASED, distance

import nforest
from nforest.loading import BACKENDS
from nforest.runtime.migrations import FORMAT


@pytest.fixture(scope="module", params=range(1, FORMAT + 1))
def released(request):
    """A format's folder, what it noted, and its first sample."""
    folder = RELEASED.with_name(f"format{request.param}")
    expected = json.loads((folder / "expected.json").read_text())
    return folder, expected, nforest.read_dataset(folder / "labels.json")[0]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "released, kind",
    [*itertools.product(range(1, FORMAT + 1), KINDS), (3, "heatmaps")],
    indirect=["released"],
)
def test_each_kind_gives_the_points_that_it_gave(released, kind, backend, tmp_path):
    folder, expected, sample = released
    nforest.load(folder / f"{kind}.npz").save(tmp_path / "again.npz")
    for path in (folder / f"{kind}.npz", tmp_path / "again.npz"):
        model = nforest.load(path, backend)
        found = model.predict(sample.read_image(), sample.box)
        assert model.backend == backend or kind == "gnf_cnn"
        assert distance(found.points[0], expected[kind]["points"]) < 0.05
        assert found.confidence[0] == pytest.approx(expected[kind]["confidence"], abs=0.02)


def test_a_forest(released):
    found = nforest.load_forest(released[0] / "forest.npz")(np.linspace(-1, 1, 6))
    np.testing.assert_allclose(found, released[1]["forest"], atol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("released", range(2, FORMAT + 1), indirect=True)
def test_finders_find_what_they_found(released, backend):
    folder, expected, sample = released
    found = nforest.load(folder / "gnf.npz", backend).find(sample.read_image())
    np.testing.assert_allclose(found.points, expected["found"]["points"], atol=0.05)
    np.testing.assert_allclose(found.score, expected["found"]["score"], atol=0.01)
    boxes = nforest.load_finder(folder / "finder.npz", backend).find(sample.read_image()).boxes
    np.testing.assert_allclose(boxes, expected["finder"], atol=0.01)


def test_a_run_folder_exports_compares_and_resumes(released, tmp_path, monkeypatch, cli):
    folder, expected, sample = released
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    assert cli("export", "run=run", "output=out.npz")[0] == cli("compare", "run")[0] == 0
    for name in ("model.npz", "metrics.json"):
        (tmp_path / "copy" / "run" / name).unlink()
    assert cli("train", *expected["command"], "resume=true")[0] == 0
    model, image = nforest.load("run"), sample.read_image()
    assert distance(model.predict(image, sample.box).points[0], expected["gnf"]["points"]) < 0.05
    if "found" in expected:
        assert distance(model.find(image).points, expected["found"]["points"]) < 0.5


def test_a_released_finder_takes_its_models_terms(tmp_path):
    arrays = dict(np.load(RELEASED.with_name("format2") / "gnf.npz"))
    header = json.loads(arrays["header"].tobytes())
    header["model"]["info"]["terms"] = "Research use only"
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "model.npz", **arrays)
    assert nforest.load_finder(tmp_path / "model.npz").info["terms"] == "Research use only"
