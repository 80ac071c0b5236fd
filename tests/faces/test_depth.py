"""Depth, and the connections that draw a face."""

import collections
import dataclasses
import pickle

import numpy as np
import pytest
from helpers import BOX, RELEASED
from portraits import moved
from scipy.spatial.transform import Rotation

import nforest
from nforest.data.schemes import IBUG68, MEDIAPIPE478, SCHEMES
from nforest.runtime.frames import as_complex
from nforest.runtime.scheme import Scheme
from nforest.training.cascade.depth import fit_depth

SOLID = np.random.default_rng(0).normal(size=(12, 3)) * (1, 1, 0.5)
SOLID -= SOLID.mean(0)
ROCK = Scheme("custom", tuple("abcdefghijkl"))


def views(count, seed, yaw):
    """Of the solid, at any size and roll."""
    random = np.random.default_rng(seed)
    angles = random.uniform(-1, 1, (count, 3)) * (yaw, 15, 180)
    turns = Rotation.from_euler("yxz", angles, degrees=True)
    return np.array([turn.apply(SOLID) * random.uniform(20, 200) for turn in turns])


@pytest.mark.parametrize("seen, turned", [(60, 0), (3, 60)], ids=["labelled", "turned"])
def test_depth_is_learned_from_the_labels(seen, turned):
    labelled = views(200, 1, seen) if seen > 3 else [SOLID * 50] * 200
    samples = [nforest.Sample(None, x[:, :2] + 300, depth=x[:, 2] + 40) for x in labelled]
    model = fit_depth(nforest.Dataset(samples, ROCK), as_complex(SOLID[:, :2]), turned)
    others = views(20, 2, 50) if seen > 3 else [Rotation.from_euler("y", 0.8).apply(SOLID) * 90]
    others = np.array(others)
    errors = abs(model(others[..., :2] - 70) - others[..., 2])
    assert errors.mean() < 0.08 * abs(others[..., 2]).mean()


def test_no_depth_is_made_up(shipped, face):
    samples = [nforest.Sample(None, SOLID[:, :2])]
    assert fit_depth(nforest.Dataset(samples, ROCK), as_complex(SOLID[:, :2])) is None
    assert shipped.find(face).depth is None and shipped.find(face)[0].depth is None
    stars = nforest.load(RELEASED / "gnf.npz", "numpy").predict(face, BOX)
    assert stars.depth is None and stars.transform is None


@pytest.mark.parametrize("backend", ["c", "numpy"])
@pytest.mark.parametrize("name", ["face68-open", "face478-open"])
def test_every_way_to_a_result_has_depth_and_a_transform(name, backend, face):
    model = nforest.load(name, backend)
    found, tracked = model.find(face), nforest.Tracker(model, count=2).update(face)
    others = [model.predict(face, BOX), model.predict_batch([face[:9], face], [[], BOX])[1]]
    others += [tracked.take([0]), pickle.loads(pickle.dumps(found))]
    for other in [*others, nforest.Landmarks.join([found.take([]), found])]:
        np.testing.assert_allclose(other.depth, found.depth, atol=5)
        np.testing.assert_allclose(other.transform, found.transform, rtol=0.03, atol=3)
    assert all(np.isnan(x[1]).all() for x in (tracked.depth, tracked.transform, tracked.camera))
    nothing = model.find(face * 0)
    assert nothing.depth.shape == (0, len(model.scheme)) and nothing.transform.shape == (0, 4, 4)
    one, groups = found[0], model.scheme.groups
    assert one.depth.argmin() in groups["nose"] and abs(one.depth.mean()) < 0.5
    assert 0.4 < np.ptp(one.depth) / np.ptp(one.points[:, 0]) < 1
    x, y, z = one.camera @ one.transform[:3, 3]
    np.testing.assert_allclose((x / z, y / z), one.group("eyes").mean(0), atol=4)


def test_depth_is_in_pixels_whatever_the_roll(face, face_points):
    model = nforest.load()
    depth, rolled = model.find(face).depth, moved(face, face_points, 30)[0]
    np.testing.assert_allclose(model.find(rolled).depth, depth, atol=6)
    np.testing.assert_allclose(model.find(face[::2, ::2]).depth, depth / 2, atol=4)


def test_a_depth_model_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="another mean shape"):
        dataclasses.replace(nforest.load("face68").spec, depth=nforest.load().spec.depth)


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
def test_a_faces_outlines_are_symmetric(scheme):
    groups = [pairs for name, pairs in scheme.connections.items() if name != "mesh"]
    edges = {frozenset(pair) for pairs in groups for pair in pairs}
    assert edges and edges == {frozenset(scheme.mirror[p] for p in edge) for edge in edges}


def test_the_mesh_is_a_sheet_with_holes_for_the_eyes_and_the_mouth():
    edges, near = MEDIAPIPE478.connections["mesh"], collections.defaultdict(set)
    for first, second in edges:
        near[first].add(second)
        near[second].add(first)
    rims = {frozenset((a, b)) for a, b in edges if len(near[a] & near[b]) == 1}
    parts = "outline", "right_eye", "left_eye", "inner_lips"
    assert rims == {frozenset(pair) for part in parts for pair in MEDIAPIPE478.connections[part]}
    assert (len(near), len(edges)) == (468, 1322)


def test_a_file_with_no_connections_gets_its_schemes(tmp_path):
    spec = nforest.load().spec
    bare = dataclasses.replace(spec, scheme=dataclasses.replace(spec.scheme, connections={}))
    nforest.Model(bare).save(tmp_path / "bare.npz")
    connections = nforest.load(tmp_path / "bare.npz").scheme.connections
    assert connections == IBUG68.connections and [41, 36] in connections["right_eye"]
    assert IBUG68.subset([31, 32, 36]).connections == {"nose": [[0, 1]]}
