"""The base install's jobs, in a process that cannot import what only the extras bring."""

import subprocess
import sys
from pathlib import Path

from lab_samples import write_video

import nforest
from nforest.data.images import write_image

EXTRAS = "cv2 scipy numba torch sklearn pandas h5py sleap_io imagecodecs pydicom pi_heif"
JOBS = f"""
import shlex, sys
sys.modules.update(dict.fromkeys({EXTRAS.split()}))
import nforest
from nforest.cli.main import main

def run(command):
    assert main(shlex.split(command)) == 0, command

image, model = nforest.read_image("face.jpg"), nforest.load()
assert not {{"tifffile", "matplotlib", "PIL.GifImagePlugin"}} & set(sys.modules)
found = model.find(image)
assert len(found) == 1 and nforest.aligned_crop(image, found).any()
run("predict face.jpg face.png face.tif --output found.json --draw drawn")
run("evaluate labels.json --report report.html")
run("check labels.json --sheet sheet.png")
run("export model=face68-open format=module output=module")
assert "av" not in sys.modules
run("track film.mp4 --output track.csv --draw track.mp4")
run("suggest film.mp4 --count 2 --names head tail --output frames")
run("convert a.mat a.json")
"""


def test_the_base_jobs_need_no_extra(folder, face, shipped):
    small = face[::2, ::2].copy()
    for suffix in ("jpg", "png", "tif"):
        write_image(f"face.{suffix}", small)
    write_video(folder / "film.mp4", [small] * 4)
    found = shipped.find(small)
    sample = nforest.Sample(folder / "face.jpg", found.points[0])
    nforest.write_dataset(nforest.Dataset([sample], found.scheme), "labels.json")
    Path("a.mat").touch()
    done = subprocess.run([sys.executable, "-c", JOBS], capture_output=True, text=True)
    assert "[lab] extra (scipy missing)" in done.stderr.splitlines()[-1], done.stderr
    assert len(nforest.read_dataset("found.json")) == 3 and len(list(folder.glob("drawn/*"))) == 3
    assert len(Path("track.csv").read_text().splitlines()) == 5
    assert len(list(nforest.read_video("track.mp4"))) == 4
    assert len(list(folder.glob("frames/**/*.png"))) == 2
    assert "data:image" in Path("report.html").read_text() and nforest.read_image("sheet.png").any()
