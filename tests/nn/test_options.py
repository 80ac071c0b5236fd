"""Few paths, linear leaves and oblivious trees, in every combination, and the start from data."""

import copy
import io
import math
import pickle

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import python
from torch import nn
from torch.autograd import gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint

import nforest
from nforest.nn import NeuralForest, routing

pytestmark = pytest.mark.filterwarnings("ignore:this forest still routes softly")
EVERY = [
    pytest.param(
        {"leaves": leaves, "paths": paths, "oblivious": same}, id=f"{leaves}-{paths}-{same}"
    )
    for leaves in ("learned", "linear", "constant", "distribution")
    for paths in (None, 2, 3)
    for same in (False, True)
]
SOME = [{"paths": 2, "leaves": "linear"}, {"oblivious": True, "leaves": "constant"}]


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(routing, "_TOP", 3)  # so that small trees have gathered levels too


def made(depth=3, **options):
    forest = NeuralForest(4, 2, 3, depth, **options)
    for values in (forest.threshold, forest.leaves):
        nn.init.normal_(values, std=0.5)
    return forest


def by_recursion(forest, x, tree):
    """One tree's leaves for one row, each with its share."""
    weight, threshold = forest.weight[:, tree].detach(), forest.threshold[:, tree].detach()

    def score(level, place):
        node = level if forest.oblivious else 2**level - 1 + place
        return float(weight[node] @ x - threshold[node])

    place, sureness = 0, []
    for level in range(forest.depth):
        sureness.append(abs(score(level, place)))
        place = 2 * place + (score(level, place) > 0)
    soft = np.argsort(sureness)[: forest.paths and forest.paths - 1]

    def walk(level, place, share, turned):
        if level == forest.depth:
            return {place: share}
        value = score(level, place)
        if level not in soft or (forest.paths and turned):
            return walk(level + 1, 2 * place + (value > 0), share, turned)
        right = 1 / (1 + math.exp(-value / forest.temperature))
        left = walk(level + 1, 2 * place, share * (1 - right), value > 0)
        return left | walk(level + 1, 2 * place + 1, share * right, value <= 0)

    return walk(0, 0, 1.0, False)


@pytest.mark.parametrize("options", EVERY)
def test_outputs_are_those_of_a_walk_through_each_tree(options):
    forest, x = made(4, **options).double(), torch.randn(4).double()
    forest.anneal(0.2)
    own, reach = [], torch.zeros(16, forest.trees).double()
    for tree in range(forest.trees):
        values = forest.leaves[:, tree] + (
            0 if forest.slopes is None else forest.slopes[:, tree] @ x
        )
        shares = by_recursion(forest, x, tree)
        assert len(shares) == (options["paths"] or 16)
        reach[list(shares), tree] = torch.tensor(list(shares.values()), dtype=torch.float64)
        own.append(reach[:, tree] @ values)
    expected = torch.stack(own).reshape(3, 2) * forest.gain * 3
    torch.testing.assert_close(forest.route(x), reach)
    torch.testing.assert_close(forest(x, per_tree=True), expected)
    torch.testing.assert_close(forest(x), expected.mean(0))
    torch.testing.assert_close(forest.mix(reach, x), expected.mean(0))


@pytest.mark.parametrize("options", EVERY)
def test_hard_routing_is_greedy_and_freezes_saves_and_copies(options, tmp_path):
    forest, x = made(**options), torch.randn(2, 9, 4)
    forest.anneal(1.0)
    expected = forest(x).detach()
    forest.freeze().save(tmp_path / "forest.npz")
    loaded = NeuralForest(4, 2, 3, 3, **options)
    loaded.load_state_dict(forest.state_dict())
    for other in (forest.greedy, loaded, copy.deepcopy(forest), pickle.loads(pickle.dumps(forest))):
        torch.testing.assert_close(other(x), expected)
        torch.testing.assert_close(other(x, per_tree=True).mean(-2), expected)
        assert other(x[:, :0]).shape == (2, 0, 2) and other(x[0, 0]).shape == (2,)
    files = [nforest.load_forest(tmp_path / "forest.npz", each) for each in ("c", "numpy")]
    for frozen in (*files, pickle.loads(pickle.dumps(forest.freeze()))):
        np.testing.assert_allclose(frozen(x.numpy()), expected, atol=1e-5)
        np.testing.assert_array_equal(frozen.apply(x.numpy()), forest.apply(x))
        assert frozen(np.zeros((3, 0, 4))).shape == (3, 0, 2)
    assert forest.feature_importances(x).sum().item() == pytest.approx(1)
    forest(x[:0]).sum().backward()
    assert not forest.weight.grad.any()


