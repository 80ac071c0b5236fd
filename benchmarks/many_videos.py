"""What `nforest track` gains from cores and loses to scheduling: python benchmarks/many_videos.py

`cores` times six videos of 640 by 480 on one core and on two, and needs both to be idle.
`folder` runs 20 and 200 tiny videos on two processes, and on a Dask cluster of two workers.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tabulate import tabulate

from nforest.data.synthetic import portrait
from nforest.data.video import VideoWriter

# Linux gives the peaks in kB. A new process inherits ru_maxrss from its parent, but not VmHWM.
MEASURED = """
import json, re, resource, sys
from nforest.cli.main import main
assert main(sys.argv[1:]) == 0
own, workers = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps([sum(own[:2]), sum(workers[:2]), peak / 1e3, workers.ru_maxrss / 1e3]))
"""


def make_videos(folder, count, frames, picture):
    folder.mkdir()
    writer = VideoWriter(folder / "0.mp4", 30)
    for frame in range(frames):
        writer.write(np.roll(picture, round(10 * np.sin(frame / 10)), 1))
    writer.close()
    for number in range(1, count):
        shutil.copy(folder / "0.mp4", folder / f"{number}.mp4")
    return folder


def track(videos, *options):
    """Seconds on the clock, the CPU seconds of the command and its workers, and their peak MB."""
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-c", MEASURED, "track", videos, "--output", output, *options]
        began = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return time.perf_counter() - began, *json.loads(done.stdout)


def cores(home, frames=2700):
    picture = np.pad(portrait()[:480], ((0, 0), (64, 64), (0, 0))[: portrait().ndim], "edge")
    videos = make_videos(home / "long", 6, frames, picture)
    one, two = (track(videos, "--jobs", jobs) for jobs in "12")
    rows = [[1, *one], [2, *two]]
    print(tabulate(rows, ["--jobs", "clock s", "own CPU s", "workers' s", "MB", "a worker's MB"]))
    print(f"two cores are {one[0] / two[0]:.2f} times as fast as one, by the clock")
    with ThreadPoolExecutor(2) as pool:
        apart = max(run[0] for run in pool.map(lambda _: track(videos, "--jobs", "1"), range(2)))
    print(f"two separate commands at once, which is this machine's limit: {2 * one[0] / apart:.2f}")
    rate = 6 * frames / one[1]
    print(f"{rate:.0f} frames a second: 10,000 hours at 30 fps is {3e5 / rate:,.0f} core hours")


def folder(home, frames=30):
    import psutil
    from distributed import Client, LocalCluster

    def workers_use():
        """Their CPU seconds so far, and the most MB that one holds."""
        sizes = client.run(lambda: psutil.Process().memory_info().rss / 1e6)
        return sum(client.run(time.process_time).values()), max(sizes.values())

    head = portrait()[60:420:2, 110:410:2]
    folders = {count: make_videos(home / str(count), count, frames, head) for count in (20, 200)}
    rows = []
    for count, videos in folders.items():
        _, own, workers, *peaks = track(videos, "--jobs", "2")
        rows.append(["--jobs 2", count, own, 0, workers, *peaks])
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        for count, videos in folders.items():
            before, began = (
                workers_use()[0],
                time.process_time(),
            )  # the scheduler is in this process
            _, own, _, peak, _ = track(videos, "--cluster", cluster.scheduler_address)
            scheduler, (after, size) = time.process_time() - began, workers_use()
            rows.append(["--cluster", count, own, scheduler, after - before, peak, size])
    headings = ["", "videos", "own CPU s", "scheduler's", "workers'", "MB", "a worker's MB"]
    print(tabulate(rows, headings, floatfmt=".2f"))
    for few, many in (rows[:2], rows[2:]):
        own, scheduler, workers = 1000 * np.subtract(many[2:5], few[2:5]) / 180
        share = (own + scheduler) / (own + scheduler + workers)
        print(
            f"{few[0]}: each further video takes {workers:.0f} ms on a worker, and "
            f"{own + scheduler:.1f} ms to schedule and report ({share:.1%})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["cores", "folder"], help="default: both")
    part = parser.parse_args().part
    with tempfile.TemporaryDirectory() as home:
        for measure in (cores, folder):
            if part in (None, measure.__name__):
                measure(Path(home))


if __name__ == "__main__":
    main()
