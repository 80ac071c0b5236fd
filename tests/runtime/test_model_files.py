"""Files that releases wrote must keep opening, and no other file may do harm."""

import io
import json
import zipfile

import numpy as np
import pytest
from helpers import KINDS, RELEASED, ROOT, distance
from hypothesis import given
from hypothesis import strategies as st

import nforest

EXPECTED = json.loads((RELEASED / "expected.json").read_text())
SAMPLE = nforest.read_dataset(RELEASED / "labels.json")[0]
IMAGE = nforest.read_image(SAMPLE.image_path)


def parts(kind):
    arrays = dict(np.load(RELEASED / f"{kind}.npz"))
    return json.loads(arrays.pop("header").tobytes()), arrays


def saved(folder, header, arrays):
    np.savez(
        folder / "changed.npz", header=np.frombuffer(json.dumps(header).encode(), "u1"), **arrays
    )
    return folder / "changed.npz"


def refused_or_finite(path):
    try:
        found = nforest.load(path).predict(IMAGE, SAMPLE.box)
    except ValueError as error:
        assert path.name in str(error)
    else:
        assert np.isfinite(found.points).all() and np.isfinite(found.confidence).all()


def test_a_newer_version_is_refused_by_name(tmp_path):
    header, arrays = parts("gnf")
    with pytest.raises(ValueError, match="format version 99.*upgrade"):
        nforest.load(saved(tmp_path, header | {"format": 99}, arrays))


@pytest.mark.parametrize("kind", KINDS)
def test_every_array_is_checked(kind, tmp_path):
    header, arrays = parts(kind)
    for name, array in arrays.items():
        changes = [None, array[None], array.astype(np.uint64), array[:-1] if array.size else None]
        if array.dtype.kind == "f" and array.size:
            changes.append(array * np.nan)
        if name.endswith(("units", "nodes")):
            changes += [array * 0 - 1, array * 0 + 30_000]
        for change in changes:
            changed = {k: v for k, v in (arrays | {name: change}).items() if v is not None}
            with pytest.raises(ValueError, match="changed.npz"):
                nforest.load(saved(tmp_path, header, changed), "numpy")


def places(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list) and key != "info":
            yield from places(value)


@pytest.mark.parametrize("kind", KINDS)
@given(
    st.integers(0, 10**6),
    st.sampled_from([None, 0, -1, 5, 2000, 1e-30, 1e9, np.nan, "x", [], {}, True]),
)
def test_any_header_is_refused_or_safe(kind, tmp_path, number, value):
    header, arrays = parts(kind)
    tree, key = (found := list(places(header)))[number % len(found)]
    tree[key] = value
    refused_or_finite(saved(tmp_path, header, arrays))


@pytest.mark.parametrize("kind", KINDS)
@given(st.integers(0, 10**6), st.sampled_from([0, -1, 1]))
def test_extreme_values_are_refused_or_safe(kind, tmp_path, number, sign):
    header, arrays = parts(kind)
    array = list(arrays.values())[number % len(arrays)]
    limit = np.finfo(array.dtype) if array.dtype.kind == "f" else np.iinfo(array.dtype)
    array[...] = sign * min(float(limit.max), 1e11)
    with np.errstate(all="ignore"):
        refused_or_finite(saved(tmp_path, header, arrays))


@given(st.floats(0, 0.999), st.booleans())
def test_damaged_bytes_never_give_another_answer(tmp_path, share, cut):
    content = bytearray((RELEASED / "gnf.npz").read_bytes())
    place = int(share * len(content))
    content[place] ^= 0x55
    (tmp_path / "damaged.npz").write_bytes(content[:place] if cut else content)
    try:
        found = nforest.load(tmp_path / "damaged.npz").predict(IMAGE, SAMPLE.box)
    except ValueError as error:
        assert "damaged.npz" in str(error)
    else:
        assert not cut and distance(found.points[0], EXPECTED["gnf"]["points"]) < 0.05


def test_foreign_files(tmp_path):
    np.savez(tmp_path / "pickled.npz", header=np.array([{}], object))
    np.savez(tmp_path / "other.npz", x=np.zeros(3))
    (tmp_path / "shape_predictor.dat").write_bytes(b"\x01\x01\x81")
    with zipfile.ZipFile(tmp_path / "boastful.npz", "w") as archive:
        fields = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        np.lib.format.write_array_header_1_0(stream := io.BytesIO(), fields)
        archive.writestr("header.npy", stream.getvalue())
    causes = {
        "pickled": "holds object",
        "other": "no header",
        "shape": "dlib model.*retrain",
        "boast": "size",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=cause):
            nforest.load(next(tmp_path.glob(f"{name}*")))


def test_a_model_file_holds_no_local_paths(run, shipped):
    for path in (run / "model.npz", shipped.path):
        header = np.load(path)["header"].tobytes().decode()
        assert str(run.parent) not in header and str(ROOT) not in header and ".json" not in header
    assert "Research use only" in shipped.info["terms"] and shipped.path.stat().st_size <= 2e6
