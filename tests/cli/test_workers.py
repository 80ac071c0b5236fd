"""--jobs and --cluster give the files of one process, whatever happens to their workers."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import RELEASED, contents
from job_samples import BOX, PREDICT, STARS, full_disk
from lab_samples import write_video

import nforest
from nforest.cli.workers import DIED, on_processes

TRACK = ["track", *STARS, *BOX]


@pytest.fixture
def videos(folder):
    star = nforest.read_image(RELEASED / "photos/star0002.png")
    for shift, name in enumerate(("a.mp4", "b.mp4", "day 2/a.mp4", "day 2/é.mp4")):
        write_video(folder / "videos" / name, [np.roll(star, shift, 1)] * (4 + shift))
    Path("videos/bad.mp4").write_text("not a video")


def test_jobs_give_the_files_of_one_process(videos, cli):
    for home, jobs in (("one", 1), ("two", 2)):
        status, _, err = cli(*TRACK, "videos", "--output", home, "--jobs", jobs)
        assert status == 1 and "videos/bad.mp4: it is damaged" in err and "1 of 5 videos" in err
    assert contents("one") == contents("two") and len(list(Path("two").rglob("*.csv"))) == 4
    assert (
        cli(*TRACK, "videos", "--output", "two", "--jobs", 9, "--resume")[2].count("already") == 4
    )


def test_no_summary_outlives_its_table(videos, cli):
    cli(*TRACK, "videos", "--output", "out")
    assert len(list(Path("out").rglob("*.html"))) == 5
    cli(*TRACK, "videos", "--output", "out", "--frames", 1, "--overwrite", "--no-summary")
    assert not list(Path("out").rglob("*.html"))


def test_a_full_disk_stops_every_worker(videos, cli):
    with full_disk(1200):
        status, _, err = cli(*TRACK, "videos", "--output", "out", "--jobs", 2)
    assert status == 1 and err.count("make room") == 1 and "of 5 videos" not in err


def test_an_item_that_kills_its_process_stops_no_other():
    signals = [signal.SIGCHLD, signal.SIGKILL, signal.SIGURG, signal.SIGKILL, signal.SIGCONT]
    results = sorted(on_processes(signal.raise_signal, signals, 2))
    assert results == sorted((one, DIED if one == signal.SIGKILL else None) for one in signals)


def wait_until(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


@pytest.fixture
def long_videos(folder):
    star = nforest.read_image(RELEASED / "photos/star0002.png")
    write_video(folder / "videos/a.mp4", [star] * 100)
    shutil.copy("videos/a.mp4", "videos/b.mp4")
    return [*TRACK, "videos", "--backend", "numpy", "--no-summary", "--output"]


def started(*command):
    """A process that has begun a video."""
    process = subprocess.Popen([sys.executable, "-m", "nforest", *map(str, command)])
    wait_until(lambda: any(b'"frame": 3' in j.read_bytes() for j in Path("out").glob(".*.resume")))
    return process


@pytest.mark.parametrize("stop, status", [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_workers_end_with_their_job(long_videos, cli, stop, status):
    import psutil

    process = started(*long_videos, "out", "--jobs", 2)
    workers = psutil.Process(process.pid).children()
    process.send_signal(stop)

    def is_gone(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert process.wait() == status and len(workers) == 2
    wait_until(lambda: all(map(is_gone, workers)))
    assert list(Path("out").glob(".*.resume"))
    assert cli(*long_videos, "out", "--jobs", 2, "--resume")[0] == cli(*long_videos, "one")[0] == 0
    assert contents("out") == contents("one")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A client of a real scheduler and two worker processes, which start in another folder."""
    distributed = pytest.importorskip("distributed")
    home = tmp_path_factory.mktemp("workers")
    places = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": home}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"allowed_failures": 1, "dashboard_address": "127.0.0.1:0"},
            **places,
        ) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


def on(cluster):
    return ["--cluster", cluster.scheduler.address]


def test_a_cluster_gives_the_files_of_one_process(cluster, videos, cli):
    shutil.copy(RELEASED / "gnf.npz", "gnf.npz")
    command = ["track", "--model", "gnf.npz", *BOX, "videos", "--output"]
    assert cli(*command, "one")[0] == 1
    status, _, err = cli(*command, "./far/", *on(cluster))
    assert status == 1 and "videos/bad.mp4: it is damaged" in err
    assert contents("far") == contents("one")
    assert "--resume" in cli(*command, "far", *on(cluster))[2]
    assert cli(*command, "far", *on(cluster), "--resume")[2].count("finished already") == 4
    Path("link").symlink_to("videos/day 2")
    assert cli(*TRACK, "link/../a.mp4", "--output", "a.csv", *on(cluster))[0] == 0
    assert Path("a.csv").read_bytes() == Path("one/a.csv").read_bytes()
    names = cluster.run(lambda dask_worker: list(dask_worker.plugins))
    assert "nforest" not in str(names)


def test_an_address_with_no_scheduler_is_refused(videos, cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("nforest.cli.cluster._CONNECT", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        for address in (f"tcp://{place}", f"odd://{place}"):
            status, _, err = cli(*TRACK, "videos", "--output", "out", "--cluster", address)
            assert status == 1 and address in err and not Path("out").exists()
    assert cli(*TRACK, "videos", "--output", "out", "--cluster", "")[0] == 2


def test_predict_on_a_cluster(cluster, folder, cli):
    Path("c.jpg").write_text("not a photo")
    for command in (PREDICT, ["predict", ".", *STARS, *BOX]):
        assert cli(*command, *on(cluster)) == cli(*command)
    for home, where in (("one", []), ("far", on(cluster))):
        assert cli(*PREDICT, "--output", f"{home}/t.csv", "--draw", f"{home}/d", *where)[0] == 0
    assert contents("far") == contents("one")


def test_a_killed_worker_loses_nothing(cluster, long_videos, cli):
    process = started(*long_videos, "out", *on(cluster))
    busy = next(worker for worker, tasks in cluster.processing().items() if tasks)
    os.kill(cluster.run(os.getpid)[busy], signal.SIGKILL)
    assert process.wait() == cli(*long_videos, "one")[0] == 0
    assert contents("out") == contents("one")


def test_a_stopped_job_stops_its_workers(cluster, long_videos, cli):
    process = started(*long_videos, "out", *on(cluster))
    process.terminate()
    assert process.wait() == 143 and list(Path("out").glob(".*.resume"))
    assert cli(*long_videos, "out", "--resume")[0] == 0


def test_an_item_that_kills_its_workers_stops_no_other(cluster):
    from nforest.cli.cluster import on_cluster

    signals = [signal.SIGCHLD, signal.SIGKILL, signal.SIGURG]
    work = signal.raise_signal
    results = on_cluster(cluster.scheduler.address, work, signals, [], [], together=2)
    assert dict(results) == dict.fromkeys(signals) | {signal.SIGKILL: DIED}


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a path that differs by process")
def test_workers_that_see_other_files_are_refused_first(cluster, folder, cli):
    from nforest.cli.cluster import on_cluster

    def refusal(reads, folders):
        with pytest.raises(OSError, match="at the same paths") as caught:
            next(on_cluster(cluster.scheduler.address, os.mkdir, [folder / "x"], reads, folders))
        return str(caught.value)

    assert "does not see the same" in refusal(["/proc/self/cwd/a.jpg"], [])
    assert "does not write to the same" in refusal([], ["/proc/self/cwd/out"])
    assert set(contents()) == {"a.jpg", "b.jpg"} and not Path("x").exists()
