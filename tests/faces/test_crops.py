"""Aligned crops, against OpenCV and against what aliasing would give."""

import cv2
import numpy as np
import pytest
from helpers import distance
from PIL import Image
from portraits import moved

import nforest
from nforest.faces.crops import cut_out

PLACES = np.array([20 + 20j, 80 + 30j, 50 + 90j])


def test_an_aligned_crop_undoes_roll(shipped, face, face_points):
    crop = nforest.aligned_crop(*moved(face, face_points, 30))[0]
    assert (
        crop.shape == (112, 112, 3)
        and abs(crop - nforest.aligned_crop(face, face_points)[0].astype(int)).mean() < 4
    )
    found = shipped.predict(crop, [15, 35, 97, 111])
    assert distance(found.group("left_eye")[0].mean(0), [73.5, 51.5]) < 4


@pytest.mark.parametrize("step, tolerance", [(0.4 + 0.3j, 0.02), (1.2j, 0.02), (3.3 - 1j, 0.05)])
def test_each_pixel_comes_from_its_place(step, tolerance):
    """In a photo whose channels are x and y, a crop says where it was read."""
    photo, origin = np.dstack(np.meshgrid(np.arange(900.0), np.arange(800.0))), 300.3 + 250.6j
    crop = cut_out(photo, origin + step * PLACES, PLACES, 100)
    wanted = origin + step * (np.arange(100) + 1j * np.arange(100)[:, None])
    assert abs(crop[..., 0] + 1j * crop[..., 1] - wanted).max() < tolerance * abs(step) + 1e-3


def test_it_is_opencvs_crop(face):
    matrix = np.array([[0.8, -0.6, 200], [0.6, 0.8, 150]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(face, matrix, (100, 100), flags=flags)
    crop = cut_out(face, 200 + 150j + (0.8 + 0.6j) * PLACES, PLACES, 100)
    assert abs(crop.astype(int) - expected).max() <= 3  # it reads at 32nds of a pixel


@pytest.mark.parametrize("step", [2.0, 4.0, 7.3 + 2j])
def test_fine_stripes_shrink_to_grey(step):
    stripes = np.tile(np.array([0, 255], np.uint8), (1200, 600))[..., None]
    crop = cut_out(stripes, 300 + 100j + step * PLACES, PLACES, 100)
    assert abs(crop - 127.5).max() < 8


def test_a_sharp_edge_does_not_wrap_round():
    edge = np.repeat(np.array([[[0], [255]]], np.uint8), 400, 1).repeat(800, 0)
    crop = cut_out(edge, 200 + 100j + 4.1 * PLACES, PLACES, 100)
    assert (np.diff(crop.astype(int), axis=1) >= 0).all()


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("channels", [0, [0], [0, 1], [2, 1, 0, 0]])
def test_a_crop_keeps_its_type_and_channels(face, face_points, dtype, channels):
    crop = nforest.aligned_crop(face[..., channels].astype(dtype), face_points, 32)
    expected = nforest.aligned_crop(face, face_points, 32)[..., channels]
    assert (crop.dtype, crop.shape) == (np.dtype(dtype), expected.shape)
    assert abs(crop.astype(float) - expected).max() < 0.6


@pytest.mark.parametrize("gain", [0, 1e9])
def test_collapsed_or_huge_points_are_refused(face, face_points, gain):
    with pytest.raises(ValueError, match="huge or all in one place"):
        nforest.aligned_crop(face, face_points * gain)


def test_one_face_gives_one_crop_and_outside_is_black(shipped, face):
    found = shipped.find(face)
    np.testing.assert_array_equal(
        nforest.aligned_crop(face, found[0]), nforest.aligned_crop(face, found)[0]
    )
    assert nforest.aligned_crop(Image.fromarray(face).convert("P"), found[0]).shape == (112, 112, 3)
    assert not nforest.aligned_crop(face, found[0], padding=3)[0].any()
    assert not nforest.aligned_crop(face, found.points + 5000).any()


@pytest.mark.parametrize(
    "options", [{"size": 0}, {"size": (9, 9)}, {"size": 9.5}, {"padding": np.nan}]
)
def test_a_size_that_makes_no_sense(face, face_points, options):
    with pytest.raises(ValueError, match="whole number"):
        nforest.aligned_crop(face, face_points, **options)
