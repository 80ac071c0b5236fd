"""The demo page, used in Chromium as a visitor would."""

import base64
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
from c_cases import STARS, TERMS, released

import nforest
from nforest.export.web_folder import write_web

HAND_OVER = """([type, bytes]) => {
  const data = new DataTransfer();
  if (bytes) data.items.add(new File([Uint8Array.from(atob(bytes), (c) => c.charCodeAt(0))], "a"));
  const options = { clipboardData: data, dataTransfer: data, bubbles: true, cancelable: true };
  document.body.dispatchEvent(new (type === "drop" ? DragEvent : ClipboardEvent)(type, options));
}"""


def until(page, words):
    page.locator("#status", has_text=re.compile(words)).wait_for()


def canvas(page):
    address = page.evaluate("document.getElementById('view').toDataURL()")
    return nforest.read_image(base64.b64decode(address.split(",")[1]))


def on_canvas(points, image, view):
    """The picture is as large as fits, in the middle."""
    sides, room = np.array(image.shape[1::-1]), np.array(view.shape[1::-1])
    return ((points + 0.5 - sides / 2) * (room / sides).min() + room / 2).astype(int)


def is_green(pixels):
    return (pixels[..., 1] > 200) & (pixels[..., 0] < 110)


def share_drawn(view, places):
    return is_green(view[places[:, 1], places[:, 0]]).mean()


def test_photos_are_chosen_dropped_and_pasted_and_problems_explained(visit, package, face, folder):
    model, page = nforest.load("face478-open"), visit(package)
    until(page, "Found 1 face")  # the sample
    nforest.write_image("face.png", small := cv2.resize(face, (256, 300)))
    page.set_input_files("#photo", "a.jpg")
    until(page, "No face was found. Try")
    page.set_input_files("#photo", "face.png")
    until(page, "Found 1 face")
    view, found = canvas(page), model.find(small)
    assert share_drawn(view, on_canvas(found.points[0], small, view)) > 0.8
    angles = [page.inner_text(f"#{name}") for name in ("yaw", "pitch", "roll")]
    angles = [float(text.strip("°").replace("−", "-")) for text in angles]
    np.testing.assert_allclose(angles, nforest.head_pose(found)[0], atol=1)
    assert re.fullmatch(r"\d+\.\d ms", page.inner_text("#time"))

    Path("<i>notes.jpg").write_text("no photo")
    page.set_input_files("#photo", "<i>notes.jpg")
    until(page, "“<i>notes.jpg” is not a photo")
    assert page.input_value("#photo") == ""  # so the same file may be chosen again
    page.click("#camera")
    until(page, "The camera is not allowed. Allow it")
    np.testing.assert_array_equal(canvas(page), view)

    for layer in ("mesh", "points", "pose"):
        page.uncheck(f"[name={layer}]")
        assert ((plainer := canvas(page)) != view).any(2).sum() > 100
        view = plainer
    assert not is_green(view).any()

    nforest.write_image("two.jpg", np.hstack([small, small]))
    for event, name, words in ("drop", "two.jpg", "2 faces"), ("paste", "face.png", "1 face"):
        page.evaluate(HAND_OVER, [event, base64.b64encode(Path(name).read_bytes()).decode()])
        until(page, words)
    page.evaluate(HAND_OVER, ["paste", None])
    until(page, "That holds no photo")


def test_a_phone_shows_a_large_photo_and_its_camera(visit, export, commands, faces, face, folder):
    commands("wasm")
    phone = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
    page = visit(export, permissions=["camera"], **phone)
    until(page, "Found 1 face")
    assert page.text_content("#terms") == TERMS
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    button = page.locator("#camera").bounding_box()
    assert button["height"] >= 44 and button["y"] + button["height"] < 640

    page.uncheck("[name=mesh]"), page.uncheck("[name=pose]")
    nforest.write_image("large.jpg", cv2.resize(np.hstack([face, face[:, ::-1]]), (3072, 1800)))
    page.set_input_files("#photo", "large.jpg")
    until(page, "Found 2 faces")
    assert is_green(photo := canvas(page)).sum() > 68 * 3  # each dot covers several pixels

    page.tap("#camera")
    until(page, "Found 1 face")
    view, frame = canvas(page), cv2.resize(face[:384], (320, 240))
    mirrored = faces.find(frame).points[0] * [-1, 1] + [319, 0]
    assert share_drawn(view, on_canvas(mirrored, frame, view)) > 0.7
    page.get_by_role("button", name="Stop the camera").tap()
    until(page, "Found 2 faces")
    np.testing.assert_array_equal(canvas(page), photo)


def test_a_model_of_specimens_has_the_page_too(visit, folder):
    write_web(released("gnf"), site := folder / "site", "stars")
    page = visit(site)
    until(page, "Choose a photo")
    assert page.is_hidden("#yaw") and page.is_hidden("#legal") and page.is_hidden("#lines")
    nforest.write_image("star.png", STARS[0][0])
    page.set_input_files("#photo", "star.png")
    until(page, "let the specimen fill the picture")
    assert is_green(view := canvas(page)).sum() > 6 * 50  # few landmarks get large dots
    page.check("[name=zoom]")
    assert is_green(zoomed := canvas(page)).any() and (zoomed != view).any()

    shutil.move(site / "nforest.wasm", folder)
    page.reload()
    until(page, "run make wasm")
    page.goto((site / "index.html").as_uri())
    until(page, "only over HTTP")
