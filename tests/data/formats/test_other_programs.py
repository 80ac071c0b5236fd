"""Labels as CVAT, YOLO, geomorph, labelme and Lightning Pose write them, and COCO's ids."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from nforest import read_dataset, write_dataset

nan = np.nan
A, B = [[50, 60], [80, 90], [110, 150]], [[40, 70], [72, 100], [120, 140]]
NAMES = ("head", "fin", "tail")


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo("a.png"), photo("b.png")


def photo(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (160, 200)).save(name)


def written(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text if isinstance(text, str) else json.dumps(text), "utf-8")
    return name


def dots(points, labels=NAMES, more=""):
    pairs = zip(labels, points, strict=True)
    return "".join(f'<points label="{n}" points="{x},{y}" {more}/>' for n, (x, y) in pairs)


def cvat(a, b="", **options):
    images = f'<image name="a.png">{a}</image><image name="b.png">{b}</image>'
    return read_dataset(written("x.xml", f"<annotations>{images}</annotations>"), **options)


@pytest.mark.parametrize("kinds", [("dot", "dot"), ("trout", "perch")])
def test_cvat_dots_of_one_label_go_by_their_order(kinds):
    assert_array_equal(cvat(dots(A, kinds[:1] * 3), dots(B, kinds[1:] * 3)).points, [A, B])


def test_cvat_dots_go_by_their_labels_and_may_be_missing_or_hidden():
    data = cvat(dots(A), dots(B[:0:-1], NAMES[:0:-1], 'occluded="1"'))
    assert data.scheme.names == NAMES
    assert_array_equal(data.points, [A, [[nan, nan], *B[1:]]])
    assert_array_equal(data.visible, [[1, 1, 1], [nan, 0, 0]])


def test_numbered_dots_keep_their_numbers():
    data = cvat(dots(A, ("10", "2", "1")))
    assert data.scheme.names == ("1", "2", "10") and data.points.tolist() == [A[::-1]]


def test_cvat_groups_are_specimens_with_their_boxes():
    box = '<box label="fish" xtl="30" ytl="50" xbr="130" ybr="160" group_id="2"/>'
    data = cvat(dots(A, more='group_id="1"') + dots(B, more='group_id="2"') + box)
    assert_array_equal(data.points, [B, A])
    assert data[0].labelled_box.tolist() == [30, 50, 130, 160] and data[1].labelled_box is None
    assert data.backgrounds == [Path("b.png")]


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        (dots(A) + dots(B), "head twice in one specimen: group"),
        (dots(A[:2], NAMES[:2], 'group_id="1"') + dots(A[2:], NAMES[2:]), "tail belongs to no"),
        (dots(A[:2], ["dot"] * 2), "2 points, but most"),
    ],
)
def test_dots_that_make_no_whole_specimen_are_refused(shapes, cause):
    with pytest.raises(ValueError, match=cause):
        cvat(dots(B, ["dot"] * 3 if "dot" in shapes else NAMES), shapes)


def test_cvat_skeletons_of_two_classes_are_one_set():
    a, b = (f'<skeleton label="{n}">{dots(p)}</skeleton>' for n, p in (("trout", A), ("perch", B)))
    assert_array_equal(cvat(a, b).points, [A, B])
    assert_array_equal(cvat(a, b, label="perch").points, [B])


def line(points, kind=0, flags=(2, 2, 2), end=""):
    triples = (f"{x / 160} {y / 200} {v}" for (x, y), v in zip(points, flags, strict=True))
    return f"{kind} .5 .5 .6 .6 {' '.join(triples)} {end}\n"


def test_yolo_subsets_as_cvat_names_them():
    subsets = ["Train", "Validation", "TEST", "default"]
    for name in subsets:
        photo(f"y/images/{name}/{name}1.png")
        written(f"y/labels/{name}/{name}1.txt", line(A))
        written(f"y/{name}.txt", f"data/images/{name}/{name}1.png\n")
    written("y/data.yaml", "".join(f"{n}: {n}.txt\n" for n in subsets) + "kpt_shape: [3, 3]")
    data = read_dataset("y")
    assert_allclose(data.points, [A] * 4)
    expected = ["train", "val", "test", None]
    assert [data.split_of(sample.image_path) for sample in data] == expected
    for name in ("y.json", "y.csv"):
        write_dataset(data, name)
        again = read_dataset(name)
        assert [again.split_of(sample.image_path) for sample in again] == expected


def yolo(a, b, more="", **options):
    written("a.txt", a), written("b.txt", b)
    config = f"train: .\nkpt_shape: [3, 3]\nnames: [trout, perch]\n{more}"
    return read_dataset(written("data.yaml", config), **options)


def test_yolo_classes_are_one_set_unless_their_landmarks_differ():
    data = yolo(line(A), line(B, 1))
    assert_allclose(data.points, [A, B])
    assert [sample.category for sample in data] == ["trout", "perch"]
    assert_allclose(yolo(line(A), line(B, 1), label="perch").points, [B])
    names = "kpt_names: {0: [head, fin, tail], 1: [tail, fin, %s]}"
    assert_allclose(yolo(line(A), line(B, 1), names % "head").points, [A, B[::-1]])
    with pytest.raises(ValueError, match="classes trout, perch: choose one"):
        yolo(line(A), line(B, 1), names % "eye")


def test_yolo_predictions_have_scores():
    data = yolo(line(A, flags=(0.9, 0.5, 0.01)), line(B, flags=(1, 1, 1), end=1))
    assert_allclose(data.points, [A, B])
    assert data[0].likelihood.tolist() == [0.9, 0.5, 0.01] and data[1].confidence == 1
    assert all(sample.teacher and sample.unconfirmed for sample in data)


@pytest.mark.parametrize("end", ["", 0.8])
def test_yolo_predictions_need_no_data_yaml_but_outlines_are_not_points(end):
    four = [*A, B[1]]
    written("run/labels/a.txt", line(four, flags=(0.99, 0.9, 0.02, 0.95), end=end))
    assert_allclose(read_dataset("run", images=".").points, [four])
    written("run/labels/a.txt", f"0 .5 .5 .6 .6 {'.3 .4 .6 .7 ' * 3} {end}")
    with pytest.raises(ValueError, match="outlines or points"):
        read_dataset("run", images=".")


def test_a_tps_id_names_the_photo():
    record = "LM=1\n50 139\nID={}\n".format
    photo("fish.1.JPG")
    data = read_dataset(written("x.tps", record("a.png") + record("B") + record("fish.1")))
    assert [sample.image_path.name for sample in data] == ["a.png", "b.png", "fish.1.JPG"]
    assert data.points.tolist() == [[[50, 60]]] * 3
    with pytest.raises(ValueError, match="no single photo is named after its ID=7"):
        read_dataset(written("x.tps", record(7)))


def shapes(points, labels=NAMES, **more):
    pairs = zip(labels, points, strict=True)
    return [{"label": n, "shape_type": "point", "points": [p], **more} for n, p in pairs]


def rectangle(*corners, label="fish", **more):
    return [{"label": label, "shape_type": "rectangle", "points": corners, **more}]


def labelme(name, marks, **more):
    size = {"imageHeight": 200, "imageWidth": 160}
    return written(name, {"shapes": marks, "imagePath": f"{Path(name).stem}.png", **size, **more})


def test_a_labelme_folder_is_a_set():
    labelme("a.json", shapes(A[1:], NAMES[1:]))
    labelme("b.json", shapes(B[::-1], NAMES[::-1]), imagePath="C:\\old\\renamed.png")
    photo("test/a.png"), labelme("test/a.json", shapes(A))
    photo("empty.png"), labelme("empty.json", [])
    data = read_dataset(".")
    assert data.scheme.names == ("fin", "tail", "head")
    assert_array_equal(data.points[:, [2, 0, 1]], [[[nan, nan], *A[1:]], B, A])
    assert [str(sample.image_path) for sample in data] == ["a.png", "b.png", "test/a.png"]
    assert data.backgrounds == [Path("empty.png")] and data.splits == {"test": {Path("test/a.png")}}
    assert np.isnan(data.visible).all() and not any("passed over" in n for n in data.notes)
    assert read_dataset("b.json").points.tolist() == [B[::-1]]


def test_labels_that_were_typed_in_other_ways_are_one_landmark():
    labelme("a.json", shapes(A))
    labelme("b.json", shapes(B, ("Head", " fin", "TAIL"), shape_type="Point "))
    assert read_dataset(".").points.tolist() == [A, B]


def test_x_anylabeling_groups_boxes_and_hidden_points():
    marks = shapes(A, group_id=0, difficult=False) + shapes(B, group_id=1, difficult=True)
    marks += rectangle([130, 160], [30, 160], [30, 50], [130, 50], group_id=0)
    marks += rectangle([0, 0], [9, 9], label="ruler") + rectangle([0, 0], [20, 20])
    data = read_dataset(labelme("a.json", marks))
    assert data.points.tolist() == [A, B] and data.visible.tolist() == [[1] * 3, [0] * 3]
    assert data[0].labelled_box.tolist() == [30, 50, 130, 160]
    assert [region.box.tolist() for region in data.regions] == [[0, 0, 20, 20]]


def test_points_with_no_group_belong_to_the_box_round_them():
    small = (np.array(A) // 5).tolist()
    boxes = rectangle([0, 0], [30, 40]) + rectangle([35, 50], [130, 160], label="big")
    path = labelme("a.json", shapes(B) + shapes(small) + boxes)
    assert read_dataset(path).points.tolist() == [small, B]
    assert read_dataset(path, label="big").points.tolist() == [B]


def test_x_anylabelings_predictions_wait_until_a_person_has_been_at_them():
    labelme("a.json", shapes(A, score=0.9))
    assert read_dataset(".")[0].unconfirmed
    labelme("b.json", shapes(B, score=0.9), checked=True)
    marks = [(bool(sample.teacher), sample.unconfirmed) for sample in read_dataset(".")]
    assert marks == [(True, False), (False, False)]


def test_labelme_keeps_a_copy_of_a_lost_photo_and_a_damaged_file_is_an_error():
    labelme(
        "set/lost.json", shapes(A), imageData=base64.b64encode(Path("a.png").read_bytes()).decode()
    )
    assert read_dataset("set")[0].read_image().shape == (200, 160)
    written("set/cut.json", '{"version": "5", "shapes": [{"label": "' + "鱼" * 2000)
    with pytest.raises(ValueError, match="cut.json: it is not well-formed"):
        read_dataset("set")


def test_lightning_poses_flags_and_its_table_for_testing():
    head = "scorer,me,me,me,me,me,me\nbodyparts,a,a,a,b,b,b\ncoords,x,y,visible,x,y,visible\n"
    for name, row in (("", "0.png,1,2,2,,,1"), ("_new", "1.png,1,2,2,,,0")):
        photo(f"p/labeled-data/v/img{row[:5]}")
        written(f"p/CollectedData{name}.csv", f"{head}labeled-data/v/img{row}\n")
    data = read_dataset("p/labeled-data")
    assert_array_equal(data.visible, [[1, 0], [1, nan]])
    assert [data.split_of(sample.image_path) for sample in data] == [None, "test"]


def coco(second=NAMES[::-1], flag=2, name="coco.json"):
    rows = [(139, 17, A), (5, 18, B[::-1])]
    keys = [[v for point in points for v in (*point, flag)] for *_, points in rows]
    return written(
        name,
        {
            "images": [{"id": 139, "file_name": "a.png"}, {"id": 5, "file_name": "b.png"}],
            "annotations": [
                {"image_id": image, "category_id": kind, "keypoints": points}
                for (image, kind, _), points in zip(rows, keys, strict=True)
            ],
            "categories": [
                {"id": 17, "name": "trout", "keypoints": NAMES, "skeleton": [[1, 2], [2, 3]]},
                {"id": 18, "name": "perch", "keypoints": second},
            ],
        },
    )


def test_coco_categories_are_one_set_unless_their_landmarks_differ():
    assert read_dataset(coco()).points.tolist() == [A, B]
    assert read_dataset(coco(), label="perch").points.tolist() == [B[::-1]]
    with pytest.raises(ValueError, match="trout, perch: choose one"):
        read_dataset(coco(("a", "b", "c")))


def test_coco_output_keeps_ids_and_calls_no_point_hidden_without_cause():
    write_dataset(read_dataset(coco(flag=1)), "out.json")
    out = json.loads(Path("out.json").read_text())
    assert [image["id"] for image in out["images"]] == [139, 5]
    assert [(a["image_id"], a["category_id"]) for a in out["annotations"]] == [(139, 17), (5, 18)]
    assert [(c["id"], c["name"]) for c in out["categories"]] == [(17, "trout"), (18, "perch")]
    assert out["categories"][0]["skeleton"] == [[1, 2], [2, 3]]
    assert out["annotations"][0]["keypoints"][2::3] == [2, 2, 2]
    assert read_dataset("out.json")[0].visible is None


def test_ids_that_two_files_share_give_way_to_new_ones():
    photo("other/a.png"), photo("other/b.png")
    data = read_dataset([coco(), coco(name="other/coco.json")])
    write_dataset(data, "out.json")
    assert [a["image_id"] for a in json.loads(Path("out.json").read_text())["annotations"]] == [
        *range(1, 5)
    ]
    with pytest.raises(ValueError, match="ids of a COCO file"):
        write_dataset(data, "results.json", "coco-results")


@pytest.mark.parametrize("labels", [NAMES, ["dot"] * 3])
def test_a_group_for_each_dot_makes_no_one_point_specimens(labels):
    marks = (dots([A[n]], [labels[n]], f'group_id="{n + 1}"') for n in range(3))
    with pytest.raises(ValueError, match="a group to themselves"):
        cvat("".join(marks))


def test_groups_that_look_like_parts_of_one_specimen_are_told():
    parts = dots(A[:2], NAMES[:2], 'group_id="2"') + dots(A[2:], NAMES[2:], 'group_id="1"')
    whole = dots(A, more='group_id="1"') + dots(B, more='group_id="2"')
    assert "share no landmark: 1, such as a.png" in " ".join(cvat(parts, whole).notes)
    assert not cvat(whole, whole).notes


def test_a_yolo_line_with_a_number_too_many_is_named():
    for name in "ab":
        photo(f"y/images/{name}.png")
        written(f"y/labels/{name}.txt", line(A, end="7"))
    written("y/data.yaml", "train: images\nkpt_shape: [3, 3]")
    with pytest.raises(ValueError, match="line 1: it has 15 numbers"):
        read_dataset("y")
