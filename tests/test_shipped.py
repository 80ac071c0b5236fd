"""The shipped models: their names, their terms, and how well they fit."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX, RELEASED, SIZE, distance
from portraits import moved, scene

import nforest
import nforest.detection
from nforest.compat import dlib
from nforest.data.images import write_image
from nforest.data.reading import joined
from nforest.data.synthetic import texture
from nforest.evaluation.scoring import score
from nforest.runtime import archive
from nforest.shipped import FOLDER
from nforest.training.augment.coverings import cover

NAMES = ["face68-open", "face478-open", "face68", "face68-wide"]
DEFAULT = FOLDER / "face68-open.npz"


def test_listing_opens_no_model(monkeypatch):
    monkeypatch.setattr(archive, "_opened", None)
    listed = nforest.list_models()
    assert [model.name for model in listed] == NAMES
    assert [model.commercial for model in listed] == [name.endswith("-open") for name in NAMES]


@pytest.mark.parametrize("name", [None, "face68-open", "shipped", Path("face68-open")])
def test_the_default_is_the_open_model(name):
    assert nforest.load(name, "numpy").path == DEFAULT


@pytest.mark.parametrize("place", ["face68", "face68/model.npz"])
def test_a_path_that_holds_a_model_wins(folder, place):
    Path(place).parent.mkdir(exist_ok=True)
    shutil.copy(RELEASED / "gnf.npz", place)
    assert nforest.load("face68", "numpy").path == Path(place)


def test_a_path_that_holds_none_does_not(folder):
    Path("face68-open").mkdir()
    Path("shipped").write_text("notes")
    assert nforest.load("face68-open").path == nforest.load("shipped").path == DEFAULT
    with pytest.raises(FileNotFoundError, match="model.npz"):
        nforest.load("./face68-open")


@pytest.mark.parametrize(
    "command", ["info {}", "predict a.jpg --model {}", "export model={} output=out.npz"]
)
def test_a_mistyped_name_lists_the_names(folder, cli, command):
    status, _, err = cli(*command.format("Face68_open").split())
    assert status == 1 and ", ".join(NAMES) in err and err.endswith("Did you mean face68-open?\n")


def test_commands_take_a_name(folder, cli, face):
    write_image("face.jpg", face)
    assert "1 found" in cli("predict", "face.jpg", "--model", "face68", "--backend", "numpy")[1]
    assert "face68.npz" in cli("info", "face68")[1] and str(DEFAULT) in cli("info")[1]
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
    assert model.spec.finder is nforest.load().spec.finder  # stored once


def test_exports_carry_their_models_terms(pair, folder, cli):
    listed, model = pair
    for format, output in (("model", "copy.npz"), ("module", "exported")):
        status, out, _ = cli(
            "export", f"model={listed.name}", f"format={format}", f"output={output}"
        )
        assert status == 0 and model.spec.terms in out
    assert Path("exported/TERMS.txt").read_text().strip() == model.spec.terms
    copy = nforest.load("copy.npz", "numpy")
    assert (copy.spec.terms, copy.scheme.head) == (model.spec.terms, model.scheme.head)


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
        for name in (pair[0].name, "face68")
    ]
    assert abs(chips[0] - chips[1]).mean() < 15


@pytest.fixture(scope="module")
def full(data):
    names = ("common", "challenging")
    return joined([nforest.read_dataset(data / f"300w/{name}.json") for name in names])


@pytest.fixture(scope="module")
def summary(shipped, full):
    return score(shipped, full).summary()


def test_face68s_figures(summary):
    assert summary["error"]["inter-ocular"] <= 3.85 and summary["confidence_auc"] >= 0.9


@pytest.mark.parametrize("change", [0, [-0.225, -0.225, 0.225, 0.225], [0, -0.35, 0, 0]])
def test_other_boxes_cost_under_five_percent(shipped, full, summary, change):
    tight = np.hstack([full.points.min(1), full.points.max(1)])
    boxes = tight + np.tile(tight[:, 2:] - tight[:, :2], 2) * change
    samples = [replace(sample, labelled_box=box) for sample, box in zip(full, boxes, strict=True)]
    other = score(shipped, replace(full, samples=samples)).summary()
    assert other["error"]["inter-ocular"] < 1.05 * summary["error"]["inter-ocular"]


@pytest.mark.parametrize("change", [[-42, -44, 42, 44], [0, -68, 0, 0], [15, 25, -10, -5]])
def test_other_detectors_boxes(shipped, face, face_points, change):
    """On this portrait the jaw's line may take in an ear, so the jaw gets more room."""
    found = shipped.predict(face, BOX + change).points[0]
    assert (
        distance(found[17:], face_points[17:]) < 0.01 * SIZE
        and distance(found, face_points) < 0.02 * SIZE
    )


def test_only_a_hard_box_costs_another_pass(face, monkeypatch):
    model, passes = nforest.load("face68", "numpy"), []
    run = (kind := type(model.spec.cascade)).run
    monkeypatch.setattr(
        kind, "run", lambda c, i, s, *more: passes.append(len(s)) or run(c, i, s, *more)
    )
    model.predict(face, BOX)
    model.predict(face, [BOX, BOX + [-55, -55, 55, 55]])
    assert passes == [1, 2, 1]


@pytest.mark.parametrize("degrees", [-45, 45])
def test_roll(shipped, face, face_points, degrees):
    image, expected = moved(face, face_points, degrees)
    found = shipped.predict(image, BOX)
    assert distance(found.points, expected) < 0.012 * SIZE
    assert nforest.head_pose(found)[0, 2] - nforest.head_pose(face_points)[0, 2] == pytest.approx(
        -degrees, abs=4
    )


def test_no_face_no_confidence(shipped, face):
    images = [texture(600, np.random.default_rng(0)), face * 0, face[300:]]
    assert max(shipped.predict(image, BOX - 100).confidence[0] for image in images) < 0.2


def test_covered_points_expect_more_error(shipped, face):
    covered = face.copy()
    covered[255:, :] = 90
    growth = (shipped.predict(covered, BOX).error / shipped.predict(face, BOX).error)[0]
    assert growth[48:].mean() > 1.3 * growth[36:48].mean()


def test_a_glint_in_a_deep_photo_hides_no_face(shipped, head):
    deep = scene(head, 10, 380).astype(np.uint16) * 4
    deep[220:230, 250:260] = 65535
    assert len(found := shipped.find(deep)) == 2
    assert len(shipped.find(deep, known=found.take([0]))) == 1


def test_the_finders_credit_goes_where_it_goes(folder, cli):
    assert cli("export", "model=face68", "format=module", "output=faces")[0] == 0
    for text in (Path("faces/TERMS.txt").read_text(), cli("info", "face68")[1]):
        assert "300-W" in text and "FairFace" in text


@pytest.mark.parametrize("name", ["face68-open", "face478-open"])
@pytest.mark.parametrize("worn, part", [("sunglasses", "eyes"), ("mask", "mouth")])
def test_what_is_worn_hides_its_part_of_the_face(name, worn, part, face, face_points):
    model, random = nforest.load(name), np.random.default_rng(0)
    shape, other = face_points @ (1, 1j), "mouth" if part == "eyes" else "eyes"
    photos = [cover(face[..., 1], shape, [worn], random)[0] for _ in range(5)]
    hidden = nforest.Landmarks.join(model.predict_batch(photos, [BOX] * 5)).hidden
    groups = model.scheme.groups
    assert hidden[:, groups[part]].mean() > 0.75 and hidden[:, groups[other]].mean() < 0.1
    assert not model.predict(face, BOX).hidden[:, groups[part]].any()
