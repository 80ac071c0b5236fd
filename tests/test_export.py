import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import KINDS, RELEASED, python

import nforest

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


def test_a_users_folder_is_never_replaced(folder, cli):
    Path("mine").mkdir()
    _, _, err = cli("export", "model=shipped", "format=module", "output=mine", "overwrite=true")
    assert "did not export" in err


@pytest.mark.parametrize("format", ["model", "module", "onnx"])
def test_export_needs_no_torch(format, folder):
    arguments = ["export", f"model={RELEASED / 'gnf.npz'}", f"format={format}", "output=out"]
    code = "import sys; sys.modules.update(dict.fromkeys(['torch', 'lightning', 'qpth'])); "
    code += f"import nforest.cli.main as m; m.main({arguments})"
    assert "wrote out" in python("-c", code).stdout and Path("out").exists()


def test_a_finder_exports_on_its_own(folder, cli, face):
    (finder := nforest.load_finder(backend="numpy")).save("finder.npz")
    assert cli("export", "model=finder.npz", "format=module", "output=exported")[0] == 0
    np.save("face.npy", face)
    code = NUMPY_ALONE.replace("predict", "find").format("numpy.load('face.npy')).boxes")
    assert json.loads(python("-c", code).stdout) == finder.find(face).boxes.tolist() != []
    assert "no landmarks" in cli("export", "model=finder.npz", "format=onnx", "output=x.onnx")[2]
