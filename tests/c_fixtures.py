"""An export of the shipped model, and drivers for its builds, each of which is compiled once."""

import dataclasses
import functools
import subprocess

import numpy as np
import pytest
from c_cases import TERMS, changed, paste
from drivers import Driver, build

import nforest
from nforest.export.c_folder import write_c


@pytest.fixture(scope="session")
def faces():
    return nforest.load("face68", "numpy")


@pytest.fixture(scope="session")
def export(faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("native") / "an export"
    finder = dataclasses.replace(faces.spec.finder, info={})
    write_c(changed(faces, info={"terms": TERMS}, finder=finder), folder)
    return folder


@pytest.fixture(scope="session")
def commands(export):
    return functools.cache(lambda name: build(name, export))


@pytest.fixture
def start(commands, tmp_path):
    """Starts a build's driver. It must end well, so with no leak under the sanitisers."""
    pipes, processes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), []

    def started(name):
        processes.append(subprocess.Popen(commands(name), cwd=tmp_path, text=True, **pipes))
        return Driver(processes[-1], tmp_path)

    yield started
    for process in processes:
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)


@pytest.fixture
def driver(start, request):
    return start(getattr(request, "param", "sanitised"))


@pytest.fixture(scope="session")
def crowd(face):
    """Five faces of several sizes and rolls, one upside down and one cut by the edge."""
    frame = np.full((480, 640, 3), 90, np.uint8)
    poses = (130, 150, 0.8, 0), (400, 110, 0.4, 30), (625, 330, 0.6, -10), (330, 360, 0.3, 0)
    for x, y, scale, roll in (*poses, (120, 390, 0.45, 180)):
        paste(face, frame, x, y, scale, roll)
    return frame
