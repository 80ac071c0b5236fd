"""Every augmentation moves the points with the pixels.

Each landmark is a bright spot on black. In any scene, the spot must lie under its point.
"""

import dataclasses

import numpy as np
import pytest
import torch
from helpers import BOX
from scipy.ndimage import center_of_mass, map_coordinates

import nforest
from nforest.data.schemes import IBUG68
from nforest.runtime.frames import as_complex
from nforest.training import KeyedRandom
from nforest.training.augment.lighting import Lighting
from nforest.training.augment.occlusion import draw_occluders, soft_masks
from nforest.training.augment.render import Recipe, render_numba, render_torch
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.run.inputs import Inputs

NONE = "stretch bend turned occluded blurred noise loose rolled rotation scale shift"
STILL = [*(f"augment.{name}=0" for name in NONE.split()), "augment.contrast=1", "model.adapt=false"]
MARKED = [30, 36, 48]  # the nose's tip, and corners of the right eye and of the mouth


@pytest.fixture(scope="module")
def spots(face, shipped):
    """Rolled faces of several sizes, with spots on the nose and on the right side only."""
    shape = as_complex(shipped.predict(face, BOX).points[0])
    poses = [1, 0.8 * np.exp(0.5j), 1.2 * np.exp(-0.4j), 0.9]
    shapes = np.array([(shape - shape.mean()) * pose + 250.3 + 249.6j for pose in poses])
    grid = np.arange(500) + 1j * np.arange(500)[:, None]
    photos = [255 * np.exp(-(abs(grid[..., None] - s[MARKED]) ** 2) / 18).sum(2) for s in shapes]
    points = np.stack([shapes.real, shapes.imag], 2)
    return nforest.Dataset.from_arrays([p.astype("u1") for p in photos], points, scheme=IBUG68)


def scenes_of(data, *overrides):
    settings = compose_settings([*STILL, "trainer.accelerator=cpu", *overrides], "spots", None)
    source = Inputs(settings, data, Hardware(settings.trainer)).method().source
    scenes = source.training.draw((0,), 64, 100.0, 0.9)
    images = scenes.images[scenes.owners].numpy().astype(float)
    return images, scenes.truth.numpy(), scenes


def offset_of_spot(image, point):
    """From a point to the middle of the brightness near it; None if it is dark there."""
    line = np.arange(-5, 6)
    near = map_coordinates(
        image, np.meshgrid(point.imag + line, point.real + line, indexing="ij"), order=1
    )
    near = np.maximum(near - np.median(near) - 15, 0)
    return complex(*np.array(center_of_mass(near))[::-1] - 5) if near.max() > 30 else None


@pytest.mark.parametrize("renderer", ["numba", "torch"])
@pytest.mark.parametrize(
    "change",
    [
        "seed=0",
        "augment.stretch=0.15",
        "augment.bend=0.03",
        "augment.turned=1",
        "augment.turned=1 augment.yaw=0 augment.pitch=30",
        "augment.turned=1 augment.yaw=15 augment.hidden_points=projected",
        "augment.blurred=1 augment.noise=4 augment.contrast=0.7",
    ],
)
def test_spots_lie_under_their_points_and_mirrored_ones_under_their_partners(
    spots, change, renderer
):
    images, truth, _ = scenes_of(spots, f"trainer.scenes={renderer}", *change.split())
    sides, offsets = [], []
    for image, shape in zip(images, truth, strict=True):
        found = [[offset_of_spot(image, shape[p]) for p in side] for side in ([36, 48], [45, 54])]
        lit = [[offset is not None for offset in side] for side in found]
        assert lit in ([[True] * 2, [False] * 2], [[False] * 2, [True] * 2])
        assert shape[36].real < shape[45].real  # the right eye stays on the image's left
        sides.append(lit[1][0])
        offsets += [*found[sides[-1]], offset_of_spot(image, shape[30])]
    assert 0.25 < np.mean(sides) < 0.75
    assert np.abs(offsets).mean() < (0.8 if "projected" in change else 0.25)
    assert abs(np.mean(offsets)) < 0.15


def test_weights_and_visibility_are_mirrored_with_their_points(spots):
    points, visible = spots.points, np.ones((4, 68))
    points[1:, 48], visible[:, 36] = np.nan, 0
    data = nforest.Dataset.from_arrays(
        [s.pixels for s in spots], points, scheme=IBUG68, visible=visible
    )
    images, truth, scenes = scenes_of(data, "augment.turned=0.5")
    for image, shape, seen, weights in zip(
        images, truth, scenes.visible, scenes.weights, strict=True
    ):
        mirrored = offset_of_spot(image, shape[45]) is not None
        assert np.flatnonzero(seen == 0).tolist() == [45 if mirrored else 36]
        assert weights[48 if mirrored else 54] == 1
    assert (scenes.weights < 1).any()


def test_a_pasted_patch_covers_pixels_and_moves_nothing(spots):
    (plain, truth, _), (covered, same, _) = (
        scenes_of(spots, f"augment.occluded={n}") for n in (0, 1)
    )
    np.testing.assert_array_equal(truth, same)
    assert 0 < (plain != covered).mean() < 0.1


def test_starts_follow_the_specimen(spots):
    _, truth, scenes = scenes_of(spots, "augment.turned=1", "augment.stretch=0.1")
    assert abs((scenes.starts.numpy() - truth).mean(1)).mean() < 0.08 * scenes.zoom


