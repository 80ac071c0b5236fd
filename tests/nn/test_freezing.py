"""A frozen, saved or exported network is the one that was trained, or says that it is not."""

import copy
import io

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

import nforest
from ccl.nn import GramForest
from nforest.nn import NeuralForest, SparseProjection, TruncatedGradient, freeze


@pytest.fixture
def layers():
    torch.manual_seed(0)
    forest = NeuralForest(4, 2, 8, 3)
    forest.anneal(0.0, hard_from=0)
    return SparseProjection(8, 4, block=2), nn.Tanh(), forest


def wrapped(kind, before=lambda x: x, after=lambda y: y, method="forward"):
    """A subclass whose method has something before and after it."""
    own = getattr(kind, method)
    return type("Own", (kind,), {method: lambda self, x: after(own(self, before(x)))})


def recast(layer, **changes):
    layer.__class__ = wrapped(type(layer), **changes)


def clamp(x):
    return x.clamp(-50, 50)


def clamp_in_numpy(x):
    np.clip(x.numpy(), -50, 50, x.numpy())
    return x


def fill_gaps(x):
    x[x.isnan()] = 0
    return x


HIDDEN = {  # none changes a small batch of small floats
    "clamp": clamp,
    "clamp in place": lambda x: x.clamp_(-50, 50),
    "clamp of data": lambda x: (x.data.clamp_(-50, 50), x)[1],
    "clamp of a view": lambda x: (x[:, 0].clamp_(-50, 50), x)[1],
    "clamp in numpy": clamp_in_numpy,
    "gaps": torch.nan_to_num,
    "gaps in place": fill_gaps,
    "by value": lambda x: x / 255 if x.max() > 100 else x,
    "by type": lambda x: x / 255 if x.dtype == torch.uint8 else x,
    "by size": lambda x: x - x.mean(0) if x.shape[0] > 1000 else x,
    "a little": lambda x: x * 1.0001,
}


@pytest.mark.parametrize("change", HIDDEN)
def test_a_forward_that_does_more_on_any_input_is_refused(change, layers):
    with pytest.raises(TypeError, match="cannot freeze Own: .* forward of its own"):
        freeze(wrapped(nn.Sequential, HIDDEN[change])(*layers))


def pre_hook(module, inputs):
    return clamp(*inputs)


def hook(module, inputs, outputs):
    return clamp(outputs)


PLACES = {
    "subclass": lambda layer: recast(layer, after=clamp),
    "subclass's call": lambda layer: recast(layer, before=clamp, method="__call__"),
    "patched": lambda layer: setattr(layer, "forward", lambda x, f=layer.forward: f(clamp(x))),
    "hook": lambda layer: layer.register_forward_hook(hook),
    "tuple": lambda layer: layer.register_forward_hook(lambda *given: given[1:]),
    "pre-hook": lambda layer: layer.register_forward_pre_hook(pre_hook),
}


@pytest.mark.parametrize("place", PLACES)
def test_it_is_refused_in_every_layer_and_at_any_depth(place, layers):
    projection, tanh, forest = layers
    inner = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(), nn.Identity(), tanh)
    plain = nn.Sequential(projection, inner, forest)
    for name, _ in plain.named_modules():
        network = copy.deepcopy(plain)
        PLACES[place](network.get_submodule(name))
        with pytest.raises(TypeError, match="or a hook"):
            freeze(network)
    for layer in (projection.compact(), projection, GramForest(forest), forest):
        PLACES[place](layer)
        with pytest.raises(TypeError, match="or a hook"):
            layer.freeze()


def test_global_hooks_and_other_methods_are_refused(layers):
    for register, function in (
        (nn.modules.module.register_module_forward_hook, hook),
        (nn.modules.module.register_module_forward_pre_hook, pre_hook),
    ):
        with register(function), pytest.raises(TypeError, match="or a hook"):
            freeze(*layers)
    recast(layers[2], before=clamp, method="route")
    with pytest.raises(TypeError, match="cannot freeze Own"):
        layers[2].freeze()


