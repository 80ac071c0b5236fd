"""Writers against readers, and both on files that other tools wrote."""

import csv
import dataclasses
from pathlib import Path

import dlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from nforest import read_dataset, write_dataset
from nforest.data import schemes
from nforest.data.dataset import Dataset, Sample
from nforest.data.formats import FORMATS
from nforest.runtime.scheme import Scheme

WRITERS = {
    "coco": "out.json",
    "csv": "out.csv",
    "tps": "out.tps",
    "imglab": "out.xml",
    "pts": "out",
}
AWKWARD = st.text(st.sampled_from("ab=+-@'\"<>&,;é顔 1"), min_size=1, max_size=6).map(
    lambda s: s.strip() + "z"
)
POINT = st.tuples(st.floats(0, 500), st.floats(-400, 500))


@pytest.mark.parametrize("name", WRITERS)
@given(
    st.lists(st.tuples(POINT, POINT | st.just((np.nan, np.nan)), POINT), min_size=2, max_size=2),
    st.lists(AWKWARD, min_size=3, max_size=3, unique=True),
    st.floats(1e-6, 1e3),
)
def test_writers_round_trip(folder, name, shapes, names, scale):
    fields = {"labelled_box": np.array([1.0, 2, 30, 40]), "id": names[0], "scale": scale}
    samples = [
        Sample(folder / f"{n}.jpg", np.array(s), **fields)
        for n, s in zip("ab", shapes, strict=True)
    ]
    dataset, holds = Dataset(samples, Scheme("custom", tuple(names))), FORMATS[name].holds
    write_dataset(dataset, WRITERS[name], overwrite=True)
    back = read_dataset(WRITERS[name], images=folder)
    assert_allclose(back.points, dataset.points, atol=1e-4)
    assert back[1].image_path.samefile("b.jpg")
    assert "names" not in holds or back.scheme.names == tuple(names)
    assert "ids" not in holds or (back[0].id, back[0].scale) == (names[0], pytest.approx(scale))
    assert "boxes" not in holds or back[0].box.tolist() == [1, 2, 30, 40]


def test_names_stay_text_in_a_spreadsheet(folder):
    sample = Sample(folder / "=1+1.jpg", np.array([[-1.0, 2], [3, 4]]), id="@SUM(A1)")
    write_dataset(Dataset([sample], Scheme("custom", ("=cmd", "b"))), "out.csv")
    header, row = csv.reader(Path("out.csv").read_text().splitlines())
    assert header[1] == "'=cmd_x" and row == ["'=1+1.jpg", "-1", "2", "3", "4", "'@SUM(A1)"]


def test_dlib_reads_our_xml_in_our_order(folder):
    points = np.arange(24.0).reshape(12, 2) * 3 + 0.2
    sample = Sample(folder / "a.jpg", points, np.array([0.0, 0, 70, 70]))
    write_dataset(Dataset([sample], Scheme("custom", schemes.numbered(12))), "out.xml")
    options = dlib.shape_predictor_training_options()
    options.cascade_depth = options.num_trees_per_cascade_level = 1
    dlib.train_shape_predictor("out.xml", "out.dat", options)
    found = dlib.shape_predictor("out.dat")(np.zeros((80, 100), "u1"), dlib.rectangle(0, 0, 70, 70))
    assert_allclose([(part.x, part.y) for part in found.parts()], points, atol=0.5)


def test_nothing_is_overwritten_unasked(folder):
    Path("x.csv").write_text("image,X1,Y1,X2,Y2\na.jpg,1,2,3,4\n")
    Path("y.csv").write_text("mine")
    with pytest.raises(FileExistsError):
        write_dataset(read_dataset("x.csv"), "y.csv")
    assert Path("y.csv").read_text() == "mine"


REAL = {
    "formats/imglab/training_with_face_landmarks.xml": (18, "ibug68"),
    "formats/imglab/testing_with_face_landmarks.xml": (25, "ibug68"),
    "formats/coco/wflw": (4, "wflw98"),
    "formats/coco/cofw": (2, "cofw29"),
    "formats/coco/aflw": (2, "aflw19"),
    "formats/cvat/train.xml": (2, "custom"),
    "formats/menpo": (3, "ibug68"),
    "formats/mat/image00002.mat": (1, "ibug68"),
    "formats/mat/image00004.mat": (1, "ibug68"),
    "flywings/tps-example.tps": (58, "custom"),
}


@pytest.mark.parametrize("path", REAL)
def test_real_files_survive_every_writer(data, folder, path):
    dataset = read_dataset(data / path)
    assert (len(dataset), dataset.scheme.name) == REAL[path]
    assert all(sample.image_path.is_file() for sample in dataset)
    for output in WRITERS.values():
        write_dataset(dataset, output)
        assert_allclose(
            read_dataset(output).points, dataset.take(order(dataset, output)).points, atol=1e-4
        )


def order(dataset, output):
    """A folder of .pts files reads in the order of their names."""
    rows = range(len(dataset))
    return sorted(rows, key=lambda row: dataset[row].image_path.name) if output == "out" else rows


def test_real_files_agree_with_each_other(data):
    wings = read_dataset(data / "flywings/csv-example.csv", y_up=True)
    assert_allclose(wings.points, read_dataset(data / "flywings/tps-example.tps").points)
    sample = read_dataset(data / "300w/common.json")[0]
    assert_allclose(
        read_dataset(sample.image_path.with_suffix(".pts"))[0].points, sample.points, atol=0.02
    )
    with pytest.raises(ValueError, match="300W-LP"):
        read_dataset(data / "formats/mat/IBUG_image_008_1_0.mat")


def test_a_count_of_points_is_no_scheme(shipped):
    face, random = shipped.spec.cascade.mean_points[None], np.random.default_rng(0)
    assert schemes.recognise(None, face).name == "ibug68"
    for count in (21, 68):
        assert schemes.recognise(None, random.random((5, count, 2))).mirror is None
    assert schemes.AFLW21.mirror == (
        5,
        4,
        3,
        2,
        1,
        0,
        11,
        10,
        9,
        8,
        7,
        6,
        16,
        15,
        14,
        13,
        12,
        19,
        18,
        17,
        20,
    )
    assert schemes.mirror_from_names(["nose", "LeftEar", "rightear"]) == (0, 2, 1)
    with pytest.raises(ValueError, match="own inverse"):
        dataclasses.replace(Scheme("custom", schemes.numbered(3)), mirror=(1, 2, 0))
