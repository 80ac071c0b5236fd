import copy
import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import nforest
from nforest.nn import NeuralForest, SparseProjection, depth_bound, freeze

pytestmark = pytest.mark.filterwarnings("ignore:this forest still routes softly")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def paper_gradients(weight, threshold, leaves, x, target):
    """Eqs. 8 and 11 to 14 for one tree, by recursion."""
    by_weight, by_threshold, by_input = np.zeros_like(weight), np.zeros_like(threshold), 0 * x

    def error(node, reach):
        if node >= len(weight):
            return abs(leaves[node - len(weight)] - target)
        d = 1 / (1 + math.exp(threshold[node] - weight[node] @ x))
        left, right = error(2 * node + 1, reach * (1 - d)), error(2 * node + 2, reach * d)
        k = reach * (right - left) * d * (1 - d)
        by_weight[node], by_threshold[node] = k * x, -k
        by_input[:] += k * weight[node]
        return d * right + (1 - d) * left

    return error(0, 1.0), by_weight, by_threshold, by_input


def test_gradients_follow_the_papers_recursion():
    forest = NeuralForest(5, 1, trees=1, depth=4, leaves="constant").double()
    nn.init.normal_(forest.threshold)
    x = torch.randn(5, dtype=torch.float64, requires_grad=True)
    loss = forest.expected_error(x, torch.tensor([0.3], dtype=torch.float64))
    loss.backward()
    parts = (forest.weight[:, 0], forest.threshold[:, 0], forest.leaves[:, 0, 0], x)
    expected = paper_gradients(*(part.detach().numpy() for part in parts), 0.3)
    found = (loss.detach(), forest.weight.grad[:, 0], forest.threshold.grad[:, 0], x.grad)
    for mine, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-12)


