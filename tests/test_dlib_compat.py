"""`nforest.compat.dlib` against the real one."""

import pickle

import cv2
import dlib as real
import numpy as np
import pytest
from helpers import BOX, QUICK, SIZE, distance
from hypothesis import given
from hypothesis import strategies as st

import nforest
from nforest.compat import dlib
from nforest.data.images import write_image

EDGES = st.tuples(*[st.integers(-9, 9)] * 4)


def test_every_name_is_dlibs():
    assert [name for name in dlib.__all__ if not hasattr(real, name)] == []
    for name in (
        "rectangle",
        "full_object_detection",
        "shape_predictor",
        "shape_predictor_training_options",
    ):
        ours, theirs = getattr(dlib, name), getattr(real, name)
        missing = {n for n in dir(theirs) if not n.startswith("_")} - {*dir(ours), "rect"}
        assert not missing


@given(EDGES, EDGES)
def test_rectangles_behave_as_dlibs(first, second):
    def facts(library):
        a, b, spot = (
            library.rectangle(*first),
            library.rectangle(*second),
            library.point(*second[:2]),
        )
        names = ["width", "height", "area", "is_empty", "center", "dcenter", "br_corner"]
        found = [
            a,
            repr(a),
            a.intersect(b),
            a + b,
            a + spot,
            a.contains(b),
            a.contains(spot),
            a == b,
        ]
        return [str(fact) for fact in found + [getattr(a, name)() for name in names]]

    assert facts(dlib) == facts(real)


def test_a_dlib_script_with_one_import_changed(folder, face, shipped):
    write_image("face.png", face)
    image = dlib.load_rgb_image("face.png")
    np.testing.assert_array_equal(image, real.load_rgb_image("face.png"))
    predictor = pickle.loads(pickle.dumps(dlib.shape_predictor()))
    for library in (dlib, real):
        (box,) = library.get_frontal_face_detector()(image, 0)
        shape = predictor(image, box)
        found = [(part.xf, part.yf) for part in shape.parts()]
        assert (
            shape.num_parts == 68
            and distance(found, shipped.predict(face, BOX).points) < 0.01 * SIZE
        )
    assert type(shape.part(30).x) is int and shape.rect == box
    cv2.circle(image, (shape.part(30).x, shape.part(30).y), 2, (0, 0, 0))


@pytest.mark.parametrize("size, padding", [(150, 0.25), (256, 0.6)])
def test_face_chips_are_dlibs(face, size, padding):
    box = real.rectangle(*BOX.astype(int).tolist())
    shape = dlib.shape_predictor()(face, box)
    twin = real.full_object_detection(
        box, real.points([real.point(p.x, p.y) for p in shape.parts()])
    )
    chips = (
        dlib.get_face_chip(face, shape, size, padding),
        real.get_face_chip(face.copy(), twin, size, padding),
    )
    assert abs(chips[0].astype(int) - chips[1]).mean() < 5


def test_training_and_testing_as_in_dlib(stars, folder):
    for name in ("train", "test"):
        nforest.write_dataset(nforest.read_dataset(stars / f"{name}.json"), f"{name}.xml")
    options = dlib.shape_predictor_training_options()
    options.nu, options.overrides = 0.05, QUICK
    dlib.train_shape_predictor("train.xml", "predictor.dat", options)
    assert dlib.test_shape_predictor("test.xml", "predictor.dat") < 3
    theirs = real.shape_predictor_training_options()
    theirs.cascade_depth = theirs.num_trees_per_cascade_level = 1
    real.train_shape_predictor("test.xml", "theirs.dat", theirs)
    with pytest.raises(ValueError, match="dlib model.*shipped"):
        dlib.shape_predictor("theirs.dat")
