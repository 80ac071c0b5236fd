import os
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX, QUICK
from hypothesis import HealthCheck, settings

import nforest
from nforest.cli.main import main
from nforest.data.images import write_image
from nforest.data.synthetic import make_stars, portrait
from nforest.loading import BACKENDS

pytest_plugins = ["c_fixtures"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    if "NFOREST_DATA" not in os.environ:
        pytest.skip("NFOREST_DATA does not name the folder of real photos")
    return Path(os.environ["NFOREST_DATA"])


@pytest.fixture(scope="session")
def shipped():
    return nforest.load("face68")


@pytest.fixture(scope="session", params=BACKENDS)
def model(request):
    """face68, on each backend."""
    return nforest.load("face68", request.param)


@pytest.fixture(scope="session")
def face():
    image = portrait()
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def face_points(shipped, face):
    return shipped.predict(face, BOX).points[0]


@pytest.fixture(scope="session")
def head(face):
    """150 wide and 180 high, with a face of about 90."""
    return face[60:420:2, 110:410:2]


@pytest.fixture(scope="session")
def stars(tmp_path_factory):
    """A folder with train.json and test.json."""
    folder = tmp_path_factory.mktemp("stars")
    for name, count, seed in (("train", 120, 0), ("test", 20, 1)):
        nforest.write_dataset(make_stars(folder / name, count, seed=seed), folder / f"{name}.json")
    return folder


@pytest.fixture(scope="session")
def run(stars):
    """The folder of a short GNF training."""
    nforest.train(
        stars / "train.json", stars / "run", *QUICK, "model.steps=150", "trainer.tensorboard=true"
    )
    return stars / "run"


@pytest.fixture(scope="session")
def finder_run(stars):
    """The folder of a short GNF training with a finder."""
    nforest.train(stars / "train.json", stars / "finder_run", *QUICK, "finder.train=auto")
    return stars / "finder_run"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a.jpg and b.jpg, each 100 wide and 80 high."""
    monkeypatch.chdir(tmp_path)
    for name in ("a.jpg", "b.jpg"):
        write_image(tmp_path / name, np.full((80, 100), 128, np.uint8))
    return tmp_path


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs `nforest` in this process. Returns its exit status, output and errors."""
    monkeypatch.setattr("sys.argv", ["nforest"])

    def call(*arguments):
        capsys.readouterr()
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call
