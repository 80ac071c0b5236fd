"""`Annealing` and `Truncation` in a LightningModule of one's own."""

import copy

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, LambdaCallback, Timer
from torch import nn

from nforest.nn import NeuralForest, SparseProjection, freeze
from nforest.training import Annealing, Truncation

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")
X = torch.randn(256, 16, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0] > X[:, 9]).long()


class Classifier(lightning.LightningModule):
    def __init__(self, rate=0.03):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(SparseProjection(16, 8, 4), nn.Tanh(), NeuralForest(8, 2, 8, 2))
        self.rate, self.states = rate, []

    def training_step(self, batch):
        self.log("constant", 1.0)
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def on_train_batch_end(self, *_):
        self.states.append(copy.deepcopy(self.state_dict()))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.rate)

    def fit(self, *callbacks, **options):
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        callbacks = [Annealing(), Truncation(0.75), *callbacks]
        trainer = lightning.Trainer(accelerator="cpu", callbacks=callbacks, **quiet, **options)
        trainer.fit(self, torch.utils.data.DataLoader(torch.utils.data.TensorDataset(X, Y), 64))
        return self


def test_a_whole_training_ends_sparse_and_hard():
    module = Classifier().fit(max_epochs=30, accumulate_grad_batches=2)
    frozen = freeze(module.layers)(X.numpy())
    np.testing.assert_allclose(frozen, module.layers(X).detach(), atol=1e-4)
    assert module.layers[0].sparsity == 0.75 and (frozen.argmax(1) == Y.numpy()).mean() > 0.95
    module.layers = nn.Linear(16, 2)
    with pytest.raises(ValueError, match="Classifier has no NeuralForest"):
        module.fit(max_epochs=1)


def test_blocks_fade_before_the_end_however_low_the_learning_rate():
    states = Classifier(1e-5).fit(max_steps=50).states
    weights = torch.stack([state["layers.0.weight"] for state in states])
    assert weights.diff(dim=0).abs().max() < 0.25 * weights.abs().max()
    assert (weights[45:] == 0).float().mean() == 0.75


class FastClock(Timer):
    """A second passes each time that it is read."""

    seconds = 0

    def time_elapsed(self, *_):
        self.seconds += 1
        return self.seconds


def stop(trainer, *_):
    trainer.should_stop = trainer.global_step == 18


@pytest.mark.parametrize(
    "stopper",
    [
        EarlyStopping("constant", patience=3),
        FastClock({"seconds": 20}),
        LambdaCallback(on_train_batch_end=stop),
    ],
    ids=["patience", "time", "should_stop"],
)
def test_an_early_stop_leaves_the_network_as_its_last_step_did(stopper):
    with pytest.warns(UserWarning, match=r"stopped at step \d+ of 60, with a sparsity of 0\.[0-6]"):
        module = Classifier().fit(stopper, max_steps=60)
    torch.testing.assert_close(module.state_dict(), module.states[-1], atol=0, rtol=0)
    with pytest.warns(UserWarning, match="routes softly"):
        freeze(module.layers)
