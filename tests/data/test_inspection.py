"""`nforest check`: quiet on animals that move their parts, and loud on mistakes."""

from pathlib import Path

import numpy as np
import pytest

from nforest.data.dataset import Dataset, Sample
from nforest.data.inspection import inspect
from nforest.data.odd_shapes import odd_shapes
from nforest.evaluation.contact_sheet import contact_sheet
from nforest.runtime.scheme import Scheme

NAMES = "snout", "left", "right", "neck", "hip", "tail"


def animals(count=100):
    """At any heading and size. The head turns, and the tail is still but for one in five."""
    random = np.random.default_rng(0)
    head = np.exp(1j * random.uniform(-0.7, 0.7, (count, 1))) * [30, 12 - 12j, 12 + 12j]
    swing = random.uniform(-1.2, 1.2, count) * (np.arange(count) % 5 == 0)
    shapes = np.c_[head, np.tile([0, -70], (count, 1)), -70 - 50 * np.exp(1j * swing)]
    shapes = shapes + random.normal(0, 0.8, (count, 6, 2)) @ [1, 1j]
    return 300 + shapes * np.exp(random.uniform(0, [0.4, 6.3], (count, 1, 2)) @ [1, 1j])


def test_parts_that_move_and_missing_points_are_no_mistake():
    shapes = animals()
    shapes[::7, 1] = shapes[3, 2:] = np.nan
    assert len(odd_shapes(shapes, NAMES)) <= 2
    assert odd_shapes(np.tile(shapes[1], (5, 1)), NAMES) == []


def test_a_stray_point_and_a_habit_of_swapping_are_named():
    shapes, habit = animals(), range(2, 100, 8)
    shapes[1, 3] += 0.6j * (shapes[1, 4] - shapes[1, 3])
    shapes[habit, 3:5] = shapes[habit, 4:2:-1]
    found = dict(odd_shapes(shapes, NAMES))
    assert found[1] == "landmark neck is far from its usual place"
    assert {found[row] for row in habit} == {"landmarks neck and hip look swapped"}


def test_a_tail_labelled_at_its_tip_is_too_long_for_its_own_video():
    shape, photo = np.array([[10.0, 20], [20, 14], [20, 26], [110, 20]]), np.zeros((99, 300))
    frames = [(f"far_frame{n}.png", shape) for n in range(30)]
    frames += [(f"near_frame{n}.png", 2 * shape) for n in range(2)]
    frames[7] = frames[7][0], np.r_[shape[:3], [[190, 20]]]
    samples = [Sample(Path(name), points, pixels=photo) for name, points in frames]
    findings = inspect(Dataset(samples, Scheme("custom", NAMES[:4])))
    assert findings.suspects == [7] and "180 pixels long" in findings.warnings[0]


def test_the_sheet_zooms_to_the_specimen():
    photo = np.zeros((1000, 1500), np.uint8)
    photo[100:160, 1300:1360] = 200
    points = np.array([[1300.0, 100], [1360, 160], [np.nan, np.nan]])
    dataset = Dataset(
        [Sample(Path("a"), points, pixels=photo)], Scheme("custom", ("é", "b\n", "c"))
    )
    assert (contact_sheet(dataset, []) == 200).all(2).mean() == pytest.approx(0.4, abs=0.05)
