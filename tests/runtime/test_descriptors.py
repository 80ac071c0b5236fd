"""The numpy runtime against brute force, and its twins against it."""

import math

import numpy as np
import pytest
import torch
from helpers import BOX, SIZE
from scipy.ndimage import map_coordinates

from nforest import native
from nforest.runtime.cascade.orientations import CONTRAST, FLOOR, Orientations
from nforest.runtime.cascade.patch import Pyramid, Window, crop
from nforest.runtime.pixels import grey_bytes
from nforest.runtime.spec import place
from nforest.training import Scenes
from nforest.training.samples.frozen import FrozenStages
from nforest.training.samples.on_device import TorchFrozenStages

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def brute_force(image, centre, pixel, point, cells):
    """With an arctangent, and a loop over pixels. `point` is in canvas pixels."""

    def grey(place):
        at = centre + pixel * place
        return 8 * map_coordinates(image, [[at.imag], [at.real]], order=1, output=float)[0]

    def share(coordinate, middle):
        """How much of this pixel's block lies in each cell."""
        block, edges = 2 * (coordinate // 2) - 0.5, middle + 4 * np.arange(cells) - 2 * cells
        return np.maximum(np.minimum(block + 2, edges + 4) - np.maximum(block, edges), 0) / 2

    sums, reach = np.zeros((cells, cells, 8)), range(-2 * cells - 3, 2 * cells + 4)
    for p in (complex(int(point.real) + u, int(point.imag) + v) for u in reach for v in reach):
        gradient = [grey(p + 1) - grey(p - 1), grey(p + 1j) - grey(p - 1j)]
        first = math.floor(math.atan2(gradient[1], gradient[0]) / (math.pi / 4))
        bins = np.array([first, first + 1])
        ropes = np.rint([np.cos(bins * math.pi / 4), np.sin(bins * math.pi / 4)])
        weight = np.outer(share(p.imag, point.imag), share(p.real, point.real))
        sums[:, :, bins % 8] += weight[..., None] * np.linalg.solve(ropes, gradient)
    return np.sqrt(np.maximum(sums.ravel(), 0) * CONTRAST / (sums.mean() + FLOOR))


@pytest.mark.parametrize("cells", [2, 4])
def test_descriptors_against_brute_force(face, cells):
    image, local = grey_bytes(face), np.array([0.113 - 0.207j, -0.31 + 0.05j])
    pyramid, axis = Pyramid(image[..., None], Window(130, 100, 1, 256)), 70 * np.exp(0.4j)
    found = Orientations(60.0, cells)(pyramid, 260.3 + 230.8j, axis, local)
    for mine, point in zip(found, local, strict=True):
        gaps = abs(
            mine - np.minimum(brute_force(image, 260.3 + 230.8j, axis / 60, 60 * point, cells), 255)
        )
        assert gaps.mean() < 0.8 and gaps.max() < 5


def test_a_patch_averages_the_pixels_under_it():
    image = np.random.default_rng(0).integers(256, size=(96, 96, 1)).astype(np.uint8)
    expected = image.reshape(32, 3, 32, 3).mean((1, 3))
    assert abs(crop(image, Window(0, 0, 3, 32)) - expected).max() <= 0.5


@pytest.mark.parametrize("left", [-80, -32, -31, -5, 0, 10, 19, 20, 70])
@pytest.mark.parametrize("top", [-40, -31, 3, 30, 49, 50])
def test_edges_repeat_outwards(left, top):
    image = np.random.default_rng(0).integers(256, size=(50, 20)).astype(np.uint8)
    expected = np.pad(image, 100, "edge")[100 + top :, 100 + left :][:32, :32]
    np.testing.assert_array_equal(crop(image[..., None], Window(left, top, 1, 32)), expected)


@pytest.mark.parametrize("step", [2, 8, 12, 16, 32])
def test_fine_stripes_do_not_alias(step):
    stripes = np.tile(np.uint8([0, 254]), (32 * step, 16 * step))[..., None]
    for image in (stripes, stripes.transpose(1, 0, 2)):
        assert abs(crop(image, Window(0, 0, step, 32)) - 127.0).max() <= 16


@pytest.mark.parametrize("cells, zoom", [(2, 20.0), (3, 60.0), (4, 118.0), (5, 400.0), (8, 90.0)])
@pytest.mark.parametrize("box", [BOX, [-40, -30, 50, 60], [-900, -900, 1500, 1500]])
def test_c_descriptors_are_numpys(shipped, face, cells, zoom, box):
    cascade, descriptor = shipped.spec.cascade, Orientations(zoom, cells)
    starts = place(cascade.mean * np.exp(0.3j), 0, [box])
    ours, theirs = (
        e.describe([face], starts, starts + 1.3, descriptor)
        for e in (native.stages_for(cascade), cascade)
    )
    assert abs(ours.astype(int) - theirs).max() <= 1


@pytest.mark.parametrize("device", DEVICES)
def test_the_torch_twin_of_the_runtime(shipped, face, device):
    cascade = shipped.spec.cascade
    whole = place(cascade.mean, 0, [BOX])
    window = cascade.window(whole[0])
    starts = torch.tensor(whole - window.origin, dtype=torch.complex64, device=device)
    image, ones = (
        torch.tensor(crop(face, window), device=device)[None],
        torch.ones_like(starts.real),
    )
    scenes = Scenes(image, ones[:, 0].long() - 1, starts, starts, ones, ones, ones, SIZE)
    twins = FrozenStages(cascade), TorchFrozenStages(cascade, torch.device(device))
    for zoom in (26.0, 118.0):
        ours, theirs = (v.describe(scenes, starts, Orientations(zoom, 4)).float() for v in twins)
        assert (ours - theirs).abs().mean() < 0.7
    ours, theirs = (twin.run(scenes).shapes for twin in twins)
    assert (ours - theirs).abs().mean() < 0.002 * SIZE


@pytest.mark.parametrize("width", [20, 31, 32, 33, 95])
def test_colour_rows_of_any_length_read_as_their_grey(shipped, width):
    image = np.random.default_rng(0).integers(256, size=(90, width, 3), dtype=np.uint8)
    grey = ((image.astype(int) @ [1, 2, 1] + 2) // 4).astype(np.uint8)
    expected = shipped.predict(grey, [0, 10, 70, 80]).points
    for colour in (image, image[..., ::-1]):
        np.testing.assert_array_equal(shipped.predict(colour, [0, 10, 70, 80]).points, expected)
