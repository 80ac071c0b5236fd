"""Make a shipped model: python benchmarks/face_models.py NAME MEDIAPIPE_PYTHON FOLDER [SETTING ...]

It labels the photos, trains, and writes nforest/models/NAME.npz. Labels and runs stay in FOLDER,
where the other models share them, and where the same command goes on from where it was.

With `--keep-stages` it keeps the shipped model's stages, and only tunes its confidence head and
fits its depth. The shipped face68 then stands in for the first model of 300-W, and the map from
the mesh is fitted to its points.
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
from nforest.training.cascade.loop import with_confidence
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.lightning.log import TrainingLog
from nforest.training.lightning.trainer import Attachments, StageTrainer
from nforest.training.run.inputs import Inputs

FAIRFACE = "Photos from FairFace (Karkkainen and Joo, CC BY 4.0)."
OPEN = "Commercial use is allowed for the weights of {}, with attribution."  # true in its heirs too
RESEARCH = (
    "Research use only: trained on 300-W (iBUG, Imperial College London), whose terms exclude "
    "commercial use."
)
TUNING = "model.learning_rate=0.0015", "model.judge.effort=0.35", "model.reuse=5"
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
        return nforest.train(
            labels.with_hidden_eyes(make_labels()), run, *settings, *fixed, *self.settings
        )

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


class KeptStages(Recipes):
    @functools.cached_property
    def research(self):
        faces, model = (
            nforest.read_dataset(data_folder() / "300w/train.json"),
            nforest.load("face68"),
        )
        sure = [mesh for mesh in self.fairface if labels.yaw(mesh) < SURE_YAW]
        fits = [model.predict(mesh.read_image(), mesh.box)[0] for mesh in sure[::4]]
        taught = labels.blended(model, labels.MeshMap(fits, sure[::4]), sure)
        return faces, [None] * len(faces), list(taught), sure

    def method(self, name, make_labels, *settings):
        settings = compose_settings(
            [*settings, f"init={name}", *TUNING, *self.settings], name, None
        )
        dataset = labels.with_hidden_eyes(make_labels())
        inputs = Inputs(settings.of_kind("gnf"), dataset, Hardware(settings.trainer))
        # Calibration needs the photos that the stages never saw. Their split ignored copies.
        pictures = {photo: photo for photo in inputs.labels.pictures}
        inputs.labels = dataclasses.replace(inputs.labels, pictures=pictures)
        return inputs.method()

    def trained(self, name, make_labels, terms, *settings):
        method, old = self.method(name, make_labels, *settings), nforest.load(name).spec
        hardware, run = method.source.hardware, self.folder / f"{name}-head"
        log = TrainingLog(run, hardware, [], run)
        log.checkpoints.mkdir(parents=True, exist_ok=True)
        method.trainer = StageTrainer(hardware, log, Attachments(), method.plan.seed)
        stages = dataclasses.replace(old.cascade, confidence_head=None, doubt=None)
        new = with_confidence(method, stages, method.plan)
        parts = {part: getattr(new, part) for part in ("cascade", "calibration", "depth")}
        # The validation photos' error stands, and all else that was said of the old head goes.
        validation = {key: old.info["validation"][key] for key in ("error",)}
        info = old.info | {"validation": validation}
        return nforest.Model(dataclasses.replace(old, **parts, info=info))


def main(name, mediapipe, folder, *settings):
    if name not in (names := [model.name for model in nforest.list_models()]):
        raise SystemExit(f"NAME is {name!r}: give one of {', '.join(names)}")
    recipes = KeptStages if "--keep-stages" in settings else Recipes
    settings = [setting for setting in settings if setting != "--keep-stages"]
    spec = recipes(Path(mediapipe).absolute(), folder, settings).model(name).spec
    alone = dataclasses.replace(spec, finder=None, framing=None)  # they share the finder
    archive.write(FOLDER / f"{name}.npz", alone.kind, alone)


if __name__ == "__main__":
    main(*sys.argv[1:])
