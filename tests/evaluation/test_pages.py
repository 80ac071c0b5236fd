"""The pages, in a real browser at a phone's width."""

import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import BOX
from lab_samples import write_video

import nforest
from nforest.data.dataset import Dataset, Sample
from nforest.data.images import write_image
from nforest.loading import from_spec

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

NAME = '<img src=x onerror="document.title=1">$\\frac$'
FILE = "<b>bold&amp;'" + "long" * 20
PROBE = """<body><iframe width=375 height=600 srcdoc="%s" onload="
  const page = this.contentDocument;
  page.querySelectorAll('details').forEach(part => part.open = true);
  document.body.textContent = JSON.stringify({
    text: page.body.textContent, title: page.title, width: page.documentElement.scrollWidth,
    drawn: [...page.images].map(i => i.naturalWidth > 0 && i.src.startsWith('data:')),
    fetched: this.contentWindow.performance.getEntriesByType('resource').length })"></iframe>"""


def on_a_phone(page):
    """The page's own policy is taken out, as it would hide text that had become a script."""
    text = re.sub("<meta http-equiv[^>]*>", "", Path(page).read_text())
    Path("probed.html").write_text(PROBE % html.escape(text))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={Path.cwd() / 'profile'}", (Path.cwd() / "probed.html").as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))
    assert all(seen["drawn"]) and seen["fetched"] == 0 and seen["title"] != "1"
    assert seen["width"] <= 375 and NAME in seen["text"] and FILE in seen["text"]
    return seen


@pytest.fixture
def model(folder, shipped):
    scheme = dataclasses.replace(shipped.scheme, names=(NAME, *shipped.scheme.names[1:]))
    from_spec(dataclasses.replace(shipped.spec, scheme=scheme)).save("model.npz")
    return nforest.load("model.npz")


def test_the_report_fits_a_phone_and_names_stay_text(model, face, cli):
    write_image(f"{FILE}.png", face)
    sample = Sample(Path(f"{FILE}.png"), model.predict(face, BOX).points[0] + 1, BOX, yaw=20)
    nforest.write_dataset(Dataset([sample], model.scheme), "labels.json")
    assert cli("evaluate", "labels.json", "--model", "model.npz", "--report", "report.html")[0] == 0
    seen = on_a_phone("report.html")
    assert len(seen["drawn"]) == 5 and "Error by yaw" in seen["text"]


def test_a_folders_summary_fits_a_phone_and_names_stay_text(model, face, cli):
    Path("videos").mkdir()
    write_video(Path("videos", f"{FILE}.mp4"), [face] * 3 + [face * 0], "libx264")
    status, _, err = cli("track", "videos", "--model", "model.npz", "--output", "out")
    assert status == 0 and "4 frames: 25.0 % lost" in err
    seen = on_a_phone("out/summary.html")
    assert len(seen["drawn"]) == 3 and "for 1 frame" in seen["text"]
