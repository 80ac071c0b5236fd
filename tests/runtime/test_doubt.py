"""A face's score, from its expected error, how unusual it is, and its late move."""

import dataclasses
import math

import numpy as np
import pytest

import nforest
from nforest.evaluation.scoring import score
from nforest.runtime.cascade.doubt import Doubt

SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


@pytest.mark.parametrize("pose", [1, 80 * np.exp(2j)])
def test_the_score_by_hand(pose):
    shape = SQUARE + 0.2 * SQUARE.conj()  # 1.2 wide and 0.8 high
    earlier, log_errors = shape + 0.004j, np.log([[1.0, 2.0, 3.0, 6.0]])
    found = Doubt((0, 1), 1.5)(SQUARE, pose * earlier[None] + 9, pose * shape[None] + 9, log_errors)
    departure, move = math.hypot(0.1, 0.1, 0.02), 0.005
    expected = 1.5 - 4 * math.log(3 / 1.2) - 0.8 * math.log(departure) - 1.2 * math.log(move)
    assert found == pytest.approx([expected])


@pytest.mark.parametrize("eyes", [(36, 68), (-1, 45), (36,)])
def test_eyes_that_are_no_landmarks_are_refused(shipped, eyes):
    with pytest.raises(ValueError, match="eyes|doubt"):
        dataclasses.replace(shipped.spec.cascade, doubt=Doubt(eyes, 0.0))


def test_confidence_tells_the_failures_of_a_model_that_never_saw_300w(data):
    faces = nforest.read_dataset(data / "300w/train.json").take(range(0, 3111, 4))
    assert score(nforest.load("face68-open"), faces).summary()["confidence_auc"] > 0.92
