"""Pose and position, against heads that scipy turns and OpenCV projects."""

import dataclasses

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import nforest
from nforest.data.schemes import IBUG68, MEDIAPIPE478

# By scheme: the outer and inner corner of the right eye, and then of the left
CORNERS = {"ibug68": [36, 39, 45, 42], "mediapipe478": [33, 133, 263, 362]}


@pytest.fixture(params=[IBUG68, MEDIAPIPE478], ids=lambda scheme: scheme.name)
def scheme(request):
    """With a head that is no face, so that the one from 300-W cannot pass for it."""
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


def test_bare_points_keep_their_released_pose():
    points = np.random.default_rng(0).uniform(0, 100, (2, 68, 2))
    released = [[-16.6514039, -44.3063201, 55.2311432], [45.1028035, 135.6337296, 89.7681702]]
    np.testing.assert_allclose(nforest.head_pose(points), released, atol=1e-6)
