"""The programs in examples/, and the track command, on a face."""

import csv
import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import ROOT
from portraits import moved

from nforest.data.images import write_image
from nforest.data.video import VideoWriter


@pytest.fixture
def example(capsys, monkeypatch):
    """Runs one in this process, and returns what it printed."""

    def run(script, *arguments):
        monkeypatch.setattr("sys.argv", [script, *arguments])
        runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def film(folder, face, face_points):
    """Twelve frames of a face that moves 3 pixels a frame."""
    writer = VideoWriter(folder / "film.avi", 25)
    for index in range(12):
        writer.write(moved(face, face_points, shift=3 * index)[0])
    writer.close()
    return "film.avi"


def test_the_track_command(film, cli, face_points):
    assert (
        cli("track", film, "--model", "face68", "--output", "points.csv", "--draw", "drawn.mp4")[0]
        == 0
    )
    rows = list(csv.DictReader(Path("points.csv").read_text().splitlines()))
    assert [row["id"] for row in rows] == ["0"] * 12
    assert float(rows[-1]["X31"]) == pytest.approx(face_points[30, 0] + 33, abs=2.5)
    assert cv2.VideoCapture("drawn.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 12
    assert "does not exist" in cli("track", "gone.mp4")[2]


@pytest.mark.parametrize(
    "command, line",
    [
        ("photo_folder.py .", "face.jpg: yaw"),
        ("other_detector.py face.jpg", "] a face"),
        ("glasses.py face.jpg out.png", "put glasses on a head"),
        ("video.py film.avi", "face 0: nose at"),
        ("backbone.py --steps 2", "accuracy with the frozen head"),
    ],
)
def test_examples_run(example, film, face, command, line):
    write_image("face.jpg", face)
    assert line in example(*command.split())


def with_eyes_shut(face, face_points):
    """Each eye is painted over with the skin below it, and gets a dark line of lashes."""
    shut = face.copy()
    for eye in (face_points[36:42], face_points[42:48]):
        (x, y), half = eye.mean(0).round().astype(int).tolist(), int(np.ptp(eye[:, 0]) / 2)
        skin = np.median(face[y + 10 : y + 16, x - half : x + half], (0, 1)).tolist()
        cv2.ellipse(shut, (x, y - 1), (half + 4, 9), 0, 0, 360, skin, -1, cv2.LINE_AA)
        cv2.ellipse(shut, (x, y), (half, 3), 0, 0, 180, (50, 30, 25), 2, cv2.LINE_AA)
    return shut


@pytest.mark.parametrize("model", [[], ["face68-open"]], ids=["mesh", "68"])
def test_the_blink_counter_counts_each_blink_once(example, folder, face, face_points, model):
    writer, shut = VideoWriter(folder / "film.avi", 25), with_eyes_shut(face, face_points)
    for eyes in "ooooo--ooo---oo":
        writer.write(face if eyes == "o" else shut)
    writer.close()
    assert example("blink_counter.py", "film.avi", *model) == "face 0 blinked 2 times\n"


def test_the_blink_counter_says_when_it_saw_no_face(example, folder):
    writer = VideoWriter(folder / "film.avi", 25)
    writer.write(np.zeros((48, 64, 3), np.uint8))
    writer.close()
    assert example("blink_counter.py", "film.avi") == "no face was found\n"


@pytest.mark.parametrize("model", [[], ["face68-open"]], ids=["mesh", "68"])
def test_the_blink_counter_counts_nothing_behind_dark_glasses(
    example, folder, face, face_points, model
):
    writer, dark = VideoWriter(folder / "film.avi", 25), face.copy()
    for eye in (face_points[36:42], face_points[42:48]):
        middle = (eye.mean(0) + (0, 4)).round().astype(int).tolist()
        cv2.ellipse(dark, middle, (32, 24), 0, 0, 360, (25, 20, 20), -1, cv2.LINE_AA)
    for _ in range(4):
        writer.write(dark)
    writer.close()
    said = example("blink_counter.py", "film.avi", *model)
    assert said == "face 0: cannot count its blinks, as its eyes were hidden in 4 of 4 frames\n"