@pytest.mark.parametrize("leaves", ["learned", "constant"])
def test_gradcheck(leaves):
    forest = NeuralForest(3, 2, trees=2, depth=3, leaves=leaves).double()
    names = dict(forest.named_parameters())

    def call(x, *values):
        return torch.func.functional_call(forest, dict(zip(names, values, strict=True)), x)

    x = torch.randn(4, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(call, (x, *names.values()))


@pytest.mark.parametrize("leaves", ["learned", "constant", "distribution"])
def test_saturated_soft_routing_is_greedy(leaves):
    forest, x = NeuralForest(6, 3, trees=5, depth=4, leaves=leaves), torch.randn(2, 7, 6)
    nn.init.uniform_(forest.leaves)
    assert forest.routing_gap(x) > 0.01
    forest.temperature.fill_(1e-7)
    soft = forest(x).detach()
    assert soft.shape == (2, 7, 3) and forest.routing_gap(x) < 1e-4
    np.testing.assert_allclose(forest.freeze()(x.numpy()), soft, atol=1e-4)
    np.testing.assert_array_equal(forest.freeze().apply(x.numpy()), forest.apply(x))


@pytest.mark.parametrize("depth", [1, 3, 5, 7])
def test_a_row_reaches_the_same_leaves_alone_as_in_a_batch(depth):
    forest, x = NeuralForest(6, 2, trees=5, depth=depth), torch.randn(40, 6)
    frozen, expected = forest.freeze(), forest.apply(x)
    np.testing.assert_array_equal(frozen.apply(x.numpy()), expected)
    np.testing.assert_array_equal([frozen.apply(row) for row in x.numpy()], expected)
    assert frozen(np.zeros((0, 6))).shape == (0, 2)


def test_a_tree_worked_by_hand():
    forest = NeuralForest(2, 1, trees=1, depth=2)
    forest.weight.data = torch.tensor([[[1.0, 0]], [[0, 1]], [[0, -1]]])
    forest.leaves.data = torch.tensor([10.0, 20, 30, 40]).view(4, 1, 1)
    x = torch.tensor([[-1.0, -1], [-1, 1], [1, 1], [1, -1], [1, -2]])
    assert forest.freeze()(x.numpy()).ravel().tolist() == [10, 20, 30, 40, 40]
    assert forest(torch.zeros(2)).item() == 25
    np.testing.assert_allclose(forest.leaf_usage(x), [[0.2, 0.2, 0.2, 0.4]])


def test_rates_scale_each_outputs_gradient():
    forest, gradients = NeuralForest(3, 2, trees=1, depth=2, leaves="constant"), []
    x, y = torch.randn(8, 3), torch.randn(8, 2)
    for rates in (None, torch.tensor([1.0, 5.0])):
        gradients += torch.autograd.grad(forest.expected_error(x, y, rates), forest.threshold)
    torch.testing.assert_close(gradients[1], gradients[0] * torch.tensor([1, 5]))


def test_the_depth_bound_holds_in_simulation():
    leaves = np.random.default_rng(0).normal(0, 3, (300, 1, 2 ** depth_bound(3, 0.6, risk=0.05)))
    farthest = abs(leaves - np.linspace(-6, 6, 81)[:, None]).min(2).max(1)
    assert (farthest > 0.6).mean() <= 0.05
    assert depth_bound(3, 0.6, risk=0.05) == 10  # M = 20, q = 0.0108, ln(400) / q = 555


def test_leaf_updates_never_lower_a_trees_likelihood():
    forest, x = NeuralForest(2, 2, trees=1, depth=3, leaves="distribution"), 4 * torch.randn(300, 2)
    y, losses = (x[:, 0] > 0).long(), []
    for _ in range(6):
        losses.append(functional.nll_loss(forest(x).log(), y).item())
        forest.update_leaves([(x, y)], rounds=1)
    assert losses[0] == pytest.approx(math.log(2)) and (np.diff(losses) < 0).all()
    torch.testing.assert_close(forest.leaves.sum(2), torch.ones(8, 1))


def test_it_learns_xor_and_names_the_features_that_matter():
    x = torch.randn(600, 5)
    y, forest = (x[:, 1] * x[:, 3] > 0).long(), NeuralForest(5, 2, trees=16, depth=3)
    optimizer = torch.optim.Adam(forest.parameters(), 0.05)
    for step in range(150):
        forest.anneal(step / 150)
        optimizer.zero_grad()
        functional.cross_entropy(forest(x[:400]), y[:400]).backward()
        optimizer.step()
    assert (forest.freeze()(x[400:].numpy()).argmax(1) == y[400:].numpy()).mean() > 0.9
    assert set(forest.feature_importances(x).topk(2).indices.tolist()) == {1, 3}


def test_state_dict_autocast_and_compile():
    forest, other, x = NeuralForest(4, 2, 4, 2), NeuralForest(4, 2, 4, 2), torch.randn(9, 4)
    forest.anneal(0.3)
    other.load_state_dict(forest.state_dict())
    torch.testing.assert_close(other(x), forest(x))
    torch.testing.assert_close(
        torch.compile(forest, backend="aot_eager", fullgraph=True)(x), forest(x)
    )
    with torch.autocast("cpu"):
        rough = forest(x)
    rough.sum().backward()
    torch.testing.assert_close(rough.float(), forest(x), atol=0.01, rtol=0)
    assert forest.weight.grad.abs().sum() > 0


def test_module_apply_still_visits_a_forest():
    seen = []
    nn.Sequential(NeuralForest(2, 1)).apply(lambda module: seen.append(type(module)))
    assert seen == [NeuralForest, nn.Sequential]


def test_a_network_freezes_saves_and_loads(tmp_path):
    layers = (SparseProjection(8, 6, 2), nn.BatchNorm1d(6), nn.Tanh(), NeuralForest(6, 3, 4, 3))
    network, x = nn.Sequential(*layers), torch.randn(20, 8) + 1
    network(x)
    network.eval()[3].anneal(1.0)
    frozen, expected = freeze(network), copy.deepcopy(network)(x).detach()
    nn.init.zeros_(network[3].leaves)
    frozen.save(tmp_path / "net.npz")
    np.testing.assert_allclose(nforest.load_forest(tmp_path / "net.npz")(x), expected, atol=1e-5)
    with pytest.raises(ValueError, match="load_forest"):
        nforest.load(tmp_path / "net.npz")


def test_mistakes_are_named():
    with pytest.raises(ValueError, match=r"takes \(\.\.\., 3\)"):
        NeuralForest(3, 1)(torch.zeros(2, 4))
    with pytest.raises(ValueError, match="NaN"):
        NeuralForest(2, 1).freeze()(np.array([1, np.nan]))
    with pytest.raises(ValueError, match="depth at most"):
        NeuralForest(3, 1, depth=40)
    with pytest.raises(TypeError, match="cannot freeze"):
        freeze(nn.Conv1d(1, 1, 1), NeuralForest(3, 1))
