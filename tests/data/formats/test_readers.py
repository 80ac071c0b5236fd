"""Each format, in small files whose right values are known. Photos are 100 wide and 80 high."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose

from nforest import read_dataset
from nforest.data import splits

POINTS = [[10, 20], [30.5, 40], [50, 60]]
PTS = "version: 1\nn_points: 3\n{\n11 21\n31.5 41\n51 61\n}\n"
TPS = "LM=3\n10. 59.\n30.5 39\n50 19\nIMAGE=a.jpg\nID=7\nSCALE=0.25\n"
CSV = "id,X1,Y1,X2,Y2,X3,Y3\na.jpg,10,20,30.5,40,50,60\n"
DLC = (
    "scorer,me,me,me,me,me,me\nbodyparts,nose,nose,ear,ear,tail,tail\ncoords,x,y,x,y,x,y\n"
    "labeled-data/mouse/a.jpg,10,20,30.5,40,50,60\n"
)
IMGLAB = """<?xml version='1.0'?>
<dataset><images><image file='a.jpg'><box top='5' left='4' width='60' height='70'>
<part name='10' x='50' y='60'/><part name='1' x='10' y='20'/><part name='2' x='30.5' y='40'/>
</box></image></images></dataset>
"""
CVAT = """<annotations><image name="a.jpg"><skeleton label="fish">
<points label="eye" points="10,20"/><points label="fin" points="30.5,40"/>
<points label="tail" points="50,60"/></skeleton></image></annotations>
"""


def coco(*flags, **fields):
    rows = [
        {
            "image_id": 1,
            "bbox": [4, 5, 59, 69],
            "keypoints": np.c_[POINTS, v].ravel().tolist(),
            **fields,
        }
        for v in flags
    ]
    return json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": rows}, indent=1)


CLEAN = {
    "a.pts": PTS,
    "x.tps": TPS,
    "x.csv": CSV,
    "dlc.csv": DLC,
    "imglab.xml": IMGLAB,
    "cvat.xml": CVAT,
    "x.json": coco([2, 2, 2]),
}
SAVED = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "BOM": lambda text: "\ufeff" + text,
    "blank lines": lambda text: text + "\n \n\n",
    "another computer": lambda text: text.replace("a.jpg", r"C:\\Users\\me\\a.jpg"),
    "another case": lambda text: text.replace("a.jpg", "A.JPG"),
}


@pytest.fixture
def read(folder):
    def call(name, text, **options):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_dataset(folder / name, **options)

    return call


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("saved", SAVED)
def test_files_as_they_are_saved(read, folder, name, saved):
    (sample,) = read(name, SAVED[saved](CLEAN[name]))
    assert_allclose(sample.points, POINTS)
    assert sample.image_path.samefile(folder / "a.jpg")


@pytest.mark.parametrize(
    "name, text",
    [
        ("a.pts", "11 21\n31.5 41\n51 61"),
        ("x.tps", TPS.lower()),
        ("x.tps", TPS.replace("0.25", "").replace("30.5", "30,5")),
        ("x.tps", TPS.replace("LM=3", "LM=1").replace("30.5", "CURVES=1\nPOINTS=2\n30.5")),
        ("x.csv", CSV.replace(",", ";").replace("30.5", "30,5")),
        ("x.csv", CSV.replace(",", "\t")),
        ("x.csv", "Wings of 2024\n\n" + CSV.replace("\n", "\n,,,,,,\n")),
        ("x.csv", "image,x1,x2,x3,y1,y2,y3,notes\na.jpg,10,30.5,50,20,40,60,torn\n"),
        ("x.csv", '"","id","X1","Y1","X2","Y2","X3","Y3"\n"1","a.jpg",10,20,30.5,40,50,60\n'),
        ("dlc.csv", DLC.replace("/", ",").replace("r,me", "r,,,me").replace("s,", "s,,,")),
    ],
)
def test_other_spellings(read, name, text):
    assert_allclose(read(name, text)[0].points, POINTS)


@pytest.mark.parametrize(
    "name, text",
    [
        ("x.tps", TPS.replace("30.5 39", "-1 -1")),
        ("x.csv", CSV.replace("30.5,40", ",")),
        ("x.csv", CSV.replace("30.5,40", "NA,NA")),
        ("dlc.csv", DLC.replace("30.5,40", ",")),
        ("x.json", coco([2, 0, 2])),
        ("cvat.xml", CVAT.replace('"fin"', '"fin" outside="1"')),
    ],
)
def test_unlabelled_points(read, name, text):
    assert_allclose(read(name, text)[0].points, [POINTS[0], [nan, nan], POINTS[2]])


def test_tps_keeps_ids_and_scales(read):
    sample = read("x.tps", TPS.replace("0.25", "0,25"))[0]
    assert (sample.id, sample.scale, sample.labelled_box) == ("7", 0.25, None)


@pytest.mark.parametrize("row", ["Total,1,2,3,4,5,6", "MEAN:,1,2,3,4,5,6", "Total,7"])
def test_a_csv_row_of_totals_is_no_specimen(read, row):
    dataset = read("x.csv", f"{CSV}\n{row}\n")
    assert len(dataset) == len(read("y.csv", CSV))
    assert dataset.notes == ["skipped rows of totals or means: 1"]


def test_a_point_among_decimal_commas_is_ambiguous(read):
    assert read("x.csv", "image;X1;Y1;X2;Y2\na.png;1.042;2.5;3;4")[0].points[0, 0] == 1.042
    with pytest.raises(ValueError, match=r"line 2: column X1: '1\.042' could have a thousands"):
        read("x.csv", "image;X1;Y1;X2;Y2\na.png;1.042;2,5;3;4")


def test_csv_with_y_up(read):
    assert_allclose(read("x.csv", CSV, y_up=True)[0].points, [[10, 59], [30.5, 39], [50, 19]])


def test_imglab_boxes_and_what_is_skipped(read):
    box = "<box top='1' left='1' width='9' height='9'"
    part = "<part name='2' x='3' y='4'/></box>"
    more = f"{box}/>{box} ignore='1'>{part}{box}>{part}</image>"
    dataset = read("x.xml", IMGLAB.replace("</image>", more))
    assert_allclose(dataset.boxes, [[4, 5, 63, 74], [1, 1, 9, 9]])
    assert_allclose(dataset[1].points, [[nan, nan], [3, 4], [nan, nan]])
    assert dataset.notes == ["skipped boxes without parts: 1", "skipped boxes marked ignore: 1"]


@pytest.mark.parametrize(
    "flags, options, visible",
    [
        ([2, 1, 0], {}, [1, 0, nan]),
        ([1, 1, 1], {}, [nan, nan, nan]),
        ([2, 2, 0], {}, [1, 1, 0]),
        ([2, 2, 0], {"unlabelled_hidden": False}, [1, 1, nan]),
    ],
)
def test_coco_visibility(read, flags, options, visible):
    dataset = read("x.json", coco(flags), **options)
    assert_allclose(dataset.visible, [visible])
    assert_allclose(dataset.boxes, [[4, 5, 63, 74]])


def test_coco_crowds_are_skipped(read):
    dataset = read(
        "x.json", coco([2] * 3, [2] * 3, iscrowd=0).replace('"iscrowd": 0', '"iscrowd": 1', 1)
    )
    assert len(dataset) == 1 and dataset.notes == ["skipped crowds: 1"]


def test_cvat_prefers_skeletons_and_takes_a_label(read):
    text = CVAT.replace("</image>", '<points label="spots" points="1,2;3,4"/></image>')
    dataset = read("x.xml", text.replace('"fin"', '"fin" occluded="1"'))
    assert dataset.scheme.names == ("eye", "fin", "tail") and dataset.visible.tolist() == [
        [1, 0, 1]
    ]
    assert read("x.xml", text, label="spots").points.tolist() == [[[1, 2], [3, 4]]]


def test_wflw(read):
    (sample,) = read(
        "list.txt", " ".join(map(str, [*range(196), 1, 2, 70, 75, *[0] * 6, "0--Parade/a.jpg"]))
    )
    assert sample.points.ravel().tolist() == list(range(196)) and sample.box.tolist() == [
        1,
        2,
        70,
        75,
    ]


def test_aflw2000(folder):
    scipy.io.savemat(
        "a.mat", {"pt3d_68": np.arange(204.0).reshape(3, 68), "Pose_Para": [0, np.pi / 6, 0]}
    )
    scipy.io.savemat("b.mat", {"pt2d": [[5.0, -1, 7], [6, 9, 8]]})
    assert_allclose(
        [*read_dataset("a.mat")[0].points[2], read_dataset("a.mat")[0].yaw], [1, 69, 30]
    )
    assert_allclose(read_dataset("b.mat")[0].points, [[4, 5], [nan, nan], [6, 7]])


def test_300w_lp_needs_its_landmark_files_and_splits_by_source(folder):
    names = ["LFPW_image_train_0001_0", "LFPW_image_train_0001_5", "LFPW_image_train_0002_0"]
    Path("landmarks").mkdir()
    for name in names:
        scipy.io.savemat(f"{name}.mat", {"pt2d": np.zeros((2, 68))})
        with pytest.raises(ValueError, match=f"{name}_pts.mat"):
            read_dataset(folder)
        scipy.io.savemat(f"landmarks/{name}_pts.mat", {"pts_2d": np.arange(136.0).reshape(68, 2)})
    dataset = read_dataset(folder)
    assert dataset[0].points[1].tolist() == [1, 2] and splits.groups(dataset).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    "name, text, cause",
    [
        ("a.pts", PTS.replace("s: 3", "s: 4"), "says 4 points, but it has 3"),
        ("a.pts", b"\x89PNG\r\n\x00", "UTF-8"),
        ("a.pts", PTS.replace("31.5", "abc"), "line 5: 'abc' is not a number"),
        ("x.tps", TPS.replace("LM=3", "LM=4"), "line 1: LM=4, but 3 points follow"),
        ("x.tps", TPS.replace("a.jpg", "gone.jpg"), "gone.jpg is missing"),
        ("x.tps", TPS * 2 + TPS.replace("LM=3\n10. 59.", "LM=2"), "record 3.*it has 2 points"),
        ("x.csv", CSV.replace("30.5", ""), "line 2: point 2 has only one of x and y"),
        ("x.csv", CSV.replace("30.5", '"1,234"'), "column X2.*decimal comma or a thousands mark"),
        ("x.csv", bytes(range(256)), "save the file as UTF-8"),
        ("x.csv", "a.jpg,1,2,3,4\n", "no header"),
        ("x.json", coco([2, 3, 2]), "annotation 1.*v other than"),
        ("x.json", coco([2] * 3)[:-9], "line"),
        ("x.json", "[" * 100_000, "nests"),
        ("x.xml", "<a>" * 100_000, "nests deeper"),
        ("x.xml", '<!DOCTYPE d [<!ENTITY e "e">]><dataset>&e;</dataset>', "entities"),
        ("x.txt", "1 2 3", "line 1: it has 3 fields"),
        ("a.mat", "not MATLAB" * 20, "MATLAB"),
        ("a.pts", "1 1\n" * 2001, "limit is 2,000"),
        ("x.xlsx", "", "suffix"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_bad_files_name_the_place_and_the_cause(read, name, text, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        read(name, text)


def test_all_bad_records_are_listed_at_once(read):
    with pytest.raises(ValueError, match="(?s)2 problems.*line 3.*line 5"):
        read("x.csv", CSV + "a.jpg,1,2,3\nb.jpg,1,2,3,4,5,6\nb.jpg,1,2,3,4,5,six\n")


PIECES = [
    "",
    "\n",
    ",",
    ";",
    '"',
    "=",
    "-",
    "1e999",
    "nan",
    "null",
    "[]",
    "{}",
    "<",
    "/>",
    "\0",
    "9" * 400,
    "٣",
]


@pytest.mark.parametrize("name", CLEAN)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from(PIECES)), max_size=4))
def test_a_damaged_file_reads_sanely_or_is_refused(folder, name, edits):
    text = CLEAN[name]
    for share, length, piece in edits:
        place = int(share * len(text))
        text = text[:place] + piece + text[place + length :]
    Path(name).write_text(text, encoding="utf-8")
    try:
        dataset = read_dataset(name)
    except ValueError as error:
        assert name in str(error)
    else:
        assert np.isfinite(dataset.boxes).all() and not np.isinf(dataset.points).any()
