import subprocess
import sys
from pathlib import Path

import numpy as np

import nforest
from nforest.data.synthetic import PORTRAIT_BOX as BOX
from nforest.runtime.frames import as_points
from nforest.runtime.spec import place

ROOT = Path(__file__).parent.parent
RELEASED = ROOT / "tests" / "released" / "format1"
KINDS = ["gnf", "gnf_paper", "gnf_cnn", "ccl", "ccl_paper"]
SIZE = float(np.sqrt((BOX[2:] - BOX[:2]).prod()))

QUICK = [
    "model.stages=[{zoom:28,outputs:10,parametric:true},{zoom:56,outputs:16}]",
    "model.units=32",
    "model.trees=8",
    "model.cells=3",
    "model.steps=60",
    "model.batch=64",
    "model.reuse=2",
    "model.learning_rate=0.02",
    "model.judge.effort=0.3",
    "finder.train=false",
    "augment.loose=0",
    "augment.rolled=0",
    "trainer.accelerator=cpu",
    "trainer.threads=1",
    "trainer.progress=false",
    "trainer.tensorboard=false",
]
TINY = [
    *QUICK,
    "model.stages=[{zoom:20,outputs:6,parametric:true}]",
    "model.units=8",
    "model.steps=12",
    "model.batch=16",
]
QUICK_CCL = ["model=ccl", *QUICK, "model.domains=4", "model.composer_trees=8", "model.qp_steps=3"]
QUICK_PIXELS = [
    "model=ccl_paper",
    *QUICK_CCL[1:],
    "model.stages=[{zoom:30},{zoom:50}]",
    "model.samples=3000",
    "model.local_trees=6",
    "model.local_depth=4",
    "model.ridge=50",
    "model.domain_ridge=50",
]


def distance(first, second):
    """The mean distance between two sets of points."""
    return float(np.linalg.norm(np.asarray(first, float) - second, axis=-1).mean())


def python(*arguments, check=True, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=400,
        **options,
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


def contents(folder="."):
    """The bytes of each file in a folder, by its name there. A run's lock is not one."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def share_of_mean_shapes_error(model, labels):
    """1 for a model that has learnt nothing."""
    test, spec = nforest.read_dataset(labels), model.spec
    placed = as_points(place(spec.cascade.mean, complex(*spec.offset), test.boxes))
    return nforest.evaluate(model, test, find=False).distances.mean() / distance(
        placed, test.points
    )
