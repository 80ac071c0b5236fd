"""The C runtime, under the sanitisers and as WebAssembly, against the numpy runtime."""

import importlib
import itertools
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from c_cases import STARS, both, changed, film, paste, released, widened, with_domains
from drivers import Refusal, assert_same, assert_same_solid
from helpers import BOX, RELEASED, SIZE, distance
from portraits import unsure

import nforest
from nforest.loading import from_spec


@both
def test_every_layout_of_pixels_gives_numpys_shapes(driver, faces, face):
    driver.load(faces)
    small = cv2.resize(face, (341, 400))
    alpha = np.full((*small.shape[:2], 1), 7, np.uint8)
    layouts = small[..., 1], np.dstack([small[..., 1], alpha]), small, np.dstack([small, alpha])
    for image, gap in zip(layouts, (0, 3, 1, 16), strict=True):
        driver.show(image, gap)
        assert_same(driver.fit(None, [BOX * 2 / 3]), faces.predict(image, BOX * 2 / 3))
        assert_same(driver.find(), found := faces.find(image))
        assert len(found) == 1


def test_rows_may_run_upwards(driver, faces, face):
    driver.load(faces)
    driver.show(face, 5, upwards=True)
    assert_same(driver.find(), faces.find(face))


@both
def test_faces_of_any_size_and_at_the_edge(driver, faces, face):
    driver.load(faces)
    for gain, left, top in (0.15, 0, 0), (1.2, 200, 0), (2, 0, 170), (3, 0, 0), (5.5, 100, 90):
        image = cv2.resize(face[top:380, left:400, 1], None, fx=gain, fy=gain)
        box = (BOX - [left, top, left, top]) * gain
        assert_same(driver.fit(image, [box]), faces.predict(image, box))


@both
@pytest.mark.parametrize("name", ["face68-open", "face478-open"])
def test_pose_depth_and_transform_are_within_a_degree_of_pythons(driver, name, crowd):
    driver.load(model := nforest.load(name))
    found, expected = driver.find(crowd, rotated=True), model.find(crowd, rotated=True)
    assert_same(found, expected)
    assert_same_solid(found, expected, 1)
    assert found.depth.any() and abs(found.pose[:, 2]).max() > 160


@both
def test_a_fit_that_is_in_doubt_has_no_pose_without_a_head_of_its_own(driver, faces, face):
    driver.load(faces)
    found = driver.fit(face, boxes := [BOX, [330, 420, 480, 570]])
    assert_same_solid(found, faces.predict(face, boxes), 1)
    assert np.isnan(found.pose).tolist() == [[False] * 3, [True] * 3]


@both
def test_retries_mirroring_and_starts(driver, faces, face):
    rolled = cv2.warpAffine(face, cv2.getRotationMatrix2D((262, 237), 55, 1), face.shape[1::-1])
    boxes, seen = (
        [BOX, BOX + [-50, -40, 50, 60]],
        replace(faces.spec.calibration, visibility=True),
    )
    variants = {"retry_below": 0.0}, {"retry_below": 0.9}, {"mirrored": True, "calibration": seen}
    results = []
    for fields in variants:
        driver.load(model := changed(faces, **fields))
        assert_same(driver.fit(rolled, boxes), expected := model.predict(rolled, boxes))
        starts = expected.points + 4
        assert_same(driver.refit(rolled, starts), model.predict(rolled, start=starts))
        results.append(expected.points)
    assert all(distance(*pair) > 0.002 * SIZE for pair in itertools.combinations(results, 2))


@both
def test_each_kind_of_model(driver):
    composed = (
        with_domains(9, True, True),
        with_domains(6, True, False),
        with_domains(5, False, True),
    )
    own_forests = nforest.load(RELEASED.parent / "format3/ccl_paper.npz", "numpy")
    for model in (*map(released, ("gnf", "gnf_paper", "ccl", "ccl_paper")), *composed, own_forests):
        driver.load(model)
        for image, box in STARS[:6]:
            assert_same(driver.fit(image, [box]), model.predict(image, box))
        with pytest.raises(Refusal, match="no finder"):
            driver.find()


@both
def test_a_whole_photo_model_gives_one_shape_unless_the_photo_is_blank(driver):
    driver.load(model := changed(released("gnf"), whole_photo=True))
    left, top, right, bottom = STARS[0][1].astype(int)
    image = STARS[0][0][top:bottom, left:right]
    assert_same(driver.find(image), model.find(image))
    assert [driver.find().count, driver.find(min_score=1).count, driver.find(0 * image).count] == [
        1,
        0,
        0,
    ]
    driver.tracker(find=True, min_confidence=0)
    tracker = nforest.Tracker(model, find=True, min_confidence=0)
    for _ in range(2):
        assert_same(driver.track(image), tracker.update(image))


