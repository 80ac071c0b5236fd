"""Train the shipped finder further: face_finder.py MEDIAPIPE_PYTHON CLIP_ART FOLDER [SETTING ...]

CLIP_ART is the `png` folder of Open Clip Art 0.18, which Debian has as `openclipart-png`.

MediaPipe labels FairFace's train split, and the shipped finder adds the faces that it missed.
Harder scenes are drawn from those, and the scanner and the verifier learn from them side by side,
on a core each. The result replaces nforest/models/face-finder.npz. Run again with the same FOLDER,
it goes on from where it was.
"""

import dataclasses
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import face_scenes
from timing import data_folder

import nforest
from nforest.loading import SHIPPED_FINDER
from nforest.runtime.finder.frozen import Evidence

TERMS = (
    "Learned from FairFace (Karkkainen and Joo, CC BY 4.0), model-labelled by MediaPipe "
    "(Google, Apache-2.0), and from Open Clip Art (public domain). Commercial use is allowed, "
    "with attribution."
)
FACES, EMPTY = 70_000, 4_000  # drawn scenes with a face, and with none
SETTINGS = """finder.train=only finder.smallest=28 finder.any_heading=false finder.batch=192
finder.round_steps=5200 finder.unlabelled=0.002 data.memory_gb=12 data.validation=0.002
trainer.accelerator=cpu trainer.threads=1 trainer.tensorboard=false"""
RUNS = {  # each gives the network of its name
    "scanner": "finder.steps=800 finder.scanner_effort=100 finder.learning_rate=0.009 "
    "finder.obscured=0.4",
    "verifier": "finder.steps=57000 finder.scanner_effort=0 finder.learning_rate=0.018 "
    "finder.obscured=0.5",
}
# Chosen on the tuning photos of FDDB and of masks: FairFace's own backgrounds are too plain.
CHOSEN = {"evidence": Evidence(0.4, 1.0, 0.2, -1.5), "propose_above": -1.7}


def main(mediapipe, clip_art, folder, *settings):
    def trained(name):
        run = Path(folder, name)
        if not (run / "metrics.json").exists():
            paths = (
                f"data.train={scenes}",
                f"init={first}",
                f"output={run}",
                f"resume={run.exists()}",
            )
            options = [*paths, *SETTINGS.split(), *RUNS[name].split(), *settings]
            subprocess.run([sys.executable, "-m", "nforest", "train", *options], check=True)
        return nforest.load_finder(run).frozen

    labels, first, scenes = (
        Path(folder, name) for name in ("labels.json", "first.npz", "scenes.json")
    )
    if not Path(clip_art, "signs_and_symbols").is_dir():
        raise SystemExit(f"{clip_art} holds no Open Clip Art: install Debian's openclipart-png")
    Path(folder).mkdir(parents=True, exist_ok=True)
    if not first.exists():
        shutil.copy(SHIPPED_FINDER, first)
    if not labels.exists():
        script = Path(__file__).with_name("label_faces.py")
        subprocess.run([mediapipe, script, data_folder() / "fairface", labels], check=True)
    if not scenes.exists():
        face_scenes.write(labels, clip_art, nforest.load_finder(first), scenes, FACES, EMPTY)
    with ThreadPoolExecutor() as pool:
        runs = dict(zip(RUNS, pool.map(trained, RUNS), strict=True))
    info = {"settings": {name: run.info["settings"] for name, run in runs.items()}, "terms": TERMS}
    both = dataclasses.replace(runs["verifier"], scanner=runs["scanner"].scanner, info=info)
    nforest.Finder(dataclasses.replace(both, **CHOSEN)).save(SHIPPED_FINDER)


if __name__ == "__main__":
    main(*sys.argv[1:])
