"""`nforest.compat.dlib` against the real one."""

import copy
import pickle
import random
import shutil
from pathlib import Path

import cv2
import dlib as real
import matplotlib
import numpy as np
import pytest
from helpers import BOX, QUICK, RELEASED, SIZE, distance, python
from hypothesis import given
from hypothesis import strategies as st
from imutils import face_utils
from PIL import Image

import nforest
from nforest.compat import dlib
from nforest.data.images import write_image

pytestmark = pytest.mark.filterwarnings("ignore:nforest does not read")
STOCK = {count: f"models/shape_predictor_{count}_face_landmarks.dat" for count in (5, 68)}
RECTANGLE = real.rectangle(*BOX.astype(int).tolist())
EDGES = st.tuples(*[st.integers(-9, 9)] * 4)


def test_every_name_is_dlibs():
    assert {name for name in dlib.__all__ if not hasattr(real, name)} <= {
        "image_window"
    }  # built without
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
    predictor = pickle.loads(pickle.dumps(dlib.shape_predictor(STOCK[68])))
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


@pytest.mark.parametrize("size, padding, parts", [(150, 0.25, 68), (256, 0.6, 68), (150, 0.25, 5)])
def test_face_chips_are_dlibs(face, size, padding, parts):
    shape = dlib.shape_predictor(STOCK[parts])(face, RECTANGLE)
    shape = dlib.full_object_detection(shape.rect, [(part.x, part.y) for part in shape.parts()])
    ours, theirs = (x.get_face_chip(face.copy(), shape, size, padding) for x in (dlib, real))
    assert abs(ours.astype(int) - theirs).mean() < 5


def test_chips_are_saved_under_dlibs_names(face, folder):
    shape = dlib.shape_predictor()(face, RECTANGLE)
    for name, library in (("ours", dlib), ("theirs", real)):
        (folder / name).mkdir()
        library.save_face_chip(face.copy(), shape, f"{name}/one")
        library.save_face_chips(
            face.copy(), dlib.full_object_detections([shape] * 2), f"{name}/two"
        )
    ours, theirs = ({path.name for path in Path(name).iterdir()} for name in ("ours", "theirs"))
    assert ours == theirs and len(ours) == 3


def test_stock_names_give_the_shipped_model_and_its_terms(face, shipped, folder):
    expected = shipped.predict(face, RECTANGLE).points[0]
    Path(name := Path(STOCK[68]).name).write_bytes(b"\x01\x01 as dlib writes")
    for path, parts in ((name, range(68)), (STOCK[5], [45, 42, 36, 39, 33])):
        with pytest.warns(UserWarning, match="does not read shape_predictor.*Research use only"):
            shape = dlib.shape_predictor(path)(face, RECTANGLE)
        assert [[part.xf, part.yf] for part in shape.parts()] == expected[list(parts)].tolist()
    with pytest.raises(ValueError, match="68 parts, not 5"):
        dlib.shape_predictor(STOCK[5]).save("five.dat")


def test_no_path_gives_the_default_model():
    assert dlib.shape_predictor().model.path == nforest.load("face68-open").path


def test_a_file_that_holds_a_model_wins_over_its_name(folder):
    shutil.copy(RELEASED / "gnf.npz", name := Path(STOCK[68]).name)
    assert dlib.shape_predictor(name).model.scheme == nforest.load(RELEASED / "gnf.npz").scheme
    Path(name).write_bytes(Path(name).read_bytes()[:999])
    with pytest.raises(ValueError, match="truncated"):
        dlib.shape_predictor(name)


def test_any_other_file_is_refused(folder):
    Path("dogs.dat").write_bytes(b"\x01\x01")
    for opener in (dlib.shape_predictor, dlib.cnn_face_detection_model_v1):
        with pytest.raises(ValueError, match="dlib model.*nforest train"):
            opener("dogs.dat")
        with pytest.raises(FileNotFoundError, match="is missing"):
            opener("cats.dat")
    with pytest.raises(FileNotFoundError, match="only for mmod_human"):
        dlib.cnn_face_detection_model_v1(STOCK[68])


def overlap(first, second):
    shared = first.intersect(second).area()
    return shared / (first.area() + second.area() - shared)


