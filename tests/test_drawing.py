"""Dots, outlines, captions and thumbnails, against areas and places worked out by hand."""

import numpy as np
import pytest
from helpers import BOX
from numpy.testing import assert_array_equal
from PIL import Image

import nforest
from nforest import drawing
from nforest.runtime.scheme import Scheme

WHITE = (255, 255, 255)


def centre(picture):
    weights = picture[..., 0].astype(float)
    return (np.indices(weights.shape)[::-1] * weights).sum((1, 2)) / weights.sum()


@pytest.mark.parametrize("point", [(10, 12), (10.25, 12.6), (9.5, 11.9)])
def test_a_dot_is_centred_between_pixels_and_has_its_area(point):
    picture = nforest.draw(np.zeros((24, 20), np.uint8), [point], WHITE)
    assert centre(picture) == pytest.approx(point, abs=0.03)
    assert picture[..., 0].sum() / 255 == pytest.approx(np.pi * 1.5**2, rel=0.06)


def test_points_outside_or_unknown_draw_nothing():
    black = np.zeros((24, 20, 3), np.uint8, order="F")
    for points in ([], np.empty((0, 5, 2)), [(-3, 5), (23, 5), (np.nan, 1), (1e30, -1e30)]):
        assert not nforest.draw(black, points).any()
    assert nforest.draw(black, [(0, 0)]).any() and not black.any()


def test_a_face_has_outlines_and_may_be_given_shape_by_shape(shipped, face):
    found, black = shipped.predict(face, BOX), np.zeros_like(face)
    picture = nforest.draw(black, found, WHITE)
    for ends, joined in {(0, 1): True, (41, 36): True, (21, 22): False}.items():
        x, y = found.points[0, list(ends)].mean(0).round().astype(int)
        assert (picture[y, x, 0] > 60) == joined
    (shape,) = found
    assert_array_equal(nforest.draw(black, shape, WHITE), picture)
    assert_array_equal(nforest.draw(black, [shape], WHITE), picture)


def test_a_pil_image_is_drawn_upright():
    photo = Image.new("L", (30, 20))
    photo.getexif()[0x0112] = 6
    assert nforest.draw(photo, [(5, 25)]).shape == (30, 20, 3)


def test_a_label_stands_above_its_shape_or_as_near_as_fits():
    black, shapes = np.zeros((80, 90), np.uint8), [[(20, 50)], [(88, 1)], [(np.nan, np.nan)]]
    text = nforest.draw(black, shapes, labels=["7", "8", "9"]) != nforest.draw(black, shapes)
    assert text[20:48, 18:35].any() and text[:25, 75:].any()
    text[20:48, 18:35] = text[:25, 75:] = False
    assert not text.any()


@pytest.mark.parametrize("side", [30, 200])
def test_a_thumbnail_moves_points_with_their_pixels(side):
    y, x = np.mgrid[:120, :150]
    spot = (255 * np.exp(-((x - 70.3) ** 2 + (y - 52) ** 2) / 50)).astype(np.uint8)
    box, point = np.array([30.5, 20, 120, 100]), np.array([[70.3, 52]])
    picture, (moved,) = drawing.thumbnail(spot, box, side, point)
    assert centre(picture) == pytest.approx(moved[0], abs=0.05)


def rat(size=100, likelihood=(1, 1, 1)):
    scheme = Scheme("rat", ("nose", "back", "tail"), connections={"skeleton": [[0, 1], [1, 2]]})
    points = 20 + size * np.array([[[0.0, 0], [1, 0], [1, 1]]])
    return nforest.Landmarks(
        points, np.ones(1), None, None, None, scheme, likelihood=np.array([likelihood])
    )


def test_landmarks_and_animals_have_colours_and_doubtful_points_are_left_out():
    black = np.zeros((140, 140), np.uint8)
    first, second = (nforest.draw(black, rat(), None, labels=[track]) for track in (0, 1))
    dots = (20, 20, 120), (20, 120, 120)
    assert len(np.unique(first[dots], axis=0)) == 3 and (first[dots] == second[dots]).all()
    assert first[70, 120].any() and (first[70, 120] != second[70, 120]).any()
    cut = nforest.draw(black, rat(likelihood=(1, 0.6, 0.59)), None, cutoff=0.6)
    assert cut[20, 70].any() and cut[20, 120].any() and not cut[30:].any()


def test_dots_grow_with_the_animal_and_names_cover_none():
    black = np.zeros((540, 540), np.uint8)
    small, large = (nforest.draw(black, rat(size).points)[:40, :40, 1].sum() for size in (200, 400))
    assert large / small == pytest.approx(4, rel=0.1)
    plain, named = (nforest.draw(black, rat().points, names=names) for names in (False, True))
    assert (named != plain).any() and (named == plain)[plain[..., 1] == 230].all()


@pytest.mark.parametrize("end", [50 + 10j, 10 + 50j, 38 + 38j, 10 - 1e4j])
def test_a_line_is_as_thick_at_any_slope(end):
    canvas = np.zeros((60, 60, 3), np.uint8)
    drawing.lines(canvas, np.array([10 + 10j]), np.array([end]), WHITE, 1.5)
    length = abs(end - 10 - 10j) if end.imag > 0 else 10
    assert canvas[..., 0].sum() / 255 == pytest.approx(3 * (length + 1), rel=0.05)


def test_a_finders_result_is_drawn_as_boxes(face):
    found, black = nforest.load_finder().find(face), np.zeros_like(face)
    picture, (x0, y0, x1, y1) = nforest.draw(black, found), found.boxes[0].round().astype(int)
    assert picture[y0, x0:x1, 1].min() > 100 and not picture[y0 + 9 : y1 - 9, x0 + 9 : x1 - 9].any()
    assert_array_equal(nforest.draw(black, found.boxes), picture)
