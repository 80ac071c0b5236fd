"""Scoring and predicting with no boxes."""

import json
from pathlib import Path

import numpy as np
import pytest
from portraits import points_at, scene

import nforest
from nforest.data.images import write_image


@pytest.fixture
def labels(folder, head):
    """Of three labelled faces one is not there, and one face that is there has no label."""
    write_image("two.png", scene(head, 10, 380))
    write_image("one.png", scene(head, 10))
    write_image("none.png", scene(head))
    shapes = [(0, 10), (0, 380), (2, 380)]
    marks = []
    for photo, left in shapes:
        points = points_at(nforest.load(), head, left) + (3, 0)
        box = [*points.min(0).tolist(), *np.ptp(points, axis=0).tolist()]
        flagged = np.c_[points, np.full(68, 2)].ravel().tolist()
        marks.append({"image_id": photo, "bbox": box, "keypoints": flagged})
    photos = [{"id": n, "file_name": f"{x}.png"} for n, x in enumerate(["two", "one", "none"])]
    return {"images": photos, "annotations": marks}


def evaluated(cli, labels, *options):
    Path("labels.json").write_text(json.dumps(labels))
    status, out, err = cli("evaluate", "labels.json", "--find", "--json", *options)
    assert status == 0, err
    return json.loads(out)


def test_misses_false_specimens_and_error_are_counted_apart(cli, labels):
    summary = evaluated(cli, labels, "--report", "report.html")
    assert [summary[key] for key in ("photos", "specimens", "missed", "samples")] == [3, 3, 1, 2]
    assert summary["false_per_photo"] == pytest.approx(1 / 3) and Path("report.html").exists()
    assert summary["pixels"] == pytest.approx(3, abs=0.5)
    assert nforest.evaluate(nforest.load(), "labels.json", find=True).summary() == summary
    assert "66.67 % (1 missed)" in cli("evaluate", "labels.json", "--find")[1]


def test_boxes_alone_are_scored_and_crowds_are_ignored(cli, labels):
    for mark in labels["annotations"]:
        del mark["keypoints"]
    labels["annotations"].append({"image_id": 1, "bbox": [0, 0, 300, 240], "iscrowd": 1})
    nforest.load_finder().save("finder.npz")
    for options in ((), ("--model", "finder.npz")):
        summary = evaluated(cli, labels, *options)
        assert summary["recall"] == summary["recall_at_false_rate"] == pytest.approx(200 / 3)
        assert summary["false_per_photo"] == 0 and "error" not in summary
    assert evaluated(cli, labels, "--smallest", 200)["recall"] == 0


def test_predict_takes_the_options_of_a_search(folder, cli, head):
    write_image("turned.png", scene(head, 10)[::-1, ::-1])
    assert "1 found" in cli("predict", "turned.png", "--rotated")[1]
    assert "0 found" in cli("predict", "turned.png", "--rotated", "--smallest", 200)[1]
    assert "probability" in cli("predict", "turned.png", "--min-score", 50)[2]
