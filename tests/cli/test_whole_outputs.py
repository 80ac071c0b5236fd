"""Exit status 0 means that every output is whole, and a long one takes no more memory to write."""

import io
import ntpath
import sys
import tracemalloc
from pathlib import Path

import pandas
import pytest
import sleap_io
from helpers import contents
from job_samples import BOX, STARS, full_disk, shown
from lab_samples import write_video

import nforest
from nforest.cli import paths
from nforest.cli.track_table import TrackTable
from nforest.data.images import write_image
from nforest.data.origins import Origin
from nforest.runtime import atomic

pytestmark = pytest.mark.usefixtures("folder")
TRACK = ["track", "videos/clip.mp4", *STARS, *BOX]
PHOTOS = ["predict", "a.jpg", "b.jpg", *STARS, *BOX]


@pytest.mark.parametrize(
    "command",
    [
        [*TRACK, "--output", "out/t.h5"],
        [*TRACK, "--output", "out/t.slp"],
        [*TRACK, "--frames", 1, "--draw", "out/t.mp4"],
        [*TRACK, "--output", "out/t.csv", "--draw", "out/t.avi"],
        [*PHOTOS, "--output", "out/t.h5", "--draw", "out"],
        [*PHOTOS, "--output", "out/t.slp"],
        [*PHOTOS, "--output", "out"],
    ],
    ids=lambda command: f"{command[0]}-{command[-1]}",
)
def test_under_any_size_limit_the_old_files_stay(cli, clip, command):
    assert cli(*command, "--box", 5, 5, 30, 30)[0] == 0
    old, statuses = contents("out"), []
    for limit in (100, 600, 1500, 3000, 5000, 8000, 12_000, 16_384, 24_000, 40_000, 10**6):
        with full_disk(limit):
            status, _, err = cli(*command, "--overwrite")
        statuses.append(status)
        if status == 0:
            break
        assert status == 1 and "make room" in err and shown("out") == old, limit
    sizes = {name: len(data) for name, data in contents("out").items()}
    assert statuses[0] == 1 and statuses[-1] == 0 and cli(*command, "--overwrite")[0] == 0
    assert sizes == {name: len(data) for name, data in contents("out").items()}


def test_ctrl_c_ends_a_file_with_130(cli, clip, stop_after):
    stop_after(4, KeyboardInterrupt)
    assert cli(*TRACK, "--output", "t.csv")[0] == 130
    assert pandas.read_csv("t.csv")["frame"].tolist() == [0, 1, 2]


def test_ctrl_c_is_a_cameras_normal_end(cli, clip, stop_after, monkeypatch):
    class Camera:
        isOpened = release = lambda _: True

        def get(self, _):
            return 25

        def read(self):
            return True, nforest.read_image(f"{clip}#0")

    monkeypatch.setattr("cv2.VideoCapture", lambda *_: Camera())
    Path("t.csv").write_text("old")
    stop_after(4, KeyboardInterrupt)
    assert cli("track", 0, *STARS, *BOX, "--output", "t.csv", "--overwrite")[0] == 0
    assert pandas.read_csv("t.csv")["frame"].tolist() == [0, 1, 2] and not list(Path().glob(".*"))


@pytest.mark.parametrize("count", [[], ["--count", 1]])
@pytest.mark.parametrize("name", ["t.csv", "t.h5", "t.slp"])
def test_convert_keeps_the_lost_frames_at_the_end(cli, face, name, count):
    small = face[:600:4, :512:4]
    write_video(Path("film.mp4"), [small] * 2 + [small * 0] * 4)
    assert cli("track", "film.mp4", *count, "--output", name)[0] == 0
    assert cli("convert", name, "film.h5", "--images", "film.mp4")[0] == 0
    assert pandas.read_hdf("film.h5").iloc[:, 0].isna().tolist() == [False] * 2 + [True] * 4


@pytest.mark.parametrize("name, format", [("t.h5", "deeplabcut-h5"), ("t.slp", "sleap")])
def test_memory_does_not_grow_with_the_video(clip, name, format, monkeypatch):
    monkeypatch.setattr("nforest.data.formats.sleap_writer._BLOCK", 30)
    monkeypatch.setattr("nforest.data.formats.deeplabcut_writer._BLOCK", 5000)
    scheme = nforest.Scheme("custom", tuple(map(str, range(60))))

    def peak(frames):
        def entries():
            for n in range(frames):
                yield {"frame": n, "rows": [f"{n},0,{n % 3},1{f',{n}' * 120}{',1' * 120},0"]}

        tracemalloc.start()
        TrackTable(entries, scheme, str(clip), 3, frames, Origin("m")).write(Path(name), format)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(40) + 100_000 > peak(400)  # its points alone take over 500,000 bytes
    if format == "sleap":
        shapes = [frame.instances[0] for frame in sleap_io.load_slp(name)]
        found = {(shape.numpy()[0, 0], shape.track.name) for shape in shapes}
    else:
        across = pandas.read_hdf(name)["nforest"].xs(("0", "x"), axis=1, level=(1, 2))
        found = {(x, track) for track in across for x in across[track].dropna()}
    assert found == {(n, f"track_{n % 3}") for n in range(400)}


def test_a_printed_table_has_one_carriage_return_on_windows(cli, clip, monkeypatch):
    windows = io.TextIOWrapper(io.BytesIO(), newline="\r\n")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", windows)
        assert cli(*TRACK, "--frames", 2)[0] == 0
    printed = windows.buffer.getvalue()
    assert printed.count(b"\r") == printed.count(b"\r\n") == 3


def test_results_from_several_drives_are_kept_apart(monkeypatch):
    monkeypatch.setattr(paths, "os", type("Windows", (), {"path": ntpath}))
    videos = [r"C:\lab\a.mp4", r"D:\lab\a.mp4", r"\\server\share\a.mp4"]
    assert paths.result_names(videos, videos) == [r"C\lab\a", r"D\lab\a", r"server\share\a"]
    videos = [r"C:\lab\one\a.mp4", r"c:\lab\b.mp4"]
    assert paths.result_names(videos, videos) == [r"one\a", "b"]


def test_a_folder_that_refuses_is_tried_once(monkeypatch):
    tried = []

    def refuse(path, _):
        tried.append(path)
        raise PermissionError(13, "Access is denied", str(path))

    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.raises(PermissionError, match=r"out\.csv"):
        atomic.check_writable("out.csv")
    assert len(tried) == 1


def test_teach_fails_if_it_passed_over_a_photo(cli, face):
    write_image("face.png", face)
    Path("bad.jpg").write_text("not yet copied")
    status, _, err = cli("teach", "face.png", "bad.jpg", "--teacher", "face68", "--output", "o.csv")
    assert status == 1 and "bad.jpg" in err and "face68" in nforest.read_dataset("o.csv")[0].teacher


def test_no_two_videos_share_a_result():
    videos = ["v/a.mp4", "v/a.avi", "v/a.mp4.mkv", "v/b.mp4"]
    assert paths.result_names(videos, videos) == ["a.mp4", "a.avi", "a.mp4.mkv", "b"]
    with pytest.raises(ValueError, match="would share"):
        paths.result_names(["a.mp4", "link/../a.mp4"], ["."])


def test_a_record_is_no_name_for_an_output(cli, clip):
    status, _, err = cli("track", clip, *STARS, *BOX, "--output", "t.nforest.json", "--to", "csv")
    assert status == 1 and "choose another name" in err
