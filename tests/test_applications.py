"""Boxes, confidence, geometry and video, with the shipped model."""

import csv
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import BOX, ROOT, SIZE, distance, python

import nforest
from nforest.data.face_depth import DEPTH
from nforest.data.images import write_image
from nforest.data.reading import joined
from nforest.data.synthetic import texture
from nforest.data.video import VideoWriter
from nforest.evaluation.scoring import score


@pytest.fixture(scope="module")
def points(shipped, face):
    return shipped.predict(face, BOX).points[0]


def moved(image, points, degrees=0, shift=0):
    matrix = cv2.getRotationMatrix2D((262, 240), degrees, 1) + [[0, 0, shift], [0, 0, 0]]
    turned = cv2.warpAffine(image, matrix, image.shape[1::-1])
    return turned, points @ matrix[:, :2].T + matrix[:, 2]


@pytest.fixture(scope="module")
def full(data):
    names = ("common", "challenging")
    return joined([nforest.read_dataset(data / f"300w/{name}.json") for name in names])


def test_the_shipped_models_figures(shipped, full):
    summary = score(shipped, full).summary()
    assert summary["error"]["inter-ocular"] <= 3.85 and summary["confidence_auc"] >= 0.9


@pytest.mark.parametrize("change", [0, [-0.225, -0.225, 0.225, 0.225], [0, -0.35, 0, 0]])
def test_other_boxes_cost_under_five_percent(shipped, full, change):
    tight = np.hstack([full.points.min(1), full.points.max(1)])
    boxes = tight + np.tile(tight[:, 2:] - tight[:, :2], 2) * change
    samples = [replace(sample, labelled_box=box) for sample, box in zip(full, boxes, strict=True)]
    usual, other = (
        score(shipped, labels).summary()["error"]["inter-ocular"]
        for labels in (full, replace(full, samples=samples))
    )
    assert other < 1.05 * usual


@pytest.mark.parametrize("change", [[-42, -44, 42, 44], [0, -68, 0, 0], [15, 25, -10, -5]])
def test_other_detectors_boxes(shipped, face, points, change):
    """On this portrait the jaw's line may take in an ear, so the jaw gets more room."""
    found = shipped.predict(face, BOX + change).points[0]
    assert distance(found[17:], points[17:]) < 0.01 * SIZE and distance(found, points) < 0.02 * SIZE


def test_only_a_hard_box_costs_another_pass(face, monkeypatch):
    model, passes = nforest.load(), []
    run = model.engine.run
    monkeypatch.setattr(model.engine, "run", lambda i, s: passes.append(len(s)) or run(i, s))
    model.predict(face, BOX)
    model.predict(face, [BOX, BOX + [-55, -55, 55, 55]])
    assert passes == [1, 2, 1]


