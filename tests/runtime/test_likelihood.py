"""Each point's likelihood: what it means, where it is 0, and that it goes wherever points go."""

import numpy as np
from helpers import BOX

import nforest
from nforest.runtime.engine import chance_within


def test_the_chance_of_being_near_matches_a_simulation():
    distances = np.random.default_rng(0).gamma(2, 0.04, 200_000)
    chance = chance_within(0.1, distances.mean(keepdims=True))
    assert abs(chance[0] - (distances < 0.1).mean()) < 0.005


def test_a_point_outside_the_photo_has_none_on_either_backend(shipped, face):
    cut = face[:, : int(BOX[0] + 0.8 * (BOX[2] - BOX[0]))]
    found, plain = shipped.predict(cut, BOX), nforest.load("face68", "numpy").predict(cut, BOX)
    outside = found.points[..., 0] > cut.shape[1] - 0.5
    assert outside.any() and found.likelihood.dtype == plain.likelihood.dtype == np.float32
    np.testing.assert_array_equal(found.likelihood == 0, outside)
    np.testing.assert_array_equal(found.hidden, outside | (found.visibility < 0.5))
    np.testing.assert_allclose(found.likelihood, plain.likelihood, atol=0.02)


def test_it_tells_a_face_from_nothing_and_follows_its_shape(shipped, face):
    both = shipped.predict_batch([face, np.full_like(face, 90)], [BOX, BOX])
    assert both[0].likelihood.min() > 0.6 and both[1].likelihood.max() < 0.3
    joined = nforest.Landmarks.join(both).take([1, 0])
    np.testing.assert_array_equal(joined.likelihood[1:], shipped.predict(face, BOX).likelihood)
