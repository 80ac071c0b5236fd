"""The C runtime, under the sanitisers and as WebAssembly, against the numpy runtime."""

import base64
import contextlib
import functools
import http.server
import importlib
import itertools
import json
import os
import queue
import re
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from drivers import NATIVE, STRICT, Driver, Refusal, assert_same, build, call, need
from helpers import BOX, RELEASED, ROOT, SIZE, distance, python

import nforest
from nforest.data.images import write_image
from nforest.export import c_data
from nforest.export.c_example import write_photo
from nforest.export.c_folder import write_c
from nforest.runtime.forest import GreedyForest
from nforest.runtime.model import Model

STARS = [
    (nforest.read_image(s.image_path), s.box)
    for s in nforest.read_dataset(RELEASED / "labels.json")
]
TERMS = 'Für <b>Forschung</b> & "*/ </script>'
both = pytest.mark.parametrize("driver", ["sanitised", "wasm"], indirect=True)


@pytest.fixture(scope="session")
def faces():
    return nforest.load(backend="numpy")


@pytest.fixture(scope="session")
def export(faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("native") / "an export"
    write_c(changed(faces, info={"terms": TERMS}), folder)
    return folder


@pytest.fixture(scope="session")
def commands(export):
    return functools.cache(lambda name: build(name, export))


@pytest.fixture
def start(commands, tmp_path):
    """Starts a build's driver. It must end well, so with no leak under the sanitisers."""
    pipes, processes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), []

    def started(name):
        processes.append(subprocess.Popen(commands(name), cwd=tmp_path, text=True, **pipes))
        return Driver(processes[-1], tmp_path)

    yield started
    for process in processes:
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)


@pytest.fixture
def driver(start, request):
    return start(getattr(request, "param", "sanitised"))


@pytest.fixture(scope="session")
def crowd(face):
    """Five faces of several sizes and rolls, one upside down and one cut by the edge."""
    frame = np.full((480, 640, 3), 90, np.uint8)
    poses = (130, 150, 0.8, 0), (400, 110, 0.4, 30), (625, 330, 0.6, -10), (330, 360, 0.3, 0)
    for x, y, scale, roll in (*poses, (120, 390, 0.45, 180)):
        paste(face, frame, x, y, scale, roll)
    return frame


def paste(face, frame, x, y, scale, roll=0):
    matrix = cv2.getRotationMatrix2D((142, 157), roll, scale)
    matrix[:, 2] += x - 142, y - 157
    head = cv2.GaussianBlur(face[60:380, 120:410], (0, 0), 0.4 / scale)
    cv2.warpAffine(head, matrix, frame.shape[1::-1], frame, borderMode=cv2.BORDER_TRANSPARENT)


def changed(model, **fields):
    return Model(replace(model.blueprint, **fields))


def released(kind):
    return nforest.load(RELEASED / f"{kind}.npz", "numpy")


def with_domains(count, quadratic, exclusion):
    """The released CCL model, with more domains and random composers."""
    model, random, stages = released("ccl"), np.random.default_rng(count), []
    for stage in model.blueprint.cascade.stages:
        forest, rows = stage.composer.forest, np.arange(count) % len(stage.experts)
        values = random.normal(size=(*forest.leaves.shape[:2], count, 2)).astype(np.float32) + 0.3
        leaves = (values @ values.swapaxes(2, 3)).reshape(*values.shape[:2], -1)
        leaves = leaves if quadratic else 2 * values[..., 0]
        ones = np.ones(leaves.shape[2], np.float32)
        forest = GreedyForest(forest.splits, forest.thresholds, leaves, ones, 0 * ones)
        own = {
            name: getattr(stage, name)[rows] for name in ("experts", "expert_scale", "expert_bias")
        }
        composer = replace(stage.composer, forest=forest, quadratic=quadratic)
        stages.append(replace(stage, composer=composer, **own))
    fields = {"stages": tuple(stages), "domain_count": count, "exclusion": exclusion}
    return changed(model, cascade=replace(model.blueprint.cascade, **fields))


