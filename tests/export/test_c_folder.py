"""The exported folder as people use it: the command, the Makefile, the examples and the page."""

import base64
import functools
import http.server
import json
import os
import queue
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
from c_cases import (
    TERMS,
)
from drivers import NATIVE, STRICT, call, need
from helpers import RELEASED, ROOT, distance, python

import nforest
from nforest.data.images import write_image
from nforest.export.examples import write_photo
from nforest.export.c_folder import write_c
from nforest.native import packing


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
    page = (ROOT / "docs/guide/export.md").read_text(encoding="utf-8")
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
    Path("c-export/mine.c").write_text("int mine;\n")
    assert cli(*arguments, "overwrite=true")[0] == 0 and Path("c-export/mine.c").exists()


def test_exporting_needs_no_compiler_and_no_torch(folder, faces):
    code = "import sys; sys.modules['torch'] = None; import nforest.cli.main as m; "
    code += "sys.exit(m.main(['export', 'model=face68', 'format=c', 'output=out']))"
    assert "was not run" in python("-c", code, env=os.environ | {"PATH": ""}).stdout
    assert Path("out/TERMS.txt").read_text().strip() == faces.spec.terms
    assert Path("out/model.bin").read_bytes() == packing.model_bin(faces.spec)


def test_make_finds_the_exporters_compiler_or_says_how_to_get_one(faces, folder):
    need("make")
    write_c(faces, folder / "out")
    command = [shutil.which("make"), "-C", "out", "--dry-run", "wasm"]
    assert f"{sys.executable}' -m ziglang" in call(*command, env={"PATH": str(folder)})
    Path("out/exporter.mk").unlink()
    done = subprocess.run(command, capture_output=True, text=True, env={"PATH": str(folder)})
    assert done.returncode and "pip install ziglang" in done.stderr


def test_learned_descriptors_are_refused(folder, cli):
    status, _, err = cli("export", f"model={RELEASED}/gnf_cnn.npz", "format=c", "output=out")
    assert status == 1 and "gnf_cnn" in err and "format=module" in err and not Path("out").exists()
