"""Tracking and scoring with no boxes."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX, RELEASED, distance

import nforest
from nforest.data.images import write_image


@pytest.fixture(scope="module")
def head(face):
    return face[60:420:2, 110:410:2]


def scene(head, *lefts):
    frame = np.full((240, 560, 3), 120, np.uint8)
    for left in lefts:
        frame[30:210, left : left + 150] = head
    return frame


def points_at(shipped, head, left):
    return shipped.predict(head, (BOX - [110, 60, 110, 60]) / 2).points[0] + (left, 30)


def test_a_tracker_finds_who_comes_and_keeps_their_ids(shipped, head):
    tracker, film = nforest.Tracker(shipped, find=True), [(10 + n,) for n in range(5)]
    film += [(15 + n, 380) for n in range(31)] + [()] * 6 + [(380,)] * 3
    results = [tracker.update(scene(head, *lefts)) for lefts in film]
    ids = [found.ids.tolist() for found in results]
    assert ids[:5] == [[0]] * 5 and ids[35] == [0, 1] and ids[36:42] == [[]] * 6 and ids[-1] == [1]
    assert distance(results[35].points, [points_at(shipped, head, x) for x in (45, 380)]) < 1.5


def test_the_search_is_spread_over_frames(shipped, head, monkeypatch):
    def find(image, part, **options):
        parts.append(part)
        return real(image, part=part, **options)

    tracker, parts, real = nforest.Tracker(shipped, find=True), [], shipped.find
    monkeypatch.setattr(shipped, "find", find)
    for _ in range(31):
        tracker.update(scene(head, 10))
    assert parts[0] == (0, 1) and sorted(parts[1:]) == [(n, 10) for n in range(10)]


def test_after_a_cut_no_frame_is_lost(shipped, head):
    tracker = nforest.Tracker(shipped, find=True)
    film = [(10,), (10,), (380,), (), (), (), (), (200,), (), (10,)]
    assert [len(tracker.update(scene(head, *lefts))) for lefts in film] == list(map(len, film))


def test_without_find_a_tracker_waits_for_boxes(shipped, head):
    assert len(nforest.Tracker(shipped).update(scene(head, 10))) == 0
    with pytest.raises(ValueError, match="no finder"):
        nforest.Tracker(nforest.load(RELEASED / "gnf.npz"), find=True)


@pytest.fixture
def labels(folder, shipped, head):
    """Of three labelled faces one is not there, and one face that is there has no label."""
    write_image("two.png", scene(head, 10, 380))
    write_image("one.png", scene(head, 10))
    write_image("none.png", scene(head))
    shapes = [(0, 10), (0, 380), (2, 380)]
    marks = []
    for photo, left in shapes:
        points = points_at(shipped, head, left) + (3, 0)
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


def test_a_glint_in_a_deep_photo_hides_no_face(shipped, head):
    deep = scene(head, 10, 380).astype(np.uint16) * 4
    deep[220:230, 250:260] = 65535
    assert len(found := shipped.find(deep)) == 2
    assert len(shipped.find(deep, known=found.take([0]))) == 1


def test_the_finders_credit_goes_where_it_goes(folder, cli):
    assert cli("export", "model=shipped", "format=module", "output=faces")[0] == 0
    for text in (Path("faces/TERMS.txt").read_text(), cli("info")[1]):
        assert "300-W" in text and "FairFace" in text
