"""DeepLabCut's projects, YOLO pose and Label Studio, from files that other libraries wrote."""

import json
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas
import pytest
import sleap_io
from lab_samples import NAMES, SHAPE, number_of, numbered_frame, sleap_labels, write_video
from numpy.testing import assert_allclose

from nforest import read_dataset
from nforest.data.images import write_image

pytestmark = pytest.mark.usefixtures("folder")


def collected(video, frames, parts=NAMES, scorer="kim", animals=(), suffixes=(".h5", ".csv")):
    """As DeepLabCut saves labels. Part n of frame f is at SHAPE[n] + f, and 5 further an animal."""
    levels = {"scorer": [scorer], "individuals": animals, "bodyparts": parts, "coords": ["x", "y"]}
    levels = {name: list(values) for name, values in levels.items() if values}
    names = [("labeled-data", video, f"img{frame:03}.png") for frame in frames]
    shape = SHAPE[[NAMES.index(part) for part in parts]]
    table = pandas.DataFrame(
        [np.ravel([shape + f + 5 * a for a in range(len(animals) or 1)]) for f in frames],
        pandas.MultiIndex.from_tuples(names),
        pandas.MultiIndex.from_product(list(levels.values()), names=list(levels)),
    )
    for name, frame in zip(names, frames, strict=True):
        write_image(Path("project", *name), numbered_frame(frame))
    path = Path("project/labeled-data", video, f"CollectedData_{scorer}")
    if ".h5" in suffixes:
        table.to_hdf(path.with_suffix(".h5"), key="df_with_missing")
    if ".csv" in suffixes:
        table.to_csv(path.with_suffix(".csv"))
    return path


def configure(text):
    Path("project/config.yaml").write_text(f"scorer: kim\nskeleton:\n- [snout, tail]\n{text}\n")


@pytest.mark.parametrize("name", ["project", "project/config.yaml"])
def test_a_project_is_read_once_from_its_csv_or_h5_files(name):
    collected("day1", [1, 2])
    collected("day2", [7], NAMES[::-1], suffixes=[".h5"])
    collected("day1", [1], scorer="lee")
    machine = collected("day3", [9], suffixes=[".csv"]).with_suffix(".csv")
    machine.rename(machine.with_name("machinelabels.csv"))
    shutil.copytree("project/labeled-data/day1", "project/training-datasets/iteration-0")
    configure(f"bodyparts: {NAMES}")
    labels = read_dataset(name)
    assert [(s.video.name, s.frame) for s in labels] == [("day1", 1), ("day1", 2), ("day2", 7)]
    assert [number_of(s.read_image()) for s in labels] == [1, 2, 7]
    assert_allclose(labels.points, [SHAPE + 1, SHAPE + 2, SHAPE + 7])
    assert list(labels.edges) == [("snout", "tail")]
    assert sorted(labels.notes) == [
        "skipped folders with only a model's labels, not yet corrected: 1",
        "skipped label files beside those of the scorer kim: 1",
    ]


def test_parts_that_changed_between_folders_follow_the_config():
    collected("early", [1], ["snout", "earL", "earR"], animals=["ann", "bob"])
    collected("late", [2], ["snout", "earL", "tail"], animals=["ann", "bob"], suffixes=[".h5"])
    configure(
        "multianimalproject: true\nindividuals: [ann, bob]\nbodyparts: MULTI!\n"
        "multianimalbodyparts: [tail, snout, earL]"
    )
    labels = read_dataset("project")
    assert labels.scheme.names == ("tail", "snout", "earL") and "without earR" in labels.notes[0]
    assert [s.individual for s in labels] == ["ann", "bob"] * 2
    assert_allclose(labels[1].points, [[np.nan, np.nan], SHAPE[0] + 6, SHAPE[1] + 6])
    assert_allclose(labels[2].points, SHAPE[[3, 0, 1]] + 2)


def test_deeplabcuts_own_h5_agrees_with_its_csv(data):
    table = read_dataset(data / "formats/deeplabcut/CollectedData_Pranav.h5")
    text = read_dataset(data / "mouse/CollectedData_train.csv")
    assert len(table) == 116 and table.scheme.names == text.scheme.names
    assert_allclose(table.points[: len(text)], text.points)


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


@pytest.mark.parametrize("protocol", [0, 4])
def test_an_h5_file_cannot_run_code(protocol):
    path = collected("day1", [1], suffixes=[".h5"]).with_suffix(".h5")
    with h5py.File(path, "a") as file:
        file["df_with_missing"].attrs["encoding"] = np.bytes_(pickle.dumps(Trap(), protocol))
    with pytest.raises(ValueError, match="could run code"):
        read_dataset(path)
    assert not Path("sprung").exists()


