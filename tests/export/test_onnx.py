"""ONNX graphs under onnxruntime, against the runtime that they mirror."""

import dataclasses
from pathlib import Path

import cv2
import numpy as np
import pytest
from drivers import graph_of, opened
from helpers import BOX, KINDS, RELEASED, SIZE, distance
from PIL import Image

import nforest
from nforest.export.onnx import write_onnx
from nforest.loading import from_spec

SAMPLE = nforest.read_dataset(RELEASED / "labels.json")[0]
IMAGE = nforest.read_image(SAMPLE.image_path)[..., None]


@pytest.fixture(scope="module")
def one_box(shipped, tmp_path_factory):
    return graph_of(shipped, tmp_path_factory.mktemp("onnx"))


@pytest.fixture(scope="module")
def whole_photo(shipped, tmp_path_factory):
    return graph_of(shipped, tmp_path_factory.mktemp("onnx"), find=True)


def enlarged(image, gain):
    return image.repeat(gain, 0).repeat(gain, 1)


def test_the_default_graph_gives_its_released_outputs_first(shipped, face, tmp_path):
    write_onnx(shipped.spec, tmp_path / "out.onnx")
    assert list(opened(tmp_path / "out.onnx")(face, box=BOX)) == [
        "points",
        "confidence",
        *EACH_POINT,
    ]


EACH_POINT = "error", "visibility", "likelihood"
CASES = {
    "plain": lambda face: (face, BOX),
    "small": lambda face: (face[::3, ::3], BOX / 3),
    "cut by the edge": lambda face: (face[:, 160:], BOX - [160, 0, 160, 0]),
    "large": lambda face: (enlarged(face, 3), BOX * 3),
    "huge": lambda face: (enlarged(face[..., :1], 6), BOX * 6),
    "grey and alpha": lambda face: (face[..., :2], BOX),
    "alpha": lambda face: (face[..., [0, 1, 2, 0]], BOX),
    "a poor box": lambda face: (face, BOX + [-30, -10, 30, 70]),
    "a loose box": lambda face: (face, BOX + [-60, -60, 60, 60]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_shipped_model(case, one_box, shipped, face):
    image, box = CASES[case](face)
    ours, theirs = one_box(image, box=box), shipped.predict(image, box)
    shapes = {name: value.shape for name, value in ours.items()}
    assert shapes == {"points": (68, 2), "confidence": (), **dict.fromkeys(EACH_POINT, (68,))}
    assert distance(ours["points"], theirs.points[0]) < 0.002 * (box[2] - box[0])
    assert ours["confidence"] == pytest.approx(theirs.confidence[0], abs=0.02)
    np.testing.assert_allclose(ours["error"], theirs.error[0], rtol=0.2)  # a tree may turn


def test_an_unsure_fit_gets_further_starts(one_box, shipped, face):
    settled = from_spec(dataclasses.replace(shipped.spec, retry_below=1e-9))
    gaps = []
    for angle in (*range(-100, -55, 5), *range(60, 105, 5)):
        image = np.array(Image.fromarray(face).rotate(angle, Image.BILINEAR, center=(262, 237)))
        expected = shipped.predict(image, BOX).points[0]
        if distance(settled.predict(image, BOX).points[0], expected) > 0.05 * SIZE:
            gaps.append(distance(one_box(image, box=BOX)["points"], expected))
    assert len(gaps) > 2 and np.median(gaps) < 0.01 * SIZE


def test_a_model_that_averages_with_the_mirror_image(shipped, face, tmp_path):
    model = from_spec(dataclasses.replace(shipped.spec, mirrored=True))
    run = graph_of(model, tmp_path)
    for image, box in (CASES[name](face) for name in ("cut by the edge", "huge")):
        expected = model.predict(image, box).points[0]
        plain = distance(shipped.predict(image, box).points[0], expected)
        assert distance(run(image, box=box)["points"], expected) < plain / 3


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_or_a_refusal(kind, folder, cli):
    path = RELEASED / f"{kind}.npz"
    status, _, err = cli("export", f"model={path}", "format=onnx", "output=out.onnx")
    if kind in ("gnf", "gnf_paper"):
        found = opened("out.onnx")(IMAGE, box=SAMPLE.box)["points"]
        assert distance(found, nforest.load(path).predict(IMAGE, SAMPLE.box).points[0]) < 0.08
    else:
        assert status == 1 and "format=module" in err and not Path("out.onnx").exists()


@pytest.fixture(scope="module")
def crowd(face):
    """Three faces of three sizes, of which the smallest is upside down."""
    image = np.full((400, 704, 3), 128, np.uint8)
    image[:, :400], image[:300, 400:656] = face[:400, 60:460], face[::2, ::2]
    image[290:390, 580:683] = face[:500:5, ::5][::-1, ::-1]
    return image


@pytest.mark.parametrize(
    "options, count",
    [({}, 2), ({"rotated": True}, 3), ({"smallest": 150}, 1), ({"min_score": 1}, 0)],
)
def test_finding(options, count, whole_photo, shipped, crowd):
    ours, theirs = whole_photo(crowd, **options), shipped.find(crowd, **options)
    assert ours["points"].shape == theirs.points.shape == (count, 68, 2)
    assert (np.diff(ours["score"]) <= 0).all()
    for points, score in zip(ours["points"], ours["score"], strict=True):
        row = np.argmin([distance(points, other) for other in theirs.points])
        assert distance(points, theirs.points[row]) < 0.004 * np.ptp(points[:, 0])
        assert score == pytest.approx(theirs.score[row], abs=0.02)


def test_a_turned_face_needs_as_much_evidence_as_in_python(whole_photo, shipped, face):
    """Its score is too near 1 to show that, so the bar is put just above and below it."""
    image = cv2.GaussianBlur(face, (0, 0), 7)[::-2, ::-2].copy()
    score = float(shipped.find(image, rotated=True).score[0])
    for odds, count in (0.6, 1), (1.7, 0):
        bar = odds * score / (odds * score + 1 - score)
        assert len(whole_photo(image, rotated=True, min_score=bar)["score"]) == count


@pytest.mark.parametrize("shape", [(1, 1, 1), (120, 90, 3), (3, 900, 4)])
def test_a_blank_photo_gives_nothing(shape, whole_photo):
    assert {len(value) for value in whole_photo(np.zeros(shape, np.uint8)).values()} == {0}


def test_any_number_of_boxes(whole_photo, one_box, face):
    boxes = [BOX, BOX + 9, [10, 400, 150, 550]]
    found = whole_photo(face, boxes=boxes)
    for name in ("points", "confidence", "error"):
        np.testing.assert_allclose(found[name], [one_box(face, box=b)[name] for b in boxes], 1e-5)
    assert np.isnan(found["score"]).all()
    assert whole_photo(face, boxes=np.zeros((0, 4)))["points"].shape == (0, 68, 2)
    searched = whole_photo(face, boxes=np.full((1, 4), np.nan))
    np.testing.assert_array_equal(searched["score"], whole_photo(face)["score"])


def test_the_find_setting(folder, cli, face):
    assert cli("export", "model=shipped", "format=onnx", "find=true", "output=out.onnx")[0] == 0
    assert len(opened("out.onnx")(face)["score"]) == 1
    stars = f"model={RELEASED / 'gnf.npz'}"
    assert "finder.train" in cli("export", stars, "format=onnx", "find=true", "output=b.onnx")[2]
    assert "format=onnx" in cli("export", "model=shipped", "find=true", "output=b.npz")[2]
