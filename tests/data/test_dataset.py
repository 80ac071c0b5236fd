"""Data sets from arrays, boxes without points, and several label files as one."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from nforest import read_dataset, write_dataset
from nforest.data.dataset import Dataset
from nforest.evaluation.report import report
from nforest.evaluation.scoring import score

GREY = np.full((80, 100), 7, np.uint8)
SHAPE = [[10, 20], [30, 50]]


def test_arrays_with_one_or_several_specimens(folder):
    images = [GREY, Image.fromarray(GREY + 1), GREY + 2]
    points = [SHAPE, [SHAPE, [[1, 2], [nan, nan]], [[nan, nan]] * 2], []]
    boxes = [None, [[5, 5, 40, 60], [0, 0, 9, 9], [50, 50, 70, 70]], None]
    data = Dataset.from_arrays(
        images, points, boxes, scheme=["head", "tail"], visible=[[1, 0], None, None]
    )
    assert data.scheme.names == ("head", "tail") and list(data.by_image().values()) == [[0], [1, 2]]
    assert data.boxes.tolist() == [[10, 20, 30, 50], [5, 5, 40, 60], [0, 0, 9, 9]]
    assert_array_equal(data.visible, [[1, 0], [nan, nan], [nan, nan]])
    assert [sample.read_image()[0, 0] for sample in data] == [7, 8, 8]
    assert [(r.box.tolist(), r.read_image()[0, 0]) for r in data.regions] == [([50, 50, 70, 70], 8)]
    assert data[0].image_path != Dataset.from_arrays([GREY], [SHAPE])[0].image_path
    with pytest.raises(ValueError, match="in memory"):
        write_dataset(data, "out.csv")
    assert sorted(path.name for path in folder.iterdir()) == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize(
    "arguments, options, cause",
    [
        (([GREY], [SHAPE] * 2), {}, "1 images, but points has 2"),
        (([None], [SHAPE]), {}, "image 0: the image is None"),
        (([GREY], [[1, 2, 3]]), {}, r"shape \(3,\)"),
        (([GREY], [[[1, nan], [3, 4]]]), {}, "only one of x and y"),
        (([GREY], [[[0.1, 0.2], [0.3, 0.9]]]), {}, "fractions"),
        (([GREY] * 2, [SHAPE, SHAPE * 2]), {}, "image 1: it has 4 points, but image 0 has 2"),
        (([GREY], [SHAPE], [[30, 30, 10, 10]]), {}, "box 0.*inverted"),
        (([GREY], [[SHAPE] * 2], [[1, 1, 9, 9]]), {}, "2 shapes but 1 boxes"),
        (([GREY], [SHAPE]), {"visible": [[2, 1]]}, "other than 1, 0 and NaN"),
        (([GREY], [SHAPE]), {"scheme": "ibug68"}, "68 points, but the labels have 2"),
        (([GREY], [SHAPE]), {"scheme": ["a", "a"]}, "name of its own"),
    ],
)
def test_bad_arrays_are_named(arguments, options, cause):
    with pytest.raises(ValueError, match=cause):
        Dataset.from_arrays(*arguments, **options)


def test_arrays_are_recognised_scored_and_reported(shipped, face):
    points = shipped.predict(face, BOX).points + (3, 4)
    scores = score(shipped, Dataset.from_arrays([face], points, [BOX]))
    assert scores.dataset.scheme.name == "ibug68"
    assert scores.summary()["pixels"] == pytest.approx(5, abs=1e-3)
    assert "image0" in report(scores, 8, shipped)


def test_a_number_as_text_is_a_place_unless_it_is_a_name(shipped, face):
    scores = score(shipped, Dataset.from_arrays([face], shipped.predict(face, BOX).points, [BOX]))
    names = ("3", *(f"p{n}" for n in range(1, 68)))
    scheme = dataclasses.replace(shipped.scheme, names=names)
    named = dataclasses.replace(scores, found=dataclasses.replace(scores.found, scheme=scheme))
    assert np.flatnonzero(named.focused(None, ["3", "5", "p9", 7]).counted).tolist() == [0, 5, 7, 9]
    assert scores.focused(None, ["3"]).summary()["landmarks"] == ["3"]
    with pytest.raises(ValueError, match="no landmark or group 68"):
        scores.focused(None, ["68"])


def described(regions):
    return [(r.image_path.name, r.box.tolist(), r.ignore, r.roll) for r in regions]


def coco(*annotations):
    images = [{"id": n, "file_name": f"{name}.jpg"} for n, name in enumerate("ab")]
    rows = [{"image_id": 0, "bbox": [10, 20, 30, 40]} | row for row in annotations]
    return json.dumps({"images": images, "annotations": rows})


@pytest.mark.parametrize("output", ["out.json", "out.xml"])
def test_boxes_without_points_and_empty_photos_survive(folder, output):
    rows = [{"keypoints": [1, 2, 2, 5, 9, 2]}, {"roll": 30}, {"iscrowd": 1, "bbox": [1, 1, 5, 5]}]
    Path("x.json").write_text(coco(*rows))
    write_dataset(read_dataset("x.json"), output)
    data, roll = read_dataset(output), 30 if output == "out.json" else None
    expected = [("a.jpg", [10, 20, 40, 60], False, roll), ("a.jpg", [1, 1, 6, 6], True, None)]
    assert len(data) == 1 and described(data.regions) == expected
    assert data.backgrounds == [Path("b.jpg")]
    assert described(data.take([0]).regions) == expected and not data.take([]).regions
    assert "boxes without points, photos with nothing" in write_dataset(data, "out.csv")[0]


BOXES = {
    "x.json": coco({}),
    "x.csv": "image,x1,y1,x2,y2\na.jpg,10,20,40,60\nb.jpg,,,,\n",
    "y.csv": "filename;xmin;ymin;xmax;ymax\na.jpg;10;20;40;60\nb.jpg;;;;\n",
    "imglab.xml": "<dataset><images><image file='a.jpg'><box left='10' top='20' width='31' "
    "height='41'/></image><image file='b.jpg'/></images></dataset>",
    "cvat.xml": "<annotations><image name='a.jpg'><box label='x' xtl='10' ytl='20' xbr='40' "
    "ybr='60'/></image><image name='b.jpg'/></annotations>",
}


@pytest.mark.parametrize("name", BOXES)
def test_a_file_of_boxes(folder, name):
    Path(name).write_text(BOXES[name])
    data = read_dataset(name, boxes_only=True)
    assert len(data) == 0 and described(data.regions) == [("a.jpg", [10, 20, 40, 60], False, None)]
    assert data.backgrounds == [Path("b.jpg")] and data.notes == []


def table(name, *landmarks, photo="a.jpg"):
    """Each landmark is a name, or a number, and its point."""
    header = [f"{landmark}_{axis}" for landmark, _ in landmarks for axis in "xy"]
    row = [str(value) for _, point in landmarks for value in point]
    Path(name).write_text(f"image,{','.join(header)}\n{photo},{','.join(row)}\n")
    return name


HEAD, TAIL = SHAPE


@pytest.mark.parametrize("names", [("left ear", "tail"), ("Left_Ear", "TAIL")])
def test_files_are_joined_by_name(folder, names):
    first = table("1.csv", ("left ear", HEAD), ("tail", TAIL))
    second = table("2.csv", (names[1], TAIL), (names[0], HEAD), photo="b.jpg")
    data = read_dataset([first, second])
    assert data.points.tolist() == [SHAPE, SHAPE] and data.notes == []
    assert data.scheme.names == ("left ear", "tail")


def test_names_that_match_in_part_are_listed(folder):
    files = (
        table("1.csv", ("head", HEAD), ("tail", TAIL)),
        table("2.csv", ("head", HEAD), ("fin", TAIL)),
    )
    with pytest.raises(ValueError, match="only in 2.csv: fin; only in 1.csv: tail"):
        read_dataset(files)


@pytest.mark.parametrize("names", [(1, 2), ("Kopf", "Schwanz")])
def test_numbers_go_by_position_and_other_names_only_if_asked(folder, names):
    files = [
        table("1.csv", *zip(names, SHAPE, strict=True)),
        table("2.csv", ("head", HEAD), ("tail", TAIL), photo="b.jpg"),
        table("3.csv", ("tail", [31, 50]), ("head", HEAD), photo="b.jpg"),
    ]
    if named := names != (1, 2):
        with pytest.raises(ValueError, match="no name in common.*--by-position"):
            read_dataset(files)
    data = read_dataset(files, by_position=named)
    assert_allclose(data.points, [SHAPE] * 3, atol=1)
    assert len(data.notes) == 1 and "by position" in data.notes[0]
