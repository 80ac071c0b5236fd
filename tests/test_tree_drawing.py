import io

import numpy as np
import pytest
import torch
from helpers import ROOT

import nforest
from nforest.nn import NeuralForest, freeze


def drawn(figure, name):
    return figure.findobj(lambda artist: artist.get_gid() == name)[0]


def test_a_tree_worked_by_hand():
    forest = NeuralForest(2, 1, trees=1, depth=2)
    forest.weight.data = torch.tensor([[[1.0, 0]], [[0, 2]], [[0.5, -1]]])
    forest.leaves.data = torch.tensor([10.0, 20, 30, 40]).view(4, 1, 1)
    x = torch.tensor([[-1.0, -1], [-1, 1], [1, -1], [1, -2]], requires_grad=True)
    figure = nforest.draw_tree(forest, x, sample=1, names=["$a", r"b$ \x$"])
    figure.savefig(io.BytesIO())
    splits = ["+1 $a\n> 0", "+2 b$ \\x$\n> 0", "-1 b$ \\x$\n+0.5 $a\n> 0"]
    assert [text.get_text() for text in figure.axes[0].texts] == splits
    assert drawn(figure, "use").get_data().values.tolist() == [0.25, 0.25, 0, 0.5]
    assert drawn(figure, "path").get_xydata().tolist() == [[1.5, 0], [0.5, -1], [1, -2]]
    assert figure.axes[1].get_xlabel().endswith("leaf 1: +20")


def test_a_deep_tree_in_a_network_has_the_splits_of_the_samples_path():
    forest, x = NeuralForest(5, 3, 2, 7, "linear", oblivious=True), np.ones((9, 4))
    forest.anneal(1.0)
    network = freeze(torch.nn.Linear(4, 5), forest)
    figure = nforest.draw_tree(network, x, 1, -x[0])
    assert len(figure.axes[0].texts) == 15 + 3
    assert drawn(figure, "path").get_xdata()[-1] == network.apply(-x[0])[1]
    for wrong, cause in (
        ({"tree": 2}, "0 to 1"),
        ({"sample": 9}, "no row 9"),
        ({"sample": x}, "9 rows"),
    ):
        with pytest.raises(ValueError, match=cause):
            nforest.draw_tree(network, x, **wrong)
    with pytest.raises(TypeError, match="cannot draw a Sequential"):
        nforest.draw_tree(torch.nn.Sequential(forest), x)


def test_an_estimators_splits_are_its_rules():
    estimator = nforest.load_estimator(ROOT / "tests/released/format2/stored/regressor.npz")
    x = np.random.default_rng(0).normal(size=(20, 3))
    figure = nforest.draw_tree(estimator, x, sample=x[3])
    assert estimator.export_text().startswith(
        f"if {' '.join(figure.axes[0].texts[0].get_text().split())}:"
    )
    assert drawn(figure, "path").get_xdata()[-1] == estimator.apply(x)[3, 0]
