"""What DeepLabCut, SimBA and pycocotools expect of the files that they share with nforest."""

import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pandas
import pytest
from helpers import RELEASED
from lab_samples import write_video
from numpy.testing import assert_allclose
from PIL import Image

import nforest

MODEL = RELEASED / "gnf.npz"
RESULTS = "scorer,DLC_x,DLC_x,DLC_x\nbodyparts,a,a,a\ncoords,x,y,likelihood\n0,5,6,0.9\n"


def project(cropping="true", crop="0, 64, 0, 48", parts="[a]"):
    Path("p/labeled-data/day1").mkdir(parents=True)
    Path("p/config.yaml").write_text(
        f"scorer: me\nbodyparts: {parts}\nvideo_sets:\n  C:\\lab\\day1.avi:\n    crop: {crop}\n"
        f"cropping: {cropping}\nx1: 10\nx2: 50\ny1: 20\ny2: 40\n"
    )


@pytest.fixture
def day1(folder):
    ramp = np.add.outer(2 * np.arange(48), 2 * np.arange(64)).astype(np.uint8)
    return write_video(Path("p/videos/day1.mp4"), [ramp] * 4)


@pytest.mark.parametrize(
    ("cropping", "recorded", "expected"),
    [
        ("true", None, [15, 26]),
        ("false", None, [5, 6]),
        ("false", [3, 40, 4, 30], [8, 10]),
        ("true", [0, 64, 0, 48], [5, 6]),
    ],
)
def test_results_count_from_the_corner_of_their_crop(day1, cropping, recorded, expected):
    project(cropping)
    (table := Path("p/videos/day1DLC_x_el_filtered.csv")).write_text(RESULTS)
    if recorded:
        data = {"stop": pytest.fail, "cropping": True, "cropping_parameters": recorded, "n": 7}
        Path("p/videos/day1DLC_x_meta.pickle").write_bytes(pickle.dumps({"data": data}))
    assert nforest.read_dataset(table).points.tolist() == [[expected]]


def test_only_deeplabcuts_own_results_are_moved(cli, day1):
    project()
    Path("p/videos/day1.csv").write_text(RESULTS.replace("DLC_x", "nforest"))
    Image.new("L", (40, 20)).save("p/labeled-data/day1/img0.png")
    labels = Path("p/labeled-data/day1/machinelabels-iter0.csv")
    labels.write_text(RESULTS.replace("\n0,", "\nlabeled-data/day1/img0.png,"))
    for table in ("p/videos/day1.csv", labels):
        assert nforest.read_dataset(table).points.tolist() == [[[5, 6]]]


def test_frames_saved_into_a_project_take_their_videos_crop(cli, day1):
    project(crop="8, 40, 16, 44")
    Path("p/videos/day1DLC_x.csv").write_text(RESULTS)
    assert cli("convert", "p/videos/day1DLC_x.csv", "p/out.json")[0] == 0
    [sample] = nforest.read_dataset("p/out.json")
    assert sample.points.tolist() == [[7, 10]]
    assert (sample.read_image() == nforest.read_image(f"{day1}#0")[16:44, 8:40]).all()


@pytest.mark.parametrize(("there", "expected"), [((32, 28), (28, 32)), ((64, 48), (48, 64))])
def test_suggested_frames_are_cropped_as_those_beside_them(cli, day1, there, expected):
    project("false", "8, 40, 16, 44")
    Image.new("L", there).save("p/labeled-data/day1/img0.png")
    assert cli("suggest", day1, "--output", "p", "--count", 2)[0] == 0
    sizes = [nforest.read_image(p).shape[:2] for p in Path("p/labeled-data/day1").iterdir()]
    assert sizes == [expected] * 3


def test_frames_of_another_crop_are_refused(cli, day1):
    project("false", "8, 40, 16, 44")
    Image.new("L", (20, 20)).save("p/labeled-data/day1/img0.png")
    status, _, errors = cli("suggest", day1, "--output", "p")
    assert status == 1 and "20 x 20" in errors and "32 x 28" in errors


