"""From a whole photo to landmarks, with the shipped finder."""

import dataclasses
import json
import pickle
import tracemalloc

import cv2
import numpy as np
import pytest
from helpers import BOX, RELEASED, SIZE, distance

import nforest
from nforest.data.synthetic import texture
from nforest.export.checks import import_folder
from nforest.export.module import write_module
from nforest.loading import SHIPPED_FINDER, from_spec
from nforest.runtime.cascade.cascade import Cascade
from nforest.runtime.spec import face_framing


@pytest.fixture(scope="module")
def points(shipped, face):
    return shipped.predict(face, BOX).points[0]


def placed(face, points, width, degrees, frame, centre=None):
    """The portrait on a grey frame, and where its points then are."""
    middle, scale = (points.min(0) + points.max(0)) / 2, width / np.ptp(points[:, 0])
    matrix = cv2.getRotationMatrix2D(middle.tolist(), -degrees, scale)
    matrix[:, 2] += (np.array(frame) / 2 if centre is None else centre) - middle
    smooth = cv2.GaussianBlur(face, (0, 0), max(0.4 / scale, 0.1))
    image = cv2.warpAffine(smooth, matrix, frame, borderValue=(128, 128, 128))
    return image, points @ matrix[:, :2].T + matrix[:, 2]


@pytest.fixture(scope="module")
def crowd(face, points):
    """A photo with three faces, from the widest down, and their points."""
    parts = [placed(face, points, width, 0, (220, 260)) for width in (120, 75, 45)]
    shapes = [shape + [220 * index, 0] for index, (_, shape) in enumerate(parts)]
    return np.hstack([image for image, _ in parts]), np.array(shapes)


def test_find_gives_the_points_that_a_box_gives(model, face, points):
    found = model.find(face)
    assert len(found) == 1 and found.score[0] > 0.9 and found.score.dtype == np.float32
    assert distance(found.points[0], points) < 0.02 * SIZE
    np.testing.assert_array_equal(model.predict(face).points, found.points)
    assert model.predict(face, BOX).score is None


@pytest.mark.parametrize(
    ("width", "degrees", "frame", "centre", "arguments"),
    [
        (110, 42, (640, 480), None, {}),
        (110, -42, (640, 480), None, {}),
        (30, 0, (320, 240), None, {}),
        (440, 0, (480, 480), None, {}),
        (110, 0, (320, 240), (35, 120), {}),
        *(
            (110, degrees, (320, 240), None, {"rotated": True})
            for degrees in (0, 90, 135, 180, 250)
        ),
        (60, 0, (4000, 3000), (2930, 1470), {"smallest": 40}),
    ],
)
def test_a_hard_face_is_found_once(shipped, face, points, width, degrees, frame, centre, arguments):
    image, wanted = placed(face, points, width, degrees, frame, centre)
    found = shipped.find(image, **arguments)
    assert len(found) == 1 and distance(found.points[0], wanted) < 0.07 * width


def test_the_finder_alone_gives_place_size_and_roll(face, points):
    finder = nforest.load_finder()
    upright, rolled = (finder.find(placed(face, points, 100, d, (320, 240))[0]) for d in (0, 30))
    assert rolled.roll[0] - upright.roll[0] == pytest.approx(30, abs=5)
    np.testing.assert_allclose(upright.boxes[0], [110, 60, 210, 172], atol=14)


def test_arguments_choose_among_several(shipped, crowd):
    image, shapes = crowd
    found = shipped.find(image)
    assert (np.diff(found.score) <= 0).all()
    assert distance(found.points[np.argsort(found.points[:, 0, 0])], shapes) < 3
    np.testing.assert_array_equal(shipped.find(image, most=2).points, found.points[:2])
    assert len(shipped.find(image, most=0)) == len(shipped.find(image, min_score=1)) == 0
    assert distance(shipped.find(image, smallest=120).points, shapes[:1]) < 3
    assert distance(shipped.find(image, known=shapes[[0, 2]]).points, shapes[1:2]) < 3


def test_a_face_that_only_a_turned_scan_finds_needs_more_evidence(model, face):
    """The portrait's cap badge, on its side, would otherwise pass for a face."""
    upright, turned = (model.finder.find(each, rotated=True) for each in (face, face[::-1, ::-1]))
    assert upright.logits[0] - turned.logits[0] == pytest.approx(np.log(3), abs=0.3)
    assert len(model.find(face, rotated=True)) == 1


def test_the_parts_of_a_search_find_everything(shipped, crowd):
    image, shapes = crowd
    known = np.empty((0, 68, 2))
    for part in range(12):
        found = shipped.find(image, part=(part, 12), known=known, min_score=0.9)
        known = np.concatenate([known, found.points])
    assert distance(known[np.argsort(known[:, 0, 0])], shapes) < 3


