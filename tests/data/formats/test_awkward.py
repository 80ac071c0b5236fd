"""Label files as spreadsheets and labelling tools leave them. Photos are 100 wide and 80 high."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose
from PIL import Image

from nforest import read_dataset, write_dataset
from nforest.data.images import write_image

HEADER = "image,head_x,head_y,tail_x,tail_y"
SHAPE = [[10, 20], [30, 50]]
HEAD_ONLY = [[10, 20], [nan, nan]]


@pytest.fixture(autouse=True)
def working_folder(folder):
    return folder


def read(name, *lines, encoding="utf-8", **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n".join(lines) + "\n", encoding=encoding)
    return read_dataset(name, **options)


def photo(name):
    write_image(name, np.zeros((80, 100), np.uint8))
    return Path(name)


def coco(*annotations, width=100, height=80):
    image = {"id": 1, "file_name": "a.jpg", "width": width, "height": height}
    rows = [{"image_id": 1, "keypoints": [10, 20, 2, 30, 50, 2]} | row for row in annotations]
    return json.dumps({"images": [image], "annotations": rows})


SIZED = {
    "x.json": coco({}, width=200, height=160),
    "cvat.xml": '<annotations><image name="a.jpg" width="200" height="160">'
    '<points label="x" points="10,20;30,50"/></image></annotations>',
    "imglab.xml": "<dataset><images><image file='a.jpg' width='200' height='160'>"
    "<box left='1' top='1' width='50' height='60'><part name='0' x='10' y='20'/>"
    "<part name='1' x='30' y='50'/></box></image></images></dataset>",
    "x.csv": f"{HEADER},image_width,image_height\na.jpg,10,20,30,50,200,160",
}


@pytest.mark.parametrize("name", SIZED)
def test_labels_made_at_another_size(name):
    with pytest.raises(ValueError, match="200 x 160, but a.jpg is 100 x 80: pass --rescale"):
        read(name, SIZED[name])
    assert_allclose(read_dataset(name, rescale=True).points, [[[4.75, 9.75], [14.75, 24.75]]])
    assert_allclose(read_dataset(name, ignore_sizes=True).points, [SHAPE])


def test_labels_made_before_an_exif_turn():
    with pytest.raises(ValueError, match="no EXIF tag explains the turn"):
        read("x.json", coco({}, width=80, height=100), rescale=True)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (100, 80)).save("a.jpg", exif=exif)
    with pytest.raises(ValueError, match="100 x 80, but a.jpg is 80 x 100, as its EXIF tag turns"):
        read("x.json", coco({"bbox": [5, 10, 30, 50]}))
    (sample,) = read_dataset("x.json", rescale=True)
    assert sample.points.tolist() == [[59, 10], [29, 30]] and sample.box.tolist() == [19, 5, 69, 35]


def test_two_paths_never_end_at_one_photo(cli):
    rows = ["day1/a.jpg,10,20,30,50", "day2/a.jpg,11,21,31,51", "day1/b.jpg,10,20,30,50"]
    paths = [sample.image_path for sample in read("x.csv", HEADER, *rows)]
    assert paths == [Path("day1/a.jpg"), Path("day2/a.jpg"), Path("b.jpg")]
    status, out, _ = cli("check", "x.csv")
    assert status == 1 and out.count("is missing: name the photos' folder with --images") == 2
    kept = read_dataset("x.csv", skip_missing=True)
    assert len(kept) == 1 and kept.notes == ["skipped records whose photo is missing: 2"]
    own = read("y.csv", HEADER, "day1/a.jpg,10,20,30,50", "a.jpg,11,21,31,51", skip_missing=True)
    assert own.points[:, 0].tolist() == [[11, 21]]


def test_tps_can_skip_missing_photos():
    records = [f"LM=1\n10 59\nIMAGE={name}" for name in ("gone.jpg", "a.jpg")]
    assert read("x.tps", *records, skip_missing=True).points.tolist() == [[[10, 20]]]


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_either_unicode_form(forms):
    on_disk, written = (unicodedata.normalize(form, "été/aile-é.jpg") for form in forms)
    path = photo(on_disk)
    assert read("x.csv", HEADER, f"{written},10,20,30,50")[0].image_path.samefile(path)


def test_cvat_subsets():
    photos = [photo(f"cvat/images/{name}") for name in ("Train/a.jpg", "Test/a.jpg", "Test/c.jpg")]
    shapes = [
        f'<image {image}><points label="x" points="10,20;30,50"/></image>'
        for image in ('name="a.jpg" subset="Train"', 'name="a.jpg" subset="Test"', 'name="c.jpg"')
    ]
    data = read("cvat/annotations.xml", "<annotations>", *shapes, "</annotations>")
    assert [sample.image_path for sample in data] == photos


def test_a_repeated_row_is_dropped():
    data = read("x.csv", HEADER, "a.jpg,10,20,,", "b.jpg,10,20,,", "./b.jpg,10.0,20,NA,NA")
    assert len(data) == 2 and data.notes == [
        "skipped repeated rows: 1 (the first is x.csv, line 4)"
    ]


def test_a_deeplabcut_project_is_read_from_its_labeled_data():
    def table(path, day, parts, row):
        header = ["scorer,me,me,me,me", f"bodyparts,{parts}", "coords,x,y,x,y"]
        read(f"project/{path}/CollectedData_me.csv", *header, f"labeled-data/{day}/0.png,{row}")

    photos = [photo(f"project/labeled-data/{day}/0.png") for day in ("one", "two")]
    table("labeled-data/one", "one", "head,head,tail,tail", "10,20,30,50")
    table("labeled-data/two", "two", "tail,tail,head,head", "30,50,10,20")
    table("training-datasets/old", "one", "head,head,tail,tail", "1,2,3,4")
    Path("project/training-datasets/old/shuffle1.mat").touch()
    data = read_dataset("project")
    assert data.points.tolist() == [SHAPE] * 2 and [s.image_path for s in data] == photos


@pytest.mark.parametrize(
    "name, text, options",
    [
        ("x.csv", f"{HEADER}\na.jpg,10,20,-1,-1", {}),
        ("x.csv", f"{HEADER}\na.jpg,10,59,-1.0,-1.0", {"y_up": True}),
        ("x.csv", f"{HEADER}\na.jpg,10,20,-999,-999", {}),
        ("a.pts", "11 21\n-1 -1", {}),
        ("x.json", coco({"keypoints": [10, 20, 2, -1, -1, 1]}), {}),
    ],
)
def test_marks_for_a_missing_point(name, text, options):
    data = read(name, text, **options)
    assert_allclose(data.points, [HEAD_ONLY])
    assert "taken as unlabelled: 1" in data.notes[0]


def test_minus_one_is_a_place_among_other_negative_points():
    data = read("x.csv", HEADER, "a.jpg,10,20,-1,-1", "b.jpg,-3,20,30,50")
    assert data.points[0, 1].tolist() == [-1, -1] and "kept" in data.notes[0]


@pytest.mark.parametrize(
    "flag, cells, points, visible",
    [
        ("v", "2,30,50,1", SHAPE, [1, 0]),
        ("v", "2,0,0,0", HEAD_ONLY, [1, 0]),
        ("visible", "1,30,50,0", SHAPE, [1, 0]),
        ("vis", "1,0,0,0", HEAD_ONLY, [1, 0]),
        ("visible", "TRUE,30,50,no", SHAPE, [1, 0]),
        ("visibility", "0.98,30,50,0.1", SHAPE, [1, 0]),
        ("occluded", "0,30,50,1", SHAPE, [1, 0]),
        ("v", "17,30,50,3", SHAPE, [nan, nan]),
    ],
)
def test_visibility_columns(flag, cells, points, visible):
    header = f"image,head_x,head_y,head_{flag},tail_x,tail_y,tail_{flag}"
    write_dataset(read("x.csv", header, f"a.jpg,10,20,{cells}"), "again.csv")
    for data in map(read_dataset, ("x.csv", "again.csv")):
        assert_allclose(data.points, [points])
        assert_allclose(data.visible, [visible])


def test_quoted_numbers():
    row = {
        "image_id": "1",
        "keypoints": ["10", "20", "2", "30", "50", "1"],
        "bbox": ["5", "6", "30", "50"],
    }
    (sample,) = read("x.json", coco(row | {"iscrowd": "false"}))
    assert sample.points.tolist() == SHAPE and sample.visible.tolist() == [1, 0]
    assert sample.box.tolist() == [5, 6, 35, 56]


@pytest.mark.parametrize(
    "headings, cells",
    [
        ("bbox_x,bbox_y,bbox_w,bbox_h", "5,6,30,50"),
        ("Box X,Box Y,Box Width,Box Height", "5,6,30,50"),
        ("x_min,y_min,x_max,y_max", "5,6,35,56"),
        ("x1,y1,x2,y2", "5,6,35,56"),
        ("roi_cx,roi_cy,roi_w,roi_h", "20,31,30,50"),
    ],
)
def test_a_box_is_no_landmark(headings, cells):
    data = read("x.csv", f"{HEADER},{headings}", f"a.jpg,10,20,30,50,{cells}")
    assert data.scheme.names == ("head", "tail") and data.boxes.tolist() == [[5, 6, 35, 56]]


@pytest.mark.parametrize(
    "headings, cells",
    [
        (",path_to_photo", "0,a.jpg"),
        ("id,Bild", "7,a.jpg"),
        ("name,mask,scan", "Rex,b.jpg,a.jpg"),
        (",species,picture", "0,wasp,a"),
    ],
)
def test_the_photos_column_holds_file_names(headings, cells):
    photo("0.png")
    assert read("x.csv", f"{headings},X1,Y1", f"{cells},1,2")[0].image_path == Path("a.jpg")


def test_empty_boxes_give_way_to_the_points():
    level = {"bbox": [10, 20, 20, 0], "keypoints": [10, 20, 2, 30, 20, 2]}
    data = read("x.json", coco({"bbox": [0] * 4}, level, {"bbox": [1, 2, 3, 4], "keypoints": None}))
    assert data.boxes.tolist() == [[10, 20, 30, 50], [10, 10, 30, 30]]
    assert [region.box.tolist() for region in data.regions] == [[1, 2, 4, 6]]
    assert "skipped records with no labelled point: 1" in data.notes


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_as_windows_saves_text(encoding):
    path = photo("niño.jpg")
    data = read("x.csv", "image;tête_x;tête_y;µm", "niño.jpg;1,5;2;3", encoding=encoding)
    assert (data.scheme.names, data[0].image_path) == (("tête",), path)
    assert data.points.tolist() == [[[1.5, 2]]]


@pytest.mark.parametrize("name", ["♂عين", "²głowa×عين", "°AÅÄÖ"])
def test_utf8_is_never_taken_for_another_encoding(name):
    path = photo(f"{name}.jpg")
    data = read("x.csv", "image,X1,Y1", f"{name}.jpg,1,2")
    assert (data[0].image_path, data.notes) == (path, [])


@pytest.mark.parametrize(
    "encoding, name, shown",
    [("cp1250", "głowa", "g³owa"), ("cp1251", "нос", "íîñ"), ("shift_jis", "尾", "”ö")],
)
def test_other_code_pages_are_declared_or_doubted(encoding, name, shown):
    (note,) = read("x.csv", f"image,{name}_x,{name}_y", "a.jpg,1,2", encoding=encoding).notes
    assert f"Windows-1252, giving {shown}: if that is wrong, save the file as UTF-8" in note
    with pytest.raises(ValueError, match="(?s)is missing.*read as Windows-1252"):
        read("x.tps", "LM=1", "1 2", f"IMAGE={name}.jpg", encoding=encoding)
    box = f"<box top='1' left='1' width='9' height='9'><part name='{name}' x='5' y='6'/></box>"
    body = f"<dataset><images><image file='a.jpg'>{box}</image></images></dataset>"
    for declared, written in ((encoding, encoding), ("ISO-8859-1", "utf-8")):
        data = read("x.xml", f"<?xml version='1.0' encoding='{declared}'?>", body, encoding=written)
        assert (data.scheme.names, data.notes) == ((name,), [])


def test_a_number_as_text_selects_from_zero_too():
    data = read("x.csv", "image,X1,Y1,X2,Y2", "a.jpg,10,20,30,50")
    for number in (0, 1):
        assert data.with_points([str(number)]).points.tolist() == [[SHAPE[number]]]


TPS = "LM=1\n10 59\nCURVES=2\nPOINTS=2\n1 2\n3 4\nPOINTS=1\n5 6\nIMAGE=a.jpg\nID=7\nCOMMENT=torn\n"


def test_tps_curves_and_comments_survive_or_are_said_to_be_lost(cli):
    read("x.tps", TPS)
    for step in (("x.tps", "x.json"), ("x.json", "back.tps")):
        assert cli("convert", *step)[::2] == (0, "")
    assert Path("back.tps").read_text() == TPS
    assert "cannot hold: curves" in cli("convert", "x.tps", "x.csv")[2]
    assert read_dataset("x.csv")[0].comment == "torn"
    assert "cannot hold: ids, comments, curves" in cli("convert", "x.tps", "shapes")[2]


def test_individuals_survive_or_are_said_to_be_lost():
    header = [
        "scorer,me,me,me,me",
        "individuals,Ann,Ann,Bo,Bo",
        "bodyparts,n,n,n,n",
        "coords,x,y,x,y",
    ]
    data = read("dlc.csv", *header, "a.jpg,10,20,30,50")
    for name in ("x.csv", "x.json", "x.xml"):
        assert write_dataset(data, name) == []
        assert [sample.individual for sample in read_dataset(name)] == ["Ann", "Bo"]
    assert write_dataset(data, "x.tps") == ["the tps format cannot hold: individuals, names"]


def test_columns_that_are_not_read_are_said_to_be_lost():
    data = read("x.csv", f"{HEADER},sex", "a.jpg,10,20,30,50,f")
    assert write_dataset(data, "x.json") == ["not carried over: the column sex"]


def test_a_files_own_numbers_are_shown_and_written(cli):
    data = read("x.csv", "image,1_x,1_y,2_x,2_y,3_x,3_y", "a.jpg,1,2,3,4,5,6")
    assert "named 1 to 3" in cli("check", "x.csv")[1]
    write_dataset(data, "x.json")
    assert json.loads(Path("x.json").read_text())["categories"][0]["keypoints"] == ["1", "2", "3"]
    write_dataset(data.with_points([0, 2]), "some.csv")
    assert Path("some.csv").read_text().split() == ["image,X1,Y1,X3,Y3", "a.jpg,1,2,5,6"]


@pytest.mark.parametrize(
    "name, separator, cells",
    [
        ("x.csv", ",", ['"1,234"', '"1,020.5"', "30.25", "50"]),
        ("x.csv", ";", ["1.234", "1.020,5", "30,25", "50"]),
        ("x.csv", ";", ["1\xa0234", "1'020,5", "30,25", "50"]),
        ("x.txt", "\t", ["1234 px", "\uff11020.5", "30.250", "50"]),
    ],
)
def test_numbers_as_spreadsheets_format_them(name, separator, cells):
    rows = [HEADER.split(","), ["", *["(px)"] * 4], ["a.jpg", *cells], ["Measured by Ann"]]
    data = read(name, *map(separator.join, rows))
    assert data.points.tolist() == [[[1234, 1020.5], [30.25, 50]]] and len(data.notes) == 2


def test_a_mark_that_could_part_thousands_needs_other_numbers_to_settle_it():
    header = HEADER.replace(",", ";")
    assert read("x.csv", header, "a.jpg;1,234;120,125;300;50")[0].points[0, 0] == 1.234
    with pytest.raises(ValueError, match="'1.234' could have a thousands mark"):
        read("x.csv", header, "a.jpg;1.234;120;300;50")


def test_one_point_gives_no_box_to_start_from(cli):
    read("x.csv", HEADER, "a.jpg,10,20,-1,-1", "b.jpg,10,20,30,50")
    status, out, err = cli("predict", "--labels", "x.csv", "--backend", "numpy")
    assert status == 0 and "a.jpg" not in out and "one labelled point and no box: 1" in err


@pytest.mark.parametrize("xs, missing", [([20, 30, 40], True), ([2, 30, 40], False), ([20], False)])
def test_zeros_are_missing_where_a_landmark_is_never_near_that_corner(folder, xs, missing):
    rows = "".join(f"a.jpg,{x},5,60,60\n" for x in xs)
    Path("x.csv").write_text(f"image,X1,Y1,X2,Y2\n{rows}b.jpg,0,0,50,50\n")
    labels = read_dataset("x.csv")
    assert labels[-1].labelled.tolist() == [not missing, True] and "(0, 0)" in labels.notes[0]