def test_machine_labels_lie_on_the_cropped_frames(cli, folder, head):
    write_video(Path("day1.mp4"), [np.pad(head, ((60, 0), (100, 0), (0, 0)))] * 2)
    project(crop="80, 9000, 40, 9000", parts=list(nforest.load().scheme.names))
    assert (
        cli("suggest", "day1.mp4", "--output", "p", "--model", "face68-open", "--count", 1)[0] == 0
    )
    [sample] = nforest.read_dataset("p")
    assert sample.image_size() == (len(head) + 20, head.shape[1] + 20)
    assert_allclose(sample.points, nforest.load().find(sample.read_image()).points[0], atol=3)


def test_a_model_of_whole_frames_tracks_the_crop_that_its_project_labels(cli, folder, head):
    model = nforest.load()
    spec = dataclasses.replace(model.spec, whole_photo=True, finder=None, framing=None)
    nforest.Model(spec).save("whole.npz")
    face = model.find(head)[0]
    left, top, right, bottom = face.box.astype(int)
    frame = np.pad(head, ((0, 0), (0, 600), (0, 0)))
    video = write_video(Path("p/videos/day1.mp4"), [frame] * 2)
    project("false", f"{left}, {right}, {top}, {bottom}")
    status, _, errors = cli("track", video, "--model", "whole.npz", "--output", "t.csv")
    assert status == 0 and f"tracking x from {left}" in errors
    assert_allclose(nforest.read_dataset("t.csv", images=video).points[0], face.points, atol=5)


def test_simba_finds_a_table_and_its_video_by_name(cli, clip):
    arguments = ("track", clip, "--model", MODEL, "--to", "simba", "--output")
    assert cli(*arguments, "tracks", "--box", 10, 10, 50, 50)[0] == 0
    [table] = Path("tracks").glob("*el.h5")
    assert table.name.lower().split("dlc_resnet50")[0] == "clip"
    assert len(pandas.read_hdf(table)) == 12
    assert "SimBA finds a table by its name" in cli(*arguments, "clip.h5")[2]


def test_a_table_in_millimetres_is_read_in_pixels(cli, clip):
    arguments = ("track", clip, "--model", MODEL, "--box", 10, 10, 50, 50, "--output")
    assert cli(*arguments, "px.csv")[0] == cli(*arguments, "mm.csv", "--pixels-per-mm", 4)[0] == 0
    pixels, scaled = (nforest.read_dataset(name, images=clip) for name in ("px.csv", "mm.csv"))
    assert_allclose(scaled.points, pixels.points, atol=0.01)
    assert scaled[0].scale == 0.25 and scaled.unread == ["the column seconds"]
    assert cli("convert", "mm.csv", "mm.h5", "--images", clip)[0] == 0
    assert_allclose(nforest.read_dataset("mm.h5", images=clip).points, pixels.points, atol=0.01)
    assert json.loads(Path("mm.h5.nforest.json").read_text())["source"]["command"] == "track"
    nforest.write_dataset(pixels, "mm.csv", overwrite=True)
    assert_allclose(nforest.read_dataset("mm.csv").points, pixels.points, atol=0.01)


def test_results_have_the_ids_of_the_labels(cli, folder):
    labels = json.loads((RELEASED / "labels.json").read_text())
    for image in labels["images"]:
        image |= {"id": image["id"] + 100, "file_name": str(RELEASED / image["file_name"])}
    for row in labels["annotations"]:
        row |= {"image_id": row["image_id"] + 100, "category_id": 7}
    labels["categories"][0]["id"] = 7
    Path("truth.json").write_text(json.dumps(labels))
    arguments = ("predict", "--labels", "truth.json", "--model", MODEL, "--output")
    assert cli(*arguments, "results.json", "--to", "coco-results")[0] == 0
    assert cli(*arguments, "whole.json")[0] == 0
    results, whole = (json.loads(Path(f"{name}.json").read_text()) for name in ("results", "whole"))
    for rows in (results, whole["annotations"]):
        assert [row["image_id"] for row in rows] == [a["image_id"] for a in labels["annotations"]]
        assert {row["category_id"] for row in rows} == {7}
    assert set(results[0]) == {"image_id", "category_id", "keypoints", "score"}
    assert results[0]["keypoints"][::3] == whole["annotations"][0]["keypoints"][::3]
