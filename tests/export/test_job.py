import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import KINDS, RELEASED, contents, python

import nforest
from nforest.export import checks

SAMPLE = nforest.read_dataset(RELEASED / "labels.json")[0]
IMAGE = nforest.read_image(SAMPLE.image_path)
NUMPY_ALONE = """
import json, sys, numpy
sys.modules.update(dict.fromkeys("nforest ccl numba torch cv2 PIL scipy".split()))
import exported
print(json.dumps(exported.predict({}.tolist()))
"""


def test_export_reports_the_trained_and_the_frozen_error(run, folder, cli):
    status, out, _ = cli("export", f"run={run}", "output=out.npz")
    assert status == 0 and "trained model (torch" in out
    gaps = [
        float(line.split("its points ")[1].split()[0])
        for line in out.splitlines()
        if "its points" in line
    ]
    assert len(gaps) == 2 and max(gaps) < 0.2
    assert "exists" in cli("export", f"run={run}", "output=out.npz")[2]


def test_a_model_that_is_not_the_trained_one_is_refused(run, folder, cli):
    shutil.copytree(run, "run")
    arrays = dict(np.load("run/model.npz"))
    arrays["model.cascade.stages.1.forest.bias"] += 9
    np.savez("run/model.npz", **arrays)
    assert "not the trained one" in cli("export", "run=run", "output=out.npz")[2]
    assert not Path("out.npz").exists()


@pytest.mark.parametrize("kind", KINDS)
def test_a_module_needs_numpy_alone(kind, folder, cli):
    assert cli("export", f"model={RELEASED / kind}.npz", "format=module", "output=exported")[0] == 0
    np.save("image.npy", IMAGE)
    out = python(
        "-c", NUMPY_ALONE.format(f"numpy.load('image.npy'), {SAMPLE.box.tolist()}).points")
    ).stdout
    assert (
        json.loads(out)
        == nforest.load(RELEASED / f"{kind}.npz", "numpy")
        .predict(IMAGE, SAMPLE.box)
        .points.tolist()
    )


def test_a_forest_exports_on_its_own(folder, cli):
    assert (
        cli("export", f"model={RELEASED / 'forest.npz'}", "format=module", "output=exported")[0]
        == 0
    )
    out = python("-c", NUMPY_ALONE.format("numpy.ones(6))")).stdout
    assert json.loads(out) == nforest.load_forest(RELEASED / "forest.npz")(np.ones(6)).tolist()


GNF = f"model={RELEASED / 'gnf.npz'}"


@pytest.fixture
def export(folder, cli, monkeypatch):
    """Exports with overwrite=true. No C is compiled."""
    monkeypatch.setattr(checks, "against_source", lambda *_: "")
    return lambda *settings: cli("export", *settings, "overwrite=true")


def write(folder, *names):
    for name in names:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text("the user's")
    return dict.fromkeys(names, b"the user's")


@pytest.mark.parametrize("format", ["model", "module", "onnx", "c"])
def test_a_users_folder_is_never_replaced(export, format):
    theirs = write("mine", "__init__.py", "Makefile")
    assert export(GNF, f"format={format}", "output=mine")[0] == 1 and contents("mine") == theirs


@pytest.mark.parametrize(("first", "second"), [("module", "module"), ("c", "c"), ("c", "module")])
def test_overwriting_a_folder_replaces_only_the_exports_files(export, first, second):
    assert export(GNF, f"format={second}", "output=fresh")[0] == 0
    assert export("model=face68", f"format={first}", "output=out")[0] == 0
    theirs = write("out", "notes.txt", "runtime/mine.py", "src/mine.h", "data/model.npz")
    assert Path("out/TERMS.txt").exists()
    assert export(GNF, f"format={second}", "output=out")[0] == 0
    now, fresh = contents("out"), contents("fresh")
    assert now.keys() == fresh.keys() | theirs.keys() and theirs.items() <= now.items()


def test_a_released_export_has_no_list_of_its_files(export):
    write("out", "model.npz", "runtime/search.py", "ccl_runtime/pixel.py", "TERMS.txt")
    Path("out/__init__.py").write_text('"""Exported by nforest. It has terms: see TERMS.txt."""')
    theirs = write("out", "notes.txt", "runtime/mine.py")
    assert export(GNF, "format=module", "output=out")[0] == 0
    assert {k: v for k, v in contents("out").items() if v == b"the user's"} == theirs


def test_a_refused_export_leaves_the_old_one(export):
    assert export(GNF, "format=module", "output=out")[0] == 0
    write("out", "TERMS.txt")
    before = contents("out")
    assert "did not write" in export("model=face68", "format=module", "output=out")[2]
    assert export(f"model={RELEASED / 'gnf_cnn.npz'}", "format=c", "output=out")[0] == 1
    assert contents("out") == before


@pytest.mark.parametrize(
    "settings",
    [
        "model=run/model.npz format=onnx output=run/model.npz",
        "model=link.npz output=run/../run/model.npz",
        "run=run output=run/checkpoints/reference.npz",
        "run=run output=run/run.json",
        "model=out/model.npz format=c output=out",
    ],
)
def test_an_input_is_never_replaced(export, settings):
    shutil.copytree(RELEASED / "run", "run")
    Path("link.npz").symlink_to("run/model.npz")
    assert export(GNF, "format=module", "output=out")[0] == 0
    before = contents(".")
    assert "is itself an input" in export(*settings.split())[2] and contents(".") == before


def test_export_needs_no_torch(folder):
    formats = "model", "module", "onnx"
    calls = [["export", GNF, f"format={format}", f"output={format}_out"] for format in formats]
    code = "import sys; sys.modules.update(dict.fromkeys(['torch', 'lightning', 'qpth'])); "
    code += f"import nforest.cli.main as m; [m.main(call) for call in {calls}]"
    assert python("-c", code).stdout.count("wrote") == len(list(folder.glob("*_out"))) == 3


def test_a_finder_exports_on_its_own(folder, cli, face):
    (finder := nforest.load_finder(backend="numpy")).save("finder.npz")
    assert cli("export", "model=finder.npz", "format=module", "output=exported")[0] == 0
    np.save("face.npy", face)
    code = NUMPY_ALONE.replace("predict", "find").format("numpy.load('face.npy')).boxes")
    assert json.loads(python("-c", code).stdout) == finder.find(face).boxes.tolist() != []
    assert "no landmarks" in cli("export", "model=finder.npz", "format=onnx", "output=x.onnx")[2]
