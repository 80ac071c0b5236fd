"""The labels that the shipped face models learn from. `face_models.py` trains on them."""

import csv
import dataclasses
from pathlib import Path

import numpy as np
from timing import data_folder

from nforest.data.schemes import IBUG68, MEDIAPIPE478
from nforest.runtime.frames import as_complex, as_points, fit_frame
from nforest.teaching.mesh_to_68 import points_68

SMALLEST = 56  # pixels across: the teacher's points on a smaller face are too coarse
LENS = 0.07  # of a face's size: how far sunglasses reach beyond the eyes
# These two were chosen on 300-W's validation faces.
RIDGE = 0.05  # of the map from a mesh to 300-W's points
MESH_DOUBT = 1.5  # times the error that the map leaves, to weigh against a model's expected error
# These were chosen on AFLW2000's first 300 faces, whose jaw lies further back than the mesh's edge.
JAW_BACK, JAW_DOWN = 0.12, 0.02  # at the ears, in widths of the face
LABELLED_SHARE = np.repeat([0, 0.3, 0.55], [17, 10, 41])[:, None]  # against the mesh's own points
MIRROR, MIRROR_68 = list(MEDIAPIPE478.mirror), list(IBUG68.mirror)


def with_samples(dataset, samples):
    return dataclasses.replace(dataset, samples=list(samples), regions=())


def fairface(meshes, split):
    """The faces of a split that are large enough, and nearly whole in their photo."""
    with open(data_folder() / "fairface" / "photos.csv", newline="") as table:
        names = {Path(row["file"]).name for row in csv.DictReader(table) if row["split"] == split}

    def usable(face):
        whole = ((face.points > 0) & (face.points < 319)).all(1).mean() > 0.9
        return face.image_path.name in names and whole and size(face.points) > SMALLEST

    return with_samples(meshes, filter(usable, meshes))


def sunglasses():
    """The stems of FairFace's photos whose middle face wears them."""
    lines = Path(__file__).with_name("sunglasses.txt").read_text().splitlines()
    return {stem for line in lines if not line.startswith("#") for stem in line.split()}


def with_hidden_eyes(dataset):
    """The teacher puts eyes behind dark glasses too. Mark them, and the points close to them."""
    stems, eyes = sunglasses(), dataset.scheme.groups["eyes"]

    def marked(face):
        shape = as_complex(face.points)
        if not (face.teacher and face.image_path.stem in stems and is_central(face.points)):
            return face
        near = abs(shape[:, None] - shape[eyes]).min(1) < LENS * size(face.points)
        return dataclasses.replace(face, visible=np.where(near, 0, np.nan))

    return with_samples(dataset, map(marked, dataset))


def is_central(points):
    return (abs(points.mean(0) - 160) < 40).all()


def size(points):
    return np.sqrt(np.ptp(points[:, :2], axis=0).prod())


def in_3d(face):
    return np.c_[face.points, face.depth]


def yaw(face):
    """Degrees from frontal, from the depth of a mesh's cheeks."""
    across = in_3d(face)[454] - in_3d(face)[234]
    return np.degrees(np.arcsin(abs(across[2]) / np.linalg.norm(across)))


def repeats(meshes):
    """How often to show each face, so that blinks, glances and open mouths are not rare."""
    points = np.array([in_3d(face) for face in meshes])

    def gap(first, second):
        return np.linalg.norm(points[:, first] - points[:, second], axis=1)

    eyes = (gap(159, 145) / gap(33, 133), gap(386, 374) / gap(263, 362))
    glance = abs(gap(468, 33) / gap(33, 133) - gap(473, 263) / gap(263, 362))
    rarities = [-np.minimum(*eyes), gap(13, 14) / gap(33, 263), glance]
    rare = [(x > np.quantile(x, [[0.9], [0.97]])).sum(0) for x in rarities]
    return 1 + 2 * rare[0] + rare[1] + rare[2]


def repeated(dataset, counts):
    return with_samples(
        dataset, (x for x, n in zip(dataset, counts, strict=True) for _ in range(n))
    )