@both
def test_each_setting_of_a_search(driver, faces, crowd):
    driver.load(faces)
    counts = []
    for search in {}, {"rotated": True}, {"most": 2}, {"smallest": 90}, {"smallest": 14}:
        assert_same(driver.find(crowd, **search), found := faces.find(crowd, **search))
        counts.append(len(found))
    assert counts[1] >= 5 and counts[0] >= 4 > counts[3] and counts[2] == 2
    for image in (crowd[:1, :1], crowd[:9], crowd[:, 60:200]):
        assert_same(driver.find(image), faces.find(image))
    strip = np.tile(crowd[100:200:2, ::2], (1, 9, 1))  # its copies tie, so they come in any order
    ours, theirs = driver.find(strip), faces.find(strip)
    places = np.argsort(np.argsort(ours.points[:, 0]))
    assert_same(ours, theirs.take(np.argsort(theirs.points[:, 0, 0])[places]))


def test_a_small_context_gives_the_best_shapes(driver, faces, crowd):
    finder = faces.spec.finder
    swayed = replace(finder, evidence=replace(finder.evidence, scanner=0.2, landmarks=2.0))
    model = changed(faces, finder=swayed)
    for capacity in (1, 3):
        driver.load(model, capacity)
        assert_same(driver.find(crowd), model.find(crowd, most=capacity))


@both
def test_a_finders_sizes_and_settings_are_data(driver, faces, crowd):
    finder = faces.spec.finder
    networks = {"scanner": widened(finder.scanner), "verifier": widened(finder.verifier)}
    settings = {"any_heading": True, "symmetric": False, "aspect": 1.1, "pixels": 30_000}
    framing = replace(faces.spec.framing, roll=0.1)
    model = changed(faces, finder=replace(finder, **networks, **settings), framing=framing)
    driver.load(model)
    assert_same(driver.find(crowd), found := model.find(crowd))
    assert len(found) >= 2


@both
@pytest.mark.parametrize(
    "options", [{"find": True, "detect_every": 2}, {"find": False, "smooth": False}]
)
def test_tracking_follows_the_python_tracker(driver, options, faces, face):
    driver.load(faces)
    driver.tracker(**options)
    tracker, ids, frames = nforest.Tracker(faces, **options), [], list(film(face))
    given = {} if options["find"] else {0: [[29, 65, 112, 153]], 17: [[248, 63, 313, 131]]}
    for time, frame in enumerate(frames):
        found, seen = driver.track(frame, given.get(time)), tracker.update(frame, given.get(time))
        assert_same(found, seen, min(0.002 * (1 + time), 0.008))  # rounding grows with each frame
        ids.append(seen.ids.tolist())
    assert [ids[0], ids[10], ids[-1]] == [[0], [], [0, 1]]
    driver.send("reset"), tracker.reset()
    assert_same(driver.track(frames[-1]), tracker.update(frames[-1]))


@both
def test_a_newcomer_is_found_within_five_frames(driver, faces, face):
    driver.load(faces)
    driver.tracker(find=True)
    tracker, counts = nforest.Tracker(faces), []
    for time in range(12):
        frame = np.full((240, 480, 3), 90, np.uint8)
        for x in [100 + time] + [390] * (time >= 6):
            paste(face, frame, x, 130, 0.35)
        assert_same(driver.track(frame), seen := tracker.update(frame), 0.008)
        counts.append(len(seen))
    assert counts == [1] * 10 + [2] * 2


@both
@pytest.mark.parametrize("options, count", [({}, 2), ({"min_confidence": 0.2}, 0)])
def test_unsure_faces_are_tracked_while_they_are_found(driver, faces, face, options, count):
    driver.load(model := unsure(faces))
    driver.tracker(find=True, **options)
    tracker = nforest.Tracker(model, **options)
    for time in range(4):
        frame = np.full((240, 480, 3), 90, np.uint8)
        for x in (100 + time, 390):
            paste(face, frame, x, 130, 0.35)
        assert_same(driver.track(frame), seen := tracker.update(frame), 0.008)
        assert seen.ids.tolist() == list(range(count))


@both
@pytest.mark.parametrize("any_pose, count", [(False, 2), (True, 2), (True, None)])
def test_identities_are_kept_as_in_python(driver, shipped, face, any_pose, count):
    """Two faces stand in for animals. One passes behind the other, and then leaps."""
    driver.load(model := from_spec(replace(shipped.spec, any_pose=any_pose)))
    driver.tracker(find=True, detect_every=1, count=count or 0)
    tracker, ids = nforest.Tracker(model, find=True, detect_every=1, count=count), []
    for x in (*range(70, 340, 15), 60, 60):
        frame = np.full((200, 420, 3), 90, np.uint8)
        paste(face, frame, x, 100, 0.35, 10)
        paste(face, frame, 200, 100, 0.45)
        assert_same(driver.track(frame), seen := tracker.update(frame), 0.008)
        ids.append(dict(zip(seen.ids.tolist(), seen.points[:, 30, 0].tolist(), strict=True)))
    (still, _), (moving, _) = sorted(ids[0].items(), key=lambda item: -item[1])
    assert all(abs(frame[still] - 200) < 15 for frame in ids)
    assert np.isnan(ids[9].get(moving, np.nan)) and ids[-3][moving] > 300
    assert ids[-1][moving if count else 2] < 100