def test_other_h5_files_are_named():
    Path("cut.h5").write_bytes(collected("day1", [1]).with_suffix(".h5").read_bytes()[:999])
    h5py.File("empty.h5", "w").close()
    for name, cause in (("cut.h5", "damaged"), ("empty.h5", "no table of DeepLabCut's")):
        with pytest.raises(ValueError, match=cause):
            read_dataset(name)


@pytest.fixture
def labels(folder):
    video = write_video(folder / "clip.mp4", [numbered_frame(number) for number in range(9)])
    return sleap_labels(str(video), (2, 5, 8))


@pytest.mark.parametrize("name", ["yolo", "yolo/data.yaml", "yolo/train", "yolo/train/images"])
def test_yolo_as_sleap_io_writes_it(labels, name):
    sleap_io.save_ultralytics(labels, "yolo", {"train": 1.0}, verbose=False)
    read = read_dataset(name)
    assert read.scheme.names == tuple(NAMES) and read.scheme.mirror is None and not read.notes
    assert [number_of(s.read_image()) for s in read] == [2, 2, 5, 5, 8, 8]
    assert_allclose(read[0].points, SHAPE, atol=1e-3)
    assert_allclose(read[0].box, [5, 0.25, 36, 48], atol=1e-3)  # 10 pixels round the points
    assert read[1].labelled.tolist() == [True, True, True, False] and read[1].hidden[3]


def yolo(config, **files):
    """Ultralytics' own layout. The photos are 100 wide and 80 high."""
    for name, text in files.items():
        split, stem = name.split("_")
        write_image(f"set/images/{split}/{stem}.v1.jpg", np.zeros((80, 100), np.uint8))
        Path(f"set/labels/{split}").mkdir(parents=True, exist_ok=True)
        if text is not None:
            Path(f"set/labels/{split}/{stem}.v1.txt").write_text(text)
    Path("set/dogs.yaml").write_text(f"path: /old/dogs\ntrain: images/train\n{config}")


def test_yolo_splits_classes_names_and_backgrounds():
    line = "0.5 0.5 0.2 0.5 0.4 0.25 0.6 0.75 -1 -1\n"
    config = "val: ../images/val\ntest:\nkpt_shape: [3, 2]\nflip_idx: [1, 0, 2]\n"
    config += "names: {0: cat, 1: dog}\nkpt_names: {1: [left, right, no]}"
    yolo(config, train_a=f"0 {line}1 {line}", train_b="", train_c=None, val_d=f"1 {line}")
    with pytest.raises(ValueError, match="classes cat, dog: choose one"):
        read_dataset("set")
    read = read_dataset("set/dogs.yaml", label="dog")
    assert read.scheme.names == ("left", "right", "no") and read.scheme.mirror == (1, 0, 2)
    assert [s.image_path for s in read] == [
        Path("set/images/train/a.v1.jpg"),
        Path("set/images/val/d.v1.jpg"),
    ]
    assert_allclose(read[0].points, [[40, 20], [60, 60], [np.nan, np.nan]])
    assert_allclose(read[0].box, [40, 20, 60, 60])
    assert [path.name for path in read.backgrounds] == ["b.v1.jpg"]
    assert "2 in train, 1 in val" in read.notes[-1] and "no label file" in read.notes[1]
    for part in ("set/labels/val", "set/images/val", "set/labels/val/d.v1.txt"):
        assert_allclose(read_dataset(part).points, read.points[1:])


@pytest.mark.parametrize(
    "config, line, cause",
    [
        ("kpt_shape: [2, 3]", "0 .5 .5 .2 .2 .4 .4 2", "a.v1.txt, line 1: it has 8 numbers"),
        ("kpt_shape: [2, 2]", "0 50 40 20 20 45 35 55 45", "not fractions"),
        ("kpt_shape: [1, 3]", "0 .5 .5 .2 .2 .4 .4 3", "flag other than"),
        ("kpt_shape: [2, 2]\nflip_idx: [0, 0]", "0 .5 .5 .2 .2 .4 .4 .6 .6", "flip_idx"),
        ("", "0 .5 .5 .2 .2 .4 .4 .6 .6", "outlines or points"),
        ("kpt_shape: [2, 2", "", "not well-formed YAML"),
    ],
)
def test_bad_yolo_labels_say_why(config, line, cause):
    yolo(config, train_a=line)
    with pytest.raises(ValueError, match=cause):
        read_dataset("set/dogs.yaml")


