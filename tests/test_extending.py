"""A new descriptor, kind or format is one definition and one registration."""

import sys
from dataclasses import dataclass

import numpy as np
from helpers import QUICK, RELEASED
from nforest.training.gnf import GnfMethod

import nforest
from nforest import kinds
from nforest.data.formats import FORMATS, Format
from nforest.runtime.cascade import GnfCascade
from nforest.runtime.convolutions import Windows
from nforest.runtime.descriptors import DESCRIPTORS
from nforest.runtime.records import variant
from nforest.training.api import train


@variant("greys")
@dataclass(frozen=True, eq=False)
class Greys(Windows):
    pass


@variant("mine")
@dataclass(frozen=True, eq=False)
class MyCascade(GnfCascade):
    pass


class MyMethod(GnfMethod):
    def begin(self, **shared):
        return MyCascade(**shared)


def read(source):
    name, *numbers = source.text.split()
    source.add(source.image(name), np.array(numbers, float))


def test_a_new_descriptor_in_a_new_kind(tmp_path, monkeypatch):
    monkeypatch.setitem(DESCRIPTORS, "greys", Greys)
    monkeypatch.setitem(
        kinds.KINDS, "mine", kinds.Kind(f"{__name__}:MyCascade", f"{__name__}:MyMethod")
    )
    settings = [*QUICK, "model.steps=4", "model.kind=mine", "model.descriptor=greys"]
    model = train(RELEASED / "labels.json", tmp_path, *settings)
    assert (model.kind, model.backend) == ("mine", "numpy")
    assert type(model.blueprint.cascade.stages[0].encoder.descriptor) is Greys


def test_a_new_format(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "nforest.data.formats.mine", sys.modules[__name__])
    monkeypatch.setitem(FORMATS, "mine", Format(".mine"))
    (folder / "x.mine").write_text("a.jpg 1 2 3 4")
    assert nforest.read_dataset("x.mine").points.tolist() == [[[1, 2], [3, 4]]]
