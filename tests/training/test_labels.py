"""What training takes from its labels: landmarks by name, splits as given, and no predictions."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, RELEASED
from lab_samples import write_video

import nforest
from nforest.data import naming, schemes
from nforest.data.images import write_image
from nforest.data.origins import Origin
from nforest.runtime.scheme import Scheme
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.labels.reading import read_boxes
from nforest.training.run.inputs import Inputs

STARS = nforest.read_dataset(RELEASED / "labels.json")
NAMES = tuple("abcdefghijklmnop"[: len(STARS.scheme)])
BACKWARDS = list(range(len(NAMES)))[::-1]


@pytest.fixture(autouse=True)
def files(folder):
    """The same stars in two halves, the second with its columns reversed, and a model of them."""
    named = dataclasses.replace(STARS, scheme=Scheme("custom", NAMES))
    nforest.write_dataset(named.take(range(12)), "first.csv")
    nforest.write_dataset(naming.reordered(named.take(range(12, 24)), BACKWARDS), "second.csv")
    spec = nforest.load(RELEASED / "gnf.npz", "numpy").spec
    nforest.Model(dataclasses.replace(spec, scheme=named.scheme)).save("named.npz")


def inputs(labels, *overrides):
    settings = compose_settings([*QUICK, *overrides], "labels", None)
    return Inputs(settings, labels, Hardware(settings.trainer))


def assert_same(dataset, rows, points=slice(None)):
    np.testing.assert_allclose(dataset.points, STARS.points[rows][:, points], atol=1e-3)


def test_a_list_of_files():
    assert_same(inputs(["first.csv", "second.csv"]).dataset, slice(None))


@pytest.mark.parametrize("points, kept", [("null", slice(None)), ("[0,2,b]", [0, 2, 1])])
def test_the_test_file(points, kept):
    found = inputs("first.csv", "data.test=second.csv", f"data.points={points}")
    assert_same(found.test, slice(12, 24), kept)


@pytest.mark.parametrize("setting", ["init", "model.teacher"])
def test_the_labels_take_another_models_order(setting):
    found = inputs("second.csv", "data.test=first.csv", f"{setting}=named.npz")
    assert found.dataset.scheme.names == NAMES
    assert_same(found.dataset, slice(12, 24))
    assert_same(found.test, slice(12))


def test_evaluation_does_not_depend_on_the_order_of_columns(cli):
    def pixels(labels):
        arguments = ["--model", "named.npz", "--backend", "numpy", "--json"]
        return json.loads(cli("evaluate", labels, *arguments)[1])["pixels"]

    nforest.write_dataset(STARS.take(range(12, 24)), "numbered.csv")
    assert pixels("second.csv") == pytest.approx(pixels("numbered.csv"))


def test_names_that_match_in_part_stop_everything(cli):
    Path("odd.csv").write_text(Path("second.csv").read_text().replace(",a_", ",z_"))
    for settings in (
        ["odd.csv", "init=named.npz"],
        ["first.csv", "data.test=odd.csv"],
    ):
        with pytest.raises(ValueError, match="only in .*: z; only in .*: a"):
            inputs(*settings)
    for command in (["evaluate"], ["predict", "--labels"]):
        status, _, err = cli(*command, "odd.csv", "--model", "named.npz", "--backend", "numpy")
        assert status == 1 and "only in the labels: z; only in the model: a" in err


def test_numbers_select_from_zero_though_columns_count_from_one():
    nforest.write_dataset(STARS, "numbered.csv")
    chosen = inputs("numbered.csv", "data.points=[1,3]").dataset
    assert_same(chosen, slice(None), [1, 3])
    assert chosen.scheme.names == ("2", "4") and "it chose 2, 4" in chosen.notes[-1]
    assert schemes.selected(chosen.scheme, ["3"]) == [1]
    nforest.write_dataset(nforest.read_dataset("numbered.csv"), "numbered.json")
    for scheme in (chosen.scheme, STARS.scheme.subset([1, 3])):
        for labels in ("numbered.csv", "numbered.json", RELEASED / "labels.json"):
            assert_same(naming.matched(nforest.read_dataset(labels), scheme), slice(None), [1, 3])


def test_a_model_file_keeps_how_its_landmarks_count():
    spec = nforest.load("named.npz", "numpy").spec
    scheme = Scheme("custom", tuple(str(n + 1) for n in range(len(NAMES))), from_one=True)
    nforest.Model(dataclasses.replace(spec, scheme=scheme)).save("own.npz")
    assert nforest.load("own.npz", "numpy").scheme == scheme and not spec.scheme.from_one


def test_reading_options_are_settings():
    Path("first.csv").write_text(Path("first.csv").read_text().replace("star0003", "gone"))
    with pytest.raises(ValueError, match="gone.png is missing.*data.skip_missing"):
        inputs("first.csv")
    assert len(inputs("first.csv", "data.skip_missing=true").dataset) == 11


def test_names_with_nothing_in_common_need_the_option(cli):
    others = Scheme("custom", tuple(f"p{name}" for name in NAMES))
    nforest.write_dataset(dataclasses.replace(STARS.take(range(12, 24)), scheme=others), "odd.csv")
    for labels, *settings in (
        [["first.csv", "odd.csv"]],
        [[nforest.read_dataset("first.csv"), nforest.read_dataset("odd.csv")]],
        ["first.csv", "data.test=odd.csv"],
        ["odd.csv", "init=named.npz"],
        ["odd.csv", "model.teacher=named.npz"],
    ):
        with pytest.raises(ValueError, match="no name in common.*data.by_position=true"):
            inputs(labels, *settings)
        found = inputs(labels, *settings, "data.by_position=true")
        np.testing.assert_allclose((found.test or found.dataset).points[-1], STARS[23].points, 1e-4)
    for command in (["evaluate"], ["predict", "--labels"]):
        arguments = [*command, "odd.csv", "--model", "named.npz", "--backend", "numpy"]
        status, _, err = cli(*arguments)
        assert status == 1 and "no name in common" in err
    assert cli(*arguments, "--by-position")[0] == 0
    assert "no name in common" in cli("evaluate", "first.csv", "odd.csv", "--find")[2]
    model = nforest.load("named.npz", "numpy")
    paired = nforest.evaluate(model, nforest.read_dataset("odd.csv"), by_position=True)
    np.testing.assert_allclose(paired.distances, nforest.evaluate(model, "second.csv").distances)


def write_yolo(**splits):
    """Each split has the stars at some rows, under their numbers."""
    for split, rows in splits.items():
        Path("set/labels", split).mkdir(parents=True)
        for row in rows:
            write_image(f"set/images/{split}/{row:02}.png", pixels := STARS[row].read_image())
            low, high = STARS[row].box.reshape(2, 2) / (size := pixels.shape[1::-1])
            values = [0, *(low + high) / 2, *(high - low), *(STARS[row].points / size).ravel()]
            Path(f"set/labels/{split}/{row:02}.txt").write_text(" ".join(map(str, values)))
    folders = "".join(f"{split}: images/{split}\n" for split in splits)
    Path("set/data.yaml").write_text(f"kpt_shape: [{len(NAMES)}, 2]\n{folders}")


def numbers(marks):
    return sorted(int(marked.image_path.stem) for marked in marks)


def sides(found, rows=None):
    """The photos that are learnt from, and those that validate."""
    rows = np.arange(len(found.dataset)) if rows is None else rows
    held = found._held_out(rows)
    return numbers(found.dataset.take(rows[~held])), numbers(found.dataset.take(rows[held]))


@pytest.mark.parametrize("labels", ["set/data.yaml", "set", "set/images", "in memory"])
def test_yolo_splits_are_kept(labels):
    write_yolo(train=range(14), val=range(14, 20), test=range(20, 24))
    whole = nforest.read_dataset("set")
    found = inputs(whole if labels == "in memory" else labels, "data.folds=2")
    assert len(whole) == 24 and numbers(found.test) == [20, 21, 22, 23]
    assert sides(found) == ([*range(14)], [*range(14, 20)])
    for fold in range(2):
        learnt, held = sides(found, np.flatnonzero(found.folds != fold))
        assert max(learnt) < 14 <= min(held) and max(held) < 20
    boxes = read_boxes("set", found.settings.data)
    assert numbers(boxes.regions) == [*range(20)] and len(boxes.splits["val"]) == 6


@pytest.mark.parametrize("last, scored", [({"test": range(20, 24)}, 4), ({}, 6)])
def test_only_the_last_split_is_scored(cli, last, scored):
    write_yolo(train=range(14), val=range(14, 20), **last)
    assert len(nforest.evaluate(nforest.load("named.npz", "numpy"), "set").dataset) == scored
    out = cli("evaluate", "set/data.yaml", "--model", "named.npz", "--backend", "numpy", "--json")
    assert json.loads(out[1])["samples"] == scored and "split alone" in out[2]
    assert len(inputs("set/images/train", "data.test=set/data.yaml").test) == scored


def test_splits_that_share_photos(cli):
    write_yolo(train=range(14), val=range(13, 20), test=range(20, 24))
    with pytest.raises(ValueError, match=r"val split shares 1 photos(?s:.*)val/13.png is .*13.png"):
        inputs("set")
    assert len(inputs("set", "data.validation=0.2").dataset) == 21
    Path("set/data.yaml").write_text(Path("set/data.yaml").read_text().replace("/val", "/train"))
    learnt, held = sides(inputs("set"))
    assert held and sorted(learnt + held) == [*range(14)]
    Path("set/data.yaml").write_text(Path("set/data.yaml").read_text().replace("/test", "/train"))
    with pytest.raises(ValueError, match="test split shares 14 photos"):
        inputs("set")
    assert "error: the test split shares 14" in cli("check", "set")[1]


@pytest.mark.parametrize("names, tested", [(["Train", "test"], 6), (["test"], 0), (["a", "b"], 0)])
def test_a_tables_column_of_splits(names, tested):
    header, *rows = Path("first.csv").read_text().splitlines()
    rows = [f"{row},{names[n % len(names)]}" for n, row in enumerate(rows)]
    Path("split.csv").write_text("\n".join([f"{header},split", *rows]))
    found = inputs("split.csv")
    assert (len(found.dataset), len(found.test or ())) == (12 - tested, tested)


def moved(rows, paths):
    pairs = zip(STARS.take(rows), paths, strict=True)
    samples = [dataclasses.replace(sample, image_path=Path(path)) for sample, path in pairs]
    return dataclasses.replace(STARS, samples=samples)


def test_a_test_file_that_shares_photos_is_refused():
    Path("link").symlink_to(STARS[0].image_path.parent)
    shutil.copy(STARS[1].image_path, "copy.png")
    write_image("other.bmp", STARS[2].read_image())
    names = [f"link/{STARS[0].image_path.name}", "copy.png", "other.bmp", STARS[20].image_path]
    nforest.write_dataset(moved([0, 1, 2, 20], names), "test.json")
    with pytest.raises(ValueError, match="data.test shares 3 photos") as refusal:
        inputs("first.csv", "data.test=test.json")
    assert all(STARS[row].image_path.name in str(refusal.value) for row in range(3))


def test_a_videos_frames_are_known_when_saved_as_photos():
    write_video(Path("clip.mp4"), [sample.read_image() for sample in STARS.take(range(14))])
    nforest.write_dataset(moved(range(12), [f"clip.mp4#{n}" for n in range(12)]), "frames.json")
    names = [f"labeled-data/clip/img{number:04}.png" for number in (3, 12, 4)]
    for name, number in zip(names, (3, 12, 13), strict=True):  # the last only has a frame's name
        write_image(name, nforest.read_image(f"clip.mp4#{number}") | 1)
    nforest.write_dataset(moved([3, 12, 13], names), "test.json")
    with pytest.raises(ValueError, match=r"shares 1 photos(?s:.*)img0003.png is clip.mp4#3"):
        inputs("frames.json", "data.test=test.json")


def test_copies_of_a_photo_stay_in_one_fold():
    names = [shutil.copy(STARS[row].image_path, f"copy{row}.png") for row in range(12)]
    folds = inputs([STARS.take(range(12)), moved(range(12), names)], "data.folds=3").folds
    assert folds[:12].tolist() == folds[12:].tolist()


def test_unconfirmed_predictions_are_not_learnt_from_or_scored_by(cli):
    origin = Origin("a model", "Research use only.", unconfirmed=True)
    samples = [origin.on(sample) for sample in STARS.take(range(12, 24))]
    nforest.write_dataset(dataclasses.replace(STARS, samples=samples), "guessed.tps")
    guessed, model = nforest.read_dataset("guessed.tps"), nforest.load("named.npz", "numpy")
    for attempt in (
        lambda: inputs(["first.csv", "guessed.tps"]),
        lambda: inputs(guessed),
        lambda: inputs("first.csv", "data.test=guessed.tps"),
        lambda: read_boxes("guessed.tps", inputs("first.csv").settings.data),
        lambda: nforest.evaluate(model, guessed),
    ):
        with pytest.raises(ValueError, match="12 of these labels.*--accept-predictions"):
            attempt()
    found = inputs(["first.csv", "guessed.tps"], "data.accept_predictions=true", "terms=Ours.")
    assert len(found.dataset) == 24 and found.terms() == "Ours.\nResearch use only."
    assert read_boxes("guessed.tps", found.settings.data).terms == "Research use only."
    arguments = ["evaluate", "guessed.tps", "--model", "named.npz", "--backend", "numpy", "--json"]
    assert cli(*arguments)[0] == 1
    assert json.loads(cli(*arguments, "--accept-predictions")[1])["model_labelled"] == 12
    assert "12 samples are model-labelled, by a model" in cli("check", "guessed.tps")[1]


def test_no_output_replaces_an_input(cli):
    shutil.copy(STARS[0].image_path, "one-check.png")
    nforest.write_dataset(moved([0], ["one-check.png"]), "one.csv")
    Path("run").mkdir()
    Path("run/run.json").write_text('{"settings": {}}')
    Path("run/metrics.json").write_text('{"error": 1}')
    names = ["one.csv", "one-check.png", "named.npz", "run/metrics.json"]
    before = [Path(name).read_bytes() for name in names]
    evaluating = ["evaluate", "one.csv", "--model", "named.npz", "--backend", "numpy", "--report"]
    for command in (
        *([*evaluating, name] for name in names[:3]),
        ["check", "one.csv"],
        ["check", "one.csv", "--sheet", "./one-check.png"],
        ["compare", "run", "--output", "run/metrics.json"],
    ):
        status, _, err = cli(*command, "--overwrite")
        assert status == 1 and "input" in err, command
    assert [Path(name).read_bytes() for name in names] == before
