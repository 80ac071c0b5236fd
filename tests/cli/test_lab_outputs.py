"""What `predict`, `track`, `convert` and `suggest` write, opened with pandas and sleap-io."""

import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas
import pytest
import sleap_io
import yaml
from helpers import RELEASED
from lab_samples import NAMES, SHAPE, number_of, numbered_frame, sleap_labels, write_video
from numpy.testing import assert_allclose
from portraits import unsure

import nforest
from nforest import read_dataset, suggesting
from nforest.cli import journal
from nforest.data.video import Frame
from nforest.tracking import Tracked

pytestmark = pytest.mark.usefixtures("folder")
STARS = ["--model", RELEASED / "gnf.npz", "--backend", "numpy"]


def table(name, levels):
    if str(name).endswith(".h5"):
        return pandas.read_hdf(name, "df_with_missing")
    return pandas.read_csv(name, header=list(range(levels)), index_col=0)


@pytest.fixture
def project(folder):
    video = write_video(folder / "clip.mp4", [numbered_frame(number) for number in range(9)])
    sleap_io.save_slp(sleap_labels(str(video), (2, 5)), "labels.slp")
    return "labels.slp"


@pytest.mark.parametrize("name", ["clip.csv", "clipDLC_x.h5"])
def test_a_videos_labels_get_a_row_for_every_frame(cli, project, name):
    assert cli("convert", project, name, "--to", "deeplabcut")[0] == 0
    rows = table(name, 4)
    assert rows.index.tolist() == list(range(6))
    assert rows.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    assert_allclose(rows.loc[5, ("nforest", "ann")], np.c_[SHAPE, np.ones(4)].ravel())
    assert_allclose(rows.loc[2, ("nforest", "bob")].iloc[-3:], [np.nan, np.nan, 0])
    assert_allclose(rows.loc[3], [np.nan, np.nan, 0] * 8)
    back = read_dataset(name)
    assert [number_of(s.read_image()) for s in back] == [2, 2, 5, 5] and not back[0].teacher
    assert_allclose(back.points, read_dataset(project).points)
    Path("clip.mp4").rename("other.mp4")
    assert number_of(read_dataset(name, images="other.mp4")[2].read_image()) == 5


@pytest.mark.parametrize("name", ["p/labeled-data/clip/CollectedData_kim.h5", "p/labels.json"])
def test_frames_are_saved_for_formats_that_name_photos(cli, project, name):
    assert "saved 2 frames" in cli("convert", project, name)[2]
    back = read_dataset(name)
    assert back[2].image_path.samefile("p/labeled-data/clip/img0005.png")
    assert [number_of(s.read_image()) for s in back] == [2, 2, 5, 5]
    if name.endswith(".h5"):
        row = table(name, 4).loc["labeled-data", "clip", "img0002.png"]
        assert_allclose(row["kim", "ann"], SHAPE.ravel())


@pytest.mark.parametrize("embed", [False, "user"])
def test_sleap_labels_come_back_whole(cli, project, embed):
    sleap_io.save_slp(sleap_io.load_slp(project), "first.slp", embed=embed, verbose=False)
    assert cli("convert", "first.slp", "again.slp")[::2] == (0, "")
    first, again = sleap_io.load_slp(project), sleap_io.load_slp("again.slp")
    assert again.skeleton.matches(first.skeleton) and again.skeleton.symmetry_inds == [(1, 2)]
    assert [track.name for track in again.tracks] == ["ann", "bob"] and again[1].user_instances
    assert [number_of(frame.image) for frame in again] == [2, 5]
    assert_allclose(again[1].numpy(), first[1].numpy())


def test_specimens_with_no_name_get_columns_of_their_own():
    marks = [("a.jpg", None), ("a.jpg", "individual1"), ("a.jpg", None), ("b.jpg", None)]
    samples = [
        nforest.Sample(Path(photo), SHAPE + n, individual=name)
        for n, (photo, name) in enumerate(marks)
    ]
    nforest.write_dataset(nforest.Dataset(samples, nforest.Scheme("custom", tuple(NAMES))), "o.h5")
    across = table("o.h5", 4)["nforest"].xs(("snout", "x"), axis=1, level=(1, 2)) - SHAPE[0, 0]
    assert across.columns.tolist() == ["individual1", "individual2", "individual3"]
    assert_allclose(across, [[1, 0, 2], [np.nan, 3, np.nan]])


