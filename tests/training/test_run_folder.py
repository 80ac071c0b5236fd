"""Overwriting and resuming a run lose nothing, and end in what an unbroken run would give."""

import dataclasses
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from callbacks import Interrupt, Witness
from helpers import RELEASED, TINY, contents, distance

import nforest
from nforest.runtime.scheme import Scheme

LABELS = RELEASED / "labels.json"
DATA = nforest.read_dataset(LABELS)
SHORT = [*TINY, "model.steps=4"]
THEIRS = "notes.txt checkpoints/mine.ckpt tensorboard/notes.txt folds/1/notes.txt folds/7/model.npz"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run = tmp_path_factory.mktemp("finished")
    nforest.train(LABELS, run, *SHORT, "data.folds=2", "trainer.tensorboard=true")
    return run


@pytest.fixture
def old(finished, folder):
    return Path(shutil.copytree(finished, "run"))


def write(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"the user's {name}")
    return {name: f"the user's {name}".encode() for name in names.split()}


def seed_of(run):
    return nforest.load(run).info["settings"]["seed"]


@pytest.mark.parametrize("source", ["today", "format1", "format2"])
def test_overwriting_replaces_the_runs_files_and_no_others(finished, folder, source):
    old = finished if source == "today" else RELEASED.with_name(source) / "run"
    theirs = write(shutil.copytree(old, Path("run")), THEIRS)
    nforest.train(LABELS, "run", *SHORT, "seed=1", "overwrite=true")
    now = contents("run")
    networks = "stage1-select stage1 judge-select judge"
    saved = [f"{name}.{end}" for name in networks.split() for end in ("pt", "ckpt")]
    own = {f"checkpoints/{n}" for n in (*saved, "cascade.npz", "reference.npz", "errors.json")}
    own |= {"run.json", "config.yaml", "model.npz", "metrics.json", "metrics.csv"}
    assert now.keys() == own | theirs.keys() and theirs.items() <= now.items()
    assert seed_of("run") == 1


@pytest.mark.parametrize(
    "record", ['{"format": 1, "data": "x", "settings": {}}', '{"step": 3}', "[]", "\xff not JSON"]
)
@pytest.mark.parametrize("again", ["overwrite=true", "resume=true"])
def test_another_programs_folder_is_not_a_run(folder, cli, record, again):
    write(folder / "run", "config.yaml checkpoints/stage1.ckpt")
    (folder / "run/run.json").write_text(record, "latin-1")
    before = contents("run")
    status, _, err = cli("train", f"data.train={LABELS}", "output=run", again)
    assert status == 1 and "is not a run" in err and contents("run") == before


@pytest.mark.parametrize(
    "given", ["init=run/model.npz", "init=run", "model.teacher=link.npz", "init=run/folds/2"]
)
def test_an_input_is_never_overwritten(old, given):
    Path("link.npz").symlink_to("run/model.npz")
    before = contents(old)
    with pytest.raises(ValueError, match="is itself an input"):
        nforest.train(LABELS, old, *SHORT, given, "overwrite=true")
    assert contents(old) == before


def test_labels_under_one_of_a_runs_names_are_kept(old):
    nforest.write_dataset(DATA, old / "held_out.csv", overwrite=True)
    with pytest.raises(ValueError, match="is itself an input"):
        nforest.train(old / "held_out.csv", old, *SHORT, "overwrite=true")


def test_folds_do_not_replace_a_table_that_the_old_run_did_not_write(folder):
    write(shutil.copytree(RELEASED / "run", Path("run")), "held_out.csv")
    with pytest.raises(FileExistsError, match="held_out.csv is not the old run's own"):
        nforest.train(LABELS, "run", *SHORT, "data.folds=2", "overwrite=true")


def test_the_old_run_stays_whole_until_the_new_one_has_finished(old):
    before = contents(old)
    with pytest.raises(KeyboardInterrupt):
        nforest.train(LABELS, old, *SHORT, "seed=1", "overwrite=true", callbacks=Interrupt(5))
    assert before.items() <= contents(old).items()
    nforest.train(LABELS, old, *SHORT, "seed=1", "resume=true", callbacks=(seen := Witness()))
    assert seed_of(old) == 1 and "stage1" not in seen.steps and "judge" in seen.steps
    assert not [*old.glob(".replacement*"), *old.glob("folds")]


