"""Pose and position, against heads that scipy turns and OpenCV projects."""

import dataclasses

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import nforest
from nforest.data.schemes import IBUG68, MEDIAPIPE478, SCHEMES
from nforest.evaluation.scoring import score
from nforest.runtime.heads import AS_68, rigid_head

# By scheme: the outer and inner corner of the right eye, and then of the left
CORNERS = {"ibug68": [36, 39, 45, 42], "mediapipe478": [33, 133, 263, 362]}


@pytest.fixture(params=[IBUG68, MEDIAPIPE478], ids=lambda scheme: scheme.name)
def scheme(request):
    """With a head that is no face, so that an open model's cannot pass for it."""
    head = np.random.default_rng(0).uniform(-60, 60, (len(request.param), 3)) * (1, 1, 0.5)
    head[CORNERS[request.param.name]] = [(x, 0, 0) for x in (-46.5, -16.5, 46.5, 16.5)]
    return dataclasses.replace(request.param, head=tuple(map(tuple, (head / 140 + 0.1).tolist())))


def millimetres(scheme):
    return (np.array(scheme.head) - 0.1) * 140


def result(points, scheme):
    points = np.reshape(points, (-1, len(scheme), 2)).astype(np.float32)
    return nforest.Landmarks(points, np.ones(len(points)), points[..., 0], None, None, scheme)


def turn(yaw, pitch, roll):
    return Rotation.from_euler("zyx", [roll, yaw, -pitch], degrees=True)


def test_pose_to_past_profile(scheme):
    poses = [(0, 0, 0), (35, -20, 170), (-80, 25, -30), (89, 5, 5), (100, 10, -15), (-105, -8, 0)]
    seen = np.array([2 * turn(*pose).apply(millimetres(scheme))[:, :2] + 300 for pose in poses])
    seen[:, scheme.groups["mouth"]] += 25  # an expression
    found = result(seen, scheme)
    np.testing.assert_allclose(nforest.head_pose(found), poses, atol=0.05)
    expected = [turn(*pose).as_matrix() for pose in poses]
    np.testing.assert_allclose(nforest.head_rotation(found), expected, atol=1e-4)


@pytest.mark.parametrize("place", [(0, 0, 600), (-180, 90, 350), (900, -400, 2500)])
def test_position_in_a_pinhole_camera(scheme, place):
    camera, vector = np.array([[700, 0, 320], [0, 700, 240], [0, 0, 1.0]]), turn(50, 15, -20)
    seen = cv2.projectPoints(
        millimetres(scheme), vector.as_rotvec(), 1.0 * np.array(place), camera, None
    )
    found = result(seen[0], scheme)
    np.testing.assert_allclose(nforest.head_position(found, 700, (320, 240))[0], place, atol=0.5)
    child = nforest.head_position(found, 700, (320, 240), pupil_distance=50)[0]
    np.testing.assert_allclose(child * 63 / 50, place, atol=0.5)


@pytest.mark.parametrize(
    "arguments, words",
    [((0, (9, 9)), "above 0"), ((4.2, (0, 0)), "give pixels"), ((700, (480, 640, 3)), "centre")],
)
def test_a_camera_that_makes_no_sense(scheme, arguments, words):
    with pytest.raises(ValueError, match=words):
        nforest.head_position(result(millimetres(scheme)[:, :2], scheme), *arguments)


@pytest.mark.parametrize("own", [True, False])
def test_lost_faces_and_no_faces(scheme, face, own):
    seen = millimetres(scheme)[:, :2] + 250
    scheme = scheme if own else dataclasses.replace(scheme, head=None)
    both, one = result([seen * np.nan, seen], scheme), result(seen, scheme)
    for measure in (nforest.head_pose, lambda found: nforest.head_position(found, 600, (0, 0))):
        assert np.isnan(measure(both)[0]).all() and measure(result([], scheme)).shape == (0, 3)
        np.testing.assert_allclose(measure(both)[1:], measure(one))
    crops = nforest.aligned_crop(face, both)
    assert not crops[0].any() and crops[1].any()
    np.testing.assert_array_equal(crops[1:], nforest.aligned_crop(face, one.points))
    np.testing.assert_array_equal(nforest.draw(face, both), nforest.draw(face, one))


@pytest.mark.parametrize("name", ["face68-open", "face478-open"])
def test_bare_points_get_the_open_models_head(name, face):
    found = nforest.load(name).find(face)
    np.testing.assert_array_equal(nforest.head_pose(found.points), nforest.head_pose(found))


@pytest.mark.parametrize("name", ["ibug68", "wflw98", "cofw29", "aflw21", "aflw19"])
def test_a_model_with_no_head_gives_a_pose_only_where_it_is_sure(name):
    scheme, head = SCHEMES[name], np.array(nforest.load("face68-open").scheme.head)
    body, poses = np.zeros((len(scheme), 3)), [(20, -10, 5)] * 2 + [(-57, 8, 15)] * 2
    for point, own in AS_68[name].items():
        body[own], body[scheme.mirror[own]] = head[point], head[IBUG68.mirror[point]]
    found = result([100 * turn(*pose).apply(body)[:, :2] for pose in poses], scheme)
    found.confidence = np.array([0.6, 0.4, 0.99, 0.8])
    known = np.array([True, False, True, name.startswith("aflw")])
    expected = np.where(known[:, None], poses, np.nan)
    np.testing.assert_allclose(nforest.head_pose(found), expected, atol=0.01)
    np.testing.assert_allclose([nforest.head_pose(one) for one in found], expected, atol=0.01)
    assert (np.isfinite(nforest.head_rotation(found)).all((1, 2)) == known).all()
    assert (np.isfinite(nforest.head_position(found, 600, (0, 0))).all(1) == known).all()


