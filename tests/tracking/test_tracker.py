"""Tracking faces: finding them, following them, and keeping their ids."""

import json
import pickle

import cv2
import numpy as np
import pytest
from helpers import BOX, RELEASED, SIZE, distance
from hypothesis import given
from hypothesis import strategies as st
from portraits import moved, points_at, scene, unsure

import nforest
from nforest.tracking import detections, independent
from nforest.tracking.tracks import Grid

LEFT = (BOX - [110, 60, 110, 60]) / 2 + [10, 30, 10, 30]  # the face in `scene(head, 10)`


def test_a_tracker_finds_who_comes_and_keeps_their_ids(shipped, head):
    tracker, film = nforest.Tracker(shipped), [(10 + n,) for n in range(5)]
    film += [(15 + n, 380) for n in range(31)] + [()] * 6 + [(380,)] * 3
    results = [tracker.update(scene(head, *lefts)) for lefts in film]
    ids = [found.ids.tolist() for found in results]
    assert ids[:5] == [[0]] * 5 and ids[35] == [0, 1] and ids[36:42] == [[]] * 6 and ids[-1] == [1]
    assert distance(results[35].points, [points_at(shipped, head, x) for x in (45, 380)]) < 1.5


@pytest.mark.parametrize("enters", range(6, 11))
@pytest.mark.parametrize("shrink", [1, 2.5])
def test_a_newcomer_is_found_within_five_frames(shipped, head, enters, shrink):
    tracker, before = nforest.Tracker(shipped), scene(head, 10)
    small, after = cv2.resize(head, None, fx=1 / shrink, fy=1 / shrink), before.copy()
    after[30 : 30 + len(small), 370 : 370 + small.shape[1]] = small
    results = [tracker.update(frame) for frame in [before] * enters + [after] * 5]
    assert results[enters - 1].ids.tolist() == [0] and results[-1].ids.tolist() == [0, 1]


@pytest.mark.parametrize("count", [None, 1])
def test_most_frames_are_not_searched(shipped, head, monkeypatch, count):
    def find(image, part, **options):
        parts.append(part)
        return real(image, part=part, **options)

    tracker, parts, real = nforest.Tracker(shipped, count=count), [], shipped.find
    monkeypatch.setattr(shipped, "find", find)
    for _ in range(31):
        tracker.update(scene(head, 10))
    assert parts[0] == (0, 1) and parts[1:] == ([] if count else [(0, 1)])


def test_a_face_that_is_found_is_tracked_though_its_fit_is_unsure(shipped, head):
    film = [(10 + n, 380) for n in range(7)] + [(17,)] * 2 + [()]
    tracker, strict = (nforest.Tracker(unsure(shipped), min_confidence=bar) for bar in (None, 0.2))
    results = [tracker.update(scene(head, *lefts)) for lefts in film]
    assert list(map(len, results)) == list(map(len, film))
    assert len({found.ids[found.points[:, 0, 0].argmin()] for found in results[:-1]}) == 1
    assert distance(results[-2].points[0], points_at(shipped, head, 17)) < 1.5
    assert results[0].confidence.max() < 0.2 and not len(strict.update(scene(head, 10)))


def test_an_unsure_face_beside_another_is_back_at_once_after_a_missed_frame(shipped, head):
    tracker, film = nforest.Tracker(unsure(shipped)), [(10, 380), (10, 380), (10,), (10, 380)]
    assert [sorted(tracker.update(scene(head, *lefts)).ids) for lefts in film][-1] == [0, 1]
    tracker = nforest.Tracker(shipped)
    tracker.update(scene(head, 10, 380))
    tracker.update(scene(head, 10))
    assert len(tracker.update(scene(head, 10, 200))) == 2  # too far for a fit from where it was


def test_an_unsure_face_needs_a_clear_score_to_start_a_track_but_not_to_keep_it(
    shipped, head, monkeypatch
):
    def find(*image, **options):
        found = real(*image, **options)
        found.score[:] = score
        return found

    model, counts = unsure(shipped), []
    tracker, real = nforest.Tracker(model, detect_every=1), model.find
    monkeypatch.setattr(model, "find", find)
    for score, left in (0.7, 10), (0.9, 380), (0.6, 382), (0.6, 10):  # noqa: B007
        counts.append(len(tracker.update(scene(head, left))))
    assert counts == [0, 1, 1, 0]


def test_after_a_cut_no_frame_is_lost(shipped, head):
    tracker = nforest.Tracker(shipped)
    film = [(10,), (10,), (380,), (), (), (), (), (200,), (), (10,)]
    assert [len(tracker.update(scene(head, *lefts))) for lefts in film] == list(map(len, film))


