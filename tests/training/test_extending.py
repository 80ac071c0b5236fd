"""A new descriptor, kind, loss or format is one definition and one registration."""

import sys
from dataclasses import dataclass, replace

import numpy as np
from callbacks import Witness
from helpers import QUICK, RELEASED, TINY

import nforest
from nforest import kinds
from nforest.data.formats import FORMATS, Format
from nforest.runtime.cascade.cascade import DESCRIPTORS, GnfCascade
from nforest.runtime.cascade.convolutions import Windows
from nforest.runtime.records import variant
from nforest.training import LOSSES, GnfMethod, StageModule
from nforest.training.api import train

LABELS = RELEASED / "labels.json"


@variant("negatives")
@dataclass(frozen=True, eq=False)
class Negatives(Windows):
    def __call__(self, *where):
        return 255 - super().__call__(*where)


@variant("mine")
@dataclass(frozen=True, eq=False)
class MyCascade(GnfCascade):
    """It ends with every point moved to the right."""

    nudge: float

    def align(self, pyramids, shapes):
        shapes, composition = super().align(pyramids, shapes)
        return shapes + self.nudge, composition


class MyMethod(GnfMethod):
    def begin(self, **shared):
        return MyCascade(**shared, nudge=0.25)

    def train_stage(self, cascade, spec):
        return super().train_stage(cascade, replace(spec, outputs=self.settings.cells + 2))


def read(source):
    name, *numbers = source.text.split()
    source.add(source.image(name), np.array(numbers, float))


def test_a_new_descriptor_in_a_new_kind(tmp_path, monkeypatch):
    monkeypatch.setitem(DESCRIPTORS, "negatives", Negatives)
    monkeypatch.setitem(
        kinds.KINDS, "mine", kinds.Kind(f"{__name__}:MyCascade", f"{__name__}:MyMethod")
    )
    settings = [*QUICK, "model.kind=mine", "model.descriptor=negatives", "model.retry_below=0"]
    model, data = (
        train(LABELS, tmp_path, *settings, "model.steps=30", "model.reuse=6", "model.batch=32"),
        nforest.read_dataset(LABELS),
    )
    cascade = model.spec.cascade
    assert (model.kind, model.backend) == ("mine", "numpy")
    assert [len(stage.basis) for stage in cascade.stages] == [5, 5]

    def scores(**changes):
        spec = replace(model.spec, cascade=replace(cascade, **changes))
        return nforest.evaluate(nforest.Model(spec), data)

    moves = scores().found.points - scores(nudge=0.0).found.points
    np.testing.assert_allclose(moves, np.broadcast_to([0.25, 0], moves.shape), atol=1e-3)
    plain = [
        replace(s, encoder=replace(s.encoder, descriptor=Windows(s.encoder.descriptor.zoom, 3)))
        for s in cascade.stages
    ]
    assert scores(stages=tuple(plain)).distances.mean() > 1.5 * scores().distances.mean()


def test_a_new_loss(tmp_path, monkeypatch):
    monkeypatch.setitem(LOSSES, "seven", lambda squares, weights: 7 + 0 * squares.sum())
    nforest.train(LABELS, tmp_path, *TINY, "model.loss=seven", callbacks=(seen := Witness()))
    assert set(seen.losses["stage1"]) == {7}


def test_a_new_format(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "nforest.data.formats.mine", sys.modules[__name__])
    monkeypatch.setitem(FORMATS, "mine", Format(".mine"))
    (folder / "x.mine").write_text("a.jpg 1 2 3 4")
    assert nforest.read_dataset("x.mine").points.tolist() == [[[1, 2], [3, 4]]]


class Marked(StageModule):
    pass


class MarkedMethod(GnfMethod):
    module_type = Marked


def test_a_new_module_trains_the_stages_and_the_judge(tmp_path, monkeypatch):
    kind = replace(kinds.KINDS["gnf"], method=f"{__name__}:MarkedMethod")
    monkeypatch.setitem(kinds.KINDS, "gnf", kind)
    monkeypatch.setattr(Marked, "on_fit_start", lambda module: names.append(module.name))
    names = []
    nforest.train(LABELS, tmp_path, *TINY)
    assert names == ["stage1-select", "stage1", "judge-select", "judge"]
