"""What training sees in labels, and how it moves limbs."""

import dataclasses

import numpy as np
import pytest
import torch
from beetles import beetles
from helpers import TINY

import nforest
from nforest.runtime.scheme import Scheme
from nforest.training.augment.limbs import Limbs, Unfolding
from nforest.training.augment.random import KeyedRandom
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.labels.imputation import impute
from nforest.training.labels.survey import paired_sides, posed_boxes
from nforest.training.run.inputs import Inputs

EVERY_WAY = (0, 6.28)


def inputs_for(dataset, *overrides):
    settings = compose_settings([*TINY, "finder.train=auto", *overrides], "labels", None)
    return Inputs(settings, dataset, Hardware(settings.trainer))


@pytest.mark.parametrize(
    ("drawn", "said", "finds", "alone"),
    [
        ({"side": 48}, "one to a photo, fill much of the frame and face one way", False, True),
        ({}, "are small in the frame", True, True),
        ({"side": 48, "heading": EVERY_WAY}, "face every way", True, True),
        ({"each": 2}, "several to a photo", True, False),
    ],
)
def test_the_labels_choose_the_finder(drawn, said, finds, alone):
    inputs = inputs_for(beetles(12, **drawn))
    assert said in inputs.choices()[-1]
    assert (inputs.trains_finder, inputs.any_heading) == (finds, finds)
    assert inputs.labels.whole_photo == alone


def test_settings_override_each_choice():
    small, large = beetles(12), beetles(12, side=48)
    for setting in ("finder.train=false", "data.boxes=photo"):
        assert not inputs_for(small, setting).trains_finder
    assert not inputs_for(small, "finder.any_heading=false").any_heading
    assert inputs_for(large, "data.boxes=pose").labels.any_pose
    assert inputs_for(small).dataset.scheme.mirror == (0, 1, 3, 2)
    assert inputs_for(small, "data.mirror=none").dataset.scheme.mirror is None
    with pytest.raises(ValueError, match="needs a finder"):
        inputs_for(large, "data.boxes=pose", "finder.train=false")


@pytest.mark.parametrize(
    ("names", "paired"),
    [
        ("snout tail leftear rightear", True),
        ("head tail forelegL4 forelegR4", True),
        ("head tail l_paw r_paw", True),
        ("head tail Paw_Left Paw_Right", True),
        ("head tail LFpaw RFpaw", True),
        ("head tail leg wing", False),
        ("head left_horn legL legR", False),  # one side lacks its partner
        ("legL tail head legR", False),  # the shapes are not symmetric that way
    ],
)
def test_names_pair_sides_only_if_the_shapes_agree(names, paired):
    dataset = dataclasses.replace(beetles(12), scheme=Scheme("custom", tuple(names.split())))
    assert paired_sides(dataset) == ((0, 1, 3, 2) if paired else None)


def turned_copies(count):
    turns = np.exp(2j * np.pi * np.arange(count) / count)[:, None]
    return np.array([20, -20, -3j, 5 + 3j, 8]) * turns


def test_a_posed_box_does_not_depend_on_the_heading():
    points = (turned_copies(9) + 50 + 50j)[..., None].view(float)
    dataset = nforest.Dataset.from_arrays([np.zeros((99, 99), np.uint8)] * 9, points)
    boxes = posed_boxes(dataset, own=False)
    np.testing.assert_allclose(boxes[:, 2:] - boxes[:, :2], boxes[0, 2] - boxes[0, 0], rtol=1e-4)


def test_unlabelled_points_are_guessed_at_any_heading():
    shapes = turned_copies(16) / 40
    given = np.where(np.arange(16)[:, None] % 8 == np.arange(5), np.nan, shapes)
    assert abs(impute(given) - shapes).max() < 0.02


def test_a_limb_takes_its_pixels_with_it():
    shapes = torch.tensor([[16, -14, -17j, 17j]]).expand(200, -1)
    random = KeyedRandom((0,), 200, shapes.device)
    limbs = Limbs(shapes, torch.tensor([0, 0, 0.3, 0.3]), False, random)
    moved = limbs.moved(shapes)
    strays = (moved - shapes).abs().mean(0)
    assert strays[:2].max() < 0.1 and strays[2:].min() > 2
    assert (limbs.source(moved) - shapes).abs().max() < 0.1


def test_an_unfolded_limb_is_painted_where_its_point_goes():
    shape = torch.tensor([-0.5j, -0.3j, 0.3, -0.3, -0.02 + 0.6j, 0.02 + 0.6j])
    crops = torch.zeros(60, 101, 101, dtype=torch.uint8)
    crops[:, 50:84, 46:55] = 200  # the two that lie together, at 50 pixels to the unit
    unfolding = Unfolding(shape.expand(60, -1), shape, KeyedRandom((0,), 60, shape.device))
    moved, painted = unfolding.shapes != shape, unfolding.painted(crops, 50)
    assert moved.sum() == len(unfolding.rows) > 10 and not moved[:, :4].any()
    tips = unfolding.shapes[moved]
    assert (tips.real.sign() == shape.expand(60, -1)[moved].real.sign()).all()
    x, y = (50 + 45 * torch.view_as_real(tips)).round().long().T
    assert (painted[unfolding.rows, y, x] > 20).all() and (painted >= crops).all()