@both
def test_every_layout_of_pixels_gives_numpys_shapes(driver, faces, face):
    driver.load(faces)
    small = cv2.resize(face, (341, 400))
    alpha = np.full((*small.shape[:2], 1), 7, np.uint8)
    layouts = small[..., 1], np.dstack([small[..., 1], alpha]), small, np.dstack([small, alpha])
    for image, gap in zip(layouts, (0, 3, 1, 16), strict=True):
        driver.show(image, gap)
        assert_same(driver.fit(None, [BOX * 2 / 3]), faces.predict(image, BOX * 2 / 3))
        assert_same(driver.find(), found := faces.find(image))
        assert len(found) == 1


def test_rows_may_run_upwards(driver, faces, face):
    driver.load(faces)
    driver.show(face, 5, upwards=True)
    assert_same(driver.find(), faces.find(face))


@both
def test_faces_of_any_size_and_at_the_edge(driver, faces, face):
    driver.load(faces)
    for gain, left, top in (0.15, 0, 0), (1.2, 200, 0), (2, 0, 170), (3, 0, 0), (5.5, 100, 90):
        image = cv2.resize(face[top:380, left:400, 1], None, fx=gain, fy=gain)
        box = (BOX - [left, top, left, top]) * gain
        assert_same(driver.fit(image, [box]), faces.predict(image, box))


@both
def test_retries_mirroring_and_starts(driver, faces, face):
    rolled = cv2.warpAffine(face, cv2.getRotationMatrix2D((262, 237), 55, 1), face.shape[1::-1])
    boxes, seen = (
        [BOX, BOX + [-50, -40, 50, 60]],
        replace(faces.blueprint.calibration, visibility=True),
    )
    variants = {"retry_below": 0.0}, {"retry_below": 0.9}, {"mirrored": True, "calibration": seen}
    results = []
    for fields in variants:
        driver.load(model := changed(faces, **fields))
        assert_same(driver.fit(rolled, boxes), expected := model.predict(rolled, boxes))
        starts = expected.points + 4
        assert_same(driver.refit(rolled, starts), model.predict(rolled, start=starts))
        results.append(expected.points)
    assert all(distance(*pair) > 0.002 * SIZE for pair in itertools.combinations(results, 2))


@both
def test_each_kind_of_model(driver):
    composed = (
        with_domains(9, True, True),
        with_domains(6, True, False),
        with_domains(5, False, True),
    )
    for model in (*map(released, ("gnf", "gnf_paper", "ccl")), *composed):
        driver.load(model)
        for image, box in STARS[:6]:
            assert_same(driver.fit(image, [box]), model.predict(image, box))
        with pytest.raises(Refusal, match="no finder"):
            driver.find()


@both
def test_a_whole_photo_model_gives_one_shape_unless_the_photo_is_blank(driver):
    driver.load(model := changed(released("gnf"), whole_photo=True))
    left, top, right, bottom = STARS[0][1].astype(int)
    image = STARS[0][0][top:bottom, left:right]
    assert_same(driver.find(image), model.find(image))
    assert [driver.find().count, driver.find(min_score=1).count, driver.find(0 * image).count] == [
        1,
        0,
        0,
    ]
    driver.tracker(find=True, min_confidence=0)
    tracker = nforest.Tracker(model, find=True, min_confidence=0)
    for _ in range(2):
        assert_same(driver.track(image), tracker.update(image))


@both
def test_each_setting_of_a_search(driver, faces, crowd):
    driver.load(faces)
    counts = []
    for search in {}, {"rotated": True}, {"most": 2}, {"smallest": 90}, {"smallest": 14}:
        assert_same(driver.find(crowd, **search), found := faces.find(crowd, **search))
        counts.append(len(found))
    assert counts[1] >= 5 and counts[0] >= 4 > counts[3] and counts[2] == 2
    for image in (
        crowd[:1, :1],
        crowd[:9],
        crowd[:, 60:200],
        np.tile(crowd[100:200:2, ::2], (1, 9, 1)),
    ):
        assert_same(driver.find(image), faces.find(image))


def test_a_small_context_gives_the_best_shapes(driver, faces, crowd):
    finder = faces.blueprint.finder
    swayed = replace(finder, evidence=replace(finder.evidence, scanner=0.2, landmarks=2.0))
    model = changed(faces, finder=swayed)
    for capacity in (1, 3):
        driver.load(model, capacity)
        assert_same(driver.find(crowd), model.find(crowd, most=capacity))