@pytest.mark.parametrize("degrees", [-45, 45])
def test_roll(shipped, face, points, degrees):
    image, expected = moved(face, points, degrees)
    found = shipped.predict(image, BOX)
    assert distance(found.points, expected) < 0.012 * SIZE
    assert nforest.head_pose(found)[0, 2] - nforest.head_pose(points)[0, 2] == pytest.approx(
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


def test_head_pose_of_a_turned_model(shipped):
    flat = shipped.blueprint.cascade.mean_points
    (x, y), depth, angle = flat.T, DEPTH * np.ptp(flat[:, 0]), np.radians(30)
    to_the_left = np.c_[x * np.cos(angle) - depth * np.sin(angle), y]
    upwards = np.c_[x, y * np.cos(angle) - depth * np.sin(angle)]
    poses = nforest.head_pose(100 * np.array([flat, to_the_left, upwards]))
    np.testing.assert_allclose(poses, [[0, 0, 0], [30, 0, 0], [0, 30, 0]], atol=3)


def test_an_aligned_crop_undoes_roll(shipped, face, points):
    crop = nforest.aligned_crop(*moved(face, points, 30))[0]
    assert (
        crop.shape == (112, 112, 3)
        and abs(crop - nforest.aligned_crop(face, points)[0].astype(int)).mean() < 4
    )
    found = shipped.predict(crop, [15, 35, 97, 111])
    assert distance(found.group("left_eye")[0].mean(0), [73.5, 51.5]) < 4


def test_a_still_face_barely_jitters(shipped, face):
    tracker, random = nforest.Tracker(shipped, nforest.detect), np.random.default_rng(0)
    frames = [
        np.clip(face[:400] + random.normal(0, 6, (400, 512, 1)), 0, 255).astype("u1")
        for _ in range(30)
    ]
    tracked = np.array([tracker.update(frame).points for frame in frames])
    alone = np.array([shipped.predict(frame, BOX).points for frame in frames])
    assert distance(tracked[10:], tracked[9:-1]) < distance(alone[10:], alone[9:-1]) / 3


@pytest.mark.parametrize(
    "path", [[(6 * n, 0) for n in range(16)], [(0, 90 * np.sin(n / 3)) for n in range(20)]]
)
def test_tracks_follow_roll_and_fast_motion(shipped, face, points, path):
    tracker = nforest.Tracker(shipped)
    for index, step in enumerate(path):
        frame, expected = moved(face, points, *step)
        found = tracker.update(frame, BOX if index == 0 else None)
        assert found.ids.tolist() == [0] and distance(found.points, expected) < 0.012 * SIZE


def test_ids_outlast_a_loss(shipped, face):
    pair, tracker = (
        np.hstack([face, face[:, ::-1]]),
        nforest.Tracker(shipped, nforest.detect, detect_every=3),
    )
    left, right = (first := tracker.update(pair)).ids[first.boxes[:, 0].argsort()]
    for _ in range(3):
        assert tracker.update(np.hstack([face, face * 0])).ids.tolist() == [left]
    back = [tracker.update(np.hstack([face, np.roll(face[:, ::-1], 120, 1)])) for _ in range(3)][-1]
    assert back.ids[back.boxes[:, 0].argsort()].tolist() == [left, right]


@pytest.fixture
def film(folder, face, points):
    """Twelve frames of a face that moves 3 pixels a frame."""
    writer = VideoWriter(folder / "film.avi", 25)
    for index in range(12):
        writer.write(moved(face, points, shift=3 * index)[0])
    writer.close()
    return "film.avi"


def test_the_track_command(film, cli, points):
    assert cli("track", film, "--output", "points.csv", "--draw", "drawn.mp4")[0] == 0
    rows = list(csv.DictReader(Path("points.csv").read_text().splitlines()))
    assert [row["id"] for row in rows] == ["0"] * 12
    assert float(rows[-1]["X31"]) == pytest.approx(points[30, 0] + 33, abs=2.5)
    assert cv2.VideoCapture("drawn.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 12
    assert "does not exist" in cli("track", "gone.mp4")[2]


@pytest.mark.parametrize(
    "command, line",
    [
        ("photo_folder.py .", "face.jpg: yaw"),
        ("other_detector.py face.jpg", "] a face"),
        ("video.py film.avi", "face 0: nose at"),
        ("backbone.py --steps 2", "accuracy with the frozen head"),
    ],
)
def test_examples_run(film, face, command, line):
    write_image("face.jpg", face)
    script, *arguments = command.split()
    assert line in python(ROOT / "examples" / script, *arguments).stdout


def with_eyes_shut(face, points):
    """Each eye is painted over with the skin below it, and gets a dark line of lashes."""
    shut = face.copy()
    for eye in (points[36:42], points[42:48]):
        (x, y), half = eye.mean(0).round().astype(int).tolist(), int(np.ptp(eye[:, 0]) / 2)
        skin = np.median(face[y + 10 : y + 16, x - half : x + half], (0, 1)).tolist()
        cv2.ellipse(shut, (x, y - 1), (half + 4, 9), 0, 0, 360, skin, -1, cv2.LINE_AA)
        cv2.ellipse(shut, (x, y), (half, 3), 0, 0, 180, (50, 30, 25), 2, cv2.LINE_AA)
    return shut


@pytest.mark.parametrize("model", [[], ["face68-open"]], ids=["mesh", "68"])
def test_the_blink_counter_counts_each_blink_once(folder, face, points, model):
    writer, shut = VideoWriter(folder / "film.avi", 25), with_eyes_shut(face, points)
    for eyes in "ooooo--ooo---oo":
        writer.write(face if eyes == "o" else shut)
    writer.close()
    counted = python(ROOT / "examples/blink_counter.py", "film.avi", *model)
    assert counted.stdout == "face 0 blinked 2 times\n"
