"""A frozen, saved or exported network is the one that was trained, or says that it is not."""

import io

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

from nforest.nn import NeuralForest, SparseProjection, TruncatedGradient, freeze


@pytest.fixture
def layers():
    torch.manual_seed(0)
    forest = NeuralForest(4, 2, 8, 3)
    forest.anneal(0.0, hard_from=0)
    return SparseProjection(8, 4, block=2), nn.Tanh(), forest


class Doubling(nn.Sequential):
    def forward(self, inputs):
        return super().forward(2 * inputs)


class Softmax(NeuralForest):
    def forward(self, inputs):
        return super().forward(inputs).softmax(-1)


class Named(nn.Sequential):
    pass


def test_a_forward_of_its_own_is_refused_and_a_plain_subclass_is_not(layers):
    forest = Softmax(4, 2)
    forest.anneal(1.0)
    for mistake in (lambda: freeze(Doubling(*layers)), forest.freeze):
        with pytest.raises(TypeError, match="forward of its own"):
            mistake()
    network, x = Named(*layers), torch.randn(9, 8)
    np.testing.assert_allclose(freeze(network)(x.numpy()), network(x).detach(), atol=1e-5)
    assert network.training and layers[2].temperature == pytest.approx(0.15)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_the_check_holds_in_any_precision_and_for_outputs_far_from_zero(dtype, layers):
    projection, tanh, forest = layers
    norm = nn.BatchNorm1d(4)
    norm.running_var.uniform_(0.1, 3)
    forest.leaves.data += 20
    stack = [layer.to(dtype) for layer in (projection, norm, tanh, forest)]
    with pytest.raises(TypeError, match="forward of its own"):
        freeze(Doubling(*stack))
    frozen, x = freeze(*stack), torch.randn(9, 8)
    assert forest.leaves.dtype == forest.hard.dtype == dtype
    expected = nn.Sequential(*stack).float().eval()(x).detach()
    np.testing.assert_allclose(frozen(x.numpy()), expected, atol=1e-4)


@pytest.mark.parametrize(
    "change", [lambda y: y * torch.tensor([1, 2]), lambda y: (y, y)], ids=["small output", "tuple"]
)
def test_a_hook_that_changes_an_output_is_refused(change, layers):
    forest = layers[2]
    forest.leaves.data[..., 0] *= 1e4
    forest.register_forward_hook(lambda module, inputs, outputs: change(outputs))
    with pytest.raises(TypeError, match="or a hook"):
        forest.freeze()


def test_a_forest_that_still_routes_softly_warns(layers):
    layers[2].anneal(0.5)
    with pytest.warns(UserWarning, match="routes softly"):
        freeze(*layers)
    assert layers[2].hard == 0


def test_a_compact_projections_state_loads_into_either_form(layers):
    TruncatedGradient(layers[0], sparsity=0.5).step(np.inf)
    saved, x = nn.Sequential(layers[0].compact()), torch.randn(5, 8)
    for fresh in (SparseProjection(8, 4, 2), SparseProjection(8, 4, 2).compact()):
        nn.Sequential(fresh).load_state_dict(saved.state_dict())
        torch.testing.assert_close(fresh(x), layers[0](x))


def test_nan_is_never_routed_in_silence(layers):
    x = torch.tensor([[0.0, np.nan, 0, 0]])
    assert layers[2](x).isnan().all()
    with pytest.raises(ValueError, match="NaN"):
        layers[2].greedy(x)


def test_distributions_sum_to_one_under_tree_dropout():
    forest = NeuralForest(4, 3, trees=2, leaves="distribution", tree_dropout=0.6)
    torch.testing.assert_close(forest(torch.randn(200, 4)).sum(1), torch.ones(200))


@pytest.mark.filterwarnings("ignore")
def test_the_legacy_onnx_exporter_keeps_the_batch_free(layers):
    network, file, x = nn.Sequential(*layers).eval(), io.BytesIO(), torch.randn(7, 8)
    names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}}
    torch.onnx.export(network, (x[:2],), file, dynamo=False, **names)
    session = onnxruntime.InferenceSession(file.getvalue())
    np.testing.assert_allclose(
        session.run(None, {"x": x.numpy()})[0], network(x).detach(), atol=1e-5
    )