def widened(network):
    """Two more channels between layers, so that they fill no whole number of vectors."""
    layers = list(network.layers)
    for index in range(len(layers) - 1):
        layer, later = layers[index : index + 2]
        rows = [*range(len(layer.weights)), 0, 1]
        weights = later.weights[..., rows]
        weights[..., :2] = 0
        arrays = {name: getattr(layer, name)[rows] for name in ("weights", "bias", "scale")}
        layers[index : index + 2] = replace(layer, **arrays), replace(later, weights=weights)
    return replace(network, layers=tuple(layers))


@both
def test_a_finders_sizes_and_settings_are_data(driver, faces, crowd):
    finder = faces.blueprint.finder
    networks = {"scanner": widened(finder.scanner), "verifier": widened(finder.verifier)}
    settings = {"any_heading": True, "symmetric": False, "aspect": 1.1, "pixels": 30_000}
    framing = replace(faces.blueprint.framing, roll=0.1)
    model = changed(faces, finder=replace(finder, **networks, **settings), framing=framing)
    driver.load(model)
    assert_same(driver.find(crowd), found := model.find(crowd))
    assert len(found) >= 2


def film(face):
    """One face moves, goes and comes back. Another joins it."""
    random = np.random.default_rng(0)
    for time in range(22):
        frame = np.full((200, 360, 3), 90, np.uint8)
        if not 8 <= time < 13:
            paste(face, frame, 70 + 2 * max(time - 3, 0), 100, 0.45)
        if time >= 15:
            paste(face, frame, 280, 90, 0.35, 15)
        yield cv2.add(frame, random.integers(0, 6, frame.shape, np.uint8))


@both
@pytest.mark.parametrize("options", [{"find": True, "detect_every": 2}, {"smooth": False}])
def test_tracking_follows_the_python_tracker(driver, options, faces, face):
    driver.load(faces)
    driver.tracker(**options)
    tracker, ids, frames = nforest.Tracker(faces, **options), [], list(film(face))
    given = {} if "find" in options else {0: [[29, 65, 112, 153]], 17: [[248, 63, 313, 131]]}
    for time, frame in enumerate(frames):
        found, seen = driver.track(frame, given.get(time)), tracker.update(frame, given.get(time))
        assert_same(found, seen, 0.002 if time < 5 else 0.008)  # rounding grows from frame to frame
        ids.append(seen.ids.tolist())
    assert [ids[0], ids[10], ids[-1]] == [[0], [], [0, 1]]
    driver.send("reset"), tracker.reset()
    assert_same(driver.track(frames[-1]), tracker.update(frames[-1]))


def test_a_full_tracker_replaces_only_a_lost_track(driver, faces, face):
    driver.load(faces, capacity=1)
    driver.tracker(find=True, detect_every=1)
    frames = list(film(face))
    other_alone = frames[-1].copy()
    other_alone[:, :200] = 90
    ids = [driver.track(frame).id.tolist() for frame in (*frames[14:19], other_alone)]
    assert ids == [[0]] * 5 + [[1]]


@pytest.mark.parametrize("name", ["c++", "plain", "wasm", "arm"])
def test_every_instruction_set_gives_the_same_bits(name, start, faces, crowd):
    def points(driver):
        driver.load(faces)
        found = driver.find(crowd[:300]).points
        driver.load(with_domains(9, True, True))
        return np.float32([*found.ravel(), *driver.fit(STARS[0][0], [STARS[0][1]]).points[0]])

    np.testing.assert_array_equal(points(start(name)), points(start("sanitised")))


TWINS = {  # a Python module's constants, as NAME or as NAME=C_NAME
    "nforest.runtime.patch": "LEVELS COARSER_AT DENSE_STEP TAPS=PATCH_TAPS",
    "nforest.runtime.orientations": "CHANNELS FLOOR CONTRAST FARTHEST",
    "nforest.runtime.stage": "POSE TABLE_STEPS",
    "nforest.runtime.search": "FAR=FAR_START MARGIN=RETRY_MARGIN",
    "nforest.runtime.reporter": "WORST",
    "nforest.runtime.limits": "IMAGE_PIXELS=MOST_PIXELS LANDMARKS=MOST_LANDMARKS BOXES=MOST_SHAPES "
    "COORDINATE=MOST_COORDINATE SMALL_BOX BOX_OVER_IMAGE STAGES=MOST_STAGES UNITS=MOST_UNITS "
    "TREE_DEPTH=MOST_DEPTH DOMAINS=MOST_DOMAINS PATCH_RADIUS=MOST_RADIUS",
    "nforest.runtime.finding": "CELL CROP VIEW FARTHEST=FARTHEST_MOVE",
    "nforest.runtime.tiles": "SPAN LEAST_SIDE=LEAST_OCTAVE _LEAST_CELLS",
    "nforest.tracking": "_SAME=SAME_TRACK _REMEMBERED _RETRIED _IDLE_PARTS _PAUSE _GLIMPSE",
    "nforest.smoothing": "_STILL _POSE_NOISE _POINT_NOISE",
    "ccl.runtime.simplex": "RIDGE TOLERANCE SMALLEST=LEAST_WEIGHT",
}


