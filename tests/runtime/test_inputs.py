"""Arrays, boxes and image files, as users bring them."""

import cv2
import dlib
import numpy as np
import pytest
from helpers import BOX, SIZE, distance
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import nforest
from nforest.data.images import image_size
from nforest.runtime import limits
from nforest.runtime.inputs import as_image
from nforest.runtime.pixels import grey_bytes

# Model-labelled, by dlib's 68-point predictor: outer eye corners, nose tip, mouth corners.
DLIB_POINTS = {36: (209, 196), 45: (319, 190), 30: (269, 238), 48: (230, 280), 54: (302, 277)}

SAME = {
    "BGR view": lambda x: x[:, :, ::-1],
    "slice": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "negative strides": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "Fortran": np.asfortranarray,
    "PIL": Image.fromarray,
    "RGBA": lambda x: np.dstack([x, x[..., 0] * 0]),
    "grey": grey_bytes,
    "grey with a channel": lambda x: grey_bytes(x)[..., None],
}
NEAR = {
    "16 bits": lambda x: x.astype(np.uint16) * 257,
    "12 bits": lambda x: x.astype(np.uint16) * 16,
    "big-endian": lambda x: (x.astype(np.uint16) * 257).astype(">u2"),
    "0 to 1": lambda x: x / 255,
    "0 to 255": lambda x: x.astype(np.float32),
    "int64": lambda x: x.astype(np.int64),
    "palette": lambda x: Image.fromarray(x).quantize(256),
    "NaN far away": lambda x: np.concatenate([x, np.full((9, *x.shape[1:]), np.nan)]),
}


def test_the_portraits_landmarks_are_where_dlib_puts_them(model, face):
    found = model.predict(face, BOX)
    assert found.points.shape == (1, 68, 2) and found.points.dtype == np.float32
    assert distance(found.points[0, list(DLIB_POINTS)], list(DLIB_POINTS.values())) < 0.025 * SIZE
    assert found.confidence[0] > 0.8 and found.error.shape == (1, 68)
    assert found.visibility.min() > 0.5 and found.composition is None


@pytest.mark.parametrize("form", SAME)
def test_the_same_pixels_give_the_same_points(model, face, form):
    expected = model.predict(face.copy(), BOX).points
    np.testing.assert_array_equal(model.predict(SAME[form](face), BOX).points, expected)


@pytest.mark.parametrize("form", NEAR)
def test_other_depths_give_nearly_the_same_points(model, face, form):
    found = model.predict(NEAR[form](face), BOX).points
    assert distance(found, model.predict(face, BOX).points) < 0.005 * SIZE


