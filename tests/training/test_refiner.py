"""A model of beetles in any pose, with a refiner: what it learns, and that backends agree."""

import dataclasses
import shutil

import numpy as np
import pytest
from beetles import beetles
from drivers import assert_same, graph_of
from helpers import QUICK, QUICK_CCL, TINY, distance

import nforest
from nforest.export.checks import import_folder
from nforest.export.module import write_module
from nforest.loading import from_spec
from nforest.runtime.cascade.cascade import Fit
from nforest.runtime.cascade.refiner import MIDDLES, Refiner, tally
from nforest.runtime.frames import as_complex

UNSEEN = beetles(12, seed=1, heading=(0, 6.28))
IMAGES = [sample.read_image() for sample in UNSEEN]
FINDER = "finder.train=auto finder.steps=120 finder.scanner_width=16 finder.verifier_width=24"
REFINER = "refiner.steps=300 refiner.batch=24 refiner.width=32"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """From beetles that all face one way."""
    folder = tmp_path_factory.mktemp("beetles") / "run"
    settings = [*QUICK, "model.judge.effort=2", *FINDER.split(), *REFINER.split()]
    return nforest.train(beetles(60), folder, *settings)


def changed(model, backend="c", **fields):
    return from_spec(dataclasses.replace(model.spec, **fields), backend)


def errors(model):
    found = nforest.Landmarks.join(model.predict_batch(IMAGES))
    return np.linalg.norm(found.points - UNSEEN.points, axis=2), found


def test_votes_that_agree_win_over_a_lone_one():
    cells = np.zeros((1, 36, 4), np.float32)
    cells[..., 0] = -50
    for cell, weight, vote in ((14, 3, 0.1), (15, 2, 0.1), (35, 1, 2.5 + 2.5j)):
        way = vote - MIDDLES[cell]
        cells[0, cell] = np.log(weight), way.real, way.imag, -1
    np.testing.assert_allclose(np.ravel(tally(cells)), [0.1, 6 / 7, 5 / 7, -1], atol=1e-5)


def test_it_fits_headings_that_it_never_saw(trained):
    refined, found = errors(trained)
    assert refined.mean() < 1 and refined.max() < 4
    assert 0.4 < found.error.mean() / refined.mean() < 2.5 and found.likelihood.mean() > 0.7


def test_it_brings_back_points_that_the_stages_left_far_off(trained):
    truth, spec = as_complex(UNSEEN.points), trained.spec
    astray = truth + 7 * np.exp(2j * np.pi * np.random.default_rng(0).random(truth.shape))
    fit = Fit(astray, np.zeros((len(truth), 9), np.float32), np.empty((len(truth), 0)))
    refiner = Refiner(spec.refiner, spec.cascade)
    assert abs(refiner([image[..., None] for image in IMAGES], fit).shapes - truth).mean() < 1.2


def test_a_whole_photo_model_gives_one_shape_even_where_it_finds_none(trained):
    empty = np.random.default_rng(0).normal(50, 4, (144, 144)).astype(np.uint8)
    assert trained.whole_photo and not len(trained.find(empty))
    for image in (empty, 0 * empty, empty[:3, :3], np.hstack(IMAGES[:2])):
        assert len(trained.predict(image)) == 1
    assert trained.predict(empty).likelihood.max() < 0.3
    whole = trained.predict(IMAGES[0], [-0.5, -0.5, 143.5, 143.5])
    np.testing.assert_array_equal(whole.points, trained.predict(IMAGES[0]).points)


def test_a_box_needs_no_heading(trained):
    found = nforest.Landmarks.join(trained.predict_batch(IMAGES, UNSEEN.boxes))
    assert np.median(np.linalg.norm(found.points - UNSEEN.points, axis=2).mean(1)) < 2


def test_a_deep_image_gives_the_same_points(trained):
    shallow, deep = (trained.predict(i) for i in (IMAGES[0], IMAGES[0].astype(np.uint16) * 257))
    assert distance(shallow.points, deep.points) < 0.3


@pytest.mark.parametrize("mirrored", [False, True])
def test_every_backend_agrees(trained, mirrored, driver, tmp_path):
    model, plain = (changed(trained, name, mirrored=mirrored) for name in ("c", "numpy"))
    write_module(model, tmp_path / "module")
    module, boxed = import_folder(tmp_path / "module"), graph_of(model, tmp_path)
    whole = graph_of(model, tmp_path, find=True)
    driver.load(model)
    for image, box in zip(IMAGES[:3], UNSEEN.boxes, strict=False):
        found, fitted = model.find(image), model.predict(image, box)
        assert_same(driver.find(image), found)
        assert_same(driver.fit(image, [box]), fitted)
        others = [(vars(other.find(image)), found) for other in (plain, module)]
        others += [(whole(image[..., None]), found), (boxed(image[..., None], box=box), fitted)]
        others.append((boxed(image[..., None], box=[-0.5, -0.5, 143.5, 143.5]), found))
        for other, wanted in others:
            assert distance(other["points"], wanted.points) < 0.1
            assert abs(other["likelihood"] - wanted.likelihood).max() < 0.03
            assert abs(other["error"] / wanted.error - 1).max() < 0.1


def test_a_damaged_refiner_is_refused(trained):
    refiner = trained.spec.refiner
    with pytest.raises(ValueError, match="does not take the channels"):
        dataclasses.replace(refiner, trunk=refiner.trunk[:2])
    with pytest.raises(ValueError, match="differ in their landmarks"):
        dataclasses.replace(refiner, offsets=refiner.offsets[:3])


def test_fine_tuning_starts_from_the_refiner(trained, tmp_path):
    gentle = "refiner.steps=4", "refiner.batch=24", "refiner.learning_rate=1e-4"
    settings = [*QUICK, *gentle, "model.steps=12", "model.learning_rate=1e-4"]
    tuned = nforest.train(beetles(20, seed=2), tmp_path, *settings, f"init={trained.path}")
    assert errors(tuned)[0].mean() < 1.3 * errors(trained)[0].mean()
    assert tuned.spec.refiner and tuned.spec.any_pose


def test_a_ccl_run_resumes_into_the_same_refiner(tmp_path):
    labels = beetles(24, side=48)
    settings = [
        *QUICK_CCL,
        *TINY,
        "model.domains=2",
        "refiner.train=true",
        "refiner.batch=4",
        "refiner.width=8",
    ]
    first = nforest.train(labels, tmp_path / "first", *settings)
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    for name in ("model.npz", "metrics.json", "checkpoints/refiner.pt", "checkpoints/refiner.ckpt"):
        (tmp_path / "second" / name).unlink()
    second = nforest.train(labels, tmp_path / "second", *settings, "resume=true")
    ours, theirs = (model.predict(labels[0].read_image()) for model in (first, second))
    assert first.spec.refiner and not first.spec.any_pose
    np.testing.assert_array_equal(ours.points, theirs.points)
    np.testing.assert_array_equal(ours.likelihood, theirs.likelihood)