def paired(labelled, meshes):
    """For each labelled face of 68 points, the mesh that lies on it, or None."""
    by_photo = {path.resolve(): rows for path, rows in meshes.by_image().items()}

    def gap(face, mesh):
        return np.linalg.norm(points_68(in_3d(mesh))[:, :2] - face.points, axis=1).mean()

    def mesh_on(face):
        near = [meshes[row] for row in by_photo.get(face.image_path.resolve(), [])]
        return next((mesh for mesh in near if gap(face, mesh) < 0.08 * size(face.points)), None)

    return [mesh_on(face) for face in labelled]


class MeshMap:
    """From a mesh to 68 points as 300-W's labellers put them. It makes a research-only teacher."""

    def __init__(self, faces, meshes):
        pairs = [(x.points, in_3d(mesh)) for x, mesh in zip(faces, meshes, strict=True) if mesh]
        pairs += [(x[MIRROR_68] * (-1, 1), mesh[MIRROR] * (-1, 1, 1)) for x, mesh in pairs]
        first = as_complex(pairs[0][1][:, :2]) + as_complex(pairs[len(pairs) // 2][1][:, :2])
        self.mean = (first - first.mean()) / size(as_points(first))
        features, rough, axes = self._features([mesh for _, mesh in pairs])
        offsets = (as_complex([x for x, _ in pairs]) - rough) / axes
        self.centre, self.offset = features.mean(0), offsets.mean(0)
        features -= self.centre
        gram = features.T @ features + RIDGE * np.eye(features.shape[1])
        self.weights = np.linalg.solve(gram, features.T @ (offsets - self.offset))
        self.errors = abs(features @ self.weights + self.offset - offsets).mean(0)

    def __call__(self, meshes):
        """Complex shapes, and each point's expected error."""
        features, rough, axes = self._features([in_3d(mesh) for mesh in meshes])
        offsets = (features - self.centre) @ self.weights + self.offset
        return rough + axes * offsets, abs(axes) * self.errors

    def _features(self, meshes):
        meshes = np.array(meshes)
        rough = as_complex([points_68(mesh)[:, :2] for mesh in meshes])
        centres, axes = fit_frame(self.mean, as_complex(meshes[..., :2]))
        local = (np.c_[as_complex(meshes[..., :2]), rough] - centres) / axes
        depth = (meshes[..., 2] - meshes[..., 2].mean(1, keepdims=True)) / abs(axes)
        return np.c_[local.real, local.imag, depth], rough, axes


def steadied(model, photo, shape):
    """A model's mean answer from near a shape, mirrored too, and each point's expected error."""
    middle, edge = shape.mean(), photo.shape[1] - 1
    starts = middle + (shape - middle) * np.array([[1], [0.93 + 0.1j], [1.07 - 0.1j]])
    plain = model.predict(photo, start=as_points(starts))
    other = model.predict(photo[:, ::-1], start=as_points(edge - starts.conj())[:, MIRROR_68])
    shapes = np.r_[as_complex(plain.points), edge - as_complex(other.points).conj()[:, MIRROR_68]]
    errors = np.r_[plain.error, other.error[:, MIRROR_68]].mean(0)
    return shapes.mean(0), np.hypot(errors, 2 * abs(shapes - shapes.mean(0)).mean(0))


def blended(model, mesh_map, meshes):
    """300-W's points on meshed faces, from two teachers that err in different ways."""
    said = {"teacher": "MediaPipe and a model of 300-W", "depth": None, "surface": None}
    for face, mapped, doubt in zip(meshes, *mesh_map(meshes), strict=True):
        shape, errors = steadied(model, face.read_image(), mapped)
        share = errors**2 / (errors**2 + (MESH_DOUBT * doubt) ** 2)
        yield dataclasses.replace(face, points=as_points(shape + share * (mapped - shape)), **said)


def projected(face, mesh):
    """A face's 68 points where a 3-D head has them, with its mesh's depth."""
    vertices = in_3d(mesh)
    points = points_68(vertices, "projected")
    across, down = vertices[454] - vertices[234], vertices[152] - vertices[10]
    down *= np.linalg.norm(across) / np.linalg.norm(down)
    back, side = np.cross(across, down) / np.linalg.norm(across), abs(np.linspace(-1, 1, 17))
    points[:17] += np.outer(JAW_BACK * side**0.5, back) + np.outer(JAW_DOWN * side, down)
    moved = points[:, :2] + LABELLED_SHARE * (face.points - points[:, :2])
    return dataclasses.replace(mesh, points=moved, depth=points[:, 2])