@pytest.mark.parametrize(
    "image, cause",
    [
        (None, "imread"),
        ("photo.jpg", "path"),
        (np.zeros((0, 0, 3), np.uint8), "empty"),
        (np.zeros((3, 600, 512), np.uint8), "channels come first"),
        (np.full((600, 512), np.nan), "NaN"),
        (np.zeros((600, 512), bool), "bool"),
        (np.broadcast_to(np.uint8(0), (30_000, 30_000)), "pixels"),
    ],
)
def test_bad_images_are_named(model, image, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        model.predict(image, BOX)


def test_a_face_3000_pixels_wide(model, face):
    large = cv2.resize(grey_bytes(face)[:450], None, fx=16, fy=16, interpolation=cv2.INTER_CUBIC)
    large[:, ::2] //= 2  # stripes, which would alias
    found = (model.predict(large, BOX * 16 + 7.5).points - 7.5) / 16
    assert distance(found, model.predict(face, BOX).points) < 0.01 * SIZE


@pytest.mark.parametrize(
    "boxes",
    [
        BOX.tolist(),
        (tuple(BOX),),
        [np.int32(value) for value in BOX],
        [[*BOX, 0.99]],
        dlib.rectangle(*BOX.astype(int).tolist()),
        dlib.rectangles([dlib.rectangle(*BOX.astype(int).tolist())]),
    ],
)
def test_forms_of_a_box(shipped, face, boxes):
    np.testing.assert_array_equal(
        shipped.predict(face, boxes).points, shipped.predict(face, BOX).points
    )


def test_width_and_height(shipped, face):
    found = shipped.predict(face, [*BOX[:2], *BOX[2:] - BOX[:2]], box_format="xywh")
    np.testing.assert_array_equal(found.points, shipped.predict(face, BOX).points)


@pytest.mark.parametrize("boxes", [[], (), np.empty((0, 4)), dlib.rectangles()])
def test_no_boxes(model, face, boxes):
    found = model.predict(face, boxes)
    assert (found.points.shape, found.confidence.shape, found.error.shape) == (
        (0, 68, 2),
        (0,),
        (0, 68),
    )


def test_a_box_partly_outside(model, face):
    found = model.predict(face[:, 195:], BOX - [195, 0, 195, 0]).points + (195, 0)
    assert distance(found, model.predict(face, BOX).points) < 0.03 * SIZE


@pytest.mark.parametrize(
    "boxes, cause",
    [
        ([BOX, [300, 300, 100, 100]], r"box 1 \(300, 300, 100, 100\).*box_format"),
        ([10, 10, 10, 50], "box 0.*empty"),
        ([10, np.nan, 50, 50], "box 0.*NaN"),
        ([900, 900, 990, 990], "box 0.*outside"),
        ([0.2, 0.2, 0.7, 0.7], "fractions"),
        ([1, 2, 3], "shape"),
        (np.broadcast_to(BOX, (limits.BOXES + 1, 4)), "limit"),
        (np.broadcast_to([1, 1, 50, 50], (10**12, 4)), "limit"),
    ],
)
def test_bad_boxes_are_named(shipped, face, boxes, cause):
    with pytest.raises(ValueError, match=cause):
        shipped.predict(face, boxes)


def test_a_starting_shape(model, face):
    points = model.predict(face, BOX).points
    assert distance(model.predict(face, start=points[0] + (9, -7)).points, points) < 0.01 * SIZE
    for start, cause in ((points[0, :5], "shape"), (points * np.nan, "NaN"), (points * 0, "pixel")):
        with pytest.raises(ValueError, match=cause):
            model.predict(face, start=start)


@given(st.integers(0, 300), st.integers(0, 300))
def test_shifting_an_image_and_its_box_shifts_the_points(shipped, face, x, y):
    found = shipped.predict(np.pad(face, ((y, 0), (x, 0), (0, 0)), "edge"), BOX + [x, y, x, y])
    assert distance(found.points - (x, y), shipped.predict(face, BOX).points) < 0.001 * SIZE


@pytest.mark.parametrize("name", ["photo.jpg", "photo.tif"])
def test_exif_rotation_is_applied(tmp_path, face, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(face)).save(tmp_path / name, exif=exif)
    assert abs(nforest.read_image(tmp_path / name) - face.astype(int)).mean() < 5
    assert image_size(tmp_path / name) == face.shape[:2]


@pytest.mark.parametrize("name", ["a b é 顔.JPG", "deep.png", "deep.tif", "plain.ppm"])
def test_names_and_formats(tmp_path, shipped, face, name):
    pixels = grey_bytes(face).astype(np.uint16) * 257 if "deep" in name else face
    Image.fromarray(pixels).save(tmp_path / name, quality=95)
    found = shipped.predict(nforest.read_image(tmp_path / name), BOX)
    assert distance(found.points, shipped.predict(face, BOX).points) < 0.005 * SIZE


def test_twelve_bit_colour_files_keep_their_detail(tmp_path, shipped, face):
    for name in ("deep.png", "deep.tif"):
        cv2.imwrite(str(tmp_path / name), face[..., ::-1].astype(np.uint16) * 16)
        np.testing.assert_array_equal(nforest.read_image(tmp_path / name), face.astype(int) * 16)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_pil_image_is_turned_as_viewers_show_it(head, tmp_path, orientation, suffix):
    tags = Image.Exif()
    tags[0x0112] = orientation
    Image.fromarray(head).save(path := tmp_path / f"phone{suffix}", exif=tags)
    upright = ImageOps.exif_transpose(Image.open(path))
    for image in (Image.open(path), Image.open(path).convert("RGB"), upright):
        np.testing.assert_array_equal(as_image(image), np.asarray(upright))
