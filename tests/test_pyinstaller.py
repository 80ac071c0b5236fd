"""Programs that PyInstaller freezes with no flags."""

import contextlib
import importlib.metadata
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from drivers import call
from helpers import RELEASED, python

import nforest
from nforest.data.video import VideoWriter
from nforest.pyinstaller import hook_dirs, on_demand


@pytest.mark.parametrize(
    "source, wanted",
    [
        ("import nforest; nforest.load().find(nforest.read_image('read_video.jpg'))", False),
        ("from nforest import *; Tracker(load()).update(read_image('a.jpg'))", False),
        ("from nforest.compat import dlib; '''Not for read_video.'''", False),
        ("from nforest import read_video as frames", True),
        ("from nforest import *; read_video('a.mp4')", True),
        ("import nforest as nf\nclass A:\n def run(self): [nf.read_video(v) for v in 'a']", True),
        ("import nforest; getattr(nforest, 'read_video')", True),
    ],
)
def test_pyav_is_asked_for_only_by_a_program_that_reads_video(source, wanted):
    assert on_demand([compile(source, "program.py", "exec")]) == ["av", "cv2"] * wanted


def test_pyinstaller_is_told_where_the_hooks_are():
    points = importlib.metadata.distribution("nforest").entry_points.select(group="pyinstaller40")
    assert [point.load() for point in points] == [hook_dirs]
    assert Path(hook_dirs()[0], "hook-nforest.py").is_file()


PHOTOS = """
import json
import nforest
from nforest.compat import dlib

image, model = nforest.read_image("face.jpg"), nforest.load()
assert model.backend == "c"
found = model.find(image)
assert all(len(nforest.load(each.name).find(image)) == 1 for each in nforest.list_models())
assert len(nforest.load("ccl.npz").predict(image, found.boxes)) == 1
assert len(dlib.get_frontal_face_detector()(image)) == 1
assert (nforest.read_image("face.tif") == nforest.read_image("face.webp")).mean() > 0.1
tracked = nforest.Tracker(model).update(image)
nforest.write_image("drawn.png", nforest.draw(image, tracked, labels=["Grace"]))
print(json.dumps(nforest.head_pose(found).tolist()))
"""
VIDEO = """
from nforest import Tracker, load, read_video

tracker = Tracker(load())
print([tracker.update(frame).ids.tolist() for frame in read_video("clip.mp4")])
"""


@pytest.fixture(scope="module")
def frozen(wheel, tmp_path_factory):
    """Gives what a program prints, and a list of what it ships, from a base install."""
    base = tmp_path_factory.mktemp("base")
    python("-m", "venv", "--without-pip", base)
    python("-m", "pip", "--python", base / "bin/python", "install", wheel, "pyinstaller")

    def run(source, *flags):
        Path("program.py").write_text(source)
        call(base / "bin/pyinstaller", *flags, "program.py")
        program = Path("dist/program" if flags else "dist/program/program")
        return json.loads(call(program, env={})), Path("build/program/Analysis-00.toc").read_text()

    return run


@pytest.mark.slow
def test_a_frozen_program_reads_photos_without_pyav(frozen, folder, face):
    for suffix in ("jpg", "tif", "webp"):
        nforest.write_image(f"face.{suffix}", face)
    shutil.copy(RELEASED / "ccl.npz", folder)
    pose, listing = frozen(PHOTOS)
    found = nforest.load().find(nforest.read_image("face.jpg"))
    np.testing.assert_allclose(pose, nforest.head_pose(found), atol=0.01)
    assert "engine0" in listing
    assert not [name for name in ("x264", "avcodec", "('av'") if name in listing]


@pytest.mark.slow
def test_a_program_in_one_file_reads_video(frozen, folder, face):
    with contextlib.closing(VideoWriter(folder / "clip.mp4", 10)) as writer:
        for _ in range(3):
            writer.write(face)
    assert frozen(VIDEO, "--onefile")[0] == [[0]] * 3
