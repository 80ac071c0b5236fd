"""Every kind of model gives one answer on both backends, in threads, copies and workers."""

import copy
import dataclasses
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from helpers import BOX, KINDS, RELEASED, SIZE, distance
from hypothesis import given
from hypothesis import strategies as st

import nforest
from ccl.runtime.pixel import PixelStage
from nforest.loading import from_spec

PLAIN = nforest.load("face68", "numpy")


@given(st.tuples(*[st.floats(-25, 25)] * 4))
def test_backends_agree_on_a_face(shipped, face, change):
    ours, theirs = (model.predict(face, BOX + change) for model in (shipped, PLAIN))
    assert distance(ours.points, theirs.points) < 0.002 * SIZE
    assert abs(ours.confidence - theirs.confidence) < 0.05


@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 4), st.floats(2, 1e5))
def test_any_image_and_box_give_finite_points(shipped, height, width, channels, reach):
    image = np.random.default_rng(0).integers(256, size=(height, width, channels), dtype=np.uint8)
    found = shipped.predict(image, [-reach, -1, reach, height])
    assert np.isfinite(found.points).all() and 0 <= found.confidence[0] <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_backends_agree_for_each_kind(kind):
    samples = nforest.read_dataset(RELEASED / "labels.json")
    images, results = [nforest.read_image(sample.image_path) for sample in samples], []
    for backend in ("c", "numpy"):
        found = nforest.load(RELEASED / f"{kind}.npz", backend).predict_batch(images, samples.boxes)
        results.append(nforest.Landmarks.join(found))
    assert distance(results[0].points, results[1].points) < 0.002 * np.ptp(samples[0].box)
    if "ccl" in kind:
        np.testing.assert_allclose(results[0].composition.sum(1), 1, atol=1e-5)
        assert abs(results[0].composition - results[1].composition).mean() < 0.01


def test_exclusion_skips_the_excluded_domains(monkeypatch):
    spec, counts = nforest.load(RELEASED / "ccl_paper.npz").spec, []
    samples, descend = nforest.read_dataset(RELEASED / "labels.json"), PixelStage.descend
    monkeypatch.setattr(PixelStage, "descend", lambda *a: counts.append(len(a[-1])) or descend(*a))
    for exclusion in (False, True):
        cascade = dataclasses.replace(spec.cascade, exclusion=exclusion)
        model = from_spec(dataclasses.replace(spec, cascade=cascade), "numpy")
        counts.clear()
        for sample in samples:
            model.predict(nforest.read_image(sample.image_path), sample.box)
        assert (np.mean(counts) < cascade.domains) == exclusion


def test_batches_and_threads(model, face):
    boxes = [[BOX], [], [BOX + 3, BOX - 3]]
    expected = [model.predict(face, given).points for given in boxes]
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda given: model.predict(face, given), boxes * 4))
    for found in (shared[-3:], model.predict_batch([face] * 3, boxes, threads=2)):
        for result, points in zip(found, expected, strict=True):
            np.testing.assert_allclose(result.points, points, atol=0.05)
    with pytest.raises(ValueError, match="image 1: box 0"):
        model.predict_batch([face] * 2, [BOX, -BOX])


@pytest.mark.parametrize(("count", "threads"), [(0, 2), (1, 2), (2, 3), (45, 2)])
def test_threads_keep_each_result_with_its_image(model, face, count, threads):
    images = [np.roll(face, 3 * index, 1) for index in range(count)]
    boxes = [BOX + np.array([3, 0, 3, 0]) * index for index in range(count)]
    results = model.predict_batch(images, boxes, threads=threads)
    for image, box, found in zip(images, boxes, results, strict=True):
        expected = model.predict(image, box)
        assert distance(found.points, expected.points) < 0.002 * SIZE
        np.testing.assert_allclose(found.error, expected.error, rtol=0.2)
        np.testing.assert_allclose(found.confidence, expected.confidence, atol=0.05)
        np.testing.assert_allclose(found.visibility, expected.visibility, atol=0.1)
        assert (found.scheme, found.composition) == (model.scheme, None)


def test_copies_and_pickles(model, face):
    for twin in (copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert (twin.backend, twin.path) == (model.backend, model.path)
        np.testing.assert_array_equal(
            twin.predict(face, BOX).points, model.predict(face, BOX).points
        )


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers(shipped, face, method):
    expected = shipped.predict(face, BOX).points
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        np.testing.assert_array_equal(
            pool.submit(shipped.predict, face, BOX).result().points, expected
        )


@pytest.mark.parametrize("change", [0, [-55, -55, 55, 55], [200, 220, 200, 220]])
def test_a_box_has_one_fit_alone_or_among_others(shipped, face, change):
    """An easy box, a loose one that runs twice, and one with no face that gets further starts."""
    alone, among = shipped.predict(face, BOX + change), shipped.predict(face, [BOX + change, BOX])
    np.testing.assert_array_equal(alone.points[0], among.points[0])
    np.testing.assert_array_equal(alone.confidence[0], among.confidence[0])
