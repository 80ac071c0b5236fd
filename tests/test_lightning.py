"""What a Lightning user can attach to a run, and take from it into a program of their own."""

import json
import shutil
import signal
import weakref

import lightning
import numpy as np
import pytest
import torch
from callbacks import Interrupt, Witness
from helpers import QUICK, RELEASED, TINY, distance
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, Timer
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.profilers import SimpleProfiler
from torch import nn

import nforest
from nforest.nn import NeuralForest, SparseProjection, freeze
from nforest.training import Annealing, Truncation, first_stage

LABELS = RELEASED / "labels.json"
PLAIN = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "accelerator": "cpu",
}
pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


def test_callbacks_loggers_profiler_and_precision_from_python(tmp_path):
    class Types(Witness):
        def on_before_backward(self, trainer, *_):
            self.precision = trainer.precision

    seen, logger, profiler = (
        Types(),
        CSVLogger(tmp_path, "log", 0),
        SimpleProfiler(tmp_path, "time"),
    )
    given = {"callbacks": [seen], "logger": logger, "profiler": profiler, "precision": "bf16-mixed"}
    nforest.train(LABELS, tmp_path / "run", *TINY, "model.steps=60", **given)
    assert seen.steps == {"stage1-select": 20, "stage1": 40, "judge-select": 6, "judge": 12}
    assert seen.precision == "bf16-mixed" and 0 < seen.losses["stage1"][-1] < 0.15
    progress = (np.arange(40) + 0.5) / 40
    expected = 0.02 * np.minimum(np.minimum(progress / 0.05, 1), (1 - progress) / 0.8)
    np.testing.assert_allclose(seen.rates["stage1"], expected)
    columns = (tmp_path / "log/version_0/metrics.csv").read_text().splitlines()[0].split(",")
    assert {"stage1/loss", "stage1/val_loss", "stage1/frozen", "judge/loss"} <= set(columns)
    assert "training_step" in (tmp_path / "fit-time.txt").read_text()


def test_the_same_from_hydra(folder, cli):
    settings = [
        "trainer.callbacks=[{_target_:lightning.pytorch.callbacks.LearningRateMonitor}]",
        "+trainer.logger._target_=lightning.pytorch.loggers.CSVLogger",
        "+trainer.logger.save_dir=logs",
        "trainer.profiler={_target_:lightning.pytorch.profilers.SimpleProfiler,dirpath:.,filename:t}",
        "trainer.precision=bf16-mixed",
    ]
    assert cli("train", f"data.train={LABELS}", "output=run", *TINY, *settings)[0] == 0
    assert "lr-AdamW" in next(folder.glob("logs/*/*/metrics.csv")).read_text()
    assert (folder / "fit-t.txt").exists()
    status, _, err = cli("train", f"data.train={LABELS}", "trainer.callbacks=[{_target_:no.Such}]")
    assert status == 1 and "no.Such" in err and len(err.splitlines()) == 1


def test_lightnings_monitors_start_afresh_for_each_network(tmp_path):
    stop, seen = EarlyStopping("val_loss", min_delta=1e9, patience=2), Witness()
    callbacks = [stop, ModelCheckpoint(monitor="val_loss"), seen]
    nforest.train(
        LABELS, tmp_path, *TINY, "model.steps=90", "model.judge.effort=1", callbacks=callbacks
    )
    assert len(seen.losses["stage1"]) == len(seen.losses["judge"]) == 3
    assert len(list(tmp_path.glob("checkpoints/kept/judge-epoch*.ckpt"))) == 1


@pytest.mark.parametrize("every", [8, 47])
def test_a_run_that_stops_early_resumes_to_the_same_model(tmp_path, capsys, every):
    def train(folder, *more, callbacks=()):
        stop = EarlyStopping("val_loss", min_delta=1e9, patience=2)
        settings = [*TINY, "model.steps=90", "model.judge.effort=1", *more]
        return nforest.train(LABELS, tmp_path / folder, *settings, callbacks=[stop, *callbacks])

    unbroken = train("unbroken", callbacks=[seen := Witness()])
    assert "stage1 stopped early, at step 45 of 60" in capsys.readouterr().err
    with pytest.raises(KeyboardInterrupt):
        train("broken", callbacks=[Interrupt(seen.steps.total() - every)])
    found = [nforest.evaluate(m, LABELS).found for m in (unbroken, train("broken", "resume=true"))]
    np.testing.assert_array_equal(found[0].points, found[1].points)
    np.testing.assert_array_equal(found[0].confidence, found[1].confidence)


def test_a_timer_is_refused_before_it_can_leave_stages_untrained(tmp_path):
    with pytest.raises(ValueError, match="Timer.*SIGTERM"):
        nforest.train(LABELS, tmp_path, *TINY, callbacks=Timer({"seconds": 1}))


