"""Training a finder: with a model, at any heading, alone, and after an interruption."""

import dataclasses
import json

import cv2
import lightning
import numpy as np
import pytest
from helpers import QUICK, RELEASED, TINY, distance

import nforest
from nforest.data.dataset import Dataset
from nforest.data.synthetic import texture
from nforest.runtime.frames import as_points
from nforest.training.finder import mistakes
from nforest.training.finder.labels import from_shapes

ARROW = np.array([-1j, 0.6 - 0.1j, 0.22 - 0.1j, 0.22 + 1j, -0.22 + 1j, -0.22 - 0.1j, -0.6 - 0.1j])
ALONE = [*QUICK, "finder.train=only", "finder.verifier_width=32"]


def arrows(count, seed):
    """Photos of one to three arrows that point any way, and their corners."""
    random, images, shapes = np.random.default_rng(seed), [], []
    for _ in range(count):
        places = random.permutation([40 + 40j, 120 + 40j, 40 + 120j, 120 + 120j])
        places = places[: random.integers(1, 4), None] + random.normal(0, 3)
        poses = np.exp(random.normal(3.2, 0.1, places.shape) + 7j * random.random(places.shape))
        shapes.append(as_points(places + poses * ARROW))
        corners = list(np.rint(16 * shapes[-1]).astype(np.int32))
        images.append(cv2.fillPoly(texture(160, random), corners, (230,), cv2.LINE_AA, 4))
    return images, shapes


@pytest.fixture(scope="module")
def boxes(stars):
    """The training stars as a COCO file with no points."""
    labels = json.loads((stars / "train.json").read_text())
    names = ("id", "image_id", "category_id", "bbox")
    labels["annotations"] = [{n: one[n] for n in names} for one in labels["annotations"][:30]]
    labels |= {"images": labels["images"][:30], "categories": [{"id": 1, "name": "star"}]}
    (stars / "boxes.json").write_text(json.dumps(labels))
    return stars / "boxes.json"


def test_a_run_trains_a_finder_for_boxed_specimens(stars, finder_run):
    model, test = nforest.load(finder_run), nforest.read_dataset(stars / "test.json")
    photo = np.hstack([sample.read_image() for sample in test.take(range(5))])
    found = model.predict(photo)
    wanted = test.points[:5] + np.arange(5)[:, None, None] * [128, 0]
    assert len(found) == 5 and distance(found.points[np.argsort(found.boxes[:, 0])], wanted) < 3
    assert len(model.find(texture(128, np.random.default_rng(0)))) == 0
    assert json.loads((finder_run / "metrics.json").read_text())["finder"]["recall"] > 90
    assert not model.finder.frozen.any_heading


def test_specimens_at_any_heading(tmp_path):
    settings = (
        *QUICK,
        "finder.train=auto",
        "finder.steps=200",
        "finder.verifier_width=32",
        "model.reuse=4",
    )
    model = nforest.train(Dataset.from_arrays(*arrows(60, 0)), tmp_path, *settings)
    errors, extra = [], 0
    for image, shapes in zip(*arrows(12, 1), strict=True):
        found = model.find(image).points
        errors += [min((distance(one, shape) for one in found), default=99) for shape in shapes]
        extra += max(len(found) - len(shapes), 0)
    assert np.mean(np.array(errors) < 6) > 0.85 and extra <= 1


def test_a_frame_is_the_box_round_the_shape_as_it_usually_lies():
    shapes = [as_points(80 + 80j + 20 * np.exp(1j * (1.5 + n / 99)) * ARROW) for n in range(-2, 3)]
    mean = ARROW - ARROW.mean()
    labels, framing = from_shapes(Dataset.from_arrays([np.zeros((160, 160))] * 5, shapes), mean)
    box = np.concatenate([shapes[2].min(0), shapes[2].max(0)])
    np.testing.assert_allclose(labels.specimens.boxes[2], box, atol=1e-3)
    np.testing.assert_allclose(as_points(framing.starts(mean, labels.specimens)), shapes, atol=1e-6)
    assert abs(labels.specimens.roll[2]) < 1e-6 and not labels.symmetric


class Interrupt(lightning.Callback):
    def on_train_batch_start(self, trainer, module, *_):
        if module.name == "finder-verifier-hard" and trainer.current_epoch == 2:
            raise KeyboardInterrupt


