"""The library as Python calls it: every build, every kind of array, and senseless calls."""

import contextlib
import ctypes
import itertools

import numpy as np
import pytest
from helpers import BOX, RELEASED, distance, python

import nforest
from ccl.native import binary_features
from nforest import native
from nforest.native import library
from nforest.runtime.finder.tiles import Tile
from nforest.runtime.spec import place

PLAIN = nforest.load("face68", "numpy")


def with_hot_pixels(image):
    deep = image.astype(np.uint16) * 4
    deep[60, 70] = deep[90, 75] = 65535
    return deep


ARRAYS = {
    "planes": lambda image: np.ascontiguousarray(image.transpose(2, 0, 1)).transpose(1, 2, 0),
    "Fortran": np.asfortranarray,
    "one channel of three": lambda image: image[..., 1],
    "reversed": lambda image: np.ascontiguousarray(image[::-1, ::-1, ::-1])[::-1, ::-1, ::-1],
    "broadcast": lambda image: np.broadcast_to(image[..., 1:2], image.shape),
    "big-endian": lambda image: (image.astype(np.uint16) * 16).astype(">u2"),
    "hot pixels": with_hot_pixels,
    "signed bytes": lambda image: (image - np.int16(128)).astype(np.int8),
    "unaligned": lambda image: np.frombuffer(b"x" + (image / 255).tobytes(), offset=1).reshape(
        image.shape
    ),
    **{
        name: lambda image, name=name: image.astype(name)
        for name in ["i2", "i4", "i8", "u4", "u8", "f2", "f4", "g"]
    },
}


@pytest.mark.parametrize("name", ARRAYS)
def test_any_array_gives_numpys_shapes(shipped, head, name):
    image = ARRAYS[name](head)
    for options in ({}, {"part": (1, 2)}):
        ours, theirs = shipped.find(image, **options), PLAIN.find(image, **options)
        np.testing.assert_allclose(ours.points, theirs.points, atol=0.3)
        np.testing.assert_allclose(ours.score, theirs.score, atol=0.01)
        assert options or len(ours) == 1


@pytest.mark.parametrize("gain", [3, 14])
def test_a_large_face_in_a_deep_image_gives_numpys_points(shipped, head, gain):
    image = head[..., 1].astype(np.uint16).repeat(gain, 0).repeat(gain, 1) * 257
    box = shipped.find(head).boxes * gain
    assert distance(*(model.predict(image, box).points for model in (shipped, PLAIN))) < 0.1 * gain


def test_every_build_that_this_processor_runs_gives_the_same_bits(crowd, monkeypatch):
    results, star = [], nforest.read_image(RELEASED / "photos/star0000.png")
    for number in {0, min(1, best := library.loaded().nf_py_best_build()), best}:
        monkeypatch.setattr(library, "loaded", lambda n=number: library.open_build(n))
        found = [nforest.load().find(crowd, rotated=True)]
        found += [
            nforest.load(RELEASED / f"{k}.npz").predict(star, [9, 9, 55, 55])
            for k in ("ccl", "ccl_paper")
        ]
        results.append(np.concatenate([each.points.ravel() for each in found]))
    assert len(results[0]) > 5 * 136 and all(np.array_equal(results[0], other) for other in results)


def test_with_no_library_numpy_runs_and_says_so_once():
    code = """
import ctypes, warnings, numpy, nforest
warnings.simplefilter("always")
def refuse(path): raise OSError("no such file")
ctypes.CDLL = refuse
print(nforest.load().backend, nforest.load("face68").backend, len(nforest.detect(numpy.eye(99))))
"""
    done = python("-c", code)
    assert done.stdout == "numpy numpy 0\n" and done.stderr.count("C engine did not load") == 1


def test_a_library_of_another_version_is_not_used(monkeypatch):
    monkeypatch.setattr(library, "INTERFACE", 0)
    with pytest.raises(OSError, match="another version"):
        library.open_build(0)
    assert isinstance(library.loaded(), ctypes.CDLL)


def test_a_crowd_beyond_the_usual_room_is_all_found(shipped, head, monkeypatch):
    monkeypatch.setattr(native, "_USUAL_ROOM", 2)
    image, model = np.tile(head, (3, 3, 1)), nforest.load()
    found = model.find(image)
    assert len(found) == len(model.finder.find(image)) == 9 and len(model.find(image, most=5)) == 5
    assert len(model.find(image, known=found[:7])) == 2


def test_training_sees_numpys_pixel_features():
    cascade = nforest.load(RELEASED / "ccl_paper.npz").spec.cascade
    forests, image = cascade.stages[0].forests, nforest.read_image(RELEASED / "photos/star0000.png")
    starts = place(cascade.mean, 0, [[9, 9, 55, 55]] * 2)
    shapes = starts[:, None] + np.array([[0, 2j, np.nan], [1, np.nan, -3]])[..., None]
    given = [np.atleast_3d(image)] * 2, starts, shapes, forests.pixels
    greys = native.stages_for(cascade).describe(*given)
    np.testing.assert_array_equal(greys, cascade.describe(*given))
    np.testing.assert_array_equal(binary_features(forests, greys[0]), forests(greys[0]))
    assert greys[0, 1].any() and not greys[0, 2].any()


def test_fit_says_what_it_takes(model, face):
    for images, starts in itertools.product((face, [face]), (BOX, [BOX], BOX[None], None)):
        with pytest.raises(TypeError, match="For boxes, use model.predict"):
            model.fit(images, starts)
    starts = model.predict(face, BOX).points @ [1, 1j]
    assert distance(model.fit([face], starts).points, model.predict(face, BOX).points) < 1


def test_no_argument_crashes_the_interpreter(shipped, head):
    """Each call gives a result or raises."""
    finder, shape = shipped.finder, shipped.find(head).points @ [1, 1j]
    odd = [None, "a", -1, 0, np.nan, np.inf, 1e300, 2**70, [], [head], head, head[:1, :1], shape]
    odd += [shape * 0, shape * 1e4, shape[0], shape[0] * np.nan, (0, 1), range(4), range(9)]
    odd += [[Tile(np.nan, 0, 48, 48)], [Tile(0j, 1, 8000, 8000)], [Tile(0j, 1e9, 48, 50, -8)]]
    calls = [
        (shipped.fit, [head], shape, False),
        (shipped.predict, head, BOX / 3),
        (shipped.predict_batch, [head], None, 1),
        (finder.search, head, None, 0, False, (0, 1)),
        (finder.look, head, shape[0, :2], shape[0, :2], False),
        (finder.propose, head, [Tile(0j, 2, 48, 48)], range(1)),
    ]
    answers = 0
    for function, *usual in calls:
        for index, value in itertools.product(range(len(usual)), odd):
            with contextlib.suppress(Exception):
                function(*usual[:index], value, *usual[index + 1 :])
                answers += 1
    assert answers > 20 and len(shipped.find(head)) == 1
