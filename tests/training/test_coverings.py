"""Drawn masks, glasses, hats and hands, and which landmarks they hide."""

import numpy as np
import pytest

import nforest
from nforest.runtime.frames import as_complex
from nforest.training.augment.coverings import cover


@pytest.mark.parametrize("name", ["face68-open", "face478-open"])
@pytest.mark.parametrize("turns", [0, 1])
def test_each_kind_hides_what_it_is_worn_over(face, name, turns):
    model, random = nforest.load(name), np.random.default_rng(0)
    grey = np.ascontiguousarray(face[100:380, 130:400, 1])
    points = as_complex(model.find(grey).points[0].astype(float))
    if turns:
        grey, points = np.rot90(grey), (points - (grey.shape[1] - 1)) * -1j
    eyes, mouth = (list(model.scheme.groups[group]) for group in ("eyes", "mouth"))
    wanted = {"mask": (0, 1), "sunglasses": (1, 0), "glasses": (0, 0), "hat": (0, 0)}
    for kind, shares in wanted.items():
        drawn, hidden = zip(*(cover(grey, points, [kind], random) for _ in range(8)), strict=True)
        seen = [np.array(hidden)[:, group].mean() for group in (eyes, mouth)]
        np.testing.assert_allclose(seen, shares, atol=0.2, err_msg=kind)
        assert all((each != grey).any() and each.dtype == np.uint8 for each in drawn)


def test_a_face_outside_the_photo_leaves_it_as_it_was(shipped, face):
    grey, points = face[:60, :60, 1], as_complex(shipped.find(face).points[0]) + 900
    drawn, hidden = cover(grey, points, ["mask", "hand"], np.random.default_rng(0))
    assert (drawn == grey).all() and not hidden.any()