@pytest.mark.parametrize("options", [*SOME, {"paths": 3, "oblivious": True}])
def test_gradients_of_every_kind(options):
    forest = NeuralForest(2, 1, 2, 2, **options, start_from_data=False).double()
    names = dict(forest.named_parameters())

    def call(x, *values):
        return torch.func.functional_call(forest, dict(zip(names, values, strict=True)), x)

    given = torch.randn(3, 2, dtype=torch.float64, requires_grad=True), *names.values()
    assert gradcheck(call, given, check_forward_ad=True)
    assert gradgradcheck(call, given, fast_mode=True)
    each = torch.func.vmap(torch.func.grad(lambda row: forest(row).sum()))(given[0])
    torch.testing.assert_close(each, *torch.autograd.grad(call(*given).sum(), given[0]))


@pytest.mark.parametrize("options", EVERY[::5])
def test_autocast_keeps_the_greedy_paths_and_gives_gradients(options):
    forest, x = made(**options, tree_dropout=0.2), torch.randn(500, 4).bfloat16()
    with torch.autocast("cpu"):
        leaves, rough = forest.apply(x), forest.eval()(x)
        forest.train()(x).sum().backward()
    assert torch.equal(leaves, forest.apply(x.float())) and forest.weight.grad.abs().sum() > 0
    torch.testing.assert_close(rough.float(), forest.eval()(x.float()), atol=0.05, rtol=0)
    assert forest.bfloat16()(x).dtype == torch.bfloat16


def test_two_paths_keep_nothing_for_the_leaves_that_they_miss():
    def kept(depth):
        forest, sizes = made(depth, paths=2, leaves="linear"), []
        own = {values.data_ptr() for values in forest.parameters()}
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x: sizes.append(x.numel() * (x.data_ptr() not in own)), lambda x: x
        ):
            forest(torch.randn(8, 4))
        return sum(sizes)

    assert kept(12) == kept(4) > 0


def test_constant_leaves_learn_along_two_paths_as_along_all_in_a_stump():
    few, x, y = made(1, leaves="constant", paths=2), torch.randn(9, 4), torch.randn(9, 2)
    (every := made(1, leaves="constant")).load_state_dict(few.state_dict())
    torch.testing.assert_close(few.expected_error(x, y), every.expected_error(x, y))


@pytest.mark.parametrize("paths", [0, 1, 5, 2.5, "2"])
def test_an_impossible_number_of_paths_is_refused(paths):
    with pytest.raises(ValueError, match="use 2 to 4"):
        made(paths=paths)


class Greedy(nn.Module):
    def __init__(self, forest):
        super().__init__()
        self.forest = forest

    def forward(self, x):
        return self.forest.greedy(x * 2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", SOME)
def test_greedy_is_exported_and_compiled_for_any_batch(options):
    network, x, file = Greedy(made(**options)), torch.randn(7, 4), io.BytesIO()
    expected = network(x).detach()
    x[3, 1], expected[3] = torch.inf, torch.nan
    example = (torch.randn(2, 4),)
    program = torch.export.export(network, example, dynamic_shapes=[{0: torch.export.Dim("rows")}])
    names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}}
    torch.onnx.export(network, example, file, dynamo=False, **names)
    session = onnxruntime.InferenceSession(file.getvalue())
    compiled = torch.compile(network, backend="eager", fullgraph=True)
    for found in (program.module()(x), compiled(x), session.run(None, {"x": x.numpy()})[0]):
        torch.testing.assert_close(torch.as_tensor(found), expected, equal_nan=True)


def far_rows(count):
    return 3 + torch.rand(count, 4) * torch.tensor([1, 2, 0.5, 4])


@pytest.mark.parametrize("oblivious", [False, True])
def test_the_first_step_starts_the_thresholds_once(oblivious):
    forest, x = (
        NeuralForest(4, 2, 4, 3 if oblivious else 8, paths=2, oblivious=oblivious),
        far_rows(4000),
    )
    assert (forest.leaf_usage(x) == 0).float().mean() > 0.6
    forest(torch.ones(5, 4))  # as a probe of the shapes would
    x[0, 0], seed = torch.nan, torch.get_rng_state()
    forest(x[:128])
    assert torch.equal(seed, torch.get_rng_state())
    assert (forest.leaf_usage(x[1:]) == 0).float().mean() < (0.3 if oblivious else 0.1)
    right = forest.apply(x[1:128]) >= 2 ** (forest.depth - 1)
    assert (right.float().mean(0) - 0.5).abs().max() < 0.08
    before = forest.threshold.clone()
    forest(-x)
    assert torch.equal(forest.threshold, before)


