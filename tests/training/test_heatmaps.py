"""The heat-map family on drawn animals: choosing it, what it learns, and every way to run it."""

import dataclasses
import json

import cv2
import numpy as np
import pytest
import torch
from beetles import beetles
from c_cases import both
from callbacks import Interrupt
from drivers import assert_same
from helpers import RELEASED, TINY, distance
from walkers import walker, walkers

import nforest
from nforest.export.checks import import_folder
from nforest.loading import from_spec
from nforest.runtime.heatmaps.links import Link
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.heatmaps.links import links_in
from nforest.training.heatmaps.network import Network, steps_for
from nforest.training.run.inputs import Inputs
from nforest.training.samples.buffer import SampleBuffer

QUIET = [setting for setting in TINY if setting.startswith("trainer.")]
SMALL = ["model=heatmaps", "model.length=48", "model.width=32", *QUIET]


def inputs(labels, *overrides):
    settings = compose_settings([*QUIET, *overrides], "labels", None)
    return Inputs(settings, labels, Hardware(settings.trainer))


def share_found(model, labels):
    """Of the specimens: those that `find` gives to within 5 pixels."""
    gaps = (model.find(x.read_image()).points - x.points for x in labels)
    return np.mean([(np.nanmean(np.linalg.norm(gap, axis=2), 1) < 5).any() for gap in gaps])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return nforest.train(walkers(60), tmp_path_factory.mktemp("run"), *SMALL, "model.steps=350")


@pytest.fixture(scope="module")
def turning(tmp_path_factory):
    settings = *SMALL, "model.length=36", "model.steps=250", "finder.batch=24"
    return nforest.train(beetles(40), tmp_path_factory.mktemp("run"), *settings)


def test_the_labels_choose_the_family_and_say_why():
    side, above = inputs(walkers(30)), inputs(beetles(30))
    assert (side.settings.model.kind, above.settings.model.kind) == ("heatmaps", "gnf")
    assert "25 % of the points cannot be seen" in side.choices()[0]
    assert "a cascade" in above.choices()[0]
    assert side.view.side and side.view.mirror == (0, 1, 3, 2)
    assert not side.view.turns and not side.trains_finder


def test_a_supple_outline_gets_a_cascade_and_loose_points_get_maps():
    random, turns = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 24, endpoint=False)
    radii = 1 + sum(random.uniform(-0.5, 0.5, (30, 1)) * np.cos(n * turns) for n in (2, 3, 4))
    outlines = 32 + 32j + 12 * radii * np.exp(1j * turns)
    images = list(random.integers(0, 256, (30, 64, 64), np.uint8))
    for order, reason in (np.arange(24), "an outline"), (random.permutation(24), "on their own"):
        points = np.stack([outlines.real, outlines.imag], 2)[:, order]
        assert reason in inputs(nforest.Dataset.from_arrays(images, points)).choices()[0]


def test_a_side_view_is_known_whatever_its_names():
    dataset = walkers(30)
    foreign = nforest.Scheme("custom", ("nase", "schwanz", "pfote_links", "pfote_rechts"))
    assert inputs(dataclasses.replace(dataset, scheme=foreign, edges=())).view.mirror == (
        0,
        1,
        3,
        2,
    )
    points = np.array([np.r_[x.points[:2], [np.nanmax(x.points[2:], 0)]] for x in dataset])
    near = inputs(nforest.Dataset.from_arrays([x.read_image() for x in dataset], points))
    assert "face both ways" in near.choices()[0]
    assert not near.view.turns and near.view.mirror == (0, 1, 2)


def test_names_that_mean_the_near_side_do_not_swap_in_a_mirror():
    dataset = walkers(30)
    samples = []
    for row, sample in enumerate(dataset):
        near = np.nanmax(sample.points[2:], 0)
        points = np.r_[sample.points[:2], [near, near if row < 3 else [np.nan] * 2]]
        samples.append(dataclasses.replace(sample, points=points, visible=None))
    dataset = dataclasses.replace(dataset, samples=samples)
    assert inputs(dataset, "model=heatmaps").view.mirror == (0, 1, 2, 3)


@pytest.mark.parametrize(
    "setting", ["model=gnf", "model.trees=64", "refiner.train=true", "augment.loose=0"]
)
def test_a_setting_of_the_cascade_alone_selects_it(setting):
    made = inputs(walkers(30), setting)
    assert made.settings.model.kind == "gnf"
    assert setting == "model=gnf" or setting.partition("=")[0] in made.choices()[0]


def test_a_setting_is_heeded_or_refused():
    settings = inputs(walkers(30), "model.steps=7", "augment.noise=8", "seed=3").settings
    assert settings.model.kind == "heatmaps"
    assert (settings.model.steps, settings.augment.noise, settings.seed) == (7, 8, 3)
    assert inputs(beetles(30), "model.width=32").settings.model.width == 32
    with pytest.raises(ValueError, match="refiner.after is for cascades alone"):
        inputs(walkers(30), "model=heatmaps", "refiner.after=3")