def test_boxes_and_scores_are_like_dlibs(face):
    ours, theirs = (library.get_frontal_face_detector() for library in (dlib, real))
    for angle, number in ((0, 0), (27, 3), (-27, 4)):
        image = np.array(Image.fromarray(face[:400:2, ::2]).rotate(angle, Image.BILINEAR))
        ((box,), (score,), numbers), ((other,), _, expected) = ours.run(image), theirs.run(image)
        assert overlap(box, other) > 0.65 and box.width() == box.height()
        assert 0.3 < score < 3.5 and numbers == expected == [number]
        assert ours.run(image, 0, score + 0.01) == ([], [], [])
    small = np.ascontiguousarray(face[::6, ::6])
    assert [[len(detector(small, times)) for times in (0, 2)] for detector in (ours, theirs)] == [
        [0, 1]
    ] * 2
    assert ours(face[:, 200:])[0].left() < 0
    with pytest.raises(ValueError, match="upsample"):
        ours(face, -1)


def test_the_cnn_detector(face, folder, shipped):
    with pytest.warns(UserWarning, match="does not read mmod_human"):
        detector = dlib.cnn_face_detection_model_v1("mmod_human_face_detector.dat")
    (found,) = detector(face, 1)
    assert overlap(found.rect, RECTANGLE) > 0.6 and 0.7 < found.confidence < 1.2
    assert detector([face, face * 0], 1, batch_size=2) == [[found], []]
    assert dlib.shape_predictor()(face, found).rect == found.rect
    shipped.finder.save("mine.dat")
    assert dlib.cnn_face_detection_model_v1("mine.dat")(face, 1) == [found]


@pytest.fixture(params=["frontal", "cnn"])
def detector(request):
    if request.param == "frontal":
        return dlib.get_frontal_face_detector()
    return dlib.cnn_face_detection_model_v1("mmod_human_face_detector.dat")


def test_skulls_are_not_faces(detector, data):
    skulls = [dlib.load_rgb_image(data / f"skulls/test/{n}.webp") for n in range(160, 180)]
    assert [len(detector(skull, 1)) for skull in skulls] == [0] * 20


def test_a_small_face_in_a_large_photo_and_a_dark_one(detector, head):
    large = np.full((3000, 4000), 120, np.uint8)
    large[2000:2180, 3000:3150] = head[..., 1]
    assert len(detector(large)) == len(detector((head * (12 / 255)).round().astype("u1"))) == 1


def test_dlib_accepts_our_results(face):
    image = face.copy()
    (box,) = dlib.get_frontal_face_detector()(image)
    shape = pickle.loads(pickle.dumps(dlib.shape_predictor()(image, box), 0))
    whole = [real.point(part.x, part.y) for part in shape.parts()]
    twin = real.full_object_detection(
        real.rectangle(box.left(), box.top(), box.right(), box.bottom()), whole
    )
    shapes = dlib.full_object_detections()
    shapes.append(shape)
    np.testing.assert_array_equal(
        real.get_face_chips(image, shapes)[0], real.get_face_chip(image, twin)
    )
    assert real.centered_rects(shape.parts(), 3, 3) == real.centered_rects(twin.parts(), 3, 3)
    tracker = dlib.correlation_tracker()
    tracker.start_track(image, box)
    assert dlib.rectangle(tracker.get_position()) == box
    (spot := shape.part(0)).x = 7
    assert (real.point(real.dpoint(spot)).x, spot.xf) == (7, 7.0)


def test_lists_act_as_pythons_and_dlib_sees_each_change():
    assert [str(x.rectangles(2)) + str(x.points(1)) for x in (dlib, real)] == [
        "rectangles[[(0, 0) (-1, -1)], [(0, 0) (-1, -1)]]points[(0, 0)]"
    ] * 2
    a, b, c = (dlib.point(n, n) for n in range(3))
    changes = [
        ("append", a), ("extend", [b, c]), ("insert", 1, c), ("pop",), ("reverse",),
        ("__setitem__", 0, b), ("__delitem__", slice(1)), ("__iadd__", [a, b]),
    ]  # fmt: skip
    ours, plain = dlib.points([a] * 40), [a] * 40
    for name, *arguments in random.Random(0).choices(changes, k=40):
        getattr(ours, name)(*arguments), getattr(plain, name)(*arguments)
        for seen in (ours, copy.copy(ours), copy.deepcopy(ours), ours[:], ours + []):
            assert seen == plain == [box.tl_corner() for box in real.centered_rects(seen, 1, 1)]
    assert len({a, b, dlib.point(0.2, 0.2), dlib.rectangle(), dlib.rectangle()}) == 3


