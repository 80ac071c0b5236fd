"""Make the shipped finder: python benchmarks/face_finder.py MEDIAPIPE_PYTHON FOLDER [SETTING ...]

It labels FairFace's train split, and trains a first finder on it alone. That one completes the
labels, and learns further from harder scenes. The result is nforest/models/face-finder.npz.
Run again with the same FOLDER, it goes on from where it was.
"""

import dataclasses
import subprocess
import sys
from pathlib import Path

import face_scenes
from timing import data_folder

import nforest
from nforest.loading import SHIPPED_FINDER
from nforest.runtime.finder.frozen import Evidence

TERMS = (
    "Learned from FairFace (Karkkainen and Joo, CC BY 4.0), model-labelled by MediaPipe "
    "(Google, Apache-2.0). Commercial use is allowed, with attribution."
)
SETTINGS = """finder.train=only finder.smallest=28 finder.any_heading=false
trainer.accelerator=cpu trainer.tensorboard=false"""
FIRST = """finder.unlabelled=0.01 finder.steps=24000 finder.scanner_effort=0.7 finder.scans=4
data.memory_gb=2 data.validation=0.02"""
FURTHER = """finder.unlabelled=0.003 finder.steps=11000 finder.scanner_effort=1.1 finder.scans=2
finder.learning_rate=0.02 data.memory_gb=4 data.validation=0.01"""
# So many hard faces make it take more things for faces. It ends on fewer of them, at a low rate.
LAST = """finder.unlabelled=0.002 finder.steps=2400 finder.scanner_effort=0.3 finder.scans=1
finder.learning_rate=0.005 data.memory_gb=4 data.validation=0.01"""
# Chosen on the tuning photos of FDDB and of masks: FairFace's own backgrounds are too plain.
FIRST_CHOSEN = {"evidence": Evidence(0.35, 1.0, 0.2, -0.9), "propose_above": -0.5}
CHOSEN = {"evidence": Evidence(0.35, 1.0, 0.31, -1.1), "propose_above": -1.1}


def trained(labels, run, settings, chosen):
    options = [*SETTINGS.split(), f"terms='{TERMS}'", f"resume={run.exists()}", *settings]
    frozen = nforest.train(labels, run, *options).frozen
    info = {name: frozen.info[name] for name in ("settings", "terms")}
    return nforest.Finder(dataclasses.replace(frozen, info=info, **chosen))


def main(mediapipe, folder, *settings):
    labels, first, scenes = (
        Path(folder, name) for name in ("labels.json", "first.npz", "scenes.json")
    )
    if not labels.exists():
        labels.parent.mkdir(parents=True, exist_ok=True)
        script = Path(__file__).with_name("label_faces.py")
        subprocess.run([mediapipe, script, data_folder() / "fairface", labels], check=True)
    if not first.exists():
        trained(labels, Path(folder, "run"), [*FIRST.split(), *settings], FIRST_CHOSEN).save(first)
    if not scenes.exists():
        face_scenes.write(labels, nforest.load_finder(first), scenes, seed=1)
    further = [*FURTHER.split(), f"init={first}", *settings]
    trained(scenes, Path(folder, "further"), further, {})
    face_scenes.thin(scenes, fewer := Path(folder, "fewer.json"))
    last = [*LAST.split(), f"init={Path(folder, 'further')}", *settings]
    trained(fewer, Path(folder, "last"), last, CHOSEN).save(SHIPPED_FINDER)


if __name__ == "__main__":
    main(*sys.argv[1:])