def test_one_face_gives_one_answer(shipped, face):
    (one,) = found = shipped.find(face)
    np.testing.assert_array_equal(nforest.head_rotation(one), nforest.head_rotation(found)[0])
    assert nforest.head_pose([one, one]).shape == (2, 3) and nforest.head_pose([]).shape == (0, 3)
    assert nforest.head_position(one, 600, (256, 300)).shape == (3,)


def test_what_is_no_face_is_refused(shipped, face, face_points):
    assert np.isnan(nforest.head_pose([np.zeros((68, 2)), face_points * np.nan])).all()
    with pytest.raises(ValueError, match="NaN or infinite"):
        nforest.head_pose(np.where(np.eye(68, 2), np.nan, face_points))
    for wrong in (face, shipped, shipped.finder.find(face)):
        with pytest.raises((TypeError, ValueError), match="what find or predict gave"):
            nforest.head_pose(wrong)


@pytest.mark.parametrize(
    "name", [model.name for model in nforest.list_models() if model.points == 68]
)
def test_the_yaw_of_real_faces(data, name):
    faces = nforest.read_dataset(data / "aflw2000/test.json").take(range(300))
    scores = score(nforest.load(name), faces)
    yaw, read = scores.column("yaw"), nforest.head_pose(scores.found)[:, 0]
    gaps, ranges = abs(read - yaw), np.digitize(abs(yaw), [30, 60])
    assert np.isfinite(gaps[ranges == 0]).all() and np.isfinite(gaps[ranges == 1]).mean() > 0.7
    assert max(np.nanmean(gaps[ranges == part]) for part in (0, 1)) < 5
    if name == "face68":
        assert (gaps > 15).mean() < 0.02 and np.isnan(gaps[abs(yaw) > 75]).all()
    else:
        assert np.mean([gaps[ranges == part].mean() for part in range(3)]) < (
            9 if name == "face68-wide" else 11
        )


@pytest.mark.parametrize("size", [(640, 480), (480, 640)])
@pytest.mark.parametrize("place", [(0, 0, 600), (-120, 90, 400), (110, -110, 300)])
def test_the_transform_takes_a_head_to_the_usual_camera(scheme, size, place):
    camera = np.array([[640, 0, size[0] / 2 - 0.5], [0, 640, size[1] / 2 - 0.5], [0, 0, 1]])
    vector, expected = turn(50, 15, -20), np.eye(4)
    expected[:3] = np.c_[vector.as_matrix(), place]
    seen = cv2.projectPoints(millimetres(scheme), vector.as_rotvec(), expected[:3, 3], camera, None)
    found = result([seen[0], seen[0] * np.nan], scheme)
    assert found.transform is None
    found.photo_size = np.array([size, (0, 0)])
    np.testing.assert_array_equal(found[0].camera, camera)
    np.testing.assert_allclose(found[0].transform, expected, rtol=1e-4, atol=1e-3)
    assert np.isnan(found.transform[1]).all()
    known = nforest.head_transform(found, 640, camera[:2, 2])
    np.testing.assert_allclose(known, found.transform)


@pytest.mark.parametrize("name", ["face68-open", "face478-open"])
@pytest.mark.parametrize("place", [(280, 0, 500), (400, 0, 400), (-500, 300, 300)])
def test_a_head_at_the_edge_of_a_wide_lens(name, place):
    scheme = nforest.load(name, "numpy").scheme
    (rigid, body), points = rigid_head(scheme), np.zeros((3, len(scheme), 2))
    facing = Rotation.align_vectors([place], [(0, 0, 1)])[0]
    turns = np.array([(facing * turn(yaw, 15, -20)).as_matrix() for yaw in (-50, 0, 50)])
    solids = 63 * body @ turns.swapaxes(1, 2) + place
    points[:, rigid] = 300 * solids[..., :2] / solids[..., 2:] + (640, 360)
    matrices = nforest.head_transform(result(points, scheme), 300, (640, 360))
    np.testing.assert_allclose(matrices[:, :3, :3], turns, atol=2e-3)
    np.testing.assert_allclose(matrices[:, :3, 3], [place] * 3, atol=0.5)
    assert nforest.head_transform([], 300, (640, 360)).shape == (0, 4, 4)


@pytest.mark.parametrize("name", ["face68-open", "face478-open"])
def test_the_heads_that_stand_in_are_the_open_models(name):
    scheme = nforest.load(name, "numpy").scheme
    own, other = rigid_head(scheme), rigid_head(dataclasses.replace(scheme, head=None))
    assert own[0] == other[0] and abs(own[1] - other[1]).max() < 0.03