def test_a_run_that_is_stopped_while_its_files_move_is_put_in_place(old, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("nforest.training.run.folder.shutil", SimpleNamespace(move=stop))
        nforest.train(LABELS, old, *SHORT, "seed=1", "overwrite=true")
    assert seed_of(old) == 0
    nforest.train(LABELS, old, *SHORT, "seed=1", "resume=true", callbacks=(seen := Witness()))
    assert seed_of(old) == 1 and not seen.steps


def each(**changes):
    return dataclasses.replace(DATA, samples=[dataclasses.replace(s, **changes) for s in DATA])


@pytest.mark.parametrize(
    ("labels", "setting", "cause"),
    [
        (DATA, "seed=1", "seed was 0"),
        (DATA, "data.scale=2", "data.scale was None"),
        (DATA, "data.groups={tip:[0]}", "have changed"),
        (DATA.take(range(20)), "seed=0", "have changed"),
        (each(scale=0.5), "seed=0", "have changed"),
        (each(terms="For research only"), "seed=0", "have changed"),
        (dataclasses.replace(DATA, scheme=Scheme("custom", tuple("abcdef"))), "seed=0", "changed"),
    ],
)
def test_resuming_with_anything_else_is_refused(old, labels, setting, cause):
    before = contents(old)
    with pytest.raises(ValueError, match=cause):
        nforest.train(labels, old, *SHORT, "data.folds=2", setting, "resume=true")
    with pytest.raises(FileExistsError, match="holds a run"):
        nforest.train(labels, old, *SHORT)
    assert contents(old) == before


def test_resuming_scores_the_test_labels_as_they_are_now(folder):
    for count, again in ((4, "resume=false"), (2, "resume=true")):
        nforest.write_dataset(DATA.take(range(count)), "test.json", overwrite=True)
        model = nforest.train(DATA.take(range(4, 24)), "run", *SHORT, "data.test=test.json", again)
    expected = nforest.evaluate(model, "test.json").summary()["pixels"]
    assert json.loads(Path("run/metrics.json").read_text())["test"]["pixels"] == expected


def command_of(release):
    return json.loads((RELEASED.with_name(release) / "expected.json").read_text())["command"][2:]


@pytest.mark.parametrize("release", ["format1", "format2"])
def test_a_released_run_keeps_its_finished_stages_and_goes_on(folder, release):
    run = shutil.copytree(RELEASED.with_name(release) / "run", Path("run"))
    old, labels = nforest.load(run), RELEASED.with_name(release) / "labels.json"
    for pattern in ("model.npz", "metrics.json", "*/judge.*", "*/finder-verifier-hard.*"):
        for file in run.glob(pattern):
            file.unlink()
    seen = Witness()
    new = nforest.train(labels, run, *command_of(release), "resume=true", callbacks=seen)
    assert set(seen.steps) - {"finder-verifier-hard"} == {"judge"}
    found = [nforest.evaluate(model, labels).found.points for model in (old, new)]
    assert np.median(abs(found[0] - found[1])) == 0


def test_shipped_in_a_released_run_still_means_face68(folder, capsys):
    run = shutil.copytree(RELEASED.with_name("format2") / "run", Path("run"))
    record = (run / "run.json").read_text().replace('"init": null', '"init": "shipped"')
    (run / "run.json").write_text(record)
    with pytest.raises(ValueError, match="68 landmarks"):
        nforest.train(LABELS, run, *command_of("format2"), "init=shipped", "resume=true")
    assert "keeps its own init=face68\n" in capsys.readouterr().err


def test_a_format_1_checkpoint_goes_on_at_its_place_in_the_schedule(tmp_path, monkeypatch):
    monkeypatch.chdir(
        shutil.copytree(RELEASED.parent / "format1-interrupted", tmp_path / "run").parent
    )
    command = command_of("format1")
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
    command = command_of("format1")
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
