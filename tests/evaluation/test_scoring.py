"""Figures fit to publish: units, shares, misses, identity switches, and splits in time."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX, QUICK, RELEASED

import nforest
from nforest.data import splits
from nforest.data.dataset import Dataset, Sample
from nforest.data.images import write_image
from nforest.data.video import VideoWriter
from nforest.evaluation import pairing
from nforest.evaluation.tracks import score_tracked
from nforest.loading import from_spec
from nforest.tracking import Tracked, spread_out

OFFSETS = np.arange(68) / 10 + 0.025  # pixels from each point to its label


@pytest.fixture
def shifted(folder, shipped, face):
    write_image("face.png", face)
    points = shipped.predict(face, BOX).points[0] + OFFSETS[:, None] * (0.6, 0.8)
    dataset = Dataset([Sample(Path("face.png"), points, BOX)], shipped.scheme)
    nforest.write_dataset(dataset, "labels.json")
    return dataset


def test_errors_come_in_the_users_units(shifted, cli):
    command = [
        "evaluate",
        "labels.json",
        "--model",
        "face68",
        "--scale",
        "0.2",
        "--unit",
        "mm",
        "--within",
        "1",
        "0.5",
    ]
    figures = json.loads(cli(*command, "--json")[1])
    expected = {"pixels": 3.375, "units": 0.675, "median_units": 0.675, "p95_pixels": 6.39}
    assert {key: figures[key] for key in expected} == pytest.approx(expected, abs=2e-3)
    assert figures["within"] == pytest.approx({"0.5": 2500 / 68, "1": 5000 / 68})
    assert figures["by_landmark"]["30"]["mean"] == pytest.approx(0.605, abs=2e-3)
    assert figures["by_landmark"]["30"]["within"] == {"0.5": 0, "1": 100}
    lines = [" ".join(line.split()) for line in cli(*command, "--each")[1].splitlines()]
    assert {"started from the labels' boxes", "points within 1 mm 73.53 %"} < set(lines)
    assert "30 1 0.605 0.605 0.605 0.0 100.0 100.0 0.605" in lines


def test_a_files_own_scale_is_kept_and_units_need_one(shifted, shipped):
    both = Dataset([shifted[0], dataclasses.replace(shifted[0], scale=3.0)], shifted.scheme)
    scores = nforest.evaluate(shipped, both, scale=1)
    assert scores.summary()["units"] == pytest.approx(2 * OFFSETS.mean(), abs=1e-3)
    assert scores.dataset.notes == ["1 samples keep the scale that their file gives them"]
    assert list(scores.summary()["within"]) == ["5", "10", "20"]
    assert nforest.evaluate(shipped, both).unit == "px"
    for bad in {"unit": "mm"}, {"scale": 0}, {"scale": np.nan}, {"within": [2, -1]}:
        with pytest.raises(ValueError, match="scale|within"):
            nforest.evaluate(shipped, both, **bad)


def test_labels_with_no_boxes_are_scored_from_the_photo(folder, shipped, face, cli):
    half = face[::2, ::2]
    write_image("two.png", pair := np.hstack([half, half]))
    write_image("none.png", half * 0)
    points = shipped.find(pair).points[1] + (0, 2)
    samples = [Sample(Path("none.png"), points / 2), Sample(Path("two.png"), points)]
    nforest.write_dataset(Dataset(samples, shipped.scheme), "labels.csv")
    scores = nforest.evaluate(shipped, "labels.csv")
    summary = scores.summary()
    assert [summary[key] for key in ("start", "samples", "missed", "false")] == ["photo", 1, 1, 1]
    assert scores.missed.tolist() == [True, False] and np.allclose(
        scores.distances[1], 2, atol=0.01
    )
    assert "the photo alone" in cli("evaluate", "labels.csv", "--report", "report.html")[1]
    assert "Missed specimens" in Path("report.html").read_text()
    assert "boxes drawn round the labelled points" in cli("evaluate", "labels.csv", "--no-find")[1]
    nothing = json.loads(cli("evaluate", "labels.csv", "--smallest", 400, "--json")[1])
    assert nothing["missed"] == 2 and "pixels" not in nothing


def test_whole_photos_have_no_failure_bar(folder, cli):
    model = nforest.load(RELEASED / "gnf.npz")
    from_spec(dataclasses.replace(model.spec, whole_photo=True)).save("whole.npz")
    command = "evaluate", RELEASED / "labels.json", "--model", "whole.npz"
    text = cli(*command, "--report", "report.html")[1] + Path("report.html").read_text()
    assert "95th percentile" in text and "failures" not in text
    assert "failures over 3 % box" in cli(*command, "--threshold", 3)[1]


def test_one_shape_in_the_wrong_place_is_a_miss_and_not_an_error(shipped, face):
    model = from_spec(dataclasses.replace(shipped.spec, whole_photo=True, any_pose=True))
    points = model.predict(face).points[0]
    labels = Dataset.from_arrays([face, face.copy()], [points + (3, 4), points + (0, 250)])
    summary = nforest.evaluate(model, labels).summary()
    assert (summary["missed"], summary["false"], summary["pixels"]) == (1, 1, pytest.approx(5))


def test_thin_and_partly_labelled_animals_are_paired():
    worm = np.array([[0.0, 0], [50, 1], [100, 0]])
    found = np.array([worm + (0, 8), worm + (0, 3), worm + (0, 60)])
    marks = [Sample(Path("a"), worm), Sample(Path("a"), worm * [[1], [np.nan], [np.nan]] + (0, 9))]
    table = pairing.gaps(np.hstack([found.min(1), found.max(1)]), found, marks)
    assert pairing.best_pairs(table) == [(0, 1), (1, 0)] and np.isinf(table[2]).all()


def test_switches_and_lost_frames_are_counted(shipped, face):
    pair = shipped.predict(face, [BOX, BOX])
    pair.points[1] += 500
    animals = list(zip("ab", pair.points.astype(float), strict=True))
    samples = [Sample(Path(f"v.mp4#{n}"), p, individual=i) for n in range(5) for i, p in animals]
    shown = [([0, 1], [0, 1]), ([0], [0]), ([0, 1], [0, 1]), ([0, 1], [1, 0]), ([1], [0])]
    results = {
        frame: Tracked(**vars(spread_out(pair.take(rows), ids, 2)), ids=np.arange(2))
        for frame, (rows, ids) in enumerate(shown)
    }
    summary = score_tracked(shipped, Dataset(samples[::-1], shipped.scheme), results).summary()
    expected = {"switches": 2, "lost_frames": 2, "missed": 2, "false": 0, "ids": 2, "pixels": 0}
    assert {key: summary[key] for key in expected} == expected


def test_a_labelled_video_is_tracked(folder, shipped, face, cli):
    writer, points = VideoWriter(folder / "film.avi", 25), shipped.predict(face, BOX).points[0]
    for index in range(7):
        writer.write(np.roll(face, 8 * index, 1))
    writer.close()
    samples = [Sample(Path(f"film.avi#{n}"), points + (8 * n, 0.0)) for n in (2, 6)]
    nforest.write_dataset(Dataset(samples, shipped.scheme), "labels.csv")
    command = ["evaluate", "labels.csv", "--model", "face68", "--count", 1, "--json"]
    summary = json.loads(cli(*command)[1])
    assert (summary["start"], summary["photos"], summary["switches"]) == ("video", 2, 0)
    assert summary["pixels"] < 2
    assert "nothing to track" in cli("evaluate", RELEASED / "labels.json", "--track", *_STARS)[2]


_STARS = "--model", RELEASED.parent / "format2" / "gnf.npz"


def frames(*numbers, video="a"):
    return [Sample(Path(f"labeled-data/{video}/img{n:04d}.png"), np.zeros((2, 2))) for n in numbers]


def sides(samples, count):
    numbers = splits.groups(Dataset(samples, None), share=1 / count, needed=count)
    return splits.folds(numbers, count, 0)


def test_frames_close_in_time_stay_on_one_side():
    bursts = frames(*(500 * burst + n for burst in range(4) for n in range(5)))
    assert splits.groups(Dataset(bursts, None)).tolist() == np.repeat(range(4), 5).tolist()
    assert splits.groups(Dataset(bursts, None), close=0).max() == 19
    apart = frames(0, 100, 200, 300) + frames(1, 101, video="b")
    assert splits.groups(Dataset(apart, None)).max() == 5


def test_one_video_is_split_into_runs():
    video = frames(*range(0, 1000, 10))
    folds = sides(video, 5)
    assert np.bincount(folds).tolist() == [20] * 5 and np.count_nonzero(np.diff(folds)) == 4
    held = np.flatnonzero(splits.hold_out(splits.groups(Dataset(video, None)), 0.1, 0))
    assert len(held) == 10 and np.ptp(held) == 9
    assert np.flatnonzero(np.diff(sides(frames(*range(9), *range(30, 41)), 2))).tolist() == [8]
    assert sorted(sides(frames(1, 2, 3), 3)) == [0, 1, 2]


def test_training_gives_its_figures_in_the_users_units(stars, folder, capsys):
    for name in ("train", "test"):
        data = nforest.read_dataset(stars / f"{name}.json")
        samples = [dataclasses.replace(sample, labelled_box=None) for sample in data.samples[:20]]
        nforest.write_dataset(dataclasses.replace(data, samples=samples), f"{name}.csv")
    units = "data.scale=0.5", "data.unit=mm", "data.within=[2]", "data.boxes=points"
    model = nforest.train("train.csv", "run", *QUICK, "data.test=test.csv", *units)
    line = next(x for x in capsys.readouterr().out.splitlines() if x.startswith("test: "))
    test = nforest.read_dataset("test.csv")
    found = [model.predict(sample.read_image(), sample.box).points[0] for sample in test]
    errors = 0.5 * np.linalg.norm(found - test.points, axis=2)
    assert f"median {np.median(errors):.3g} mm" in line and "drawn round the labelled" in line
    assert f"{100 * (errors <= 2).mean():.1f} % within 2 mm" in line
