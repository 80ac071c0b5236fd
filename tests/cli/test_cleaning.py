"""Cutoffs, filled gaps, medians and millimetres, checked by hand and against pandas."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas
import pytest
import sleap_io
from helpers import contents
from lab_samples import write_video

from nforest.cli.cleaning import Cleaning

HEADING = "frame,seconds,id,confidence,X1,Y1,V1,Likelihood1"
NAN = np.nan


def cleaned(cli, rows, *options):
    """Each row is a frame, an id, x and a likelihood, as an earlier release wrote them."""
    lines = [f"{n},{n / 10},{track},1,{x},{2 * x},1,{trust}" for n, track, x, trust in rows]
    Path("raw.csv").write_text("\n".join([HEADING, *lines]))
    assert cli("clean", "raw.csv", "--output", "out.csv", "--overwrite", *options)[0] == 0
    return pandas.read_csv("out.csv")


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], [NAN, 2, NAN, NAN, 8, NAN, 12, NAN, NAN]),
        (["--fill", 1], [2, 2, NAN, NAN, 8, 10, 12, NAN, NAN]),
        (["--fill", 2], [2, 2, 4, 6, 8, 10, 12, 12, 12]),
        (["--fill", "all", "--pixels-per-mm", 4], [0.5, 0.5, 1, 1.5, 2, 2.5, 3, 3, 3]),
        (["--median", 5], [NAN, 2, NAN, NAN, 10, NAN, 10, NAN, NAN]),
    ],
)
def test_each_step_by_hand(folder, cli, options, expected):
    xs = [99, 2, 99, NAN, 8, 99, 12, NAN, 99]
    rows = [(n, 0, x, 0.5 if x < 99 else 0.1) for n, x in enumerate(xs)]
    table = cleaned(cli, rows, "--min-likelihood", 0.5, *options)
    np.testing.assert_array_equal(table[["X1", "Y1"]], np.outer(expected, [1, 2]))
    assert table.Likelihood1.tolist() == [row[3] for row in rows]


def test_missing_rows_are_filled_but_one_of_several_tracks_is_not_made_longer(folder, cli):
    table = cleaned(
        cli, [(1, 7, 1, 1), (3, 2, 50, 1), (4, 7, 4, 1), (6, 2, 80, 1)], "--fill", "all"
    )
    assert table[["frame", "id", "X1", "Likelihood1"]].values.tolist() == [
        *([1, 7, 1, 1], [2, 7, 2, 0.001], [3, 2, 50, 1], [3, 7, 3, 0.001]),
        *([4, 2, 60, 0.001], [4, 7, 4, 1], [5, 2, 70, 0.001], [6, 2, 80, 1]),
    ]
    np.testing.assert_allclose(table.seconds, table.frame / 10)
    assert cleaned(cli, [(2, 7, 5, 1)], "--fill", 2).X1.tolist() == [5, 5, 5]
    assert cleaned(cli, [(3, 7, 5, 1)], "--fill", 2).frame.tolist() == [3]
    assert cleaned(cli, [], "--fill", 2, "--median", 3).empty


@pytest.mark.parametrize("empty", ["", "NA"])
def test_a_table_that_pandas_or_r_saved_is_read(folder, cli, empty):
    rows = ['"0",0,0,1,1,1,1,1', f"1,0.1,0,0,{empty},{empty},0,0", ",,,,,,,", "2,0.2,0,1,3,5,1,1"]
    Path("raw.csv").write_text("\n".join([HEADING, *rows]))
    assert cli("clean", "raw.csv", "--output", "out.csv", "--fill", 1)[0] == 0
    assert pandas.read_csv("out.csv").Y1.tolist() == [1, 3, 5]


def test_pandas_agrees(folder, cli):
    xs, trust = np.random.default_rng(0).random((2, 80, 2)).round(3)
    rows = [(n, track, xs[n, track], trust[n, track]) for n in range(80) for track in (0, 1)]
    table = cleaned(cli, rows, "--min-likelihood", 0.6, "--fill", "all", "--median", 7)
    filled = pandas.DataFrame(xs).where(trust >= 0.6).interpolate(limit_direction="both")
    expected = filled.rolling(7, center=True, min_periods=1).median()
    np.testing.assert_allclose(table.X1, expected.values.ravel(), atol=0.001)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("image,X1,Y1\na.jpg,1,2", "does not have the columns"),
        ("", "does not have the columns"),
        (f"{HEADING}\n1,0,0,1,1,1,1,1\n0,0,0,1,1,1,1,1", "frame 0 are out of order"),
        (f"{HEADING}\n1,0,0,1,one,1,1,1", "frame 1"),
        (f"{HEADING}\n1,0,0,1,1", "frame 1"),
    ],
)
def test_what_is_no_table_of_tracks_is_refused(folder, cli, text, cause):
    Path("raw.csv").write_text(text)
    before = contents()
    status, _, err = cli("clean", "raw.csv", "--output", "out.csv", "--fill", 1)
    assert status == 1 and cause in err and contents() == before
    assert "an input" in cli("clean", "raw.csv", "--output", "raw.csv", "--overwrite")[2]


def test_memory_grows_with_neither_the_video_nor_a_gap():
    def peak(frames):
        rows = (f"{n},0,0,1{',1' * 120}{f',{int(n == 5)}' * 120},0" for n in range(frames))
        entries = ({"frame": n, "seconds": 0, "rows": [row]} for n, row in enumerate(rows))
        tracemalloc.start()
        assert not any("NaN" in entry["rows"][0] for entry in cleaning(entries))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    cleaning = Cleaning(60, None, 1, 0.5, "all", 3, None)
    assert peak(20) + 100_000 > peak(200)  # its rows alone take 390,000 bytes


@pytest.fixture
def film(folder, face):
    """Forty frames of a face that moves, and is missing at both ends and in the middle."""
    shows = [3 <= n < 30 or 33 <= n < 38 for n in range(40)]
    frames = [np.roll(face[::4, ::4], n // 3, 1) * np.uint8(shows[n]) for n in range(40)]
    write_video(folder / "film.mp4", frames)
    return ["track", "film.mp4", "--count", 1, "--no-summary"]


STEPS = ["--min-likelihood", 0.3, "--fill", "all", "--median", 3, "--pixels-per-mm", 2]


def test_every_output_is_cleaned_alike(film, cli):
    for output in ("raw.csv", "t.csv", "t.h5", "t.slp"):
        assert cli(*film, "--output", output, *STEPS * (output != "raw.csv"))[0] == 0
    assert cli("clean", "raw.csv", "--output", "later.csv", *STEPS)[0] == 0
    text = Path("t.csv").read_bytes()
    assert text == Path("later.csv").read_bytes() == cli(*film, *STEPS)[1].encode()
    raw, points = (pandas.read_csv(n).iloc[:, 4:140].values for n in ("raw.csv", "t.csv"))
    assert np.isnan(raw[[0, 31, 39]]).all() and np.isfinite(points).all()
    assert np.nanmedian(np.abs(raw / 2 - points)) < 0.1
    hdf = pandas.read_hdf("t.h5").values.reshape(40, 68, 3)[..., :2]
    for others in (hdf, sleap_io.load_slp("t.slp").numpy()):
        np.testing.assert_allclose(others.reshape(40, -1), points, atol=1e-3)
    record = json.loads(Path("later.csv.nforest.json").read_text())
    assert record["settings"]["median"] == 3 and record["source"]["settings"]["count"] == 1
    assert "face68-open" in record["model"]["name"]
    assert "millimetres already" in cli("clean", "t.csv", "--output", "x.csv", *STEPS)[2]


def test_a_cleaned_table_resumes_to_the_same_files(film, cli, stop_after):
    assert cli(*film, *STEPS, "--output", "whole/t.csv")[0] == 0
    stop_after(33)
    assert cli(*film, *STEPS, "--output", "broken/t.csv")[0] == 143
    assert cli(*film, *STEPS, "--output", "broken/t.csv", "--resume")[0] == 0
    assert contents("whole") == contents("broken")
    assert "another --fill, --median" in cli(*film, "--output", "broken/t.csv", "--resume")[2]


def test_patched_frames_are_marked_in_the_table_and_the_record(film, cli):
    assert cli(*film, "--output", "sound.csv")[0] == 0
    data = bytearray(Path("film.mp4").read_bytes())
    start = len(data) // 3
    data[start : start + 40] = bytes(range(40))
    Path("film.mp4").write_bytes(data)
    status, _, err = cli(*film, "--output", "t.csv")
    sound, table = pandas.read_csv("sound.csv"), pandas.read_csv("t.csv")
    spans = json.loads(Path("t.csv.nforest.json").read_text())["patched"]
    marked = table.frame[table.patched == 1].tolist()
    assert status == 1 and "patched" in err and table.columns[-1] == "patched"
    assert marked == [n for first, last in spans for n in range(first, last + 1)]
    assert not sound.patched.any() and table[: marked[0]].equals(sound[: marked[0]])


def test_a_filled_row_is_marked_if_the_record_calls_its_frame_patched(folder, cli):
    Path("raw.csv.nforest.json").write_text(json.dumps({"patched": [[1, 2], [4, 4]]}))
    table = cleaned(cli, [(0, 0, 1, 1), (5, 0, 6, 1)], "--fill", "all")
    assert table.patched.tolist() == [0, 1, 1, 0, 1, 0]
