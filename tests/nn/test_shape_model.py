import numpy as np
import pytest
import torch
from scipy import spatial

from nforest.evaluation.metrics import procrustes_distances
from nforest.nn import ShapeModel, procrustes
from nforest.training.labels.imputation import impute


@pytest.fixture
def shapes():
    """60 shapes of 9 points that vary along two modes, each in a pose of its own."""
    random = np.random.default_rng(0)
    mean, *modes = random.normal(size=(3, 9, 2)) @ [1, 1j]
    pose = np.exp(random.normal(0, 0.3, (60, 1, 2)) @ [1, 1j])
    return pose * (mean + random.normal(0, 0.05, (60, 2)) @ modes) + random.normal(size=(60, 1))


def real(shapes):
    return torch.view_as_real(torch.from_numpy(shapes))


def test_procrustes_removes_the_pose(shapes):
    mean, aligned = procrustes(real(shapes[:1] * np.array([[1], [2j], [0.5 + 1j]]) + 7))
    torch.testing.assert_close(aligned, mean.expand(3, -1, -1))


def test_two_modes_hold_nearly_all_the_variance(shapes):
    deviations = ShapeModel.from_shapes(real(shapes), 5).deviations
    assert deviations[:2].square().sum() > 0.99 * deviations.square().sum()


@pytest.mark.parametrize("missing", [0, 3])
def test_the_fit_recovers_known_parameters(shapes, missing):
    model = ShapeModel.from_shapes(real(shapes), 2)
    known = torch.tensor([[40, 2.5, 100, -30, 0.3, -0.2], [0.5, -1, 0, 1, -0.1, 0.4]]).double()
    target = model(known).clone()
    target[:, :missing] = torch.nan
    torch.testing.assert_close(model.fit(target), known, atol=1e-4, rtol=0)


def test_the_jacobian_is_autograds(shapes):
    model, place = ShapeModel.from_shapes(real(shapes), 2), torch.linspace(0.2, 1, 6).double()
    expected = torch.autograd.functional.jacobian(model, place).flatten(0, 1).T
    torch.testing.assert_close(model.jacobian(place), expected)


def test_procrustes_distance_agrees_with_scipy(shapes):
    first, second = real(shapes[:2]).numpy()
    full = np.sqrt(spatial.procrustes(first, second)[2])  # the sine of the angle between them
    expected = 2 * np.sin(np.arcsin(full) / 2)
    assert procrustes_distances(first[None], second[None])[0] == pytest.approx(expected)


def test_unlabelled_points_are_guessed_from_the_others(shapes):
    hidden = np.random.default_rng(1).random(shapes.shape) < 0.15
    filled = impute(np.where(hidden, np.nan, shapes))
    assert (filled[~hidden] == shapes[~hidden]).all()
    assert abs(filled - shapes)[hidden].mean() < 0.1 * abs(shapes.mean(0) - shapes).mean()
