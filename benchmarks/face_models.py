"""Make a shipped model: python benchmarks/face_models.py NAME MEDIAPIPE_PYTHON FOLDER [SETTING ...]

It labels the photos, trains, and writes nforest/models/NAME.npz. Labels and runs stay in FOLDER,
where the other models share them, and where the same command goes on from where it was.
"""

import dataclasses
import functools
import subprocess
import sys
from pathlib import Path

import face_labels as labels
from timing import data_folder

import nforest
from nforest.runtime import archive
from nforest.shipped import FOLDER
from nforest.teaching.mesh_to_68 import with_68_points

FAIRFACE = "Photos from FairFace (Karkkainen and Joo, CC BY 4.0)."
OPEN = "Commercial use is allowed for the weights of {}, with attribution."  # true in its heirs too
RESEARCH = (
    "Research use only: trained on 300-W (iBUG, Imperial College London), whose terms exclude "
    "commercial use."
)
SURE_YAW = 52  # degrees by the mesh's own depth. Beyond it, the mesh takes profiles for less


class Recipes:
    def __init__(self, mediapipe, folder, settings):
        self.mediapipe, self.folder, self.settings = mediapipe, Path(folder).resolve(), settings

    def meshes(self, name, photos, *options):
        if not (file := self.folder / f"{name}-mesh.json").exists():
            command = [self.mediapipe, "-m", "nforest", "teach", *photos, "--teacher", "mediapipe"]
            subprocess.run(
                [*command, "--output", file, *options], check=True, cwd=FOLDER.parents[1]
            )
        return nforest.read_dataset(file)

    def trained(self, name, make_labels, terms, *settings):
        run = self.folder / name
        if (run / "metrics.json").exists():
            return nforest.load(run)
        fixed = ["trainer.tensorboard=false", f"terms='{terms}'", f"resume={run.exists()}"]
        return nforest.train(make_labels(), run, *settings, *fixed, *self.settings)

    @functools.cached_property
    def fairface(self):
        """Its train split. The test split's labels are written too, for `fairness.py`."""
        every = self.meshes("fairface", [data_folder() / "fairface/photos"], "--terms", FAIRFACE)
        if not (self.folder / "test-68.json").exists():
            test = labels.fairface(every, "test")
            nforest.write_dataset(test, self.folder / "test-mesh.json", overwrite=True)
            nforest.write_dataset(with_68_points(test), self.folder / "test-68.json")
        return labels.fairface(every, "train")

    @functools.cached_property
    def research(self):
        """300-W's training faces, and then FairFace's with such points: each with its mesh."""
        faces = nforest.read_dataset(data_folder() / "300w/train.json")
        meshes = labels.paired(faces, self.meshes("300w", [*map(Path.resolve, faces.by_image())]))
        model = self.trained("first-teacher", lambda: faces, RESEARCH)
        sure = [mesh for mesh in self.fairface if labels.yaw(mesh) < SURE_YAW]
        taught = labels.blended(model, labels.MeshMap(faces, meshes), sure)
        return faces, meshes, list(taught), sure

    def face68(self):
        faces, _, taught, _ = self.research
        return labels.with_samples(faces, [*faces, *faces, *taught])

    def face68_wide(self):
        faces, meshes, taught, sure = self.research
        pairs = zip([*faces, *taught], [*meshes, *sure], strict=True)
        pairs = [(face, mesh) for face, mesh in pairs if mesh and labels.yaw(mesh) < SURE_YAW]
        solid = labels.with_samples(faces, (labels.projected(*pair) for pair in pairs))
        return labels.repeated(solid, [1 + 2 * (labels.yaw(mesh) > 28) for _, mesh in pairs])

    def face68_open(self):
        return labels.repeated(with_68_points(self.fairface), labels.repeats(self.fairface))

    def face478_open(self):
        return labels.repeated(self.fairface, labels.repeats(self.fairface))

    def model(self, name):
        recipe = name.replace("-", "_")
        terms = OPEN.format(name) if name.endswith("-open") else RESEARCH
        return self.trained(name, getattr(self, recipe), terms, f"experiment={recipe}")


def main(name, mediapipe, folder, *settings):
    if name not in (names := [model.name for model in nforest.list_models()]):
        raise SystemExit(f"NAME is {name!r}: give one of {', '.join(names)}")
    spec = Recipes(Path(mediapipe).absolute(), folder, settings).model(name).spec
    alone = dataclasses.replace(spec, finder=None, framing=None)  # they share the finder
    archive.write(FOLDER / f"{name}.npz", alone.kind, alone)


if __name__ == "__main__":
    main(*sys.argv[1:])
