"""A wheel, outside the checkout. These tests fetch packages."""

import importlib.metadata
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from helpers import QUICK, QUICK_CCL, RELEASED, ROOT, python
from packaging.requirements import Requirement

from nforest.data.images import write_image

FROM_ARRAYS = """
import numpy
import nforest
model, image = nforest.load(), numpy.load("face.npy")
found = model.find(image)
assert model.backend == "c"
assert len(found) == len(nforest.detect(image)) == len(model.find(image / 255, rotated=True)) == 1
assert model.predict(image[::-1, ::-1][::-1], found.boxes).confidence > 0.5
assert abs(nforest.head_pose(found)).max() < 30
tracker = nforest.Tracker(model, find=True)
assert [tracker.update(image).ids.tolist() for _ in range(12)][-1] == [0]
"""


def test_the_wheel_is_under_15_megabytes(wheel):
    assert wheel.stat().st_size < 15e6


def test_the_wheel_holds_every_file(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    for package, home in (("nforest", "nforest"), ("ccl", "ccl"), ("conf", "nforest/conf")):
        files = (
            p for p in (ROOT / package).rglob("*") if p.is_file() and "__pycache__" not in p.parts
        )
        assert {f"{home}/{path.relative_to(ROOT / package).as_posix()}" for path in files} <= names
    assert "nforest/py.typed" in names and any(name.endswith("licenses/LICENSE") for name in names)


def test_the_base_install_predicts_on_numpy_2_without_torch(wheel, folder, face):
    def run(*command):
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    python("-m", "venv", "--without-pip", "base")
    python("-m", "pip", "--python", "base/bin/python", "install", "--no-compile", wheel)
    write_image("face.jpg", face)
    found = run("base/bin/nforest", "predict", "face.jpg")
    assert "1 found" in found.stdout and not found.stderr
    np.save("face.npy", face)
    assert not run("base/bin/python", "-c", FROM_ARRAYS).stderr
    run("base/bin/nforest", "export", "model=shipped", "format=module", "output=exported")
    code = "import numpy, importlib.util as u; print(numpy.__version__[0], "
    code += "set(map(u.find_spec, 'torch numba cv2 scipy'.split())))"
    assert run("base/bin/python", "-c", code).stdout == "2 {None}\n"
    for kind in ("ccl_paper",):
        command = [
            "evaluate",
            RELEASED / "labels.json",
            "--model",
            RELEASED / f"{kind}.npz",
            "--backend",
            "numpy",
        ]
        ours = run(sys.executable, "-m", "nforest", *command).stdout.splitlines()[1]
        assert run("base/bin/nforest", *command).stdout.splitlines()[1][:-4] == ours[:-4]


def test_the_wheels_own_files_train(wheel, folder):
    zipfile.ZipFile(wheel).extractall("site")
    options = {"env": os.environ | {"PYTHONPATH": "site"}}
    assert (
        str(folder) in python("-c", "import nforest.conf as c; print(c.__file__)", **options).stdout
    )
    settings = [
        f"data.train={RELEASED / 'labels.json'}",
        "output=run",
        *QUICK,
        "model.steps=4",
        "trainer.scenes=torch",
    ]
    assert "wrote run/model.npz" in python("-m", "nforest", "train", *settings, **options).stdout


@pytest.mark.parametrize("version, qpth", [("3.11", True), ("3.12", True), ("3.13", False)])
def test_numpy_1_is_asked_for_only_where_it_has_wheels(wheel, version, qpth):
    (package,) = importlib.metadata.distributions(path=[str(wheel)])
    needs = [Requirement(line) for line in package.requires]
    place = {"python_version": version, "extra": "ccl"}
    needs = [need for need in needs if not need.marker or need.marker.evaluate(place)]
    assert ("qpth" in {need.name for need in needs}) == qpth
    for name, release in (("numpy", "2.3"), ("opencv-python-headless", "5.0")):
        assert all(release in need.specifier for need in needs if need.name == name) != qpth


def test_only_the_qp_needs_qpth(stars, folder, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "qpth", None)
    settings = ["train", f"data.train={stars / 'train.json'}", *QUICK_CCL, "model.steps=4"]
    status, _, err = cli(*settings, "output=qp")
    assert status == 1 and "[ccl]" in err and not (folder / "qp").exists()
    assert cli(*settings, "output=softmax", "model.composition=softmax")[0] == 0