def test_constants_that_few_photos_would_show_are_pythons(export):
    source = "".join(path.read_text() for path in export.glob("src/*.h"))
    constants = dict(re.findall(r"\b([A-Z_]+) =\s+([\d.e-]+)\s*[,;}]", source))
    for module, twins in TWINS.items():
        for names in (twin.split("=") for twin in twins.split()):
            wanted = getattr(importlib.import_module(module), names[0])
            assert float(constants[names[-1].lstrip("_")]) == wanted, names


def test_only_creation_allocates_and_it_survives_any_failure(driver, faces, face):
    driver.load(faces)
    driver.tracker(find=True)
    for use in (driver.find, driver.track, lambda image: driver.fit(image, [BOX])):
        assert use(face).count == 1 and driver.allocations == 0
    small = c_data.pack(with_finder(faces).blueprint)
    for create in (lambda: driver.load(small), driver.tracker):
        driver.load(small)
        create()
        for survivors in range(0, driver.allocations, 3):
            driver.send("starve", survivors)
            with pytest.raises(Refusal, match="not enough memory"):
                create()


def test_threads_share_a_model(driver, faces, face):
    driver.load(faces)
    alone = driver.find(face[::2, ::2]).points
    np.testing.assert_array_equal(driver.send("threads").points, alone.repeat(4, 0))


@both
def test_bad_input_is_refused_and_does_no_harm(driver, faces, face):
    driver.load(faces, capacity=2)
    shape = faces.predict(face, BOX).points
    cases = [
        ("a box is", lambda: driver.fit(face, [[np.nan, 0, 9, 9]])),
        ("inverted", lambda: driver.fit(face, [BOX, BOX[[2, 1, 0, 3]]])),
        ("a pixel", lambda: driver.fit(face, [[0.2, 0.2, 0.8, 0.8]])),
        ("huge", lambda: driver.fit(face, [BOX * 1000 - 2e5])),
        ("outside", lambda: driver.fit(face, [BOX + 600])),
        ("capacity", lambda: driver.fit(face, [BOX] * 3)),
        ("starting shape is", lambda: driver.refit(face, shape * np.nan)),
        ("a pixel", lambda: driver.refit(face, shape * 0)),
        ("outside", lambda: driver.refit(face, shape - 600)),
        ("out of range", lambda: driver.find(face, min_score=1.5)),
        ("capacity", lambda: driver.find(face, most=3)),
        ("out of range", lambda: driver.tracker(min_confidence=2)),
        ("channels", lambda: driver.find(np.zeros((9, 9, 5), np.uint8))),
        ("stride", lambda: (driver.send("image", "image.bin", 9, 9, 3, 9), driver.find())),
        ("pixels|width", lambda: (driver.send("image", "image.bin", 0, 9, 1, 9), driver.find())),
    ]
    for words, attempt in cases:
        with pytest.raises(Refusal, match=words):
            attempt()
    assert_same(driver.fit(face, [BOX]), faces.predict(face, BOX))


def test_null_pointers_are_refused(driver):
    driver.load(released("gnf"))
    driver.show(STARS[0][0])
    with pytest.raises(Refusal, match="NULL"):
        driver.send("nulls")


@both
def test_damaged_data_is_refused(driver):
    data = c_data.pack(released("ccl").blueprint)
    cases = {
        (RELEASED / "ccl.npz").read_bytes(): "not the model.bin",
        data[:10]: "not the model.bin",
        data[:8] + b"\x63" + data[9:]: "another release",
        data[:-1]: "damaged",
        data + b"\0": "damaged",
        data[:5000] + bytes([data[5000] ^ 1]) + data[5001:]: "damaged",
    }
    for damaged, words in cases.items():
        with pytest.raises(Refusal, match=words):
            driver.load(damaged)


