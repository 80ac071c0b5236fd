"""The shipped models, by name."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX, RELEASED, SIZE, distance

import nforest
import nforest.detection
from nforest.compat import dlib
from nforest.data.images import write_image
from nforest.evaluation.scoring import score
from nforest.loading import SHIPPED
from nforest.runtime import archive

NAMES = ["face68", "face68-wide", "face68-open", "face478-open"]


def test_listing_opens_no_model(monkeypatch):
    monkeypatch.setattr(archive, "_opened", None)
    listed = nforest.list_models()
    assert [model.name for model in listed] == NAMES
    assert [model.commercial for model in listed] == [name.endswith("-open") for name in NAMES]


@pytest.mark.parametrize("name", [None, "face68", "shipped", Path("face68")])
def test_the_default_has_two_names(name):
    assert nforest.load(name, "numpy").path == SHIPPED


@pytest.mark.parametrize("place", ["face68", "face68/model.npz"])
def test_a_path_that_holds_a_model_wins(folder, place):
    Path(place).parent.mkdir(exist_ok=True)
    shutil.copy(RELEASED / "gnf.npz", place)
    assert nforest.load("face68", "numpy").path == Path(place)


def test_a_path_that_holds_none_does_not(folder):
    Path("face68").mkdir()
    Path("shipped").write_text("notes")
    assert nforest.load("face68", "numpy").path == nforest.load("shipped", "numpy").path == SHIPPED
    with pytest.raises(FileNotFoundError, match="model.npz"):
        nforest.load("./face68")


@pytest.mark.parametrize(
    "command", ["info {}", "predict a.jpg --model {}", "export model={} output=out.npz"]
)
def test_a_mistyped_name_lists_the_names(folder, cli, command):
    status, _, err = cli(*command.format("Face68_open").split())
    assert status == 1 and ", ".join(NAMES) in err and err.endswith("Did you mean face68-open?\n")


def test_commands_take_a_name(folder, cli, face):
    write_image("face.jpg", face)
    assert "1 found" in cli("predict", "face.jpg", "--model", "face68", "--backend", "numpy")[1]
    assert str(SHIPPED) in cli("info", "face68")[1]
    assert all(name in cli("info")[1] for name in NAMES)
    assert cli("export", "model=face68", "output=copy.npz")[0] == 0
    copy, original = (nforest.load(source, "numpy") for source in ("copy.npz", "face68"))
    np.testing.assert_array_equal(copy.find(face).points, original.find(face).points)


def test_detect_opens_only_the_finder(monkeypatch, face):
    opened, read = [], archive.read
    monkeypatch.setattr(archive, "read", lambda p, kind: opened.append(p.name) or read(p, kind))
    nforest.detection._finder.cache_clear()
    assert len(nforest.detect(face)) == 1 and opened == ["face-finder.npz"]


@pytest.fixture(scope="module", params=nforest.list_models(), ids=lambda listed: listed.name)
def pair(request):
    return request.param, nforest.load(request.param.name)


def test_the_list_says_what_each_file_does(pair):
    listed, model = pair
    own = model.info["terms"].lower()
    assert listed.points == len(model.scheme) and 1 < listed.error < 7
    assert ("research use only" in own) == (listed.terms == "Research use only")
    assert ("commercial use is allowed" in own) == listed.commercial == ("research" not in own)
    assert bool(model.scheme.head) == (listed.name != "face68")
    assert model.blueprint.finder is nforest.load().blueprint.finder  # stored once


def test_exports_carry_their_models_terms(pair, folder, cli):
    listed, model = pair
    for format, output in (("model", "copy.npz"), ("module", "exported")):
        status, out, _ = cli(
            "export", f"model={listed.name}", f"format={format}", f"output={output}"
        )
        assert status == 0 and model.blueprint.terms in out
    assert Path("exported/TERMS.txt").read_text().strip() == model.blueprint.terms
    copy = nforest.load("copy.npz", "numpy")
    assert (copy.blueprint.terms, copy.scheme.head) == (model.blueprint.terms, model.scheme.head)


def test_each_model_sees_the_same_face(pair, shipped, face):
    found, expected = pair[1].find(face), shipped.find(face)
    for group in ("right_eye", "left_eye", "outer_lips"):
        assert distance(found.group(group).mean(1), expected.group(group).mean(1)) < 0.03 * SIZE
    assert (abs(nforest.head_pose(found) - nforest.head_pose(expected)) < (8, 15, 4)).all()
    places = [nforest.head_position(each, 900, (256, 300)) for each in (found, expected)]
    assert distance(*places) < 0.1 * places[1][0, 2]
    crops = [nforest.aligned_crop(face, each).astype(int) for each in (found, expected)]
    assert abs(crops[0] - crops[1]).mean() < 12
    chips = [
        dlib.get_face_chip(face, dlib.shape_predictor(name)(face, BOX)).astype(int)
        for name in (pair[0].name, None)
    ]
    assert abs(chips[0] - chips[1]).mean() < 15


def test_the_wide_models_yaw(data):
    scores = score(
        nforest.load("face68-wide"),
        nforest.read_dataset(data / "aflw2000/test.json").take(range(300)),
    )
    yaw = scores.column("yaw")
    gaps, ranges = abs(nforest.head_pose(scores.found)[:, 0] - yaw), np.digitize(abs(yaw), [30, 60])
    assert np.mean([gaps[ranges == part].mean() for part in range(3)]) < 9
