"""Each page's `python` and `sh` blocks run in order, in a folder that has the files they name."""

import dataclasses
import re
import runpy
import shlex
import shutil

import numpy as np
import pytest
from helpers import BOX, QUICK_CCL, ROOT, TINY
from lab_samples import write_video

import nforest
from nforest.data.dataset import Dataset, Sample
from nforest.data.images import write_image
from nforest.data.synthetic import make_stars
from nforest.training import api
from nforest.training.config.compose import compose_settings

PAGES = [
    *sorted(ROOT.glob("[RC]*.md")),
    *sorted(ROOT.glob("nforest/models/*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https:)([^)#:]*)#?([^)]*)\)")
BRIEF = [*TINY, "model.steps=4"]


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def write_faces(folder, face, model):
    photos = [folder / "face.jpg", *(folder / f"photos/{n}.jpg" for n in range(3))]
    for path in photos:
        write_image(path, face)
    points = model.predict(face, BOX).points[0] + np.random.default_rng(0).normal(size=(4, 68, 2))
    faces = [Sample(path, shape, BOX) for path, shape in zip(photos, points, strict=True)]
    nforest.write_dataset(Dataset(faces, model.scheme), folder / "faces.json")
    write_video(folder / "film.avi", [face] * 2)


def write_wings(folder):
    stars = make_stars(folder / "wings", 48, landmarks=12, side=64)
    for name in ("labels.json", "wings/wings.tps"):
        nforest.write_dataset(stars, folder / name)
    unboxed = [dataclasses.replace(sample, labelled_box=None) for sample in stars]
    nforest.write_dataset(dataclasses.replace(stars, samples=unboxed), folder / "wings/wings.csv")
    unseen = make_stars(folder / "new", 4, landmarks=12, side=64, seed=1)
    nforest.write_dataset(unseen, folder / "test.json")


def write_lab(folder):
    """Two DeepLabCut projects of stars, and a video of them."""
    names = ("snout", "leftear", "rightear", "tailbase")
    for seed, (name, count) in enumerate((("project", 24), ("test", 4))):
        home = folder / name / "labeled-data/day0"
        stars = make_stars(home, count, landmarks=4, side=64, seed=seed)
        stars = dataclasses.replace(stars, scheme=nforest.Scheme("custom", names))
        nforest.write_dataset(stars, home / "CollectedData_kim.csv", "deeplabcut")
        (folder / name / "config.yaml").write_text(f"scorer: kim\nbodyparts: {list(names)}")
    write_video(folder / "videos/day1.mp4", [sample.read_image() for sample in stars] * 2)


@pytest.fixture(scope="module")
def originals(tmp_path_factory, face, shipped):
    folder = tmp_path_factory.mktemp("docs")
    write_faces(folder, face, shipped)
    write_wings(folder)
    write_lab(folder)
    return folder


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=name_of)
def test_examples_run(page, originals, folder, cli, monkeypatch):
    def briefly(overrides, *where):
        return compose_settings([*overrides, *BRIEF], *where)

    shutil.copytree(originals, folder, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(api, "compose_settings", briefly)
    names = {}
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if arguments[0] == "train":
                arguments = shortened(arguments)
            status, _, err = cli(*arguments)
            assert (program, status) == ("nforest", 0), f"{line}: {err}"


def shortened(arguments):
    """A training's own settings stand, and the others are made small.

    A sweep stays in this process, as workers are slow to start. test_hydra_app.py starts them.
    """
    arguments = [argument for argument in arguments if argument != "hydra/launcher=joblib"]
    small = [*QUICK_CCL[1:] * ("model=ccl" in arguments), *BRIEF]
    if "finder.train=only" in arguments:
        small += ["finder.scanner_width=8", "finder.verifier_width=8", "finder.batch=12"]
    given = {argument.partition("=")[0] for argument in arguments}
    settings = dict(setting.split("=", 1) for setting in small)
    return arguments + [f"{key}={value}" for key, value in settings.items() if key not in given]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in LINK.findall(BLOCK.sub("", text_of(page))):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    def linked(page):
        return {(page.parent / target).resolve() for target, _ in LINK.findall(text_of(page))}

    docs = ROOT.resolve() / "docs"
    assert set(docs.rglob("*.md")) <= linked(ROOT / "README.md")
    assert set(docs.glob("images/*")) <= set().union(*map(linked, PAGES))


def test_the_reference_is_what_the_docstrings_say():
    page = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    assert page == text_of(ROOT / "docs/reference.md"), "run python docs/make_reference.py"