def with_finder(faces):
    """A small model that has every kind of record."""
    return changed(released("ccl"), finder=faces.blueprint.finder, framing=faces.blueprint.framing)


@pytest.mark.parametrize("writer", ["_ints", "_reals"])
def test_no_wrong_number_under_a_right_checksum_crashes(writer, driver, faces, face, monkeypatch):
    blueprint, write, refused = with_finder(faces).blueprint, getattr(c_data, writer), []
    wrongs = {"_ints": (0, 1, 3, -1, 2**31 - 1), "_reals": (0, 1e-9, 99, 9e11, np.nan)}[writer]
    driver.show(cv2.resize(face[100:380, 120:400], (56, 56)))
    for target, wrong in ((n, w) for n in range(1000) for w in wrongs):
        places = itertools.count()

        def spoil(*values, places=places, target=target, wrong=wrong):
            return write(*(wrong if next(places) == target else value for value in values))

        monkeypatch.setattr(c_data, writer, spoil)
        data = c_data.pack(blueprint)
        if next(places) <= target:
            break
        refused.append(True)
        with contextlib.suppress(Refusal):
            driver.load(data, 2)
            assert np.isfinite(driver.fit(None, [[9, 9, 47, 47]]).points).all()
            assert np.isfinite(driver.find().points).all()
            refused[-1] = False
    assert any(refused) and not all(refused)


def test_the_examples_print_each_shape_once(export, commands, faces, crowd, folder):
    need("cc", "nm")
    commands("wasm")
    call("make", "-C", export, "example", f"CPPFLAGS={STRICT}")
    assert not {"b", "B", "C", "D"} & set(call("nm", "-P", export / "nforest.o").split())
    write_photo(Path("grey.pgm"), crowd[..., 1])
    Path("colour.ppm").write_bytes(b"P6 # a comment\n640 480\n255\n" + crowd.tobytes())
    Path("cut.pgm").write_bytes(Path("grey.pgm").read_bytes()[:-1])
    box = [56, 88, 204, 244]
    cases = {("grey.pgm", "2"): faces.find(crowd[..., 1]), ("colour.ppm",): faces.find(crowd)}
    cases["colour.ppm", "1", *map(str, box)] = faces.predict(crowd, box)
    for program in ([export / "example"], ["node", export / "example.mjs"]):
        for arguments, expected in cases.items():
            points = np.loadtxt(call(*program, *arguments).splitlines(), ndmin=2)
            assert distance(points.reshape(expected.points.shape), expected.points) < 0.1
        for arguments in ([], ["cut.pgm"], ["a.jpg"], ["absent.pgm"], ["grey.pgm", "none"]):
            done = subprocess.run([*program, *arguments], capture_output=True, text=True)
            assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    scripts = ("nforest.wasm", "nforest.mjs", "binding.mjs", "inputs.mjs")
    assert sum((export / name).stat().st_size for name in scripts) < 100_000