def test_two_views_of_a_point_are_linked_and_neighbours_are_not():
    random = np.random.default_rng(0)
    shapes = random.normal(0, 1, (40, 9)) + 1j * random.normal(0, 1, (40, 9)) + 20 * np.arange(9)
    paw, nose = random.normal(0, 20, (2, 40))
    shapes[:, 0] += paw
    shapes[:, 1] += paw + 80j  # its mirror image
    shapes[:, 2:4] += nose[:, None] - [0, 12]  # and an eye beside it
    shapes[::3, 1] = shapes[:, 8] = np.nan
    shapes += random.normal(0, 50, (40, 1))
    links = links_in(shapes)
    assert [(x.landmark, x.partner, x.vertical) for x in links] == [(0, 1, False), (1, 0, False)]
    assert abs(links[0].gap + 20) < 1 and links[0].deviation < 2.5
    assert [x.vertical for x in links_in(shapes * 1j)] == [True, True]
    assert not links_in(shapes[:10])


@pytest.mark.parametrize("backend", ["c", "numpy"])
def test_a_link_decides_between_two_likely_places(trained, backend):
    frame, maps = np.full((64, 176), 50, np.uint8), trained.spec.cascade
    for shape in [walker(frame, 88 + 30j, 1, swing) for swing in (-0.75, 0.75)]:
        gap = (shape[3, 0] - shape[0, 0]) / maps.steps_in(64, 176)[0]
        cascade = dataclasses.replace(maps, links=(Link(3, 0, False, gap, 1.5),))
        model = from_spec(dataclasses.replace(trained.spec, cascade=cascade), backend)
        assert distance(model.predict(frame).points[0, 3], shape[3]) < 5


def test_it_finds_the_animal_and_knows_which_paw_shows(trained):
    summary = nforest.evaluate(trained, walkers(30, seed=1)).summary()
    assert summary["pixels"] < 2 and summary["kept"] > 85 and summary["empty_present"] < 10
    assert trained.scheme.connections == {"skeleton": [[0, 1]]}


def test_an_empty_photo_gives_one_unlikely_shape(trained):
    found = trained.predict(np.full((64, 176), 50, np.uint8))
    assert np.isfinite(found.points).all() and len(found) == 1
    assert found.likelihood.max() < 0.3 and found.confidence[0] < 0.2


