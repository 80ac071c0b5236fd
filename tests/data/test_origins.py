"""A model's labels stay marked as such, with their terms, in every format."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import sleap_io

from nforest import read_dataset, write_dataset
from nforest.data.dataset import Dataset, Sample
from nforest.data.origins import Origin
from nforest.runtime.scheme import Scheme

POINTS = np.array([[10.0, 20], [30, 40], [50, 10]])
SCHEME = Scheme("custom", ("nose", "ear", "tail"))
MADE = Origin("the <model> é", 'Research use only: "a", b.\nA second line.')
OUTPUTS = ["x.json", "x.csv", "x.tps", "x.xml", "x.slp", "x.h5", "dlc.csv", "."]


def write(name, *origins):
    photos = [Path("a.jpg"), Path("b.jpg")]
    samples = [o.on(Sample(photo, POINTS)) for o, photo in zip(origins, photos, strict=False)]
    form = {"dlc.csv": "deeplabcut", ".": "pts"}.get(name)
    write_dataset(Dataset(samples, SCHEME), name, form, overwrite=True)


def origins_in(labels, **options):
    return [Origin.of(marked) for marked in read_dataset(labels, **options).marks()]


@pytest.mark.parametrize("name", OUTPUTS)
def test_origins_survive_each_format_and_are_replaced_with_the_file(folder, name):
    waiting, other = MADE._replace(unconfirmed=True), Origin("another", "Other terms.")
    for origins in ([MADE] * 2, [waiting] * 2, [Origin(), MADE], [other, MADE], [Origin()] * 2):
        write(name, *origins)
        assert origins_in(name) == origins
        assert origins_in(name, boxes_only=True) == origins
    assert not list(folder.glob("*.nforest.json"))


def test_they_pass_through_a_chain_of_conversions_and_a_move(folder, cli):
    write("x.json", Origin(), MADE)
    for before, after in zip(OUTPUTS[:5], OUTPUTS[1:6], strict=True):
        assert cli("convert", before, after)[0] == 0
    shutil.copytree(folder, "moved")
    assert origins_in("moved/x.h5") == [Origin(), MADE]


def test_a_copy_without_its_record_does_not_hide_them(folder):
    write("x.csv", MADE)
    shutil.copy("x.csv", "bare.csv")
    assert origins_in(["bare.csv", "x.csv", "x.csv.nforest.json"]) == [MADE]
    Path("x.csv.nforest.json").write_text("{")
    with pytest.raises(ValueError, match="x.csv.nforest.json is damaged"):
        read_dataset("x.csv")


def table(scorer, row="a.jpg", trust=(0.9, 0.5)):
    coords, cells = ["x", "y", "likelihood"][: 2 + bool(trust)], [[1, 2, 0.9], [30, 40, 0.5]]
    values = [value for part in cells for value in part[: len(coords)]]
    rows = [["scorer", *[scorer] * len(values)], ["bodyparts", *sorted("ab" * len(coords))]]
    rows += [["coords", *coords * 2], [row, *values]]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def cvat(*sources):
    shapes = [f'<points label="p" source="{s}" points="1,2;3,{n}"/>' for n, s in enumerate(sources)]
    return f'<annotations><image name="a.jpg">{"".join(shapes)}</image></annotations>'


STUDIO = """[{"data": {"image": "a.jpg"}, "annotations": [], "predictions": [{"result": [
{"value": {"x": 1, "y": 2, "keypointlabels": ["a"]}},
{"value": {"x": 9, "y": 8, "keypointlabels": ["b"]}}
]}]}]"""
COCO = """{"images": [{"id": 1, "file_name": "a.jpg"}],
"annotations": [{"image_id": 1, "keypoints": [1, 2, 2, 3, 4, 2], "score": %s}]}"""
PERSONS, USABLE, WAITING = (False, False), (True, False), (True, True)


@pytest.mark.parametrize(
    "name, text, expected",
    [
        ("x.csv", table("me", trust=()), [PERSONS]),
        ("x.csv", table("DLC_resnet50"), [WAITING]),
        ("x.csv", table("DLC_resnet50", trust=()), [WAITING]),
        ("x.csv", table("heatmap_tracker", 0), [WAITING]),
        ("machinelabels-iter0.csv", table("me", trust=()), [WAITING]),
        ("x.csv", table("nforest"), [USABLE]),
        ("x.csv", table("nforest", 0), [WAITING]),
        ("x.csv", "frame,seconds,id,confidence,X1,Y1,X2,Y2\n0,0,0,0.9,1,2,3,4\n", [WAITING]),
        ("x.csv", "image,X1,Y1,X2,Y2,Likelihood1,Likelihood2\na.jpg,1,2,3,4,.9,.1\n", [USABLE]),
        ("x.csv", "image,X1,Y1,X2,Y2,confidence\na.jpg,1,2,3,4,0.5\n", [PERSONS]),
        ("x.json", STUDIO, [WAITING]),
        ("x.json", COCO % 0.7, [USABLE]),
        ("x.json", COCO % 1, [PERSONS]),
        ("x.xml", cvat("auto", "auto"), [WAITING, WAITING]),
        ("x.xml", cvat("auto", "semi-auto"), [USABLE, PERSONS]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_predictions_are_known_in_files_that_do_not_say(folder, name, text, expected):
    Path(name).write_text(text)
    assert [(bool(o.teacher), o.unconfirmed) for o in origins_in(name)] == expected


@pytest.mark.parametrize("end, confidence", [("", None), (" 0.8", 0.8)])
def test_yolo_predictions_under_cvats_names_for_splits(folder, end, confidence):
    Path("a.txt").write_text(f"0 0.5 0.5 0.9 0.9 0.2 0.25 0.75 0 0 0.1{end}")
    Path("Test.txt").write_text("data/a.jpg")
    Path("data.yaml").write_text("Test: Test.txt\nkpt_shape: [2, 3]\n")
    labels = read_dataset("data.yaml")
    np.testing.assert_allclose(labels[0].points, [[20, 20], [np.nan, np.nan]])
    assert labels[0].likelihood.tolist() == [0.75, 0.1] and labels[0].confidence == confidence
    assert labels[0].unconfirmed


def test_sleap_predictions_wait_unless_predict_wrote_them(folder):
    write("x.slp", MADE, MADE)
    labels = sleap_io.load_slp("x.slp")
    for provenance, waits in (({}, True), ({"source_software": "nforest"}, False)):
        labels.provenance = provenance
        sleap_io.save_slp(labels, "y.slp", verbose=False)
        assert origins_in("y.slp") == [Origin("the model that made y.slp", None, waits)] * 2


def test_corrections_keep_the_terms_and_lose_the_mark(folder):
    waiting = MADE._replace(unconfirmed=True)
    write("x.slp", waiting, waiting)
    labels = sleap_io.load_slp("x.slp")
    labels[0].instances = [sleap_io.Instance.from_numpy(POINTS + 1, labels.skeleton)]
    sleap_io.save_slp(labels, "y.slp", verbose=False)
    assert origins_in("y.slp") == [Origin(terms=MADE.terms)]
    home = Path("project/labeled-data/day1")
    write(home / "machinelabels-iter0.h5", waiting, waiting)
    assert origins_in("project") == [waiting] * 2
    write(home / "CollectedData_me.h5", Origin())
    assert origins_in("project") == [Origin(terms=MADE.terms)]


def test_regions_keep_their_terms(folder):
    write("x.json", MADE, MADE)
    boxes = read_dataset("x.json", boxes_only=True)
    write_dataset(dataclasses.replace(boxes, scheme=SCHEME), "y.json")
    assert read_dataset("y.json", boxes_only=True).terms == MADE.terms