class Network(nn.Module):
    def __init__(self, projection, activation, forest):
        super().__init__()
        self.projection, self.activation, self.forest = projection, activation, forest

    def forward(self, inputs):
        self.units = self.activation(self.projection(inputs.float().contiguous()))
        return self.forest(self.units.clone())


def test_what_only_calls_its_layers_or_watches_them_is_frozen(layers):
    (projection, tanh, forest), seen, x = layers, [], 255 * torch.rand(9, 8)
    forest.register_forward_hook(lambda module, inputs, outputs: seen.append(outputs.mean()))
    prune.l1_unstructured(projection, "weight", 0.5)
    projection.weight_orig.data /= 100  # its hook has yet to pass that on
    compiled = nn.Sequential(*layers)
    compiled.compile(backend="eager")
    for network in (
        wrapped(nn.Sequential)(*layers),
        Network(projection, nn.ReLU(inplace=True), forest),
        nn.Sequential(projection, nn.Sequential(nn.Dropout(), tanh), forest),
        compiled,
        torch.compile(nn.Sequential(*layers), backend="eager"),
    ):
        with torch.inference_mode():
            frozen = freeze(network)
        assert network.training and forest.temperature == pytest.approx(0.15)
        with torch.compiler.set_stance("force_eager"):
            np.testing.assert_allclose(frozen(x.numpy()), network.eval()(x).detach(), atol=1e-5)
        network.train()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_the_check_holds_in_any_precision_and_for_outputs_far_from_zero(dtype, layers):
    projection, tanh, forest = layers
    norm = nn.BatchNorm1d(4)
    norm.running_var.uniform_(0.1, 3)
    forest.leaves.data += 20
    stack = [layer.to(dtype) for layer in (projection, norm, tanh, forest)]
    with pytest.raises(TypeError, match="forward of its own"):
        freeze(wrapped(nn.Sequential, clamp)(*stack))
    frozen, x = freeze(*stack), torch.randn(9, 8)
    assert forest.leaves.dtype == forest.hard.dtype == dtype
    expected = nn.Sequential(*stack).float().eval()(x).detach()
    np.testing.assert_allclose(frozen(x.numpy()), expected, atol=1e-4)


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


def hard_forest(*sizes, **options):
    forest = NeuralForest(*sizes, **options, start_from_data=False)
    forest.anneal(1.0)
    return forest


def assert_frozen_alike(network, x, path):
    freeze(network).save(path / "network.npz")
    expected = network.eval()(x.clone()).detach()
    for backend in ("c", "numpy"):
        frozen = nforest.load_forest(path / "network.npz", backend)
        assert frozen.backend == backend
        np.testing.assert_allclose(frozen(x.numpy()), expected, atol=2e-5, rtol=1e-5)
    return frozen


BETWEEN = [
    *(nn.ReLU(True), nn.ReLU6(), nn.LeakyReLU(0.2), nn.PReLU(), nn.PReLU(21), nn.SiLU(True)),
    *(nn.ELU(0.5), nn.SELU(), nn.CELU(2.0), nn.GELU(), nn.GELU("tanh"), nn.Mish(), nn.Tanh()),
    *(nn.Sigmoid(), nn.Softplus(2, 3), nn.Hardtanh(-2, np.inf), nn.Hardsigmoid(), nn.Hardswish()),
    *(nn.Softmax(1), nn.LogSoftmax(-1), nn.LayerNorm(21, 0.1), nn.LayerNorm(21, bias=False)),
    *(nn.LayerNorm(21, elementwise_affine=False), nn.RMSNorm(21), nn.BatchNorm1d(21, affine=False)),
]