def test_predict_takes_its_frames_and_tracks_from_sleap_labels(cli, project):
    assert cli("predict", "--labels", project, *STARS, "--output", "o.slp", "--draw", "d")[0] == 0
    written = sleap_io.load_slp("o.slp")
    assert [frame.frame_idx for frame in written] == [2, 5] and len(list(Path("d").iterdir())) == 2
    assert [shape.track.name for shape in written[0].predicted_instances] == ["ann", "bob"]


def test_every_output_of_predict_has_likelihoods_and_marks_what_is_outside(cli):
    photo, box = shutil.copy(RELEASED / "photos/star0000.png", "=star.png"), [-25, 10, 25, 60]
    found = nforest.load(STARS[1], "numpy").predict(nforest.read_image(photo), box)
    points, trust = found.points[0], found.likelihood[0]
    outside = points[:, 0] < -0.5
    assert outside.any() and not outside.all()
    for name in ("o.csv", "o.json", "o.h5", "o.slp", "dlc.csv"):
        to = ["--to", "deeplabcut"] * (name == "dlc.csv")
        assert cli("predict", photo, *STARS, "--box", *box, "--output", name, *to)[0] == 0
        (back,) = read_dataset(name)
        assert_allclose(back.likelihood, trust, atol=1e-4)
        assert back.hidden[outside].all() and back.image_path.samefile(photo)
    own, count = pandas.read_csv("o.csv"), len(points)
    assert own.columns[1 + 2 * count :][:2].tolist() == ["confidence", "box_left"]
    assert_allclose(own.iloc[0, -2 * count :].astype(float), [*~found.hidden[0], *trust], atol=1e-4)
    scores = json.loads(Path("o.json").read_text())["annotations"][0]["keypoint_scores"]
    assert_allclose(scores, trust, atol=1e-4)
    for name in ("o.h5", "dlc.csv"):
        assert_allclose(table(name, 3), [np.c_[points, trust].ravel()], atol=1e-4)
    assert table("dlc.csv", 3).index[0] == "'=star.png"
    (instance,) = sleap_io.load_slp("o.slp")[0].predicted_instances
    assert_allclose(instance.points["score"], trust, atol=1e-4)
    assert_allclose(instance.numpy(), np.where(found.hidden[0, :, None], np.nan, points))


