import numpy as np
import pytest
import torch

from nforest.nn import SparseProjection, TruncatedGradient


def with_weights(values, block=1):
    projection = SparseProjection(len(values), 1, block)
    projection.weight.data = torch.tensor([values])
    return projection


def test_small_weights_shrink_and_stop_at_zero():
    projection = with_weights([0.5, 0.04, -0.04, 0.005, -0.06])
    TruncatedGradient(projection, strength=0.1, threshold=0.05).step(0.1)
    np.testing.assert_allclose(projection.weight.data[0], [0.5, 0.03, -0.03, 0, -0.06], atol=1e-7)


def test_a_block_shrinks_as_one():
    projection = with_weights([0.04, -0.04, 0.001, 0.5], block=2)
    TruncatedGradient(projection, strength=0.1, threshold=0.05).step(0.1)
    np.testing.assert_allclose(projection.weight.data[0], [0.03, -0.03, 0.001, 0.5], atol=1e-7)


def test_training_keeps_only_the_blocks_that_matter():
    torch.manual_seed(0)
    projection, x = SparseProjection(12, 1, block=3), torch.randn(200, 12)
    optimizer = torch.optim.SGD(projection.parameters(), 0.1)
    TruncatedGradient(projection, strength=0.05).attach(optimizer)
    for _ in range(100):
        optimizer.zero_grad()
        (projection(x)[:, 0] - x[:, 3:6].sum(1)).square().mean().backward()
        optimizer.step()
    assert projection.sparsity == 0.75
    np.testing.assert_allclose(projection.weight.data[0, 3:6], 1, atol=1e-3)


def test_compact_and_frozen_forms_skip_zeros_and_agree():
    torch.manual_seed(0)
    projection, x = SparseProjection(24, 20, block=4), torch.randn(3, 5, 24)
    TruncatedGradient(projection, sparsity=0.9).step(float("inf"))
    expected, frozen = projection(x).detach(), projection.freeze()
    assert frozen.weights.shape == (6, 2, 4) and frozen.sparsity == pytest.approx(0.9)
    torch.testing.assert_close(projection.compact()(x), expected)
    np.testing.assert_allclose(frozen(x.numpy()), expected, atol=1e-6)
    np.testing.assert_allclose(frozen.quantised()(x.numpy()), expected, atol=0.01)