def test_yolo_boxes_alone_teach_a_finder():
    yolo("", train_a="0 0.5 0.5 0.2 0.5")
    assert_allclose(read_dataset("set", boxes_only=True).regions[0].box, [40, 20, 60, 60])


def test_label_studio_as_sleap_io_writes_it(labels):
    for frame in labels:
        frame.instances[1].points["xy"][3] = np.nan
    sleap_io.save_labelstudio(labels, "tasks.json")
    read = read_dataset("tasks.json")
    assert read.scheme.names == tuple(NAMES) and read[0].labelled_box is None
    assert [number_of(s.read_image()) for s in read] == [2, 2, 5, 5, 8, 8]
    assert_allclose(read[4].points, SHAPE)
    assert_allclose(read[5].points, [*(SHAPE[:3] + (30, 0)), [np.nan, np.nan]])


SIZE = {"original_width": 100, "original_height": 80}


def point(name, x, y, **more):
    return SIZE | more | {"value": {"x": x, "y": y, "width": 0.3, "keypointlabels": [name]}}


def box(name, x, width):
    value = {"x": x, "y": 0, "width": width, "height": 100, "rectanglelabels": ["fly"]}
    return SIZE | {"id": name, "value": value}


def task(photo, *results, **more):
    return {"data": {"img": photo}, "annotations": [{"result": list(results)} | more]}


def tasks(*items, **options):
    Path("tasks.json").write_text(json.dumps(items))
    return read_dataset("tasks.json", **options)


def test_label_studio_points_find_their_boxes_and_photos():
    shutil.copy("b.jpg", "c d.jpg")
    crowded = task(
        "/data/upload/3/0a1b2c3d-a.jpg",
        *(box("left", 0, 60), box("right", 40, 60)),
        *(point("head", 50, 25, parentID="right"), point("tail", 90, 50)),
        *(point("head", 45, 10, id="p"), {"from_id": "left", "to_id": "p", "type": "relation"}),
    )
    crowded["annotations"].append({"result": [], "was_cancelled": True})
    waiting = {"data": {"img": "x.jpg"}, "predictions": [{"result": [point("head", 1, 1)]}]}
    empty = task("/data/local-files/?d=flies/c%20d.jpg")
    read = tasks(crowded, waiting, empty, task("s3://lab/b.jpg", point("tail", 10, 10)))
    assert [s.image_path.name for s in read] == ["a.jpg", "a.jpg", "b.jpg"]
    none = [np.nan, np.nan]
    assert_allclose(read.points, [[[45, 8], none], [[50, 20], [90, 40]], [none, [10, 8]]])
    assert_allclose(read[1].box, [40, 0, 100, 80])
    assert list(read.backgrounds) == [Path("c d.jpg")]
    assert read.notes == ["skipped tasks that nobody has labelled: 1"]
    assert tasks(waiting, task("a.jpg", point("x", 1, 2), was_cancelled=True))[0].teacher


def test_label_studio_points_of_one_label_follow_their_box_in_order():
    absent = point("fly", 0, 0)
    absent["value"]["hidden"] = True
    first = box("a", 0, 60), point("fly", 50, 25), point("fly", 10, 50)
    read = tasks(task("a.jpg", *first, box("b", 40, 60), absent, point("fly", 45, 75)))
    assert_allclose(read.points, [[[50, 20], [10, 40]], [[np.nan, np.nan], [45, 60]]])


def test_label_studios_short_form():
    points = [SIZE | point(name, x, 50)["value"] for name, x in (("head", 10), ("tail", 30))]
    row = {"img": "/data/upload/1/a.jpg", "id": 1, "kp-1": points, "annotation_id": 4}
    assert_allclose(tasks(row, row | {"annotation_id": 5}).points, [[[10, 40], [30, 40]]])


@pytest.mark.parametrize(
    "results, cause",
    [
        ([point("head", 1, 1), point("tail", 2, 2), point("head", 9, 9)], "head twice"),
        (
            [box("a", 0, 60), box("b", 40, 60), point("head", 50, 5), point("tail", 9, 5)],
            "is in 2 boxes",
        ),
        ([point("head", 1, 1, original_width=200, original_height=160)], "200 x 160"),
    ],
)
def test_unclear_label_studio_tasks_are_refused(results, cause):
    with pytest.raises(ValueError, match=f"task 1: .*{cause}"):
        tasks(task("a.jpg", *results))
