"""A finder's arithmetic: numpy's against other ways to work it out, and C's against it."""

import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nforest
from nforest import native
from nforest.runtime.convnet import ConvNet, Convolution
from nforest.runtime.finder.specimens import Specimens, distinct, peaks
from nforest.runtime.finder.tiles import plan
from nforest.runtime.resampling import resample
from nforest.training.finder import networks

RANDOM = np.random.default_rng(0)
PHOTO = RANDOM.integers(0, 256, (37, 150, 4), np.uint8)
LAYOUTS = {
    "grey": PHOTO[..., :1].copy(),
    "rgb": PHOTO[..., :3].copy(),
    "bgr": PHOTO[..., :3].copy()[..., ::-1],
    "rgba": PHOTO,
    "mirrored": PHOTO[::-1, ::-1, :3],
    "one pixel": PHOTO[:1, :1, :3],
}
# Each layer's size, stride, padding and channels
SHAPES = [
    [(4, 2, 1, 8), (3, 2, 1, 16), (3, 1, 1, 32), (3, 2, 0, 10), (4, 1, 0, 7)],
    [(2, 1, 1, 2), (3, 1, 2, 22), (2, 2, 0, 34), (3, 3, 1, 18), (7, 1, 0, 7)],
    [(8, 8, 0, 4), (2, 1, 0, 70), (4, 1, 0, 7)],
]


def random_network(shapes):
    random, layers, inputs = np.random.default_rng(1), [], 1
    for size, stride, padding, outputs in shapes:
        weights = random.integers(-128, 128, (outputs, size, size, inputs), np.int8)
        scale = random.uniform(0, 0.2, outputs).astype(np.float32) / size / np.float32(inputs**0.5)
        bias = random.integers(-9999, 9999, outputs, np.int32)
        layers.append(Convolution(weights, bias, scale, stride, padding))
        inputs = outputs
    return ConvNet(tuple(layers))


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_network_in_c_gives_the_same_bits(shipped, shapes, mirrored):
    frozen = dataclasses.replace(shipped.finder.frozen, verifier=random_network(shapes))
    looks = PHOTO, np.array([20 + 20j, 90 + 10j]), np.array([24, 30j]), mirrored
    ours, theirs = native.finder_for(frozen).look(*looks), nforest.Finder(frozen).look(*looks)
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("make", [networks.scanner, networks.verifier])
def test_a_frozen_network_gives_what_torch_gave(make):
    torch.manual_seed(0)
    network, greys = make(16), torch.randint(256, (32, 40, 40), dtype=torch.uint8)
    torch.nn.init.normal_(network.head.weight)
    for _ in range(40):  # for batch normalisation's averages
        network(greys)
    frozen, wanted = network.freeze(greys), network.eval()(greys).detach().numpy()
    gaps = frozen(greys.numpy()).reshape(wanted.shape) - wanted
    assert gaps.std() < 0.04 * wanted.std((0, 1)).mean()


def test_a_surer_candidate_on_the_mouth_leaves_the_face_its_own():
    centres, sizes = np.array([0, 2, 20j]), np.array([100, 90, 50 + 0j])
    kept = peaks(Specimens(centres, sizes, np.ones(3), np.array([1.0, 0.0, 5.0])))
    assert kept.axes.tolist() == [100, 50]


def test_halving_is_the_mean_of_four_and_a_quarter_turn_is_exact():
    grey = LAYOUTS["grey"]
    halved = resample(grey, np.array([0.5 + 0.5j]), np.array([2 + 0j]), 18, 75)[0]
    means = grey[:36, :, 0].reshape(18, 2, 75, 2).mean((1, 3))
    np.testing.assert_array_equal(halved, np.floor(means + 0.5))
    turned = resample(grey, np.array([149 + 0j]), np.array([1j]), 150, 37)[0]
    np.testing.assert_array_equal(turned, np.rot90(grey[..., 0]))


@pytest.mark.parametrize("layout", LAYOUTS)
@given(
    x=st.integers(-400, 400),
    y=st.integers(-100, 100),
    step=st.sampled_from([2, 1, 0.5, 1.75, 2.75, 4, 13, 2j, 1.3 - 0.7j, -0.4 + 3.1j]),
)
def test_compiled_resampling_gives_the_same_bits(layout, x, y, step):
    origins = np.array([complex(x, y) / 4, complex(x // 4 + 0.5, y // 4 + 0.5), -2.5 - 1.5j])
    grids = LAYOUTS[layout], origins, np.full(3, step, complex), 11, 143
    np.testing.assert_array_equal(native.resample(*grids), resample(*grids))


@pytest.mark.parametrize("size", [(480, 640), (31, 900), (3000, 4000)])
@pytest.mark.parametrize("parts", [1, 2, 7, 30])
def test_the_parts_answer_once_for_each_place_in_each_octave(size, parts):
    tiles = [tile for part in plan(*size, 2.0, parts) for tile in part]
    places = np.random.default_rng(0).uniform(0, 1, (200, 2)) * (np.array(size) - 1) @ [1j, 1]
    steps = sorted({tile.step for tile in tiles})
    assert steps == [2 * 2**n for n in range(len(steps))] and 32 * steps[-1] > 1.3 * min(size)
    for step in steps:
        counts = np.zeros(len(places))
        for tile in (tile for tile in tiles if tile.step == step):
            inside = (places - tile.origin) / step + (0.5 - tile.margin) * (1 + 1j)
            width, height = tile.width - 2 * tile.margin, tile.height - 2 * tile.margin
            x, y = inside.real, inside.imag
            counts += (x >= 0) & (x < width) & (y >= 0) & (y < height)
        assert (counts == 1).all()
    assert max(tile.height * tile.width for tile in tiles) < 560**2


def test_what_lies_in_a_better_box_goes_and_its_neighbours_stay():
    centres = np.array([0, 5, 30, 100, 115, 300 + 0j, 330])
    axes = np.array([100, 100, 20, 100, 100, 100, 100], complex)
    slim = np.array([1, 1, 1, 1, 1, 0.3, 0.3])
    merit = np.array([5, 4, 3, 1, 2, 0, -1.0])
    assert distinct(Specimens(centres, axes, slim, merit), merit) == [0, 4, 5, 6]


@pytest.mark.parametrize("arguments", [{}, {"rotated": True, "smallest": 70}, {"part": (3, 4)}])
def test_both_backends_find_the_same(face, arguments):
    ours, theirs = (
        nforest.load_finder(backend=backend).find(face, min_score=0.001, **arguments)
        for backend in ("c", "numpy")
    )
    assert len(ours)
    for name, values in vars(ours).items():
        np.testing.assert_allclose(values, getattr(theirs, name), rtol=1e-9)