def test_the_manuals_code_builds_and_runs(export, commands):
    need("cc")
    commands("wasm")
    page = (ROOT / "docs/c.md").read_text(encoding="utf-8")
    code = dict(re.findall(r"^```(c|js)\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    check = "cc", "-std=c99", *STRICT.split(), "-fsyntax-only", "-I.", "-xc", "-"
    call(*check, input=code["c"], cwd=export)
    assert call("node", "--input-type=module", input=code["js"], cwd=export) == ""


JAVASCRIPT = """
const model = await (await import(process.argv[1])).load();
const image = { data: new Uint8ClampedArray(400), width: 10, height: 10 };
const attempts = [
  () => model.find({ ...image, width: 7 }),
  () => model.find({ ...image, channels: 4, height: 11 }),
  () => model.find({ ...image, data: new Float32Array(100) }),
  () => model.find(image, { min_score: 0.2 }),
  () => model.find(image, { minScore: NaN }),
  () => model.fit(image, [1, 1, 9, 9]),
  () => model.refit(image, [[1, 2]]),
];
const problems = attempts.map((attempt) => { try { attempt(); } catch (e) { return e.message; } });
console.log(JSON.stringify({ ...model, problems, blank: model.find(image) }));
"""


def test_javascript_tells_of_the_model_and_checks_its_own_types(export, commands, faces):
    commands("wasm")
    module = (export / "nforest.mjs").as_uri()
    seen = json.loads(call("node", "--input-type=module", "-e", JAVASCRIPT, module))
    words = "channels", "needs 440", "Uint8Array", "min_score", "minScore", "of 4", "of 136"
    assert all(word in problem for word, problem in zip(words, seen.pop("problems"), strict=True))
    scheme = {"names": list(faces.scheme.names), "groups": faces.scheme.groups}
    assert seen == scheme | {
        "landmarks": 68,
        "domains": 0,
        "finds": True,
        "terms": TERMS,
        "blank": [],
    }


def visit(site, folder):
    """What probe.html sees in a browser whose camera plays camera.y4m."""
    posts = queue.Queue()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_POST(self):
            posts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync use-fake-ui-for-media-stream "
    flags += "use-fake-device-for-media-stream" + " no-sandbox" * (os.geteuid() == 0)
    files = (
        f"user-data-dir={folder}/profile",
        f"use-file-for-fake-video-capture={folder}/camera.y4m",
    )
    handler = functools.partial(Handler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/probe.html"
        command = ["chromium", *(f"--{flag}" for flag in (*flags.split(), *files)), address]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as browser:
            try:
                return posts.get(timeout=180)
            finally:
                browser.terminate()
                server.shutdown()


def test_the_page_draws_landmarks_on_a_photo_and_on_the_camera(
    export, commands, faces, face, folder
):
    need("chromium")
    commands("wasm")
    site, frame = shutil.copytree(export, folder / "site"), cv2.resize(face[:384], (640, 480))
    shutil.copy(NATIVE / "probe.html", site)
    write_image(site / "photo.png", face)
    planes = cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes()
    Path("camera.y4m").write_bytes(b"YUV4MPEG2 W640 H480 F10:1 Ip A1:1 C420jpeg\nFRAME\n" + planes)
    seen = visit(site, folder)
    assert seen["ready"] == "Ready, with 68 landmarks." and seen["terms"] == TERMS
    for (status, address), image in (seen["photo"], face), (seen["camera"], frame):
        Path("canvas.png").write_bytes(base64.b64decode(address.split(",")[1]))
        x, y = np.rint(faces.find(image).points[0]).astype(int).T
        red, green, _ = nforest.read_image("canvas.png")[y, x, :3].T
        assert status.startswith("1 shape in") and np.mean((green > 200) & (red < 80)) > 0.9
    assert "decoded" in seen["refusal"]
    assert seen["buttons"] == ["Stop the camera", "Start the camera"]


def test_the_command_checks_its_export_and_replaces_only_its_own(folder, cli):
    need("cc")
    arguments = "export", f"model={RELEASED / 'ccl.npz'}", "format=c", "output=c-export"
    status, out, _ = cli(*arguments)
    assert status == 0 and "the export's points are 0.0" in out
    assert "exists" in cli(*arguments)[2]
    Path("c-export/Makefile").write_text("mine:\n")
    assert "did not export" in cli(*arguments, "overwrite=true")[2]


def test_exporting_needs_no_compiler_and_no_torch(folder, faces):
    code = "import sys; sys.modules['torch'] = None; import nforest.cli.main as m; "
    code += "sys.exit(m.main(['export', 'model=shipped', 'format=c', 'output=out']))"
    assert "was not run" in python("-c", code, env=os.environ | {"PATH": ""}).stdout
    assert Path("out/TERMS.txt").read_text().strip() == faces.info["terms"]
    assert Path("out/model.bin").read_bytes() == c_data.pack(faces.blueprint)


def test_make_finds_the_exporters_compiler_or_says_how_to_get_one(faces, folder):
    need("make")
    write_c(faces, folder / "out")
    command = [shutil.which("make"), "-C", "out", "--dry-run", "wasm"]
    assert f"{sys.executable}' -m ziglang" in call(*command, env={"PATH": str(folder)})
    Path("out/exporter.mk").unlink()
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": str(folder)})
    assert done.returncode and "pip install ziglang" in done.stderr


@pytest.mark.parametrize("kind", ["gnf_cnn", "ccl_paper"])
def test_other_kinds_are_refused(kind, folder, cli):
    status, _, err = cli("export", f"model={RELEASED / kind}.npz", "format=c", "output=out")
    assert status == 1 and kind in err and "format=module" in err and not Path("out").exists()
