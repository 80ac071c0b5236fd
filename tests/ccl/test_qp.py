"""The QP layer's exact zeros, and matrices that rounding has spoilt."""

import numpy as np
import pytest
import torch

from ccl.nn import CompositionQP
from ccl.runtime.simplex import solve


@pytest.mark.parametrize("rank", [2, 24])
def test_its_zeros_are_the_runtimes(rank):
    torch.manual_seed(0)
    residuals, allowed = torch.randn(48, 12, rank) + 0.7, torch.rand(48, 12) < 0.8
    residuals[::3, 1] = residuals[::3, 0]
    gram, layer = residuals @ residuals.mT, CompositionQP()
    weights = layer(gram, allowed)
    expected = np.array(list(map(solve, gram.numpy(), allowed.numpy())))
    assert (expected[allowed] == 0).mean() > 0.2 and layer.repaired < 12
    np.testing.assert_array_equal(weights == 0, expected == 0)
    np.testing.assert_allclose(weights, expected, atol=1e-6)


@pytest.mark.parametrize("form", ["autocast", "bfloat16", "float16", "widened"])
def test_it_takes_a_singular_matrix_that_was_rounded(form):
    torch.manual_seed(0)
    residuals = torch.randn(64, 8, 4, requires_grad=True)
    with torch.autocast("cpu", enabled=form == "autocast"):
        rough = residuals.to(torch.float16 if form == "float16" else torch.bfloat16)
        gram = rough @ rough.mT
        weights = CompositionQP()(gram.float() if form == "widened" else gram)
    assert weights.dtype == getattr(torch, form, torch.float32) or form == "autocast"
    weights[:, 0].sum().backward()
    best = CompositionQP()(residuals @ residuals.mT)
    errors = [(p.float()[:, None] @ residuals).square().sum((1, 2)) for p in (weights, best)]
    assert (errors[0] - errors[1]).max() < 0.01 and residuals.grad.isfinite().all()
    assert (weights.float().sum(1) - 1).abs().max() < (1e-6 if form == "autocast" else 0.01)
