"""The C runtime under bad input, damaged data, scarce memory and threads."""

import contextlib
import itertools

import cv2
import numpy as np
import pytest
from c_cases import STARS, both, released, with_finder
from drivers import Refusal, assert_same
from helpers import BOX, RELEASED

from nforest.native import packing


def test_only_creation_allocates_and_it_survives_any_failure(driver, faces, face):
    driver.load(faces)
    driver.tracker(find=True)
    for use in (driver.find, driver.track, lambda image: driver.fit(image, [BOX])):
        assert use(face).count == 1 and driver.allocations == 0
    small = packing.model_bin(with_finder(faces).spec)
    for create in (lambda: driver.load(small), driver.tracker):
        driver.load(small)
        create()
        for survivors in range(0, driver.allocations, 3):
            driver.send("starve", survivors)
            with pytest.raises(Refusal, match="not enough memory"):
                create()


def test_threads_share_a_model(driver, faces, face):
    driver.load(faces)
    alone = driver.find(face[::2, ::2]).points
    np.testing.assert_array_equal(driver.send("threads").points, alone.repeat(4, 0))


@both
def test_bad_input_is_refused_and_does_no_harm(driver, faces, face):
    driver.load(faces, capacity=2)
    shape = faces.predict(face, BOX).points
    cases = [
        ("a box is", lambda: driver.fit(face, [[np.nan, 0, 9, 9]])),
        ("inverted", lambda: driver.fit(face, [BOX, BOX[[2, 1, 0, 3]]])),
        ("a pixel", lambda: driver.fit(face, [[0.2, 0.2, 0.8, 0.8]])),
        ("huge", lambda: driver.fit(face, [BOX * 10_000 - 2e6])),
        ("outside", lambda: driver.fit(face, [BOX + 600])),
        ("capacity", lambda: driver.fit(face, [BOX] * 3)),
        ("starting shape is", lambda: driver.refit(face, shape * np.nan)),
        ("a pixel", lambda: driver.refit(face, shape * 0)),
        ("outside", lambda: driver.refit(face, shape - 600)),
        ("out of range", lambda: driver.find(face, min_score=1.5)),
        ("capacity", lambda: driver.find(face, most=3)),
        ("out of range", lambda: driver.tracker(min_confidence=2)),
        ("channels", lambda: driver.find(np.zeros((9, 9, 5), np.uint8))),
        ("stride", lambda: (driver.send("image", "image.bin", 9, 9, 3, 9), driver.find())),
        ("pixels|width", lambda: (driver.send("image", "image.bin", 0, 9, 1, 9), driver.find())),
    ]
    for words, attempt in cases:
        with pytest.raises(Refusal, match=words):
            attempt()
    assert_same(driver.fit(face, [BOX]), faces.predict(face, BOX))


def test_null_pointers_are_refused(driver):
    driver.load(released("gnf"))
    driver.show(STARS[0][0])
    with pytest.raises(Refusal, match="NULL"):
        driver.send("nulls")


@both
def test_damaged_data_is_refused(driver):
    data = packing.model_bin(released("ccl").spec)
    cases = {
        (RELEASED / "ccl.npz").read_bytes(): "not the model.bin",
        data[:10]: "not the model.bin",
        data[:8] + b"\x63" + data[9:]: "another release",
        data[:-1]: "damaged",
        data + b"\0": "damaged",
        data[:5000] + bytes([data[5000] ^ 1]) + data[5001:]: "damaged",
    }
    for damaged, words in cases.items():
        with pytest.raises(Refusal, match=words):
            driver.load(damaged)


@pytest.mark.parametrize("writer", ["_ints", "_reals"])
def test_no_wrong_number_under_a_right_checksum_crashes(writer, driver, faces, face, monkeypatch):
    spec, write, refused = with_finder(faces).spec, getattr(packing, writer), []
    wrongs = {"_ints": (0, 1, 3, -1, 2**31 - 1), "_reals": (0, 1e-9, 99, 9e11, np.nan)}[writer]
    driver.show(cv2.resize(face[100:380, 120:400], (56, 56)))
    for target, wrong in ((n, w) for n in range(1000) for w in wrongs):
        places = itertools.count()

        def spoil(*values, places=places, target=target, wrong=wrong):
            return write(*(wrong if next(places) == target else value for value in values))

        monkeypatch.setattr(packing, writer, spoil)
        data = packing.model_bin(spec)
        if next(places) <= target:
            break
        refused.append(True)
        with contextlib.suppress(Refusal):
            driver.load(data, 2)
            assert np.isfinite(driver.fit(None, [[9, 9, 47, 47]]).points).all()
            assert np.isfinite(driver.find().points).all()
            refused[-1] = False
    assert any(refused) and not all(refused)
