"""No label file in a folder is passed over in silence."""

from pathlib import Path

import numpy as np
import pytest

from nforest import read_dataset
from nforest.data.images import write_image
from nforest.data.splits import for_training

HEADINGS = "scorer,me,me,me,me\nbodyparts,nose,nose,tail,tail\ncoords,x,y,x,y\n"


def label(file, **photos):
    """Each photo is labeled-data/NAME/img0.png, and its nose has the given x."""
    for name in photos:
        write_image(f"project/labeled-data/{name}/img0.png", np.zeros((9, 9), np.uint8))
    rows = "".join(f"labeled-data/{name}/img0.png,{x},2,3,4\n" for name, x in photos.items())
    Path("project", file).parent.mkdir(parents=True, exist_ok=True)
    Path("project", file).write_text(HEADINGS + rows)


def noses(labels):
    return sorted(labels.points[:, 0, 0].tolist())


@pytest.mark.parametrize("root", ["CollectedData.csv", "labels.csv"])
@pytest.mark.parametrize("config", [None, "scorer: me\nbodyparts: [nose, tail]\n", "data: {}\n"])
def test_a_table_at_the_root_is_read_with_the_folders(folder, root, config):
    label(root, old=1, both=2, edited=3)
    if config:
        Path("project/config.yaml").write_text(config)
    label("labeled-data/new/machinelabels-iter0.csv", new=8)
    labels = read_dataset("project")
    assert noses(labels) == [1, 2, 3] and "not yet corrected: 1" in str(labels.notes)
    for name, x in (("new", 5), ("both", 2), ("edited", 6)):
        label(f"labeled-data/{name}/CollectedData_me.csv", **{name: x})
    labels = read_dataset("project")
    assert (
        noses(labels) == [1, 2, 5, 6] and "other points in their own folder: 1" in labels.notes[0]
    )
    assert Path("project", root) in labels.files


def test_tables_that_are_named_after_splits(folder):
    label("CollectedData_train.csv", one=1, two=2)
    label("CollectedData_test.csv", three=3)
    assert [noses(part) for part in for_training(read_dataset("project"))] == [[1, 2], [3]]
    assert not read_dataset("project/CollectedData_test.csv").splits


def test_linked_folders_are_read_and_hidden_ones_are_not(folder):
    label("labeled-data/one/CollectedData_me.csv", one=1)
    label("labeled-data/one/.ipynb_checkpoints/CollectedData_me-checkpoint.csv", one=7)
    label("labeled-data/two/CollectedData_me.csv", two=2)
    Path("project/labeled-data/two").rename("elsewhere")
    Path("project/labeled-data/two").symlink_to(folder / "elsewhere")
    assert noses(read_dataset("project")) == [1, 2]


@pytest.mark.parametrize("other", ["more.slp", "more.h5", "more.tsv", "more.xlsx", "more.txt"])
@pytest.mark.parametrize("name", ["x.csv", "a.pts", "CollectedData.csv"])
def test_the_files_that_are_left_are_named(folder, name, other):
    Path(name).write_text("1 2\n3 4\n" if name == "a.pts" else HEADINGS + "a.jpg,1,2,3,4\n")
    Path("README.txt").write_text("Labelled in 2024.")
    Path("x.csv.nforest.json").write_text("{}")
    assert read_dataset(".").notes == []
    Path(other).write_text("LM=2\n1 2\n3 4\nIMAGE=b.jpg\n")
    (note,) = read_dataset(".").notes
    assert f"may hold labels too: {other};" in note


def test_yolo_files_outside_its_splits_are_counted(folder):
    for split in ("train", "extra"):
        write_image(f"set/images/{split}/a.png", np.zeros((9, 9), np.uint8))
        Path("set/labels", split).mkdir(parents=True)
        Path("set/labels", split, "a.txt").write_text("0 0.5 0.5 0.9 0.9 0.2 0.2 0.7 0.7")
    Path("set/data.yaml").write_text("kpt_shape: [2, 2]\ntrain: images/train\n")
    for name in ("coco.json", "cvat.xml"):
        Path("set", name).touch()
    notes = str(read_dataset("set").notes)
    assert "in no split, such as set/labels/extra/a.txt: 1" in notes and "set/coco.json" in notes


def test_tables_of_tracks_tell_their_length_and_their_animals(folder):
    rows = "0,0,0,0.9,1,2,3,4\n0,0,1,0,NaN,NaN,NaN,NaN\n7,0,0,0,NaN,NaN,NaN,NaN\n"
    Path("clip.csv").write_text("frame,seconds,id,confidence,X1,Y1,X2,Y2\n" + rows)
    tracks = read_dataset("clip.csv")
    assert tracks.frames == {"clip.mp4": 8} and tracks.individuals == ["track_0", "track_1"]