def test_a_finder_alone_resumes_to_the_same_weights(stars, boxes, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = nforest.train(boxes, tmp_path / "whole", *ALONE)
    with pytest.raises(KeyboardInterrupt):
        nforest.train(boxes, tmp_path / "broken", *ALONE, callbacks=Interrupt())
    nforest.train(boxes, tmp_path / "broken", *ALONE, "resume=true")
    sample = nforest.read_dataset(stars / "test.json")[0]
    found = nforest.load_finder(tmp_path / "broken").find(sample.read_image())
    np.testing.assert_array_equal(found.logits, whole.find(sample.read_image()).logits)
    np.testing.assert_allclose(found.boxes, [sample.box], atol=14)
    assert cli("compare", tmp_path)[0] == 0
    assert cli("export", "run=whole", "output=out.npz")[0] == 0
    exported = nforest.load_finder("out.npz").find(sample.read_image())
    np.testing.assert_array_equal(exported.logits, found.logits)


def test_a_finder_goes_on_from_init_with_its_widths_and_terms(boxes, tmp_path, face):
    """At a rate of nearly nothing, it still finds what the first one did."""
    slow = "finder.steps=2", "finder.learning_rate=1e-9", "finder.smallest=28", "init=shipped"
    first, tuned = nforest.load_finder(), nforest.train(boxes, tmp_path, *ALONE, *slow)
    frames = first.find(face)
    before, after = (each.look(face, frames.centres, frames.axes) for each in (first, tuned))
    np.testing.assert_allclose(after[:, 1:6], before[:, 1:6], atol=0.05)
    assert after[0, 0] > 2 and "FairFace" in tuned.info["terms"]
    assert tuned.info["settings"]["verifier_width"] == 64


def test_a_long_training_finds_new_mistakes_for_each_round(boxes, tmp_path, monkeypatch):
    def collect(*arguments):
        pools.append(real(*arguments))
        return pools[-1]

    real, pools = mistakes.collect, []
    monkeypatch.setattr(mistakes, "collect", collect)
    settings = "finder.steps=10", "finder.round_steps=3", "init=shipped", "finder.scanner_effort=0"
    trained = nforest.train(boxes, tmp_path, *ALONE, *settings)
    rounds = sorted(file.stem for file in (tmp_path / "checkpoints").glob("*.pt"))
    assert rounds == [f"finder-verifier{end}" for end in ("", "-hard", "-hard-2", "-hard-3")]
    assert len({pool.frames.centres.tobytes() for pool in pools}) == 4  # one is for validation
    assert all(1 < len(set(pool.owners)) <= 12 for pool in pools[2:])
    scanners = (finder.frozen.scanner for finder in (trained, nforest.load_finder()))
    assert len({scanner.layers[0].weights.tobytes() for scanner in scanners}) == 1


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("finder.train=sometimes", "auto, true, false or only"),
        ("finder.scanner_width=20", "multiples of 8"),
        ("finder.scanner_effort=0", "needs init="),
        ("data.folds=3", "data.folds is for landmarks"),
        ("finder.train=auto", "finder.train=only"),
    ],
)
def test_bad_settings_are_named(boxes, tmp_path, setting, cause):
    with pytest.raises(ValueError, match=cause):
        nforest.train(boxes, tmp_path / "run", *ALONE, setting)
    assert not (tmp_path / "run" / "run.json").exists()


@pytest.mark.parametrize("kind", ["true", "only"])
def test_terms_follow_labels_and_init_into_a_finder_and_its_exports(folder, cli, kind):
    data = nforest.read_dataset(RELEASED / "labels.json")
    samples = [dataclasses.replace(sample, terms="For research only") for sample in data]
    settings = [*TINY, "model.steps=2", f"finder.train={kind}", "terms=Ours"]
    wanted = "Ours\nFor research only"
    if kind == "true":
        spec = nforest.load(RELEASED / "gnf.npz").spec
        nforest.Model(dataclasses.replace(spec, info={"terms": "Theirs"})).save("init.npz")
        settings, wanted = [*settings, "init=init.npz"], f"{wanted}\nTheirs"
    trained = nforest.train(dataclasses.replace(data, samples=samples), "run", *settings)
    nforest.load_finder("run").save("finder.npz")
    assert trained.info["terms"] == nforest.load_finder("finder.npz").info["terms"] == wanted
    assert cli("export", "model=finder.npz", "format=module", "output=out")[0] == 0
    assert (folder / "out/TERMS.txt").read_text() == f"{wanted}\n"
