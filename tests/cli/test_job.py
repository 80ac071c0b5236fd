"""`--resume` ends in what an unbroken run gives, or refuses. `--overwrite` loses nothing else."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import sleap_io
from helpers import RELEASED, contents
from job_samples import BOX, OTHER, STARS, shown
from lab_samples import write_video

import nforest
from nforest.cli import record
from nforest.data.images import write_image

pytestmark = pytest.mark.usefixtures("folder")
PHOTOS = ["predict", "a.jpg", "b.jpg", *STARS, *BOX]
TRACK = ["track", "videos/clip.mp4", *STARS, *BOX]
VIDEOS = ["track", "videos", *STARS, *BOX, "--output", "out"]
JOBS = {
    "photos": ([*PHOTOS, "--output", "out.csv", "--draw", "d"], "out.csv"),
    "shapes": ([*PHOTOS, "--output", "out"], "out/a.pts"),
    "pictures": ([*PHOTOS, "--draw", "d"], "d/a.jpg"),
    "video": ([*TRACK, "--output", "out.csv", "--draw", "d.mp4"], "out.csv"),
    "videos": ([*VIDEOS, "--draw", "d"], "out/clip.csv"),
}
every_job = pytest.mark.parametrize("command, output", JOBS.values(), ids=JOBS)


def sha256(path):
    return f"sha256:{hashlib.sha256(Path(path).read_bytes()).hexdigest()}"


def forget():
    for file in Path().rglob("*.nforest.json"):
        file.unlink()


def edit(path):
    with open(path, "ab") as file:
        file.write(b"\n")


def refused(cli, *command):
    """What it says, once it is seen to fail and to change nothing."""
    before = contents()
    status, _, err = cli(*command)
    assert status == 1 and contents() == before
    return err


def test_a_record_traces_a_table_to_its_model_settings_and_video(cli, clip):
    assert cli(*VIDEOS, "--frames", 5)[0] == 0
    said = json.loads(Path("out/clip.csv.nforest.json").read_text())
    assert (said["nforest"], said["state"], said["frames"]) == (nforest.__version__, "finished", 5)
    assert said["model"]["digest"] == sha256(STARS[1]) and said["settings"]["frames"] == 5
    assert said["inputs"] == {"../videos/clip.mp4": sha256(clip)}
    assert said["outputs"] == {"clip.csv": sha256("out/clip.csv")}
    assert len(nforest.read_dataset("out", images="videos")) == 5


@every_job
def test_resuming_keeps_only_this_jobs_finished_work(cli, clip, command, output):
    assert cli(*command)[0] == 0
    first, written = contents(), os.stat(output).st_ino
    assert cli(*command, "--resume", "--threads", 2)[:2] == (0, "")
    assert os.stat(output).st_ino == written
    assert "another model" in refused(cli, *command, *OTHER, "--resume")
    assert "--accept" not in refused(cli, *command, *OTHER, "--accept")
    assert "another --box" in refused(cli, *command, "--box", 9, 9, 40, 40, "--resume")
    os.remove(output)
    assert cli(*command, "--resume")[0] == 0 and contents() == first


@every_job
@pytest.mark.parametrize("change, cause", [(lambda _: forget(), "no record"), (edit, "changed")])
def test_what_is_unknown_stays_until_it_is_accepted(cli, clip, command, output, change, cause):
    cli(*command)
    change(output)
    kept = Path(output).read_bytes()
    assert f"{output} has {cause}" in refused(cli, *command, "--resume")
    assert cli(*command, "--accept")[0] == cli(*command, "--resume")[0] == 0
    assert "another model" in refused(cli, *command, *OTHER, "--resume")
    assert Path(output).read_bytes() == kept
    assert cli(*command, *OTHER, "--overwrite")[0] == 0 and Path(output).read_bytes() != kept


@every_job
def test_outputs_with_no_record_can_be_replaced(cli, clip, command, output):
    cli(*command)
    first = contents()
    forget()
    assert cli(*command, "--resume", "--overwrite")[0] == 0 and contents() == first


def test_an_accepted_table_is_traced_to_no_model(cli, clip):
    cli(*VIDEOS)
    forget()
    cli(*VIDEOS, "--accept")
    assert list(json.loads(Path("out/clip.csv.nforest.json").read_text())) == ["accepted"]


@every_job
def test_edits_to_a_stopped_jobs_output_are_not_undone(cli, clip, stop_after, command, output):
    stop_after(3)
    assert cli(*command)[0] == 143
    edit(output)
    for option in ("--resume", "--accept"):
        assert "since its job was stopped" in refused(cli, *command, option)


@every_job
@pytest.mark.parametrize("signal, status", [(None, 143), (KeyboardInterrupt, 130)])
def test_a_stopped_job_leaves_the_old_output_whole(
    cli, clip, stop_after, command, output, signal, status
):
    cli(*command)
    wanted = contents()
    cli(*command, *OTHER, "--overwrite")
    old = contents()
    stop_after(3, signal)
    assert cli(*command, "--overwrite")[0] == status and shown() == old
    assert cli(*command, "--resume")[0] == 0 and contents() == wanted


def test_photos_that_now_fail_do_not_cost_the_old_output_its_rows(cli):
    command = [*PHOTOS, "--output", "out.csv", "--overwrite"]
    cli(*command)
    Path("b.jpg").unlink()
    old = contents()
    assert cli(*command)[0] == 1 and shown() == old


def test_a_table_of_fewer_frames_or_of_another_video_is_listed(cli, clip):
    cli(*VIDEOS, "--frames", 3)
    shutil.copy(clip, "videos/new.mp4")
    status, _, err = cli(*VIDEOS, "--resume")
    assert status == 1 and "clip.csv was made with another --frames" in err
    assert [len(Path("out", n).read_text().splitlines()) for n in ("clip.csv", "new.csv")] == [
        4,
        13,
    ]
    write_video(Path("videos/new.mp4"), [np.zeros((64, 64), np.uint8)] * 2)
    assert "new.csv was made with another video" in refused(cli, *VIDEOS, "--resume")


def test_added_and_changed_photos_are_done_but_none_is_dropped(cli):
    command = ["predict", ".", *STARS, *BOX, "--output", "out/o.csv", "--resume"]
    cli(*command)
    write_image("c.png", np.eye(80, dtype=np.uint8) * 255)
    for _ in range(2):
        assert cli(*command)[0] == 0 and cli(*command[:-2], "fresh/o.csv", "--overwrite")[0] == 0
        assert contents("out") == contents("fresh") and len(nforest.read_dataset("out")) == 3
        write_image("c.png", np.eye(80, dtype=np.uint8)[::-1] * 255)
    Path("a.jpg").unlink()
    assert "which had ../a.jpg" in refused(cli, *command)


def test_a_job_whose_photos_failed_is_never_called_finished(cli):
    Path("b.jpg").write_text("not yet copied")
    command = [*PHOTOS, "--output", "out.csv"]
    assert [cli(*command, *more)[0] for more in ([], ["--resume"], ["--accept"])] == [1, 1, 1]


def test_a_damaged_video_is_reported_by_every_run(cli, clip):
    star = nforest.read_image(RELEASED / "photos/star0000.png")
    data = write_video(Path("cut.avi"), [star] * 30, "mpeg4").read_bytes()
    Path("cut.avi").write_bytes(data[: data.index(b"idx1") - 150])
    command = ["track", "cut.avi", *STARS, *BOX, "--output", "out.csv", "--resume"]
    assert cli(*command)[0] == 1 and "cut.avi" in refused(cli, *command)


def test_a_long_video_is_known_by_pieces_from_end_to_end(monkeypatch):
    monkeypatch.setattr(record, "_PIECE", 4)
    found = set()
    for name, data in enumerate([bytes(999), bytes(998), b"1" + bytes(998), bytes(998) + b"1"]):
        Path(str(name)).write_bytes(data)
        found.add(record.input_digest(str(name)))
    assert len(found) == 4 and all(one.startswith("sampled-sha256:") for one in found)


def test_a_kill_between_two_renames_resumes(cli, monkeypatch):
    command, replace = [*PHOTOS, "--output", "out"], os.replace
    cli(*command)
    wanted = contents()
    cli(*command, *OTHER, "--overwrite")

    def failing(draft, target):
        if Path(target).name == "b.pts":
            raise OSError("killed")
        replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", failing)
        assert cli(*command, "--overwrite")[0] == 1
    assert cli(*command, "--resume")[0] == 0 and contents() == wanted


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_no_command_replaces_an_input(cli, clip, link):
    shutil.copy(STARS[1], "model.json")
    cli("convert", RELEASED / "labels.json", "labels.json")
    cli("suggest", clip, "--count", 1, "--output", "s.slp")
    cli(*TRACK, "--output", "t.slp")
    for source, command in [
        ("labels.json", ["predict", "--labels", "labels.json", *STARS, "--output"]),
        ("model.json", ["predict", "a.jpg", *BOX, "--model", "model.json", "--output"]),
        ("a.jpg", ["predict", "a.jpg", *BOX, *STARS, "--to", "csv", "--output"]),
        ("model.json", ["track", clip, *BOX, "--model", "model.json", "--output"]),
        (clip, [*TRACK, "--draw"]),
        ("labels.json", ["convert", "labels.json"]),
        (clip, ["convert", "t.slp", "--to", "csv"]),
        ("t.slp", ["suggest", clip, "--labels", "t.slp", "--output"]),
        ("model.json", ["teach", "a.jpg", "--teacher", "model.json", "--output"]),
    ]:
        name = Path("videos/..", source)
        if link:
            link(source, name := Path("alias").with_suffix(name.suffix))
        assert "itself an input" in refused(cli, *command, name, "--overwrite"), command
        if link:
            name.unlink()


def test_the_files_of_a_folder_of_labels_are_inputs(cli):
    cli(*PHOTOS, "--output", ".")
    again = ["predict", "--labels", ".", *STARS, "--output", ".", "--overwrite"]
    assert "itself an input" in refused(cli, *again)
    with pytest.raises(ValueError, match="itself an input"):
        nforest.write_dataset(nforest.read_dataset("."), ".", "pts", overwrite=True)


@pytest.mark.parametrize(
    "name, command",
    [
        ("out/clip.csv", VIDEOS),
        ("out/clip.h5", [*VIDEOS, "--to", "deeplabcut-h5"]),
        ("out/clip.mp4", [*VIDEOS, "--draw", "out"]),
        ("out/a.pts", [*PHOTOS, "--output", "out"]),
        ("out/a_2.pts", [*PHOTOS, "--output", "out"]),
        ("out/a.jpg", [*PHOTOS, "--draw", "out"]),
        ("out/star0003.pts", ["convert", RELEASED / "labels.json", "out"]),
        ("out/suggested.slp", ["suggest", "videos", "--to", "sleap", "--output", "out"]),
    ],
)
def test_a_folders_other_files_are_not_replaced(cli, clip, name, command):
    Path("out").mkdir()
    Path(name).write_text("version: 1\nn_points:  1\n{\n5.000000 7.500000\n}\n")
    assert "not known as nforest's own" in refused(cli, *command, "--overwrite")


def test_peoples_photos_and_labels_are_told_from_old_outputs(cli, clip):
    write_image("album/a.jpg", np.full((80, 100), 30, np.uint8))
    assert "not known as" in refused(cli, *PHOTOS, "--draw", "album", "--overwrite")
    shutil.copy("a.jpg", "album")
    assert "not known as" in refused(cli, *PHOTOS, "--draw", "album", "--overwrite")
    Path("a.pts").write_text("version: 1\nn_points: 1\n{\n5 7\n}\n")
    assert "not known as" in refused(cli, *PHOTOS, "--output", ".", "--overwrite")
    cli(*VIDEOS, "--to", "sleap")
    labels = sleap_io.load_slp("out/clip.slp")
    labels[0].instances.append(sleap_io.Instance.from_numpy(np.ones((6, 2)), labels.skeleton))
    labels.save("out/clip.slp")
    assert "not known as" in refused(cli, *VIDEOS, "--to", "sleap", "--overwrite")


def test_a_folder_of_shapes_loses_stale_ones_and_remembers_other_jobs(cli):
    command = [*STARS, *BOX, "--output", "out", "--overwrite"]
    cli("predict", "a.jpg", *BOX, *command)
    cli("predict", "b.jpg", *command)
    said = json.loads(Path("out/job.nforest.json").read_text())
    assert list(said["earlier"][0]["outputs"]) == ["a.pts", "a_2.pts"]
    cli("predict", "a.jpg", *command)
    assert set(contents("out")) == {"a.pts", "b.pts", "job.nforest.json"}


@pytest.mark.parametrize("suffix", [".json", ".csv", ".tps", ".xml", ".h5", ".slp", ""])
def test_predictions_carry_their_models_name_and_terms(cli, suffix):
    assert cli("predict", "a.jpg", *BOX, "--model", "face68", "--output", f"o{suffix}")[0] == 0
    assert cli("convert", f"o{suffix}", "again.csv", "--images", ".")[0] == 0
    for name in (f"o{suffix}", "again.csv"):
        (sample,) = nforest.read_dataset(name, images=".")
        assert "face68" in sample.teacher and "Research use only" in sample.terms
        assert not sample.unconfirmed


@pytest.mark.parametrize("to", ["csv", "deeplabcut", "deeplabcut-h5", "sleap"])
def test_tracks_carry_them_too(cli, face, to):
    write_video(Path("film.mp4"), [face[:600:4, :512:4]] * 2)
    assert cli("track", "film.mp4", "--model", "face68", "--to", to, "--output", "out")[0] == 0
    sample = nforest.read_dataset("out", images=".")[0]
    assert "face68" in sample.teacher and "Research use only" in sample.terms and sample.unconfirmed
