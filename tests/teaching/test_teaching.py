"""Labels from a teacher: where they lie, which are left out, and what their file says."""

import dataclasses
import functools
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import BOX, TINY, distance
from scipy import ndimage
from scipy.spatial.transform import Rotation

import nforest
from nforest.data.images import write_image
from nforest.data.schemes import IBUG68, MEDIAPIPE478
from nforest.teaching.mediapipe_mesh import hidden, triangles_of, visible_surface
from nforest.teaching.mesh_to_68 import points_68
from nforest.training.config.compose import compose_settings
from nforest.training.config.hardware import Hardware
from nforest.training.labels.shapes import mean_head
from nforest.training.run.inputs import Inputs

SPOTS = np.array([[30.3, 24.6], [70.8, 30.2], [48.4, 62.5]])


def spots(photo):
    """A teacher: the middle of the light in each colour. All lie at one depth."""
    if photo.max() < 100:
        return None
    places = [ndimage.center_of_mass(photo[..., c].astype(float))[::-1] for c in range(3)]
    return np.c_[places, np.full(3, 9)]


@pytest.fixture
def photos(folder, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)  # where the commands find `spots`
    grid = np.stack(np.meshgrid(np.arange(100), np.arange(90)), -1)[:, :, None]
    for n in range(6):
        light = 255 * np.exp(-((grid - SPOTS - n) ** 2).sum(3) / 18)
        write_image(folder / f"photos/{n}.png", light.astype(np.uint8))
    write_image(folder / "photos/dark.png", np.zeros((90, 100), np.uint8))
    (folder / "photos/broken.jpg").write_bytes(b"\xff\xd8\xff")
    (folder / "photos/notes.txt").write_text("")
    return folder / "photos"


def test_any_function_teaches_and_all_that_is_left_out_is_told(photos):
    labels = nforest.teach(spots, photos)
    assert distance(labels.points, SPOTS + np.arange(6)[:, None, None]) < 0.05
    assert {sample.teacher for sample in labels} == {"spots"}
    assert "broken.jpg" in labels.notes[0]
    assert [note.split(": ")[1] for note in labels.notes[1:]] == ["1", "1"]


def test_an_answer_that_does_not_follow_the_photo_is_doubtful(photos):
    def stuck(photo):
        return None if (found := spots(photo)) is None else [found[:, :2], SPOTS / 2 + (60, 50)]

    labels = nforest.teach(stuck, photos)
    assert (len(labels), [region.ignore for region in labels.regions]) == (6, [True] * 6)
    assert len(nforest.teach(stuck, photos, tolerance=0.45)) == 12
    with pytest.raises(ValueError, match="no label was made from 8 photos.*doubtful: 7"):
        nforest.teach(lambda photo: SPOTS, photos, tolerance=0.01)


@pytest.mark.parametrize(
    "answer", [np.zeros((1, 3, 4)), np.zeros(6), np.zeros((1, 1, 2)), [{"x": 1}], (SPOTS, [1])]
)
def test_a_wrong_answer_is_refused(photos, answer):
    with pytest.raises(ValueError, match=r"must give \(N, L, 2\)"):
        nforest.teach(lambda photo: answer, photos)


@pytest.mark.parametrize(
    "answer, cause",
    [(SPOTS / (100, 90), "shares of the photo"), (np.c_[SPOTS, [1, 0.9, 0.2]], "third column")],
)
def test_an_answer_that_is_not_in_pixels_is_refused(photos, answer, cause):
    with pytest.raises(ValueError, match=cause):
        nforest.teach(lambda photo: answer, photos, tolerance=1)


def test_every_photo_and_every_specimen_is_counted(photos):
    def partly(photo):
        return None if (found := spots(photo)) is None else [found, found * [[1], [1], [np.nan]]]

    steps = []
    labels = nforest.teach(partly, photos, progress=lambda *step: steps.append(step))
    assert len(labels) == 6 and "left out for points that are not numbers: 6" in labels.notes
    assert steps == [(done, 8) for done in range(1, 9)]


@pytest.mark.parametrize(
    "teacher, words",
    [
        ("test_teaching.py:spots", "states no terms"),
        ("test_teaching.spots", "MODULE:FUNCTION"),
        ("MediaPipe", "a teacher is mediapipe"),
        ("test_teaching:SPOTS", "name a function"),
    ],
)
def test_teachers_as_users_type_them(photos, cli, teacher, words):
    assert words in cli("teach", photos, "--teacher", teacher, "--output", "labels.json")[2]


def test_the_command_shows_a_models_terms(folder, face, cli):
    write_image("face.png", face)
    command = "teach face.png --teacher face68 --backend numpy --output labels.json"
    assert "terms: Research use only" in cli(*command.split())[1]


def test_a_model_teaches_with_its_terms_and_its_confidence(folder, face, shipped):
    write_image("face.png", face)
    (label,) = nforest.teach("face68", "face.png", terms="My photos")
    assert distance(label.points, shipped.predict(face, BOX).points) < 2
    assert label.terms == shipped.info["terms"] + "\nMy photos"
    with pytest.raises(ValueError, match="doubtful: 1"):
        nforest.teach(shipped, "face.png", min_confidence=1)


