"""The QP layer and the runtime's solvers, against each other and against cvxpy."""

import sys
from concurrent.futures import ThreadPoolExecutor

import cvxpy
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ccl.native import solve_many
from ccl.nn import CompositionQP, GramForest, qp, sparsemax
from ccl.runtime.simplex import RIDGE, solve
from nforest.nn import NeuralForest


def problem(kind, seed, size=8):
    random = np.random.default_rng(seed)
    residuals = random.normal(0.4, 1, (size, 2 if kind == "singular" else 12))
    if kind == "tied":
        residuals[size // 2 :] = residuals[: size - size // 2]
    allowed = random.random(size) < (0.5 if kind == "masked" else 2)
    allowed[random.integers(size)] = True
    return (residuals @ residuals.T * (kind != "zero")).astype(np.float32), allowed


def ours(gram, allowed):
    compiled = np.zeros((1, len(gram)))
    compiled[:, allowed] = solve_many(gram[np.ix_(allowed, allowed)][None])
    layer = CompositionQP()(torch.tensor(gram[None]).double(), torch.tensor(allowed[None]))
    return solve(gram, allowed), compiled[0], layer[0].numpy()


@pytest.mark.parametrize("kind", ["plain", "singular", "tied", "masked", "zero"])
@pytest.mark.parametrize("seed", range(3))
def test_three_solvers_agree_with_a_fourth(kind, seed):
    gram, allowed = problem(kind, seed)
    matrix = gram / (gram.diagonal()[allowed].mean() or 1) + RIDGE * np.eye(len(gram))
    p = cvxpy.Variable(len(gram), nonneg=True)
    goal = cvxpy.Minimize(1e4 * cvxpy.quad_form(p, cvxpy.psd_wrap(matrix)))
    cvxpy.Problem(goal, [cvxpy.sum(p) == 1, p <= allowed]).solve(cvxpy.CLARABEL)
    for weights in ours(gram, allowed):
        np.testing.assert_allclose(weights, p.value, atol=2e-3)


@given(
    st.sampled_from(["plain", "singular", "tied", "masked", "zero"]),
    st.integers(0, 9999),
    st.sampled_from([1, 2, 4, 16]),
    st.sampled_from([1e-12, 1.0, 1e9]),
)
def test_compositions_stay_on_the_simplex(kind, seed, size, scale):
    gram, allowed = problem(kind, seed, size)
    for weights in ours(gram * np.float32(scale), allowed):
        assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
        assert not weights[~allowed].any()


def test_a_problem_worked_by_hand():
    """Residuals of -1 and 3 cancel at weights of 3/4 and 1/4."""
    gram = np.array([[1, -3], [-3, 9]], np.float32)
    for weights in ours(gram, np.ones(2, bool)):
        np.testing.assert_allclose(weights, [0.75, 0.25], atol=1e-4)


@pytest.mark.parametrize("failing", [False, True])
def test_gradients_match_finite_differences(failing, monkeypatch):
    if failing:
        monkeypatch.setattr(qp, "_interior_point", lambda gram, mask: mask * torch.nan)
    torch.manual_seed(0)
    residuals = (torch.randn(3, 4, 6).double() + 0.5).requires_grad_()
    allowed, layer = torch.tensor([[1, 1, 1, 1], [1, 0, 1, 1], [0, 1, 0, 0]]), CompositionQP()
    assert torch.autograd.gradcheck(lambda r: layer(r @ r.mT, allowed), residuals, atol=1e-3)
    assert (layer.repaired > 0) == failing


def test_degenerate_problems_have_finite_gradients():
    residuals = torch.stack([torch.zeros(4, 3), torch.ones(4, 3)]).requires_grad_()
    weights = CompositionQP()(residuals @ residuals.mT)
    weights[:, 0].sum().backward()
    torch.testing.assert_close(weights, torch.full((2, 4), 0.25), atol=1e-3, rtol=0)
    assert residuals.grad.isfinite().all()


@pytest.mark.parametrize(
    "gram, allowed, cause",
    [
        (torch.eye(2)[None], torch.zeros(1, 2), "allows no domain"),
        (torch.eye(2)[None] * torch.nan, None, "NaN"),
        (torch.tensor([[[1.0, 3], [3, 1]]]), None, "semidefinite"),
        (torch.eye(2), None, r"\(B, K, K\)"),
    ],
)
def test_bad_problems_are_named(gram, allowed, cause):
    with pytest.raises(ValueError, match=cause):
        CompositionQP()(gram, allowed)


def test_a_gram_forest_starts_as_the_sparsemax_of_its_scorer():
    torch.manual_seed(0)
    scorer, x = NeuralForest(5, 4, trees=6, depth=2), torch.randn(10, 5)
    scorer.leaves.data *= 10
    scorer.anneal(1.0)
    grams = GramForest(scorer)
    torch.testing.assert_close(
        CompositionQP()(grams(x)).float(), sparsemax(scorer(x)), atol=2e-3, rtol=0
    )
    np.testing.assert_allclose(grams.freeze()(x.numpy()), grams(x).detach().flatten(1), atol=1e-4)


def test_threads_may_share_the_layer():
    def solve(rows):
        residuals = torch.randn(rows, 4, 6, generator=torch.Generator().manual_seed(rows))
        weights = layer(residuals.requires_grad_() @ residuals.mT)
        return weights, *torch.autograd.grad(weights[:, 0].sum(), residuals)

    layer, sizes, interval = CompositionQP(), list(range(2, 10)) * 3, sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(solve, sizes))
    finally:
        sys.setswitchinterval(interval)
    torch.testing.assert_close(together, list(map(solve, sizes)))
