"""The shipped models, by name."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import RELEASED

import nforest
import nforest.detection
from nforest.data.images import write_image
from nforest.loading import SHIPPED
from nforest.runtime import archive

NAMES = ["face68", "face68-wide", "face68-open", "face478-open"]


def test_listing_opens_no_model(monkeypatch):
    monkeypatch.setattr(archive, "_opened", None)
    listed = nforest.list_models()
    assert [model.name for model in listed] == NAMES
    assert [model.commercial for model in listed] == [name.endswith("-open") for name in NAMES]


@pytest.mark.parametrize("name", [None, "face68", "shipped", Path("face68")])
def test_the_default_has_two_names(name):
    assert nforest.load(name, "numpy").path == SHIPPED


@pytest.mark.parametrize("place", ["face68", "face68/model.npz"])
def test_a_path_that_holds_a_model_wins(folder, place):
    Path(place).parent.mkdir(exist_ok=True)
    shutil.copy(RELEASED / "gnf.npz", place)
    assert nforest.load("face68", "numpy").path == Path(place)


def test_a_path_that_holds_none_does_not(folder):
    Path("face68").mkdir()
    Path("shipped").write_text("notes")
    assert nforest.load("face68", "numpy").path == nforest.load("shipped", "numpy").path == SHIPPED
    with pytest.raises(FileNotFoundError, match="model.npz"):
        nforest.load("./face68")


@pytest.mark.parametrize(
    "command", ["info {}", "predict a.jpg --model {}", "export model={} output=out.npz"]
)
def test_a_mistyped_name_lists_the_names(folder, cli, command):
    status, _, err = cli(*command.format("Face68_open").split())
    assert status == 1 and ", ".join(NAMES) in err and err.endswith("Did you mean face68-open?\n")


def test_commands_take_a_name(folder, cli, face):
    write_image("face.jpg", face)
    assert "1 found" in cli("predict", "face.jpg", "--model", "face68", "--backend", "numpy")[1]
    assert str(SHIPPED) in cli("info", "face68")[1]
    assert all(name in cli("info")[1] for name in NAMES)
    assert cli("export", "model=face68", "output=copy.npz")[0] == 0
    copy, original = (nforest.load(source, "numpy") for source in ("copy.npz", "face68"))
    np.testing.assert_array_equal(copy.find(face).points, original.find(face).points)


def test_detect_opens_only_the_finder(monkeypatch, face):
    opened, read = [], archive.read
    monkeypatch.setattr(archive, "read", lambda p, kind: opened.append(p.name) or read(p, kind))
    nforest.detection._finder.cache_clear()
    assert len(nforest.detect(face)) == 1 and opened == ["face-finder.npz"]