def test_the_file_says_who_labelled_it_and_its_terms_reach_the_model(photos, cli):
    command = "teach", photos, "--teacher", "test_teaching:spots", "--terms", "CC BY", "--output"
    assert cli(*command, "labels.json")[0] == 1  # for the broken photo
    with open("labels.json") as file:
        assert json.load(file)["info"]["description"] == "Model-labelled, by spots."
    assert nforest.read_dataset("labels.json")[0].depth.shape == (3,)
    assert cli("convert", "labels.json", "labels.tps")[0] == 0
    assert nforest.train("labels.tps", "run", *TINY, "terms=Mine").info["terms"] == "Mine\nCC BY"
    status, _, errors = cli(*command, "labels.json")
    assert status and "exists" in errors


def test_a_function_that_calls_a_model_passes_on_its_terms(folder, face, shipped):
    def fit(photo, model):
        return model.find(photo).points

    write_image("face.png", face)
    for teacher in (
        shipped.find,
        lambda photo: fit(photo, shipped),
        functools.partial(fit, model=shipped),
        nforest.Teacher(lambda photo: shipped.find(photo), "mine", "My terms"),
    ):
        assert "Research use only" in nforest.teach(teacher, "face.png").terms


def test_only_labels_that_people_made_validate(stars):
    data = nforest.read_dataset(stars / "train.json")
    mixed = [dataclasses.replace(x, teacher="t" if n % 2 else None) for n, x in enumerate(data)]
    settings = compose_settings(TINY, "stars", None)
    inputs = Inputs(settings, dataclasses.replace(data, samples=mixed), Hardware(settings.trainer))
    held = inputs.method().source.validation.crops.labelled.dataset
    assert [sample.teacher for sample in held] == [None] * 6


def test_a_triangle_hides_only_what_lies_behind_it():
    points = np.array([[0, 0, 0], [9, 0, 0], [0, 9, 0], [2, 2, 3], [2, 2, -3], [7, 7, 3]], float)
    triangles = triangles_of([(0, 1), (2, 1), (0, 2), (2, 3)])
    assert triangles.tolist() == [[0, 1, 2]]
    assert np.flatnonzero(hidden(points, triangles)).tolist() == [3]
    assert sorted(visible_surface(points, triangles).tolist()) == sorted(
        np.delete(points, 3, 0).tolist()
    )


@pytest.fixture(scope="module")
def head():
    return np.array(nforest.load("face478-open", "numpy").scheme.head)


def test_the_mesh_has_mediapipes_mirror_pairs_and_groups(head):
    mirror, groups = MEDIAPIPE478.mirror, MEDIAPIPE478.groups
    assert [mirror[p] for p in (1, 33, 61, 133, 159, 234, 468)] == [1, 263, 291, 362, 386, 454, 473]
    assert [len(groups[name]) for name in ("outline", "lips", "eyes", "irises")] == [36, 40, 32, 10]
    assert head[groups["right_iris"], 0].max() < 0 < head[groups["left_eye"], 0].min()


def test_the_jaw_of_a_turned_head_is_on_its_outline_or_projected(head):
    frontal = points_68(head)
    np.testing.assert_allclose(frontal[list(IBUG68.mirror)] * (-1, 1, 1), frontal, atol=1e-3)
    turn = Rotation.from_euler("y", 45, degrees=True)
    outline, projected = (points_68(turn.apply(head), jaw) for jaw in ("outline", "projected"))
    np.testing.assert_allclose(projected, turn.apply(points_68(head, "projected")), atol=1e-9)
    assert outline[1, 0] < outline[36, 0] + 0.03 < projected[1, 0]


def test_the_mean_head_undoes_each_faces_pose(head):
    angles = np.random.default_rng(0).normal(0, 20, (6, 3))
    faces = [Rotation.from_euler("yzx", a * (1, 1, 0), True).apply(head) * 90 for a in angles]
    samples = [nforest.Sample(None, x[:, :2] + 50, depth=x[:, 2]) for x in faces]
    found = mean_head(nforest.Dataset(samples, MEDIAPIPE478))
    assert distance(found, head) < 0.03


def test_fine_tuning_keeps_anchors_head_visibility_and_terms(folder, face):
    first = nforest.load("face68-open")
    points = first.predict(face, BOX).points + np.random.default_rng(0).normal(size=(4, 68, 2))
    data = nforest.Dataset.from_arrays([face.copy() for _ in points], points, [BOX] * 4)
    brief = "model.steps=2", "model.learning_rate=1e-6", "init=face68-open"
    tuned = nforest.train(data, "run", *TINY, *brief)
    found, before = tuned.predict(face, BOX), first.predict(face, BOX)
    assert distance(found.points, before.points) < 1.5 and found.visibility.mean() > 0.8
    assert len(tuned.spec.cascade.stages[0].encoder.descriptor.anchors) == 24
    assert (tuned.scheme.head, tuned.info["terms"]) == (first.scheme.head, first.info["terms"])
    assert abs(found.depth - before.depth).max() < 3