def test_sigterm_ends_in_failure_and_resumes(tmp_path):
    stop = Interrupt(6, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit) as ended:
        nforest.train(LABELS, tmp_path, *TINY, callbacks=stop)
    nforest.train(LABELS, tmp_path, *TINY, "resume=true", callbacks=(seen := Witness()))
    assert ended.value.code == 143 and "stage1-select" not in seen.steps


def test_a_stage_under_a_trainer_of_ones_own(stars):
    module, data = first_stage(stars / "train.json", *QUICK)
    callbacks = [Annealing(), Truncation(0.5), seen := Witness()]
    lightning.Trainer(max_epochs=25, callbacks=callbacks, **PLAIN).fit(module, data)
    assert seen.losses["stage1"][-1] < 0.8 * seen.losses["stage1"][0]
    assert module.network.freeze().encoder.projection.weights.shape[1] == 16


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(SparseProjection(16, 8, 4), nn.Tanh(), NeuralForest(8, 2, 8, 2))

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.03)


def test_annealing_and_truncation_in_anyones_module():
    torch.manual_seed(0)
    module, x = Classifier(), torch.randn(256, 16)
    y = (x[:, 0] > x[:, 9]).long()
    options = {"callbacks": [Annealing(), Truncation(0.75)], "accumulate_grad_batches": 2}
    batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), 64)
    lightning.Trainer(max_epochs=30, **options, **PLAIN).fit(module, batches)
    frozen = freeze(module.layers)(x.numpy())
    np.testing.assert_allclose(frozen, module.layers(x).detach(), atol=1e-4)
    assert module.layers[0].sparsity == 0.75 and (frozen.argmax(1) == y.numpy()).mean() > 0.95
    module.layers = nn.Linear(16, 2)
    with pytest.raises(ValueError, match="Classifier has no NeuralForest"):
        lightning.Trainer(max_epochs=1, **options, **PLAIN).fit(module, batches)


def test_a_format_1_checkpoint_goes_on_at_its_place_in_the_schedule(tmp_path, monkeypatch):
    monkeypatch.chdir(
        shutil.copytree(RELEASED.parent / "format1-interrupted", tmp_path / "run").parent
    )
    command = json.loads((RELEASED / "expected.json").read_text())["command"][2:]
    model = nforest.train(LABELS, "run", *command, "resume=true", callbacks=(seen := Witness()))
    done = 80 - seen.steps["stage2"]
    assert 0 < done < 80 and "stage1" not in seen.steps
    progress = (np.arange(done, 80) + 0.5) / 80
    np.testing.assert_allclose(seen.rates["stage2"], 0.02 * np.minimum(1, (1 - progress) / 0.8))
    found = [nforest.evaluate(m, LABELS).found.points for m in (model, RELEASED / "gnf.npz")]
    assert distance(*found) < 0.5


@pytest.mark.parametrize("kind", ["ccl", "ccl_paper"])
def test_a_format_1_run_keeps_the_defaults_that_it_began_with(kind, tmp_path, capsys):
    run = shutil.copytree(RELEASED.parent / f"format1-interrupted-{kind}", tmp_path / "run")
    command = json.loads((RELEASED / "expected.json").read_text())["command"][2:]
    command += [f"model={kind}", "model.domains=2", "model.composer_trees=3", "model.qp_steps=2"]
    if kind == "ccl_paper":
        command += [
            f"model.{x}" for x in ("samples=1500", "local_trees=4", "local_depth=3", "ridge=30")
        ]
    with pytest.raises(ValueError, match="model.steps was 120"):
        nforest.train(LABELS, run, *command, "model.steps=9", "resume=true")
    model = nforest.train(LABELS, run, *command, "resume=true")
    used, said = model.info["settings"]["model"], capsys.readouterr().err
    assert "keeps its own" in said and "stage 1:" not in said and "stage 2:" in said
    assert used["tree_dropout"] == 0.1
    assert kind == "ccl" or (used["posed"], used["held_out"]) == (True, 0.1)
    found = [nforest.evaluate(m, LABELS).found.points for m in (model, RELEASED / f"{kind}.npz")]
    assert distance(*found) < 1


def test_a_finished_stage_lets_go_of_its_samples(stars, tmp_path):
    buffers, alive = [], []

    class Watch(lightning.Callback):
        def on_fit_start(self, trainer, module):
            now = trainer.datamodule.buffer
            alive.extend(old() not in (None, now) for old in buffers)
            buffers.append(weakref.ref(now))

    nforest.train(stars / "train.json", tmp_path, *TINY, callbacks=Watch())
    assert len(alive) == 6 and not any(alive)