@pytest.mark.parametrize("find, counts", [(None, [1, 1]), (False, [1, 1]), (True, [1, 2])])
def test_once_given_boxes_it_follows_only_those(shipped, head, find, counts):
    tracker, frame = nforest.Tracker(shipped, detect_every=1, find=find), scene(head, 10, 380)
    first = tracker.update(frame, LEFT)
    pickled, restored = (
        pickle.loads(pickle.dumps(tracker)),
        nforest.Tracker(shipped, detect_every=1, find=find),
    )
    restored.restore(json.loads(json.dumps(tracker.state())))
    for each in (tracker, pickled, restored):
        assert [len(first), len([each.update(frame) for _ in range(4)][-1])] == counts
    tracker.reset()
    assert len(tracker.update(frame)) == (0 if find is False else 2)


def test_boxes_that_come_later_keep_the_tracks(shipped, head):
    tracker = nforest.Tracker(shipped, detect_every=1)
    assert tracker.update(scene(head, 380)).ids.tolist() == [0]
    assert tracker.update(scene(head, 380, 10), LEFT).ids.tolist() == [0, 1]
    assert {len(tracker.update(scene(head, 380, 10, 200))) for _ in range(4)} == {2}


def test_a_detector_takes_the_place_of_the_search(shipped, head):
    frame = scene(head, 10, 380)
    assert len(nforest.Tracker(shipped, lambda frame: []).update(frame)) == 0
    for detector in (shipped.find, shipped.finder.find):
        assert len(nforest.Tracker(shipped, detector).update(frame)) == 2
    assert len(nforest.Tracker(shipped).update(frame, shipped.find(frame)[0])) == 1


def test_a_model_with_no_finder_asks_for_boxes(head):
    model = nforest.load(RELEASED / "gnf.npz")
    with pytest.raises(ValueError, match="no finder"):
        nforest.Tracker(model, find=True)
    with pytest.raises(ValueError, match="first frame's boxes"):
        nforest.Tracker(model).update(head)
    assert len(nforest.Tracker(model, find=False).update(head)) == 0


def test_first_mistakes_are_named(shipped):
    for model in ("face68", shipped.finder):
        with pytest.raises(TypeError, match="nforest.load"):
            nforest.Tracker(model)
    with pytest.raises(TypeError, match="go to update"):
        nforest.Tracker(shipped, BOX)


def test_a_small_face_in_a_large_frame_and_a_dark_one(shipped, head):
    large = np.full((3000, 4000), 120, np.uint8)
    large[2000:2180, 3000:3150] = head[..., 1]
    for frame in (large, (scene(head, 10) * (12 / 255)).round().astype(np.uint8)):
        tracker = nforest.Tracker(shipped)
        assert [tracker.update(frame).ids.tolist() for _ in range(4)] == [[0]] * 4


@pytest.mark.parametrize("identities", [False, True])
def test_each_face_of_a_crowd_is_compared_with_only_a_few(shipped, head, identities, monkeypatch):
    owner, name = (detections.BodyAxis, "are_one") if identities else (independent, "_overlap")
    compare, calls, frame = getattr(owner, name), [], np.tile(head, (10, 10, 1))
    monkeypatch.setattr(owner, name, lambda *pair: calls.append(1) or compare(*pair))
    boxes = [LEFT + [150 * x - 10, 180 * y - 30] * 2 for x in range(10) for y in range(10)]
    tracker = nforest.Tracker(shipped, smooth=False, count=100 if identities else None)
    first, second = tracker.update(frame, boxes * 2), tracker.update(np.roll(frame, 4, 1))
    assert first.ids.tolist() == second.ids.tolist() == list(range(100))
    assert distance(second.points, first.points + (4, 0)) < 1.5 and len(calls) < 15 * 100


PLACES, SIDES = st.floats(-500, 500), st.floats(0, 200)


@given(st.lists(st.tuples(PLACES, PLACES, SIDES, SIDES), min_size=9, max_size=60))
def test_the_grid_misses_no_pair_of_boxes_that_meet(rows):
    boxes = [(x, y, x + width, y + height) for x, y, width, height in rows]
    grid = Grid(boxes)
    for index, box in enumerate(boxes):
        grid.add(box, index)
    for a in boxes:
        meet = [a[0] <= b[2] and b[0] <= a[2] and a[1] <= b[3] and b[1] <= a[3] for b in boxes]
        assert set(np.flatnonzero(meet)) <= set(grid.near(a))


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
def test_tracks_follow_roll_and_fast_motion(shipped, face, face_points, path):
    tracker = nforest.Tracker(shipped)
    for index, step in enumerate(path):
        frame, expected = moved(face, face_points, *step)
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