def test_colour_and_depth_change_little(trained):
    sample = walkers(1, seed=2)[0]
    grey, shows = sample.read_image(), sample.labelled
    colour = np.dstack([grey // 2, grey, grey])
    np.testing.assert_array_equal(*(trained.predict(x).points for x in (colour, colour[..., ::-1])))
    deep = trained.predict(grey.astype(np.uint16) * 257)
    assert distance(deep.points[0, shows], sample.points[shows]) < 2.5


@pytest.mark.parametrize("backend", ["c", "numpy"])
@pytest.mark.parametrize("margins, gain", [((0, 0), 1.5), ((32, 88), 1), ((0, 90), 2), ((7, 0), 2)])
def test_a_frame_may_be_padded_and_resized(trained, backend, margins, gain):
    sample, model = walkers(1, seed=2)[0], nforest.load(trained.path, backend)
    frame = np.pad(sample.read_image(), [(0, margin) for margin in margins], constant_values=50)
    found = model.predict(cv2.resize(frame, None, fx=gain, fy=gain)).points[0, sample.labelled]
    assert distance((found + 0.5) / gain - 0.5, sample.points[sample.labelled]) < 3


def test_a_model_that_would_scan_for_ever_is_refused(trained):
    with pytest.raises(ValueError, match="a speck"):
        dataclasses.replace(trained.spec.cascade, size=0.01)


def test_it_fits_any_heading_and_several_animals(turning):
    assert turning.spec.any_pose
    assert share_found(turning, beetles(12, seed=1, heading=(-3.1, 3.1), each=2, side=200)) > 0.8


def test_several_side_views_get_an_upright_finder(tmp_path):
    model = nforest.train(
        walkers(30, each=2), tmp_path, *SMALL, "model.steps=250", "finder.batch=24"
    )
    assert not model.finder.frozen.any_heading
    assert share_found(model, walkers(10, seed=1, each=2)) > 0.8


def film():
    random = np.random.default_rng(3)
    for time in range(12):
        frame = random.normal(50, 4, (64, 176)).astype(np.uint8)
        yield frame, walker(frame, 40 + 8 * time + 30j, 1, 0.8 * np.sin(time))


def test_a_tracker_follows_it(trained):
    tracker = nforest.Tracker(trained)
    for frame, points in film():
        found = tracker.update(frame)
        assert found.ids.tolist() == [0]
        assert distance(found.points[0, [0, 1, 3]], points[[0, 1, 3]]) < 3


def test_the_last_frame_decides_between_two_likely_places(trained):
    frame = np.full((64, 176), 50, np.uint8)
    paws = [walker(frame, 88 + 30j, 1, swing)[3] for swing in (-0.75, 0.75)]
    start = trained.predict(frame).points @ [1, 1j]
    for paw in paws:
        previous = np.where(np.arange(4) == 3, paw @ [1, 1j], start)
        assert distance(trained.fit([frame], start, previous=previous).points[0, 3], paw) < 7


def test_numpy_gives_what_c_gives(trained, turning):
    for model, labels in (trained, walkers(5, seed=4)), (turning, beetles(3, 4, (-3, 3))):
        plain = nforest.load(model.path, "numpy")
        assert model.backend == "c"
        for sample in labels:
            ours, theirs = (one.predict(sample.read_image()) for one in (model, plain))
            shows = sample.labelled
            np.testing.assert_allclose(ours.points[0, shows], theirs.points[0, shows], atol=0.05)
            np.testing.assert_allclose(ours.likelihood, theirs.likelihood, atol=0.02)


@both
def test_the_c_export_fits_and_tracks(driver, trained, turning):
    driver.load(trained)
    driver.tracker(find=False)
    tracker = nforest.Tracker(trained)
    for frame, _ in film():
        assert_same(driver.track(frame), tracker.update(frame), 0.008)
    driver.load(turning)
    image = beetles(1, 5, (2, 3), each=2, side=200)[0].read_image()
    assert_same(driver.find(image), turning.find(image), 0.008)


def test_the_commands_take_it(trained, folder, cli):
    run, image = trained.path.parent, walkers(1)[0].read_image()
    assert cli("export", f"run={run}", "format=module", "output=walker")[0] == 0
    found = import_folder(folder / "walker").predict(image)
    assert distance(found.points, trained.predict(image).points) < 0.1
    assert "use format=module" in cli("export", f"run={run}", "format=onnx", "output=a.onnx")[2]
    assert json.loads(cli("info", run, "--json")[1])["kind"] == "heatmaps"
    assert cli("compare", run)[0] == 0
    again = (
        "--config-name",
        "config",
        f"data.train={RELEASED / 'labels.json'}",
        "output=again",
        "model.steps=2",
    )
    assert cli("train", "--config-path", run, *again)[0] == 0


def test_fine_tuning_keeps_the_family_and_what_it_knew(trained, tmp_path):
    settings = f"init={trained.path}", "model.steps=2", "model.learning_rate=1e-6", *QUIET
    tuned, test = nforest.train(walkers(20, seed=5), tmp_path, *settings), walkers(10, seed=1)
    assert tuned.kind == "heatmaps" and nforest.evaluate(tuned, test).summary()["pixels"] < 2.5


def test_a_chosen_family_resumes_to_the_same_model(tmp_path):
    labels, settings = walkers(20), ["model.steps=12", "model.batch=2", *QUIET]
    whole = nforest.train(labels, tmp_path / "whole", *settings)
    with pytest.raises(KeyboardInterrupt):
        nforest.train(labels, tmp_path / "cut", *settings, callbacks=Interrupt(6))
    resumed, image = (
        nforest.train(labels, tmp_path / "cut", *settings, "resume=true"),
        labels[0].read_image(),
    )
    assert resumed.kind == "heatmaps"
    np.testing.assert_array_equal(resumed.predict(image).points, whole.predict(image).points)


def test_a_frozen_network_gives_what_torch_gave_and_thaws():
    torch.manual_seed(0)
    network, greys = (
        Network(steps_for(16), 3, 96),
        torch.randint(256, (16, 32, 48), dtype=torch.uint8),
    )
    torch.nn.init.normal_(network.head.weight)
    for _ in range(40):  # for batch normalisation's averages
        network(greys)
    frozen = network.freeze(greys)
    wanted = network(greys)[0][0].detach().permute(1, 2, 0).numpy()
    thawed = Network.thawed(frozen, greys).eval()(greys)[0][0].detach().permute(1, 2, 0).numpy()
    for maps in frozen.maps(greys[0].numpy())[0], thawed:
        assert (maps - wanted).std() < 0.08 * wanted.std((0, 1)).mean()


def test_samples_that_are_drawn_ahead_are_the_same():
    def draw(key, count):
        yield {"x": torch.from_numpy(np.random.default_rng(key).random(count))}

    seen = []
    for ahead in (False, True):
        buffer = SampleBuffer(draw, {"x": torch.zeros(1).double()}, (0,), 30, 4, 1, 1e6)
        buffer.draws_ahead = ahead
        seen.append([b["x"].tolist() for epoch in range(3) for b in buffer.epoch(epoch, 0)])
    assert seen[0] == seen[1] and len(seen[0]) == 30