def loaded_from_a_release(forest, x):
    state = {name: value for name, value in forest.state_dict().items() if name != "started"}
    forest.load_state_dict(state)
    forest(x)


NO_START = {
    "eval": lambda forest, x: forest.eval()(x),
    "no_grad": lambda forest, x: torch.no_grad()(forest)(x),
    "looking": lambda forest, x: (forest.greedy(x), forest.freeze(), forest.routing_gap(x)),
    "export": lambda forest, x: torch.export.export(forest, (x,)).module()(x),
    "jit": lambda forest, x: torch.jit.trace(forest, x)(x),
    "vmap": lambda forest, x: torch.func.vmap(forest)(x[None]),
    "fixed": lambda forest, x: forest.requires_grad_(False)(x),
    "loaded": loaded_from_a_release,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("use", NO_START)
def test_nothing_but_a_training_step_starts_them(use):
    NO_START[use](forest := NeuralForest(4, 2, 2, 2, paths=2), far_rows(20))
    assert not forest.threshold.any()


def test_copies_and_compiled_steps_start_alike_and_set_thresholds_stay():
    forest, other, x = (
        NeuralForest(4, 2, 2, 2, paths=2),
        NeuralForest(4, 2, 2, 2, paths=2),
        far_rows(20),
    )
    other.load_state_dict(forest.state_dict())
    by_hand, called = copy.deepcopy(forest), copy.deepcopy(forest)
    nn.init.constant_(by_hand.threshold, 0.5)
    called.start_thresholds(x)
    compiled = torch.compile(other, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(x), forest(x))
    by_hand(x), called(-x)
    assert forest.threshold.all() and (by_hand.threshold == 0.5).all()
    assert torch.equal(called.threshold, forest.threshold)
    with pytest.raises(ValueError, match="two finite rows that differ"):
        called.start_thresholds(x[:1])


def test_a_state_with_none_of_its_weights_leaves_the_start_to_come():
    forest = NeuralForest(4, 2, 2, 2)
    forest.load_state_dict({"backbone.weight": torch.ones(3)}, strict=False)
    forest(far_rows(20))
    assert forest.threshold.all()


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_gives_the_gradient_of_the_output_that_it_gave(reentrant):
    forest, x = NeuralForest(4, 2, 2, 2, paths=2), far_rows(20).requires_grad_()
    (output := checkpoint(forest, x, use_reentrant=reentrant)).sum().backward()
    torch.testing.assert_close(output, again := forest.eval()(x))
    torch.testing.assert_close(x.grad, *torch.autograd.grad(again.sum(), x))


@pytest.mark.parametrize("options", EVERY[1::6])
def test_a_reset_forest_is_a_new_one(options):
    used, x = NeuralForest(4, 2, 3, 3, **options), far_rows(20)
    used(x), used.anneal(1.0)
    with torch.device("meta"):
        empty = NeuralForest(4, 2, 3, 3, **options)
    for forest in (used, empty.to_empty(device="cpu")):
        torch.manual_seed(1)
        forest.reset_parameters()
        torch.manual_seed(1)
        new = NeuralForest(4, 2, 3, 3, **options)
        torch.testing.assert_close(forest.state_dict(), new.state_dict(), atol=0, rtol=0)
        assert torch.equal(forest(x), new(x)) and forest.threshold.all()


RANKS = """
import os, torch
from nforest.nn import NeuralForest

child = os.fork()
rank = int(child == 0)
store = torch.distributed.FileStore("store", 2)
torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
torch.manual_seed(rank)
forest, x = NeuralForest(4, 2, 3, 3, "linear", paths=2), torch.randn(30, 4) + 5 * rank
if rank:
    forest(x)  # alone, so it must neither wait for the other nor start
network = torch.nn.parallel.DistributedDataParallel(forest)
optimizer = torch.optim.SGD(network.parameters(), 1e-4)
for _ in range(2):
    network(x[: 1 if rank else 30]).sum().backward()
    optimizer.step()
torch.save(forest.state_dict(), f"{rank}.pt")
torch.distributed.barrier()
os._exit(child and os.wait()[1])
"""


@pytest.mark.skipif(not torch.distributed.is_gloo_available(), reason="torch lacks gloo")
def test_every_rank_of_ddp_starts_alike(tmp_path):
    python("-c", RANKS, cwd=tmp_path)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    assert first["threshold"].abs().mean() > 0.1
    torch.testing.assert_close(first, second, atol=0, rtol=0)
