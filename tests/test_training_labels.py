"""Training pairs the landmarks of all its inputs by name."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, RELEASED

import nforest
from nforest.data import naming
from nforest.runtime.scheme import Scheme
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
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
    blueprint = nforest.load(RELEASED / "gnf.npz", "numpy").blueprint
    nforest.Model(dataclasses.replace(blueprint, scheme=named.scheme)).save("named.npz")


def inputs(labels, *overrides):
    settings = compose_settings([*QUICK, *overrides], labels, None)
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
    found = inputs("second.csv", "data.test=second.csv", f"{setting}=named.npz")
    assert found.dataset.scheme.names == NAMES
    assert_same(found.dataset, slice(12, 24))
    assert_same(found.test, slice(12, 24))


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
    assert naming.selected(chosen.scheme, ["3"]) == [1]
    nforest.write_dataset(nforest.read_dataset("numbered.csv"), "numbered.json")
    for scheme in (chosen.scheme, STARS.scheme.subset([1, 3])):
        for labels in ("numbered.csv", "numbered.json", RELEASED / "labels.json"):
            assert_same(naming.matched(nforest.read_dataset(labels), scheme), slice(None), [1, 3])


def test_a_model_file_keeps_how_its_landmarks_count():
    blueprint = nforest.load("named.npz", "numpy").blueprint
    scheme = Scheme("custom", tuple(str(n + 1) for n in range(len(NAMES))), from_one=True)
    nforest.Model(dataclasses.replace(blueprint, scheme=scheme)).save("own.npz")
    assert nforest.load("own.npz", "numpy").scheme == scheme and not blueprint.scheme.from_one


def test_reading_options_are_settings():
    Path("first.csv").write_text(Path("first.csv").read_text().replace("star0003", "gone"))
    with pytest.raises(ValueError, match="gone.png is missing.*data.skip_missing"):
        inputs("first.csv")
    assert len(inputs("first.csv", "data.skip_missing=true").dataset) == 11
