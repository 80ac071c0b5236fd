"""Make the shipped finder: python benchmarks/face_finder.py MEDIAPIPE_PYTHON FOLDER [SETTING ...]

It labels FairFace's train split, trains on it alone, and writes nforest/models/face-finder.npz.
Run again with the same FOLDER, it goes on from where it was.
"""

import dataclasses
import subprocess
import sys
from pathlib import Path

from timing import data_folder

import nforest
from nforest.loading import SHIPPED_FINDER
from nforest.runtime.finder.frozen import Evidence

TERMS = (
    "Learned from FairFace (Karkkainen and Joo, CC BY 4.0), model-labelled by MediaPipe "
    "(Google, Apache-2.0). Commercial use is allowed, with attribution."
)
SETTINGS = """finder.train=only finder.smallest=28 finder.any_heading=false finder.unlabelled=0.01
finder.steps=24000 finder.scanner_effort=0.7 finder.scans=4 data.memory_gb=2 data.validation=0.02
trainer.accelerator=cpu trainer.tensorboard=false"""
# Chosen on FDDB's fold 1: FairFace's own backgrounds are too plain to set a threshold by.
EVIDENCE, PROPOSE_ABOVE = Evidence(scanner=0.35, verifier=1.0, landmarks=0.2, bias=-0.9), -0.5


def main(mediapipe, folder, *settings):
    labels, run = Path(folder, "labels.json"), Path(folder, "run")
    if not labels.exists():
        labels.parent.mkdir(parents=True, exist_ok=True)
        script = Path(__file__).with_name("label_faces.py")
        subprocess.run([mediapipe, script, data_folder() / "fairface", labels], check=True)
    options = [*SETTINGS.split(), f"terms='{TERMS}'", f"resume={run.exists()}", *settings]
    frozen = nforest.train(labels, run, *options).frozen
    info = {name: frozen.info[name] for name in ("settings", "terms")}
    tuned = dataclasses.replace(frozen, evidence=EVIDENCE, propose_above=PROPOSE_ABOVE, info=info)
    nforest.Finder(tuned).save(SHIPPED_FINDER)


if __name__ == "__main__":
    main(*sys.argv[1:])