@pytest.mark.parametrize("renderer", ["numba", "torch"])
def test_the_points_under_a_patch_are_the_ones_marked_hidden(spots, renderer):
    varied = "augment.occluders=varied", "augment.marks_hidden=true", f"trainer.scenes={renderer}"
    grey = [dataclasses.replace(x, pixels=np.full_like(x.pixels, 30)) for x in spots]
    grey[1::2] = [dataclasses.replace(x, pixels=x.pixels + 190) for x in grey[1::2]]
    data = dataclasses.replace(spots, samples=grey)
    (plain, truth, clear), (covered, _, scenes) = (
        scenes_of(data, *varied, f"augment.occluded={n}") for n in (0, 1)
    )
    rows, x, y = np.arange(64)[:, None], *(np.rint(v).astype(int) for v in (truth.real, truth.imag))
    changed, hidden = abs(plain - covered)[rows, y, x] > 12, scenes.visible.numpy() == 0
    assert clear.visible.all() and 0.05 < hidden.mean() < 0.4
    assert hidden[changed].mean() > 0.9 and changed[hidden].mean() > 0.6  # some match their ground


def test_the_points_under_a_drawn_covering_are_marked_hidden(spots, monkeypatch):
    """Dark glasses hide the spot on the eye, and not the one on the mouth, mirrored or not."""
    monkeypatch.setattr("nforest.training.augment.pipeline._WORN", {"sunglasses": 0.5})
    settings = "augment.occluders=lifelike", "augment.occluded=1e-9", "augment.marks_hidden=true"
    images, truth, scenes = scenes_of(spots, *settings)
    x, y = (part[:, [36, 45]].round().astype(int) for part in (truth.real, truth.imag))
    brightest = images[np.arange(len(images))[:, None], y, x].max(1)
    worn = (scenes.visible[:, 36:48] == 0).float().mean(1).numpy() > 0.8
    assert 0.2 < worn.mean() < 0.8 and scenes.visible[:, 48:].all()
    assert brightest[~worn].min() > 200 and np.median(brightest[worn]) < 100


def test_depth_turns_a_face_as_a_solid_and_hides_its_far_side(spots):
    """A cylinder's two edges close in as the cosine of its turn, which is 0.59 at 54°."""
    shape = spots.points[0]
    radius, across = 0.51 * np.ptp(shape[:, 0]), shape[:, 0] - shape[[0, 16], 0].mean()
    angles = np.arcsin(np.clip(across / radius, -1, 1))
    solid = dataclasses.replace(spots[0], depth=-radius * np.cos(angles))
    copies = [dataclasses.replace(solid, image_path=sample.image_path) for sample in spots]
    turned = "turned=1 yaw=60 pitch=0 hidden_points=projected marks_hidden=true"
    data = dataclasses.replace(spots, samples=copies)
    _, truth, scenes = scenes_of(data, *(f"augment.{text}" for text in turned.split()))
    facing = np.sign((truth[:, 30] - (truth[:, 0] + truth[:, 16]) / 2).real)
    widths = (truth[:, 16] - truth[:, 0]).real / abs(truth[:, 8] - truth[:, 27])
    assert np.quantile(widths, 0.1) / np.quantile(widths, 0.9) == pytest.approx(0.59, abs=0.1)
    hidden = scenes.visible.numpy() == 0
    far, near = (hidden[np.arange(64), np.where(facing * s > 0, 14, 2)] for s in (1, -1))
    assert far[widths < np.quantile(widths, 0.25)].mean() > 0.85 and not near.any()
    assert not far[widths > np.quantile(widths, 0.9)].any()


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_both_renderers_draw_the_same_crops(face, device):
    settings = compose_settings(["augment.occluded=0.8", "augment.occluders=lifelike"], "x", None)
    crops = torch.tensor(face[:512, :, 1].reshape(4, 128, 4, 128).swapaxes(1, 2)).flatten(0, 1)
    random, line = KeyedRandom((0,), 16, torch.device("cpu")), torch.linspace(-5, 130, 9)
    mesh = torch.stack(torch.meshgrid(line, line, indexing="xy"), -1) + random.normal(2, 9, 9, 2)
    keep, shapes = torch.tensor([5.3, 58.7]).expand(16, 9, 2), random.point(9) + 32 + 32j
    occluders = draw_occluders(shapes, 64.0, settings.augment, random)
    recipe = Recipe(mesh, keep, occluders, *Lighting.of_stage(settings.augment, 64.0).draw(random))
    theirs = render_torch(crops.to(device), Recipe(*(x.to(device) for x in recipe)))
    assert (render_numba(crops, recipe).float() - theirs.cpu()).abs().mean() < 0.3


def test_lighting_crops_that_are_cut_already_moves_nothing():
    line = np.arange(48)
    spot = 200 * np.exp(-((line - 20) ** 2 + (line[:, None] - 30) ** 2) / 8)
    lit = Lighting((0.4, 1.5))(np.tile(spot, (64, 1, 1)), np.random.default_rng(0))
    offsets = [offset_of_spot(image.astype(float), 20 + 30j) for image in lit]
    assert np.abs([x for x in offsets if x is not None]).mean() < 0.1
    assert lit.dtype == np.uint8 and lit[:, 30, 20].std() > 20


def test_a_soft_mask_is_its_ellipse():
    (mask,) = soft_masks(65, np.array([[[8 - 4j]]]), np.array([[[16 + 6j]]]), 6)
    assert mask.sum() == pytest.approx(np.pi * 16 * 6, rel=0.02)
    assert center_of_mass(mask) == pytest.approx((28, 40)) and mask[28, 54] > 0.9 > mask[35, 40]