@pytest.fixture
def film(folder, face):
    """Thirty frames of one small face, which is gone from frames 10 to 12 and from the last."""
    gone, small = (10, 11, 12, 29), face[:600:4, :512:4]
    frames = [np.roll(small, n // 3, 1) * np.uint8(n not in gone) for n in range(30)]
    return write_video(folder / "videos/film.mp4", frames)


@pytest.mark.parametrize("options, rows", [([], 3), (["--min-confidence", 0.2], 0)])
def test_unsure_faces_are_tracked_unless_a_confidence_is_asked(cli, film, shipped, options, rows):
    unsure(shipped).save("unsure.npz")
    asked = "--model", "unsure.npz", "--frames", 3, "--no-summary", *options
    assert cli("track", film, "--output", "faces.csv", *asked)[0] == 0
    assert len(pandas.read_csv("faces.csv")) == rows


def test_counted_tracks_have_a_row_each_in_every_format(cli, film):
    for name in ("own.csv", "film.csv", "film.h5", "film.slp"):
        to = ["--to", "deeplabcut"] * (name == "film.csv")
        assert cli("track", film, "--count", 2, "--output", name, *to)[0] == 0
    own = pandas.read_csv("own.csv")
    assert own.columns[:6].tolist() == ["frame", "seconds", "id", "confidence", "X1", "Y1"]
    assert own[["frame", "id"]].values.tolist() == [[f, i] for f in range(30) for i in (0, 1)]
    points = own.iloc[:, 4:140].values.reshape(30, 2, 68, 2)
    shows, trust = (
        own.filter(regex=f"^{k}\\d").values.reshape(30, 2, 68) for k in ("V", "Likelihood")
    )
    lost = np.isnan(points).all((2, 3))
    assert lost[:, 1].all() and lost[[10, 11, 12, 29], 0].all() and not lost[[0, 9, 28], 0].any()
    assert not trust[lost].any() and not shows[lost].any() and trust[~lost].mean() > 0.3
    for name in ("film.csv", "film.h5"):
        assert_allclose(
            table(name, 4).values.reshape(30, 2, 68, 3),
            np.concatenate([points, trust[..., None]], 3),
        )
    labels = sleap_io.load_slp("film.slp")
    assert labels.video.shape[0] == 30 and len(labels.tracks) == 2
    shown = np.where(shows[..., None], points, np.nan)
    assert_allclose(labels.numpy()[:29, 0], shown[:29, 0], atol=1e-4)
    assert read_dataset("film.h5")[0].read_image().shape[:2] == (150, 128)
    assert "model-labelled" in cli("convert", "own.csv", "again.h5", "--images", film)[2]
    assert_allclose(table("again.h5", 4), table("film.h5", 4)["nforest"][["track_0", "track_1"]])


def test_one_video_goes_into_a_folder_as_several_would(cli, film):
    Path("there").mkdir()
    for output, *to in (["there"], ["new/"], ["bare", "--to", "csv"]):
        assert cli("track", film, "--frames", 2, "--output", output, *to)[0] == 0
        assert pandas.read_csv(Path(output, "film.csv"))["frame"].tolist() == [0, 1]


@pytest.fixture
def ctrl_c():
    """A shell starts its background jobs with Ctrl-C ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_a_folder_of_videos_goes_past_a_bad_one_and_resumes(cli, film, monkeypatch, ctrl_c):
    Path("videos/day2").mkdir()
    shutil.copy(film, "videos/day2/film.mp4")
    shutil.copy(film, "videos/film.MOV")
    Path("videos/bad.avi").write_text("not yet copied")
    Path("videos/notes.txt").touch()
    command = ["track", "videos", "--count", 1, "--to", "deeplabcut-h5", "--output", "out"]
    append = journal.Journal.append

    def stopping(self, entry):
        start = append(self, entry)
        if entry.get("frame") == 26 and "MOV" in self.path.name:
            signal.raise_signal(signal.SIGINT)
        return start

    with monkeypatch.context() as patch:
        patch.setattr(journal.Journal, "append", stopping)
        status, _, err = cli(*command)
    assert status == 130 and "1 .txt" in err and len(table("out/film.MOV.h5", 3)) == 27
    assert "--resume to do the rest" in cli(*command)[2]
    status, _, err = cli(*command, "--resume")
    assert status == 1 and "after frame 24" in err and "1 of 4 videos failed" in err
    names = sorted(path.as_posix() for path in Path("out").rglob("*.h5"))
    assert names == ["out/day2/film.h5", "out/film.MOV.h5", "out/film.mp4.h5"]
    assert all(table(name, 3).equals(table(names[0], 3)) for name in names)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["track", "a.jpg", "--to", "sleap"], "needs an --output"),
        (["track", "a.jpg", "--count", 0], "count is 0"),
        (["track", "a.jpg", "b.jpg", "--output", "all.csv"], "must be a folder's name"),
        (["track", ".", "--output", "out"], "no video in ."),
        (["track", ".", "--draw", "."], "choose another folder"),
        (["track", "0", "--output", "x.slp"], "cannot hold a camera's frames"),
        (["track", RELEASED / "labels.json", "--output", "x.slp"], "SLEAP does not open"),
        (["suggest", "gone.mp4", "--output", "p"], "does not exist"),
        (["suggest", "a.jpg", "--output", "p", "--count", 0], "from 1 to 1,000"),
        (["suggest", "a.jpg", "--output", "p", "--names", "a", "a"], "one name twice"),
        (["suggest", "a.jpg", "--output", "p/labeled-data/a"], "is inside a project"),
        (["suggest", "a.jpg", "--output", "p", *STARS], "no finder"),
    ],
)
def test_what_cannot_be_done_is_refused_first(cli, arguments, cause):
    status, out, err = cli(*arguments)
    assert (status, out) == (1, "") and cause in err and len(list(Path().iterdir())) == 2


def scenes(*lengths):
    """A video that stays on each of some scenes for so many frames."""
    return [numbered_frame(1 << scene) for scene, count in enumerate(lengths) for _ in range(count)]


def test_suggestions_cover_every_scene_and_a_second_round_adds_others(cli):
    write_video(Path("clip.mp4"), scenes(70, 4, 20, 6))
    command = ["suggest", "clip.mp4", "--output", "p", "--count"]
    assert cli(*command, 4, "--names", "snout,tail", "no", "--animals", 2)[0] == 0
    first = sorted(Path("p/labeled-data/clip").iterdir())
    assert [number_of(nforest.read_image(photo)) for photo in first] == [1, 2, 4, 8]
    text = Path("p/config.yaml").read_text()
    config = yaml.safe_load(text)
    assert config["multianimalbodyparts"] == ["snout", "tail", "no"]
    assert config["individuals"] == ["individual1", "individual2"]
    assert config["video_sets"] == {str(Path("clip.mp4").absolute()): {"crop": "0, 64, 0, 48"}}
    assert "no frame of the project p is labelled" in cli("check", "p")[2]
    assert "all that there are of the 200" in cli(*command, 200)[2]
    assert len(list(first[0].parent.iterdir())) == 100 and Path("p/config.yaml").read_text() == text


def test_suggestions_for_sleap_keep_the_skeleton_and_avoid_what_is_labelled(cli, project):
    assert cli("suggest", "clip.mp4", "--labels", project, "--output", "new.slp")[0] == 0
    new = sleap_io.load_slp("new.slp")
    assert [frame.frame_idx for frame in new.suggestions] == [0, 1, 3, 4, 6, 7, 8]
    assert new.skeleton.node_names == NAMES and new.skeleton.edge_inds == [(0, 3)]


def test_suggestions_never_replace_what_people_labelled(cli, project):
    before, command = Path(project).read_bytes(), ["suggest", "clip.mp4", "--overwrite", "--output"]
    assert "give it as --labels" in cli(*command, project)[2]
    assert Path(project).read_bytes() == before
    assert [cli(*command, "new.slp")[0] for _ in range(2)] == [0, 0]


def test_check_names_what_is_missing_once_and_where_it_should_be(cli, project):
    assert cli("convert", project, "p/labeled-data/clip/CollectedData_kim.h5")[0] == 0
    Path("p/labeled-data/clip/img0005.png").unlink()
    Path("clip.mp4").unlink()
    status, out, _ = cli("check", "p", project)
    assert status == 1 and "8 samples" in out and out.count("clip.mp4 is missing") == 1
    assert f"image {Path('p/labeled-data/clip/img0005.png')} is missing" in out


def test_doubtful_frames_are_chosen_but_not_twice_from_one_scene():
    doubts = np.r_[np.full(300, 0.1), np.full(40, 0.9), np.full(40, 0.3), np.full(120, 0.2)]
    doubts[[317, 361]] += 0.05

    class Scripted:
        left = iter(doubts)

        def update(self, pixels, boxes=None):
            trust = np.array([[1 - next(self.left), 0]])  # the second point is outside the frame
            shape = np.zeros((1, 2, 2)), np.ones(1), trust, None, None, None
            return Tracked(*shape, ids=np.zeros(1), likelihood=trust)

    frames = (Frame(n, 0, pixels) for n, pixels in enumerate(scenes(300, 40, 40, 120)))
    candidates = suggesting.survey("v", frames, 20, Scripted(), ())
    assert 20 <= len(candidates) <= 40
    chosen = suggesting.choose(candidates, 2)
    assert [(one.frame, round(one.doubt, 2)) for one in chosen] == [(317, 0.95), (361, 0.35)]


def test_a_point_that_is_surely_hidden_is_not_doubtful():
    def doubt(visibility):
        trust, shows = np.array([[0.9, 0.9 * visibility]]), np.array([[1, visibility]])
        shape = np.zeros((1, 2, 2)), np.ones(1), trust, shows, None, None
        return suggesting.doubt_of(Tracked(*shape, ids=np.zeros(1), likelihood=trust))

    assert_allclose([doubt(0.02), doubt(0.4), doubt(1)], [0.06, 0.25, 0.1])


def test_a_model_fills_in_frames_that_are_read_back_once_corrected(cli, film, shipped):
    model = ["suggest", film, "--count", 4, "--model", shipped.path, "--output"]
    status, out, err = cli(*model, "p")
    assert status == 0 and "doubt 1.00" in out and "model-labelled" in err
    home = Path("p/labeled-data/film")
    machine = table(home / "machinelabels-iter0.h5", 3)
    assert machine.columns[2] == ("nforest", "0", "likelihood") and len(machine) >= 2
    unchecked = read_dataset("p")
    assert all(s.teacher for s in unchecked) and "model-labelled" in unchecked.notes[-1]
    best = max(unchecked, key=lambda sample: sample.likelihood.mean())
    alone = shipped.find(best.read_image()).points[0]
    assert np.abs(best.points - alone).mean() < 1.5
    corrected = machine.drop(columns="likelihood", level="coords").iloc[:1] + 1
    corrected.to_hdf(home / "CollectedData_labeller.h5", key="df_with_missing")
    assert cli(*model, "p/config.yaml")[0] == 0 and len(list(home.glob("*.png"))) == 8
    assert (home / "machinelabels-iter1.h5").exists()
    assert_allclose(read_dataset("p").points, unchecked.points[:1] + 1)
    assert cli(*model, "s", "--to", "sleap")[0] == 0
    labels = sleap_io.load_slp("s/suggested.slp")
    assert len(labels.suggestions) == 4 and not labels.user_labeled_frames
    assert_allclose(read_dataset("s").points, unchecked.points, atol=1e-3)
