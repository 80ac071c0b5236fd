"""Forests and estimators in C: in Python, and as an export."""

import copy
import dataclasses
import json
import pickle
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT
from torch import nn

import nforest
from nforest.native import library, tabular
from nforest.native.packing import forest_bin
from nforest.nn import NeuralForest, SparseProjection, freeze

STORED = ROOT / "tests/released/format2/stored"
ROWS = [
    {"a": 0.3, "b": -4, "c": None, "d": "p"},
    {"a": 9e9, "b": "2.5", "c": 7.0, "d": "new", "more": []},
    {"a": np.nan, "b": True, "c": -20.5, "d": " "},
]


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    forests = NeuralForest(37, 20, 3, 3, "linear"), NeuralForest(20, 2, 3, 4, oblivious=True)
    for forest in forests:
        forest.anneal(1.0)
    return freeze(SparseProjection(6, 37, 2), nn.PReLU(37), nn.LayerNorm(37), *forests)


@pytest.mark.parametrize("name", ["classifier", "regressor"])
def test_an_estimator_gives_numpys_bits_in_any_layout(name):
    fast, plain = (nforest.load_estimator(STORED / f"{name}.npz", each) for each in ("c", "numpy"))
    assert (fast.backend, plain.backend, copy.deepcopy(fast).backend) == ("c", "numpy", "c")
    knots = np.random.default_rng(0).choice(fast.encoding.knots, (600, fast.encoding.in_features))
    knots[::2] += 0.01
    knots[::7, 2], knots[1] = np.nan, 1e300
    for rows in (
        knots,
        np.asfortranarray(knots),
        knots[:0],
        np.broadcast_to(knots[3], knots.shape),
    ):
        np.testing.assert_array_equal(fast.sums(rows), plain.sums(rows))
        np.testing.assert_array_equal(fast.leaves(rows), plain.leaves(rows))


def test_a_few_rows_are_read_as_many_are():
    schema = nforest.load_estimator(STORED / "classifier.npz").schema
    unnamed, lists = dataclasses.replace(schema, named=False), [list(x.values())[:4] for x in ROWS]
    expected = schema.read(ROWS * 3)[:3]
    for few in (schema.read(ROWS), unnamed.read(lists), unnamed.read(np.array(lists, object))):
        np.testing.assert_array_equal(few, expected)
    column = dataclasses.replace(schema.columns[3], levels=("007", "3", "2.5", "word"))
    coded = dataclasses.replace(unnamed, columns=(schema.columns[0], column))
    numbers = np.array([[0.5, 7], [1, 3], [2, 2.5], [np.nan, 4], [3, np.nan]])
    assert coded.read(numbers)[:4, 1].tolist() == [0, 1, 2, -1]
    np.testing.assert_array_equal(coded.read(numbers), coded.read(np.tile(numbers, (2, 1)))[:5])
    for wrong in ({"a": np.inf}, {"a": "word"}):
        with pytest.raises(ValueError, match="column 'a'"):
            schema.read(ROWS[0] | wrong)
    with pytest.raises(ValueError, match="lacks these feature names: b"):
        schema.read({"a": 1, "c": 2, "d": "p"})


def test_every_instruction_set_gives_the_same_bits(network, monkeypatch):
    x, found = np.random.default_rng(0).normal(size=(50, 6)), []
    for build in range(library.loaded().nf_py_best_build() + 1):
        monkeypatch.setattr(tabular, "loaded", lambda build=build: library.open_build(build))
        found.append(pickle.loads(pickle.dumps(network))(x))
        np.testing.assert_array_equal(found[-1], found[0])
    monkeypatch.setattr(tabular, "loaded", lambda: None)
    assert (plain := pickle.loads(pickle.dumps(network))).backend == "numpy"
    np.testing.assert_allclose(plain(x), found[0], atol=1e-5)


def test_more_units_and_trees_than_the_stack_holds():
    torch.manual_seed(0)
    forest, x = NeuralForest(2, 3000, 1, 1, "constant"), torch.randn(3, 2)
    for frozen in (forest.freeze(), forest.freeze().quantised()):
        np.testing.assert_allclose(frozen(x), frozen.of_rows(x.numpy()), atol=1e-6)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_an_export_predicts_and_survives_damage(network, folder, cli):
    status, out, _ = cli("export", f"model={STORED / 'classifier.npz'}", "format=c", "output=out")
    assert status == 0 and "from the forest's" in out
    flags = "-std=c99 -Wall -Wextra -pedantic -Werror -fsanitize=address,undefined"
    flags += " -fno-sanitize-recover=all"
    sources = ["out/example.c", "out/nforest_tabular.c"]
    subprocess.run(["cc", *flags.split(), *sources, "-lm", "-o", "example"], check=True)

    def run(data, *cells):
        Path("model.bin").write_bytes(data)
        command = ["./example", "model.bin", *map(str, cells)]
        options = {"ASAN_OPTIONS": "detect_leaks=0:exitcode=9", "UBSAN_OPTIONS": "exitcode=9"}
        return subprocess.run(command, capture_output=True, text=True, env=options)

    estimator = nforest.load_estimator(STORED / "classifier.npz", "numpy")
    cases = [
        (
            Path("out/model.bin").read_bytes(),
            [0.3, -4, "", "p"],
            estimator.predict_proba(ROWS[0])[0],
        ),
        (forest_bin(network), range(6), network(np.arange(6))),
    ]
    for data, cells, expected in cases:
        np.testing.assert_allclose(
            np.array(run(data, *cells).stdout.split(), float), expected, 1e-5
        )
        assert "infinite" in run(data, "inf", *cells[1:]).stderr
        assert "cut short" in run(data[:-1], *cells).stderr
        for at in range(0, 64, 4):  # its sizes, under a checksum that fits
            body = bytearray(data[16:])
            body[at] += 1 - 2 * (body[at] == 255)
            assert (
                run(data[:12] + zlib.crc32(body).to_bytes(4, "little") + body, *cells).returncode
                < 2
            )


@pytest.mark.parametrize("backend", ["c", "numpy"])
def test_a_stored_head_with_every_new_kind_of_layer_opens(backend):
    path = ROOT / "tests/released/format3/head.npz"
    found = nforest.load_forest(path, backend)(np.linspace(-1, 1, 6))
    np.testing.assert_allclose(found, json.loads(path.with_suffix(".json").read_text()), atol=1e-5)
