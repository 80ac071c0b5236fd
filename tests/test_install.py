"""A wheel, outside the checkout. These tests fetch packages."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from helpers import KINDS, QUICK, RELEASED, ROOT, python

from nforest.data.images import write_image


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    ignored = shutil.ignore_patterns(
        ".*", "__pycache__", "build", "*.egg-info", "runs", "demo", "tests"
    )
    shutil.copytree(ROOT, folder / "source", ignore=ignored)
    python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, folder / "source")
    return next(folder.glob("*.whl"))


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
    first, second = (run("base/bin/nforest", "predict", "face.jpg") for _ in range(2))
    assert "1 found" in first.stdout and "compiling" in first.stderr and not second.stderr
    code = "import numpy, importlib.util as u; print(numpy.__version__[0], u.find_spec('torch'))"
    assert run("base/bin/python", "-c", code).stdout == "2 None\n"
    for kind in KINDS:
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
