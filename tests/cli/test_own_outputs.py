"""What one command wrote leads back to its job, and is not taken for a recording."""

import json
import os
from pathlib import Path

import pytest
from job_samples import BOX, STARS

import nforest
from nforest.cli.record import digest
from nforest.data.images import write_image

TRACK = ["track", *STARS, *BOX, "--frames", 2]


def video_of(table, **options):
    return Path(os.path.relpath(nforest.read_dataset(table, **options)[0].video))


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".avi"])
def test_a_drawn_video_is_tracked_only_if_it_is_named(cli, clip, suffix):
    assert cli(*TRACK, clip, "--output", "t.csv", "--draw", f"videos/drawn{suffix}")[0] == 0
    status, _, err = cli(*TRACK, "videos", "--output", "out")
    assert status == 0 and "that nforest drew: 1" in err
    assert list(Path("out").glob("*.csv")) == [Path("out/clip.csv")]
    assert cli(*TRACK, f"videos/drawn{suffix}", "--output", "again.csv")[0] == 0


@pytest.mark.parametrize("table", ["out/t.csv", "out/t.h5"])
def test_a_table_is_of_its_video_and_not_of_the_drawn_one_with_its_name(cli, clip, table):
    assert cli(*TRACK, clip, "--output", table, "--draw", "out/t.mp4")[0] == 0
    assert video_of(table) == clip
    clip.parent.rename("moved")
    assert nforest.read_dataset(table)[0].video.name == clip.name
    assert video_of(table, images="moved") == Path("moved", clip.name)
    Path(f"{table}.nforest.json").unlink()
    assert "t.mp4 has nforest's landmarks drawn" in " ".join(nforest.read_dataset(table).notes)


def test_a_cleaned_table_finds_its_video(cli, clip):
    assert cli(*TRACK, "videos", "--output", "out", "--draw", "out")[0] == 0
    assert cli("clean", "out/clip.csv", "--output", "a/b/once.csv", "--fill", 1)[0] == 0
    assert cli("clean", "a/b/once.csv", "--output", "twice.csv", "--median", 3)[0] == 0
    assert {video_of(table) for table in ("out/clip.csv", "a/b/once.csv", "twice.csv")} == {clip}


def test_a_name_with_no_room_for_a_summarys_ending_is_tracked(cli, clip):
    clip.rename(clip.with_stem("x" * 245))
    assert cli(*TRACK, "videos", "--output", "out")[0] == 0
    assert Path("out", "x" * 245 + ".csv").exists() and len(list(Path("out").glob("*.html"))) == 2


@pytest.mark.parametrize(
    ("output", "file", "record"),
    [("o.csv", "o.csv", "o.csv.nforest.json"), ("o", "o/face.pts", "o/job.nforest.json")],
)
def test_teach_keeps_a_record_of_its_job(folder, cli, face, shipped, output, file, record):
    write_image("face.png", face)
    options = ["--teacher", shipped.path, "--output", output, "--tolerance", 0.1]
    assert cli("teach", "face.png", *options)[0] == 0
    made = json.loads(Path(record).read_text())
    assert (made["command"], made["nforest"]) == ("teach", nforest.__version__)
    assert made["model"]["digest"] == digest(shipped.path) and made["settings"]["tolerance"] == 0.1
    assert made["outputs"] == {Path(file).name: digest(file)}
    assert nforest.read_dataset(output, images=".")[0].teacher == made["model"]["name"]