def test_a_full_tracker_replaces_only_a_lost_track(driver, faces, face):
    driver.load(faces, capacity=1)
    driver.tracker(find=True, detect_every=1)
    frames = list(film(face))
    other_alone = frames[-1].copy()
    other_alone[:, :200] = 90
    ids = [driver.track(frame).id.tolist() for frame in (*frames[14:19], other_alone)]
    assert ids == [[0]] * 5 + [[1]]


@pytest.mark.parametrize("name", ["c++", "plain", "wasm", "arm"])
def test_every_instruction_set_gives_the_same_bits(name, start, faces, crowd):
    def points(driver):
        driver.load(faces)
        found = driver.find(crowd[:300]).points
        driver.load(with_domains(9, True, True))
        return np.float32([*found.ravel(), *driver.fit(STARS[0][0], [STARS[0][1]]).points[0]])

    np.testing.assert_array_equal(points(start(name)), points(start("sanitised")))


TWINS = {  # a Python module's constants, as NAME or as NAME=C_NAME
    "nforest.runtime.pixels": "DIM LIT FEATURELESS",
    "nforest.runtime.cascade.patch": "LEVELS COARSER_AT DENSE_STEP TAPS=PATCH_TAPS",
    "nforest.runtime.cascade.orientations": "CHANNELS FLOOR CONTRAST FARTHEST",
    "nforest.runtime.cascade.doubt": "LATE BY_ERROR BY_DEPARTURE BY_MOVE WORST LEAST_DEPARTURE "
    "LEAST_MOVE LEAST_EYES",
    "nforest.runtime.cascade.stage": "POSE TABLE_STEPS",
    "nforest.runtime.engine": "FAR=FAR_START MARGIN=RETRY_MARGIN NEAR=NEAR_ENOUGH SWAY SAME "
    "LEAST=LEAST_LIKELIHOOD LOWERED LOWERED_SIZE",
    "nforest.runtime.cascade.refiner": "SIDE=PATCH_SIDE CELL=VOTE_CELL MOST_PASSES FROM_HEAD "
    "PER_PASS AGREEMENT LONGEST SUREST FAINT SANE",
    "nforest.runtime.limits": "IMAGE_PIXELS=MOST_PIXELS LANDMARKS=MOST_LANDMARKS BOXES=MOST_SHAPES "
    "COORDINATE=MOST_COORDINATE SMALL_BOX BOX_OVER_IMAGE STAGES=MOST_STAGES UNITS=MOST_UNITS "
    "TREE_DEPTH=MOST_DEPTH DOMAINS=MOST_DOMAINS PATCH_RADIUS=MOST_RADIUS",
    "nforest.runtime.pose": "PUPIL_DISTANCE _STEPS=POSE_STEPS _ROUNDS=POSE_ROUNDS",
    "nforest.runtime.finder.frozen": "CELL CROP VIEW SPAN ALWAYS_FOUND",
    "nforest.runtime.finder.finder": "FARTHEST=FARTHEST_MOVE MIN_SCORE SECOND_CHANCE SLACK "
    "TURNED_AWAY",
    "nforest.runtime.finder.specimens": "INSIDE NEAR=NEARBY_CENTRES ALIKE=ALIKE_AXES LESSER",
    "nforest.runtime.finder.tiles": "LEAST_SIDE=LEAST_OCTAVE _LEAST_CELLS",
    "nforest.tracking.independent": "_SAME=SAME_TRACK _RETRIED _CLEAR=CLEAR_FIND",
    "nforest.tracking.tracks": "REMEMBERED",
    "nforest.tracking.tracker": "_UNSURE _IDLE_PARTS _PAUSE _WAIT",
    "nforest.tracking.changes": "_MOST=GLIMPSE _LEAST_GAP _NOTICED _HAIR _APART=CHANGES_APART",
    "nforest.tracking.smoothing": "_STILL _POSE_NOISE _POINT_NOISE",
    "ccl.runtime.simplex": "RIDGE TOLERANCE SMALLEST=LEAST_WEIGHT",
}


def test_constants_that_few_photos_would_show_are_pythons(export):
    source = "".join(path.read_text() for path in export.glob("src/**/*.h"))
    constants = dict(re.findall(r"\b([A-Z_]+) =\s+([\d.e-]+)\s*[,;}]", source))
    for module, twins in TWINS.items():
        for names in (twin.split("=") for twin in twins.split()):
            wanted = getattr(importlib.import_module(module), names[0])
            assert float(constants[names[-1].lstrip("_")]) == wanted, names