@pytest.mark.parametrize("layer", BETWEEN, ids=str)
def test_each_activation_and_norm_gives_torchs_values(layer, tmp_path):
    torch.manual_seed(0)
    for values in layer.parameters():
        nn.init.normal_(values)
    network, x = nn.Sequential(layer, nn.Linear(21, 3, bias=False)), 4 * torch.randn(12, 21)
    x[0, :2] = torch.tensor([-120, 120])
    network(x.clone())
    assert_frozen_alike(network, x, tmp_path)


class Head(nn.Module):
    """Its layers are not in the order of their calls. One is called twice, and one never."""

    def __init__(self):
        super().__init__()
        self.last, self.first = hard_forest(6, 2, 3, 7, paths=2), hard_forest(20, 6, 4, 2, "linear")
        self.act, self.loss, self.norm = nn.SiLU(), nn.CrossEntropyLoss(), nn.BatchNorm1d(20)
        self.linear = parametrizations.weight_norm(nn.Linear(5, 20))
        self.more = nn.ModuleList([nn.LayerNorm(6), nn.Dropout()])

    def forward(self, x):
        x = self.first(self.act(self.norm(self.linear(x))))
        self.watched = x.sigmoid()
        for layer in self.more:
            x = layer(x)
        return self.last(self.act(nn.functional.gelu(x).tanh())).log_softmax(-1)


def test_an_ordinary_head_is_frozen_in_the_order_of_its_calls(tmp_path):
    torch.manual_seed(0)
    head, x = Head(), torch.randn(30, 5) + 1
    head(x)
    frozen = assert_frozen_alike(head, x, tmp_path)
    np.testing.assert_array_equal(frozen.apply(x), freeze(head).apply(x))
    assert frozen.apply(x.view(5, 6, 5)).shape == (5, 6, 3) and not head.last._forward_hooks
    for each in (frozen, freeze(head)):
        with pytest.raises(ValueError, match="NaN or infinite"):
            each(np.array([0, 0, np.inf, 0, 0]))


@pytest.mark.filterwarnings("ignore:Implicit dimension")
@pytest.mark.parametrize("shape", [(7, 6), (7, 1, 6), (7, 1, 2, 3), (0, 2, 3)])
def test_a_head_that_flattens_takes_what_torchs_does(shape, tmp_path):
    torch.manual_seed(0)
    layers = nn.Dropout(), nn.Flatten(), nn.Linear(6, 4), nn.Flatten(), hard_forest(4, 2, 3, 2)
    x = torch.randn(shape)
    frozen = assert_frozen_alike(nn.Sequential(*layers, nn.Softmax()), x, tmp_path)
    assert frozen.apply(x).shape == (len(x), 3)
    parts = "flattening, projection, 3 trees of depth 2, softmax"
    assert repr(frozen) == f"<FrozenNetwork, 6 to 2: {parts}>"
    with pytest.raises(ValueError, match=r"not \(7, 12\)"):
        frozen(np.zeros((7, 2, 6)))


class Square(nn.Module):
    def forward(self, x):
        return x**2


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


@pytest.mark.parametrize(
    "layer, words",
    [
        (nn.GroupNorm(2, 4), "cannot freeze GroupNorm"),
        (nn.Conv1d(4, 4, 1), "cannot freeze Conv1d"),
        (nn.Unflatten(1, (1, 4)), "cannot freeze Unflatten"),
        (nn.Flatten(0, 0), r"cannot freeze flatten\(0, 0\)"),
        (nn.Softmax(0), "softmax over dim=0"),
        (Square(), "such as pow.*see Square"),
        (Residual(nn.Linear(4, 4)), "such as add.*see Residual"),
        (nn.LayerNorm((2, 4)), "LayerNorm.*last dimension alone"),
    ],
)
def test_any_other_layer_is_refused_by_name(layer, words):
    with pytest.raises(TypeError, match=words):
        freeze(nn.Sequential(nn.Linear(3, 4), layer, hard_forest(4, 2)))