def test_scores_survive_taking_joining_and_batches(shipped, face, crowd):
    found = shipped.find(crowd[0])
    again = nforest.Landmarks.join([shipped.predict(face, []), found.take([0]), found.take([1, 2])])
    np.testing.assert_array_equal(again.score, found.score)
    boxed, many, none = shipped.predict_batch([face, crowd[0], face * 0], [BOX, None, None], 2)
    np.testing.assert_array_equal(many.score, found.score)
    assert boxed.score is None and len(boxed) == 1 and none.score.shape == (0,)


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image[..., ::-1],
        lambda image: image[..., 1],
        lambda image: image / np.float32(255),
        lambda image: image.astype(np.uint16) * 16,
        lambda image: np.dstack([image, image[..., 0]]),
    ],
)
def test_any_kind_of_image(shipped, face, points, convert):
    found = shipped.find(convert(face))
    assert len(found) == 1 and distance(found.points[0], points) < 0.02 * SIZE


@pytest.mark.parametrize(
    "image",
    [
        *(np.full((200, 300), grey, np.uint8) for grey in (0, 128, 255)),
        *(np.ones(size, np.uint8) for size in ((1, 1), (10, 12, 3), (2, 5000))),
        np.zeros((90, 90), np.float32),
        texture(300, np.random.default_rng(0)),
    ],
)
def test_nothing_is_found_in_nothing(shipped, image):
    found = shipped.find(image, rotated=True)
    assert found.points.shape == (0, 68, 2) and found.score.shape == (0,)
    assert nforest.detect(image).shape == (0, 4)


def test_wrong_candidates_cost_no_landmarks(face, monkeypatch):
    model, fitted, run = nforest.load(backend="numpy"), [], Cascade.run
    monkeypatch.setattr(Cascade, "run", lambda *a, **k: fitted.append(len(a[2])) or run(*a, **k))
    model.find(face)
    assert sum(fitted) == 1


@pytest.mark.parametrize("frame", [(4000, 3000), (8000, 6000)])
def test_a_face_of_80_pixels_is_found_in_a_photo_of_any_size(shipped, face, points, frame):
    image, (patch, wanted) = (
        np.full(frame[::-1], 128, np.uint8),
        placed(face, points, 80, 0, (200, 200)),
    )
    image[1900:2100, 2700:2900], wanted = patch[..., 1], wanted + [2700, 1900]
    (found,), (box,) = shipped.find(image), nforest.detect(image)
    assert distance(found.points, wanted) < 4
    np.testing.assert_allclose(box[[0, 2]], wanted[[0, 16], 0], atol=12)
    assert len(nforest.detect(image, longest=1024)) == 0


def lamplit(dark):
    dark[:20, :90] = 255
    return dark


@pytest.mark.parametrize(
    "camera",
    [np.asarray, lambda dark: dark + 16, lambda dark: dark + 230, lamplit, np.uint16, np.float32],
)
def test_a_dim_photo_gives_the_points_of_a_lit_one(model, face, points, camera):
    image = camera(np.rint(face * (12 / 255)).astype(np.uint8))
    (found,) = model.find(image)
    assert distance(found.points, points) < 0.012 * SIZE and found.confidence > 0.9
    assert len(nforest.detect(image)) == 1


def test_nothing_is_found_in_a_dark_sensors_noise(shipped):
    noise = np.random.default_rng(0).poisson(3, (480, 640)).astype(np.uint8)
    assert len(shipped.find(noise)) == len(shipped.find(lamplit(noise))) == 0


def test_a_result_gives_one_shape_at_a_time(shipped, crowd):
    found = shipped.find(crowd[0])
    for row, one in enumerate(found):
        for name in (
            "points",
            "error",
            "likelihood",
            "visibility",
            "hidden",
            "score",
            "confidence",
        ):
            np.testing.assert_array_equal(getattr(one, name), getattr(found, name)[row])
        np.testing.assert_array_equal(one.group("mouth"), found.group("mouth")[row])
        assert isinstance(one.score, float) and one.box.tolist() == found.boxes[row].tolist()
    assert row == 2 and found[-1].score == one.score and len(found[1:]) == len(found.take(0)) + 1
    assert distance(shipped.predict(crowd[0], start=one).points[0], one.points) < 1
    with pytest.raises(IndexError, match="has 3"):
        found[3]
    specimens = shipped.finder.find(crowd[0])
    assert [one.box.tolist() for one in specimens] == specimens.boxes.tolist()
    assert (
        len(shipped.predict(crowd[0], specimens)) == 3 and specimens[1].score == specimens.score[1]
    )