def test_a_script_runs_without_dlib_opencv_scipy_or_numba(face, folder):
    np.save("face.npy", face)
    code = f"""
import pickle, sys, numpy
sys.modules.update(dict.fromkeys(["dlib", "cv2", "scipy", "numba"]))
from nforest.compat import dlib
image = numpy.load("face.npy")
boxes = dlib.get_frontal_face_detector()(image, 1)
shapes = dlib.full_object_detections(dlib.shape_predictor({STOCK[68]!r})(image, b) for b in boxes)
assert dlib.get_face_chip(image, shapes[0]).any()
open("shapes", "wb").write(pickle.dumps(shapes))
dlib.correlation_tracker
"""
    assert "install dlib, and its own is used" in python("-c", code, check=False).stderr
    (shape,) = shapes = pickle.loads(Path("shapes").read_bytes())
    assert (
        overlap(shape.rect, RECTANGLE) > 0.6 and len(real.get_face_chips(face.copy(), shapes)) == 1
    )


def test_imutils(face, shipped):
    (box,) = dlib.get_frontal_face_detector()(face)
    shape = face_utils.shape_to_np(dlib.shape_predictor(STOCK[68])(face, box))
    assert distance(shape, shipped.predict(face, BOX).points[0]) < 0.01 * SIZE
    assert face_utils.rect_to_bb(box) == (box.left(), box.top(), box.width() - 1, box.height() - 1)
    assert (face_utils.visualize_facial_landmarks(face, shape) != face).any()


def test_the_window_draws_and_never_waits_without_a_screen(folder):
    matplotlib.use("agg")
    with pytest.warns(UserWarning, match="no screen"):
        window = dlib.image_window(np.full((100, 200), 90, np.uint8), "faces")

    def picture():
        window.figure.savefig(folder / "window.png")
        return nforest.read_image(folder / "window.png").astype(int)

    window.add_overlay(dlib.rectangles([dlib.rectangle(10, 20, 60, 70)]))
    window.add_overlay(
        dlib.full_object_detection(dlib.rectangle(), [(100 + 9 * n, 50) for n in range(5)])
    )
    window.add_overlay_circle(dlib.point(170, 50), 20, dlib.rgb_pixel(0, 255, 0))
    drawn = picture()
    assert drawn.shape == (100, 200, 3) and (drawn[45, 35] == 90).all()
    for (x, y), channel in (((10, 45), 0), ((190, 50), 1), ((104, 50), 2)):
        assert drawn[y - 1 : y + 2, x - 1 : x + 2, channel].max() > 190
    window.clear_overlay()
    assert (picture() == 90).all()
    window.wait_until_closed()
    assert window.get_next_keypress() is None and window.is_closed()


@pytest.mark.parametrize("names", [("zé", "翼", "a"), ("a", "é", "翼"), ("30", "8", "100")])
def test_dlib_reads_our_imglab_files_in_our_order(names, folder):
    write_image(photo := folder / "été 翼.png", np.zeros((50, 50), np.uint8))
    spots = np.array([[1, 2], [30, 4], [5, 39]])
    sample = nforest.Sample(photo, spots.astype(float), np.array([0.0, 0, 40, 40]))
    nforest.write_dataset(nforest.Dataset([sample], nforest.Scheme("custom", names)), "é.xml")
    (image,) = real.image_dataset_metadata.load_image_dataset_metadata("é.xml").images
    assert image.filename == photo.name and nforest.read_dataset("é.xml").scheme.names == names
    assert all(map(str.endswith, image.boxes[0].parts, names))
    options = real.shape_predictor_training_options()
    options.cascade_depth = options.num_trees_per_cascade_level = 1
    real.train_shape_predictor("é.xml", "theirs.dat", options)
    shape = real.shape_predictor("theirs.dat")(np.zeros((50, 50), np.uint8), image.boxes[0].rect)
    assert [[part.x, part.y] for part in shape.parts()] == spots.tolist()


def test_training_from_arrays(stars):
    samples = list(nforest.read_dataset(stars / "train.json"))
    images = [sample.read_image() for sample in samples]
    found = [[dlib.full_object_detection(dlib.rectangle(*s.box), s.points)] for s in samples]
    options = dlib.shape_predictor_training_options(overrides=tuple(QUICK))
    predictor = dlib.train_shape_predictor(images, found, options)
    assert dlib.test_shape_predictor(images, found, predictor) < 3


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
