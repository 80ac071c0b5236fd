"""What a Lightning user can attach to a run, and take from it into a program of their own."""

import signal
import weakref

import lightning
import numpy as np
import pytest
from callbacks import Interrupt, Witness
from helpers import QUICK, RELEASED, TINY
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint, Timer
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.profilers import SimpleProfiler

import nforest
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


def test_a_run_that_stops_early_resumes_to_the_same_model(tmp_path, capsys):
    def train(folder, *more, callbacks=()):
        stop = EarlyStopping("val_loss", min_delta=1e9, patience=2)
        settings = [*TINY, "model.steps=90", "model.judge.effort=1", *more]
        return nforest.train(LABELS, tmp_path / folder, *settings, callbacks=[stop, *callbacks])

    unbroken = train("unbroken", callbacks=[seen := Witness()])
    assert "stage1 stopped early, at step 45 of 60" in capsys.readouterr().err
    for more, steps in (((), seen.steps.total() - 47), (("resume=true",), 40)):
        with pytest.raises(KeyboardInterrupt):
            train("broken", *more, callbacks=[Interrupt(steps)])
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
    lightning.Trainer(max_epochs=12, callbacks=callbacks, **PLAIN).fit(module, data)
    assert seen.losses["stage1"][-1] < 0.8 * seen.losses["stage1"][0]
    assert module.network.freeze().encoder.projection.weights.shape[1] == 16


def test_a_finished_stage_lets_go_of_its_samples(stars, tmp_path):
    buffers, alive = [], []

    class Watch(lightning.Callback):
        def on_fit_start(self, trainer, module):
            now = trainer.datamodule.buffer
            alive.extend(old() not in (None, now) for old in buffers)
            buffers.append(weakref.ref(now))

    nforest.train(stars / "train.json", tmp_path, *TINY, callbacks=Watch())
    assert len(alive) == 6 and not any(alive)
