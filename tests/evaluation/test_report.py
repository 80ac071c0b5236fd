"""The report, in a real browser."""

import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import nforest

NAME = '<img src=x onerror="document.title=1">$\\frac$'
PROBE = """<script>addEventListener("load", () => { document.body.textContent = JSON.stringify({
  text: document.body.textContent, title: document.title,
  drawn: [...document.images].map(i => i.naturalWidth > 0 && i.src.startsWith("data:")),
  fetched: performance.getEntriesByType("resource").length }) })</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_report_is_whole_and_names_stay_text(run, folder, cli):
    dataset, name = nforest.read_dataset(run.parent / "test.json"), "<b>bold&amp;.png"
    sample = dataclasses.replace(
        dataset[0], image_path=Path(shutil.copy(dataset[0].image_path, name)), yaw=20
    )
    scheme = dataclasses.replace(dataset.scheme, names=(NAME, *"bcdefgh"))
    nforest.write_dataset(
        dataclasses.replace(dataset, samples=[sample], scheme=scheme), "labels.json"
    )
    assert cli("evaluate", "labels.json", "--model", run, "--report", "report.html")[0] == 0
    page = re.sub(
        "<meta http-equiv[^>]*>", "", Path("report.html").read_text()
    )  # it forbids the probe
    Path("probed.html").write_text(page + PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={folder / 'profile'}",
    ]
    done = subprocess.run(
        [*command, (folder / "probed.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))
    assert seen["drawn"] == [True] * 5 and seen["fetched"] == 0 and seen["title"] != "1"
    assert NAME in seen["text"] and name in seen["text"] and "Error by yaw" in seen["text"]