def test_a_large_photo_is_searched_in_bounded_memory(shipped, face):
    shipped.find(face)
    tracemalloc.start()
    shipped.find(np.broadcast_to(np.uint8(90), (4000, 6000, 3)), smallest=28)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"smallest": 0}, "smallest"),
        ({"smallest": np.nan}, "smallest"),
        ({"most": 1.5}, "most"),
        ({"min_score": 50}, "probability"),
        ({"part": (3, 3)}, "part"),
        ({"known": np.zeros((1, 5, 2))}, "known"),
    ],
)
def test_bad_arguments_are_named(shipped, face, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        shipped.find(face, **arguments)


@pytest.mark.parametrize("parts", [1, 2])
def test_a_hot_pixel_hides_nothing(shipped, face, parts):
    image = face[..., 1].astype(np.uint16)
    image[230, 260] = 65535
    assert sum(len(shipped.find(image, part=(part, parts))) for part in range(parts)) >= 1


def test_nan_pixels_are_refused(shipped):
    with pytest.raises(ValueError, match="NaN"):
        shipped.find(np.full((99, 99), np.nan))


def test_detect_keeps_its_meanings(crowd):
    image, shapes = crowd
    boxes = nforest.detect(image)
    assert boxes.dtype == np.float32
    np.testing.assert_allclose(boxes[:, [0, 2]], shapes[:, [0, 16], 0], atol=13)
    assert len(nforest.detect(image, 60)) == len(nforest.detect(image, 30, longest=330)) == 2
    assert nforest.detect(image[:, 70:]).min() >= -0.5


@pytest.mark.parametrize("wanted", [["eyes"], ["mouth"], ["inner"], ["jaw"], [36, 45, 30, 48, 54]])
def test_any_part_of_a_face_starts_where_it_lies(shipped, face, points, wanted):
    spec, chosen = shipped.spec, shipped.scheme.indices(*wanted)
    mean = spec.cascade.mean[chosen]
    offset, mean = complex(*spec.offset) + mean.mean(), mean - mean.mean()
    framing = face_framing(shipped.scheme.subset(chosen), mean, offset)
    start = framing.starts(mean, shipped.finder.find(face))[0]
    assert abs(start - points[chosen] @ [1, 1j]).mean() < 0.08 * SIZE


def test_a_model_with_no_finder_says_how_to_get_one(face):
    model = nforest.load(RELEASED / "gnf.npz")
    for call in (model.find, model.predict, lambda image: model.predict_batch([image])):
        with pytest.raises(ValueError, match="needs boxes.*finder.train=true"):
            call(face)
    with pytest.raises(ValueError, match="has no finder"):
        nforest.load_finder(RELEASED / "gnf.npz")
    with pytest.raises(ValueError, match="load_finder"):
        nforest.load(SHIPPED_FINDER)


def test_a_whole_photo_model_gives_one_shape():
    spec = dataclasses.replace(nforest.load(RELEASED / "gnf.npz").spec, whole_photo=True)
    model, image = from_spec(spec), nforest.read_image(RELEASED / "photos/star0000.png")
    np.testing.assert_array_equal(model.find(image).points, model.predict(image).points)
    assert (len(model.find(image * 0)), len(model.predict(image * 0))) == (0, 1)


def test_saving_and_exporting_carry_the_shared_finder(shipped, face, tmp_path):
    shipped.save(tmp_path / "face.npz")
    write_module(shipped, tmp_path / "exported")
    header = json.loads(np.load(tmp_path / "face.npz")["header"].tobytes())
    assert header["format"] == 3 and header["model"]["finder"]["smallest"] == 28
    copies = nforest.load(tmp_path / "face.npz"), pickle.loads(pickle.dumps(shipped))
    for other in (*copies, import_folder(tmp_path / "exported")):
        assert distance(other.find(face).points, shipped.find(face).points) < 0.1
    assert SHIPPED_FINDER.stat().st_size <= 250_000


@pytest.mark.parametrize(
    ("layer", "change", "cause"),
    [
        (1, {"stride": 0}, "stride"),
        (1, {"stride": 1}, "once for every 8"),
        (2, {"padding": 9}, "padding"),
        (2, {"padding": 0}, "once for every 8"),
        (2, {"weights": np.zeros((16, 3, 3, 8), np.int8)}, "channels"),
        (2, {"bias": np.full(16, 2**31 - 1, np.int32)}, "huge"),
    ],
)
def test_a_damaged_finder_is_refused(shipped, layer, change, cause):
    frozen = shipped.finder.frozen
    layers = list(frozen.scanner.layers)
    with pytest.raises(ValueError, match=cause):
        layers[layer] = dataclasses.replace(layers[layer], **change)
        dataclasses.replace(frozen, scanner=type(frozen.scanner)(tuple(layers)))
