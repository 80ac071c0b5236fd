"""SLEAP's files, and single frames of videos."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sleap_io
from lab_samples import NAMES, SHAPE, number_of, numbered_frame, sleap_labels, write_video
from PIL import Image

from nforest import read_dataset, read_image
from nforest.data.dataset import Sample
from nforest.data.images import write_image
from nforest.data.video import stills
from nforest.training.labels.reading import prepare

FRAMES = [numbered_frame(number) for number in range(250)]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("videos") / "clip.mp4", FRAMES)


def saved(labels, path, **options):
    sleap_io.save_slp(labels, str(path), verbose=False, **options)
    return path


@pytest.mark.parametrize("name", ["even.mp4", "uneven.mp4", "even.mkv", "even.avi"])
def test_any_frame_is_the_right_one_in_any_order_and_thread(tmp_path, name, monkeypatch):
    monkeypatch.setattr(stills, "_KEPT_BYTES", 20_000)  # so that frames are decoded again
    times = [n + 9 * (n // 40) for n in range(250)] if name.startswith("uneven") else None
    path = write_video(tmp_path / name, FRAMES, "mpeg4" if "avi" in name else "libx264", times)
    wanted = [249, 0, 61, 60, 59, 180, 33, *np.random.default_rng(0).integers(0, 250, 20)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda n: number_of(read_image(f"{path}#{n}")), wanted)) == wanted
    with pytest.raises(OSError, match="ends before frame 250"):
        read_image(f"{path}#250")


@pytest.mark.parametrize("embed", [False, "user"])
def test_sleap_labels_give_points_tracks_symmetries_and_frames(tmp_path, video, embed):
    copy = shutil.copy(video, tmp_path)
    path = saved(sleap_labels(copy), tmp_path / "labels.pkg.slp", embed=embed)
    if embed:
        Path(copy).unlink()
    labels = read_dataset(path)
    assert labels.scheme.names == tuple(NAMES) and labels.scheme.mirror == (0, 2, 1, 3)
    assert [(s.frame, s.individual) for s in labels] == [
        (number, name) for number in (3, 70, 200) for name in ("ann", "bob")
    ]
    assert [number_of(s.read_image()) for s in labels] == [s.frame for s in labels]
    assert labels[0].image_size() == (48, 64) and len({s.video for s in labels}) == 1
    np.testing.assert_array_equal(labels[0].points, SHAPE)
    assert np.isnan(labels[1].points[3]).all() and labels[1].visible.tolist() == [1, 1, 1, 0]
    assert len(prepare(labels, "auto", 2).dataset) == 6
    assert {s.individual for s in read_dataset(path, label="bob")} == {"bob"}


def test_a_video_is_found_where_it_was_moved_and_named_if_it_is_not(tmp_path, video):
    labels = sleap_labels(str(video))
    labels.videos[0].replace_filename("D:\\lab\\day 1\\clip.mp4", open=False)
    path = saved(labels, tmp_path / "labels.slp")
    with pytest.raises(FileNotFoundError, match="the video .*clip.mp4 is missing.*--images"):
        read_dataset(path)[0].read_image()
    assert number_of(read_dataset(path, images=video.parent)[2].read_image()) == 70
    for folder in (tmp_path / "videos", tmp_path):
        folder.mkdir(exist_ok=True)
        shutil.copy(video, folder)
        assert read_dataset(path)[0].video == folder / "clip.mp4"


def test_another_video_of_the_same_name_is_refused_by_its_size(tmp_path, video):
    labels = sleap_labels(shutil.copy(video, tmp_path))
    path = saved(labels, tmp_path / "labels.slp")
    write_video(tmp_path / "clip.mp4", [np.zeros((96, 128), np.uint8)])
    with pytest.raises(ValueError, match="64 x 48, but .* is 128 x 96"):
        read_dataset(path)


def test_predictions_count_only_where_nobody_has_labelled(tmp_path, video):
    labels = sleap_labels(str(video))

    def guess():
        return sleap_io.PredictedInstance.from_numpy(
            SHAPE + 1, labels.skeleton, point_scores=np.array([0.9, 0.8, 0.7, 0.1]), score=0.5
        )

    labels[0].instances.append(guess())
    labels[1].instances = [guess()]
    labels[2].instances, labels[2].is_negative = [], True
    mixed = read_dataset(saved(labels, tmp_path / "mixed.slp"))
    assert [s.frame for s in mixed] == [3, 3] and [r.ignore for r in mixed.regions] == [True]
    assert [number_of(read_image(path)) for path in mixed.backgrounds] == [200]
    assert "skipped frames with only predictions: 1" in mixed.notes
    labels[0].instances = []
    guessed = read_dataset(saved(labels, tmp_path / "guessed.slp"))
    assert "model-labelled" in guessed.notes[0] and guessed[0].confidence == 0.5
    np.testing.assert_allclose(guessed[0].likelihood, [0.9, 0.8, 0.7, 0.1])


def test_sleap_labels_on_image_files(tmp_path):
    photos = [str(tmp_path / f"{name}.png") for name in "abc"]
    for number, photo in enumerate(photos):
        write_image(photo, FRAMES[number + 5])
    labels = read_dataset(saved(sleap_labels(photos, (0, 2)), tmp_path / "labels.slp"))
    assert [s.image_path.name for s in labels] == ["a.png", "a.png", "c.png", "c.png"]


def test_labels_that_ignore_an_exif_turn_are_refused_or_turned(tmp_path):
    photo, tags = tmp_path / "a.jpg", Image.Exif()
    tags[0x112] = 6  # a quarter turn clockwise
    Image.fromarray(FRAMES[1]).save(photo, exif=tags)
    path = saved(sleap_labels([str(photo)], (0,)), tmp_path / "labels.slp")
    with pytest.raises(ValueError, match="its EXIF tag turns it"):
        read_dataset(path)
    turned = np.c_[47 - SHAPE[:, 1], SHAPE[:, 0]]
    np.testing.assert_allclose(read_dataset(path, rescale=True)[0].points, turned)


def test_a_damaged_sleap_file_is_named(tmp_path, video):
    path = saved(sleap_labels(str(video)), tmp_path / "labels.slp")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(ValueError, match="labels.slp: it is damaged"):
        read_dataset(path)


@pytest.mark.parametrize(
    "name, video, frame",
    [
        ("p/labeled-data/m4/img0123.png", "p/labeled-data/m4", 123),
        ("shots/day1_frame_007.jpg", "shots/day1", 7),
        ("phone/IMG_0123.jpg", None, None),
        ("wings/img0123.png", None, None),
    ],
)
def test_a_saved_frames_name_tells_its_video(name, video, frame):
    sample = Sample(Path(name), SHAPE)
    assert (sample.video, sample.frame) == (video and Path(video), frame)
