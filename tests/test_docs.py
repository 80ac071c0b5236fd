"""Each page's `python` and `sh` blocks run in order, in a folder that has the files they name."""

import dataclasses
import re
import runpy
import shlex
import shutil

import numpy as np
import pytest
from helpers import BOX, QUICK, QUICK_CCL, ROOT
from lab_samples import write_video

import nforest
from nforest.data.dataset import Dataset, Sample
from nforest.data.images import write_image
from nforest.data.synthetic import make_stars
from nforest.data.video import VideoWriter
from nforest.training import api
from nforest.training.config.compose import compose_settings

PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("nforest/models/*.md")),
    *sorted(ROOT.glob("docs/*.md")),
]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def files(folder, face, shipped, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    photos = [folder / "face.jpg", *(folder / f"photos/{n}.jpg" for n in range(3))]
    for path in photos:
        write_image(path, face)
    points = shipped.predict(face, BOX).points[0] + np.random.default_rng(0).normal(size=(4, 68, 2))
    faces = [Sample(path, shape, BOX) for path, shape in zip(photos, points, strict=True)]
    nforest.write_dataset(Dataset(faces, shipped.scheme), "faces.json")
    stars = make_stars(folder / "wings", 48, landmarks=12, side=64)
    for name in ("labels.json", "test.json", "wings/wings.tps"):
        nforest.write_dataset(stars, name)
    unboxed = [dataclasses.replace(sample, labelled_box=None) for sample in stars]
    nforest.write_dataset(dataclasses.replace(stars, samples=unboxed), "wings/wings.csv")
    shutil.copytree("wings", "new")
    writer = VideoWriter(folder / "film.avi", 25)
    writer.write(face)
    writer.close()


@pytest.fixture
def lab(folder):
    """Two DeepLabCut projects of stars, and a video of them."""
    names = ("snout", "leftear", "rightear", "tailbase")
    for name, count in (("project", 24), ("test", 4)):
        home = folder / name / "labeled-data/day0"
        stars = make_stars(home, count, landmarks=4, side=64)
        stars = dataclasses.replace(stars, scheme=nforest.Scheme("custom", names))
        nforest.write_dataset(stars, home / "CollectedData_kim.csv", "deeplabcut")
        (folder / name / "config.yaml").write_text(f"scorer: kim\nbodyparts: {list(names)}")
    write_video(folder / "videos/day1.mp4", [sample.read_image() for sample in stars] * 2)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.stem
)
def test_examples_run(page, files, lab, cli, monkeypatch):
    def briefly(overrides, *where):
        return compose_settings([*overrides, *QUICK, "model.steps=4"], *where)

    monkeypatch.setattr(api, "compose_settings", briefly)
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if arguments[0] == "train":
                short = QUICK_CCL[1:] if "model=ccl" in arguments else QUICK
                arguments += [*short, "model.steps=4"]
            status, _, err = cli(*arguments)
            assert (program, status) == ("nforest", 0), f"{line}: {err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#:]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_reference_is_what_the_docstrings_say():
    page = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    written = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert page == written, "run python docs/make_reference.py"
