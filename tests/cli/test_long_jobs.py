"""`predict` and `track`, stopped in every way, end as if they had never been stopped."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import RELEASED, contents
from job_samples import BOX, PREDICT, STARS

import nforest
from nforest.cli import loops, predict
from nforest.data.images import write_image
from nforest.data.video import VideoWriter


def tear(folder, random):
    """Leave what a kill would: no output, and a resume file that ends anywhere."""
    (saved,) = Path(folder).rglob(".*.resume")
    data = saved.read_bytes()
    saved.write_bytes(data[: random.integers(len(data) * 3 // 4, len(data))])
    for output in Path(folder).glob("out.*"):
        output.unlink()


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.tps", "out.xml", "out"])
def test_predict_resumes_to_the_same_files(folder, cli, stop_after, name):
    def command(home, *more):
        return cli(*PREDICT, "--output", f"{home}/{name}", "--draw", f"{home}/drawn", *more)

    assert command("whole")[0] == 0
    stop_after(8)
    assert command("broken")[0] == 143
    assert len(nforest.read_dataset(f"broken/{name}", images=RELEASED / "photos")) == 6
    assert "--resume" in command("broken")[2]
    stop_after(9)
    assert command("broken", "--resume", "--threads", 2)[0] == 143
    tear("broken", np.random.default_rng(0))
    status, out, _ = command("broken", "--resume")
    assert status == 0 and "star0003" not in out and contents("broken") == contents("whole")
    assert command("broken", "--resume")[:2] == (0, "")
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_job_with_failed_photos_is_not_finished(folder, cli):
    command = ["predict", "a.jpg", "c.jpg", *STARS, *BOX, "--output", "out.csv", "--resume"]
    Path("c.jpg").write_text("not yet copied")
    assert [cli(*command)[0] for _ in range(2)] == [1, 1]
    Path("c.jpg").write_bytes(Path("b.jpg").read_bytes())
    status, out, _ = cli(*command)
    assert status == 0 and "a.jpg" not in out and not list(Path().glob(".*.resume"))
    assert [s.image_path.name for s in nforest.read_dataset("out.csv")] == ["a.jpg", "c.jpg"]


def test_some_of_its_pictures_do_not_finish_a_job(folder, cli):
    options = [*STARS, *BOX, "--draw", "drawn", "--resume"]
    assert cli("predict", "a.jpg", *options)[0] == 0
    assert cli("predict", "a.jpg", "b.jpg", *options)[0] == 0
    assert set(contents("drawn")) == {"a.jpg", "b.jpg", "job.nforest.json"}


def test_a_folder_is_no_video(folder, cli):
    status, _, err = cli("track", ".")
    assert status == 1 and "is a folder" in err


def test_resuming_notices_other_settings_and_changed_photos(folder, cli, stop_after):
    command = ["predict", "a.jpg", "b.jpg", *STARS, "--output", "out.csv"]
    stop_after(3)
    cli(*command, *BOX)
    assert "another --box" in cli(*command, "--box", 1, 1, 40, 40, "--resume")[2]
    write_image("a.jpg", np.zeros((70, 70), np.uint8))
    assert "a.jpg: 1 found" in cli(*command, *BOX, "--resume")[1]


@pytest.fixture
def film(folder, face):
    """Seventy frames of a small face that moves, and is gone for a while."""
    writer = VideoWriter(folder / "film.avi", 25)
    for index in range(70):
        writer.write(np.roll(face[::4, ::4], index // 3, 1) * np.uint8(not 46 <= index < 53))
    writer.close()
    return ["track", "film.avi", "--box", 42, 35, 89, 84]


@pytest.mark.parametrize("draw", [False, True])
def test_track_resumes_to_the_same_files(film, cli, stop_after, draw):
    def command(home, *more):
        drawn = ["--draw", f"{home}/out.avi"] * draw
        return cli(*film, "--output", f"{home}/out.csv", *drawn, *more)

    assert command("whole")[0] == 0
    stop_after(41)
    assert command("broken")[0] == 143
    lines = Path("whole/out.csv").read_text().splitlines()
    assert len(lines) == 64 and Path("broken/out.csv").read_text().splitlines() == lines[:41]
    tear("broken", np.random.default_rng(1))
    stop_after(30)
    assert "after frame 24" in command("broken", "--resume", "--threads", 2)[2]
    assert "after frame 49" in command("broken", "--resume")[2]
    assert contents("broken") == contents("whole")


def test_a_killed_process_resumes_and_shuts_others_out(film, cli):
    command = [*film, "--backend", "numpy", "--draw", "job/out.avi", "--output", "job/out.csv"]
    process = subprocess.Popen([sys.executable, "-m", "nforest", *map(str, command)])
    saved = Path("job/.out.csv.resume")
    while process.poll() is None and not (saved.exists() and b'"frame": 3' in saved.read_bytes()):
        time.sleep(0.005)
    process.send_signal(signal.SIGSTOP)
    refusal = cli(*command, "--resume")[2]
    process.kill()
    process.wait()
    assert "another process" in refusal and cli(*command, "--resume")[0] == 0
    resumed = contents("job")
    assert cli(*command, "--overwrite")[0] == 0
    assert resumed == contents("job") and set(resumed) == {
        "out.avi",
        "out.csv",
        "out.csv.nforest.json",
        "out.csv.summary.html",
    }


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--output", "a.jpg/out.csv"], "a part of that path is a file"),
        (["--output", "sub", "--to", "csv", "--overwrite"], "not a plain file"),
        (["--output", "one.pts"], "holds one shape"),
        (["--output", "out.docx"], "suffixes"),
        (["--output", f"{'n' * 300}.csv"], "too long"),
        (["--draw", "a.jpg"], "not a folder"),
        (["sub", "--output", "shapes"], "share one .pts name"),
        (["--resume"], "needs the --output"),
    ],
)
def test_what_would_stop_the_output_is_found_first(folder, cli, options, cause):
    write_image("sub/a.png", np.zeros((60, 60), np.uint8))
    status, out, err = cli("predict", *STARS, *BOX, "a.jpg", "b.jpg", *options)
    assert (status, out) == (1, "") and cause in err


def test_a_full_disk_stops_the_job_and_keeps_its_work(folder, cli, monkeypatch):
    def write_until_full(path, pixels):
        if path.name == "star0005.png":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        write_image(path, pixels)

    command = [*PREDICT, "--output", "out.csv", "--draw", "drawn"]
    with monkeypatch.context() as patch:
        patch.setattr(predict, "write_image", write_until_full)
        status, out, err = cli(*command)
    assert status == 1 and out.count("found") == 5 and "make room" in err and "--resume" in err
    assert cli(*command, "--resume")[1].count("found") == 19


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.tps", "out.xml"])
def test_a_name_that_is_not_utf8_keeps_its_row(folder, cli, name):
    odd = Path(os.fsdecode(b"caf\xe9.jpg"))
    Path("b.jpg").rename(odd)
    status, out, _ = cli("predict", ".", *STARS, *BOX, "--output", name, "--draw", "drawn")
    assert status == 0 and "caf%E9.jpg" in out and "caf%E9.jpg" in Path(name).read_text("utf-8")
    assert [sample.image_path for sample in nforest.read_dataset(name)] == [Path("a.jpg"), odd]
    assert cli("check", name)[0] == 0


def test_progress_gives_the_time_left_on_lines_of_a_log(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    with loops.progress(10_000, "photos", 100) as bar:
        for now[0], step in ((1, 20), (20, 380), (21, 20)):
            bar.clear()
            bar.update(step)
    assert capsys.readouterr().err == "5% 500/10000 [00:20<07:55, 20.00 photos/s]\n"


def test_interrupted_prediction_keeps_the_photos_done(folder, cli, stop_after):
    stop_after(3, KeyboardInterrupt)
    assert cli("predict", "a.jpg", "b.jpg", *STARS, *BOX, "--output", "out.csv")[0] == 130
    assert [sample.image_path.name for sample in nforest.read_dataset("out.csv")] == ["a.jpg"]
