"""The npm package, packed and installed in a new project: in node, a browser and bundlers."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from drivers import assert_same, call, columns_of, need
from helpers import BOX, RELEASED, ROOT, python

import nforest
from nforest.export.web_folder import package_name

NAME = "nforest-face478-open"
QUIET = "--no-audit", "--no-fund", "--no-update-notifier"
PLAIN = """const plain = (shapes) => JSON.stringify(shapes, (key, value) =>
  key === "pose" ? Object.values(value) : value instanceof Float32Array ? [...value] : value);
"""


@pytest.fixture(scope="module")
def project(package, face, tmp_path_factory):
    need("node", "npm")
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text('{"type": "module"}')
    archive = call("npm", "pack", *QUIET, package, cwd=folder).strip()
    call("npm", "install", "--offline", *QUIET, f"./{archive}", cwd=folder)
    nforest.write_image(folder / "face.png", face)
    return folder


@pytest.fixture(scope="module")
def expected(face):
    return nforest.load("face478-open").find(face)


def check(text, expected):
    assert_same(columns_of(json.loads(text)), expected)


@pytest.mark.parametrize("entry", [NAME, f"{NAME}/files"])
def test_node_loads_the_installed_package(entry, project, face, expected):
    face.tofile(project / "pixels")
    code = f"""{PLAIN} import {{ readFileSync }} from "node:fs"; import {{ load }} from "{entry}";
    const data = readFileSync("pixels");
    console.log(plain((await load()).find({{ data, width: 512, height: 600 }})));"""
    check(call("node", "--input-type=module", input=code, cwd=project), expected)
    assert "FairFace" in (project / "node_modules" / NAME / "TERMS.txt").read_text()
    licence = (Path(__file__).parents[2] / "LICENSE").read_text()
    assert (project / "node_modules" / NAME / "LICENSE.txt").read_text() == licence


def test_a_shape_has_pythons_box_and_hidden_points(project, face):
    (cut := face[:310].copy()).tofile(project / "cut")  # at the mouth
    code = f"""{PLAIN} import {{ readFileSync }} from "node:fs"; import {{ load }} from "{NAME}";
    const image = {{ data: readFileSync("cut"), width: 512, height: 310 }};
    console.log(plain((await load()).fit(image, [{list(map(float, BOX))}])));"""
    (shape,) = json.loads(call("node", "--input-type=module", input=code, cwd=project))
    (wanted,) = nforest.load("face478-open").predict(cut, BOX)
    np.testing.assert_allclose(shape["box"], wanted.box, atol=0.5)
    assert 10 < wanted.hidden.sum() < 400 and (shape["hidden"] != wanted.hidden).mean() < 0.01


def test_likely_mistakes_are_explained(project):
    code = f"""import {{ load }} from "{NAME}";
    const model = await load(), size = {{ width: 20, height: 20 }}, data = new Uint8Array(1600);
    for (const job of [
      () => model.find({{ ...size, data, channels: 3 }}),
      () => model.find({{ ...size, data, channels: 1, stride: 20 }}),
      () => model.find({{ ...size, data: data.subarray(0, 600), channels: 1 }}), // an I420 frame
      () => model.find({{ ...size, data, width: "20" }}),
      () => model.find(new Blob([data])),
      () => load("model.bin"),
    ]) try {{ console.log(await job()); }} catch (error) {{ console.log(error.message); }}"""
    lines = call("node", "--input-type=module", input=code, cwd=project).splitlines()
    words = "4 channels, not 3", "[]", "[]", 'width is "20"', "createImageBitmap", "options by name"
    assert all(word in line for word, line in zip(words, lines, strict=True)), lines


def test_the_manuals_code_runs(project):
    page = (ROOT / "docs/guide/web.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```js\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    (code,) = [block for block in blocks if "Uint8Array" in block]
    assert call("node", "--input-type=module", input=code, cwd=project) == ""


WORKER = f"""import {{ load }} from "{NAME}"; {PLAIN}
onmessage = async ({{ data }}) => postMessage(plain((await load()).find(data)));
"""
MAIN = f"""import {{ load }} from "{NAME}"; {PLAIN}
async function run() {{
  const model = await load();
  const image = Object.assign(new Image(64, 64), {{ src: "face.png" }});
  await image.decode();
  const canvas = Object.assign(document.createElement("canvas"), {{ width: 512, height: 600 }});
  canvas.getContext("2d").drawImage(image, 0, 0);
  const video = Object.assign(document.createElement("video"), {{ muted: true, width: 90 }});
  const problem = (source) => {{ try {{ model.find(source); }} catch (e) {{ return e.message; }} }};
  const problems = [video, new Image(), document.body].map(problem);
  problems.push(problem(Object.assign(new Image(), {{ src: "face.png?later" }})));
  if (globalThis.foreign) problems.push(problem(await foreign()));
  video.srcObject = canvas.captureStream();
  const painting = setInterval(() => canvas.getContext("2d").drawImage(image, 0, 0), 50);
  await video.play();
  clearInterval(painting);
  const bitmap = await createImageBitmap(image);
  const frame = new VideoFrame(image, {{ timestamp: 0 }});
  const found = [image, canvas, bitmap, frame, video].map((source) => plain(model.find(source)));
  const worker = new Worker(new URL("./worker.js", location.href), {{ type: "module" }});
  worker.postMessage(bitmap, [bitmap]);
  found.push((await new Promise((resolve) => (worker.onmessage = resolve))).data);
  const ids = (await model.tracker()).update(video).map(({{ id }}) => id);
  const blank = new OffscreenCanvas(512, 600);
  blank.getContext("2d");
  return {{ found, problems, ids, blank: model.find(blank) }};
}}
globalThis.run = run;
"""
FOREIGN = """async (src) => { globalThis.foreign = async () => {
  const image = Object.assign(new Image(), { src });
  return image.decode().then(() => image);
}; }"""


def write_app(folder, main=MAIN, worker=WORKER):
    (folder / "main.js").write_text(main)
    (folder / "worker.js").write_text(worker)
    (folder / "index.html").write_text('<script type="module" src="./main.js"></script>')


def check_app(page, expected):
    page.wait_for_function("globalThis.run")
    seen = page.evaluate("run()")
    assert len(seen["found"]) == 6 and seen["ids"] == [0] and seen["blank"] == []
    for text in seen["found"]:
        check(text, expected)
    return seen["problems"]


def test_a_browser_finds_in_each_kind_of_element_and_in_a_worker(visit, project, expected):
    path = f"./node_modules/{NAME}/index.mjs"
    write_app(project, MAIN.replace(NAME, path), WORKER.replace(NAME, path))
    page, other = visit(project), visit(project / "node_modules" / NAME)
    shutil.copy(project / "face.png", project / "node_modules" / NAME)
    page.evaluate(FOREIGN, f"{other.url}face.png")
    words = "video.play()", "no pixels", "canvas or image element", "image.decode()", "crossOrigin"
    assert all(word in text for word, text in zip(words, check_app(page, expected), strict=True))


@pytest.mark.parametrize("file", ["format1/ccl_paper.npz", "format3/heatmaps.npz"])
def test_the_command_exports_any_model_and_checks_it(file, folder, cli):
    need("node")
    status, out, _ = cli("export", f"model={RELEASED.parent / file}", "format=web", "output=web")
    manifest = json.loads(Path("web/package.json").read_text())
    assert status == 0 and "the export's points are 0.0" in out
    assert f'from "{manifest["name"]}"' in out
    assert manifest["license"] == "SEE LICENSE IN README.md"  # its owner gave the model none


def test_exporting_needs_no_compiler_and_no_node(folder):
    code = "import sys; sys.modules['torch'] = sys.modules['ziglang'] = None; "
    code += "import nforest.cli.main as m; "
    code += "sys.exit(m.main('export model=face68 format=web output=out name=@me/faces'.split()))"
    assert "no node" in python("-c", code, env=os.environ | {"PATH": ""}).stdout
    assert Path("out/nforest.wasm").read_bytes().startswith(b"\0asm")
    assert json.loads(Path("out/package.json").read_text())["name"] == "@me/faces"


def test_names_are_those_that_npm_takes(folder, cli):
    sources = "Rat (side).npz", "runs/My_wings/model.npz", "крыса.npz"
    names = [package_name(None, Path(source)) for source in sources]
    assert names == ["nforest-rat-side", "nforest-my-wings", "nforest-model"]
    for settings, words in [
        (("model=face68", "format=web", "name=Faces"), "small letters"),
        (("model=face68", "format=c", "name=faces"), "for format=web"),
        ((f"model={RELEASED}/gnf_cnn.npz", "format=web"), "format=module"),
    ]:
        status, _, err = cli("export", *settings, "output=out")
        assert status == 1 and words in err and not Path("out").exists()


# ---- With tools from npm ----


@pytest.fixture(scope="module")
def tools(project):
    call("npm", "install", *QUIET, "esbuild", "vite", "typescript", cwd=project)
    return lambda name, *words: call(project / "node_modules/.bin" / name, *words, cwd=project)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["esm", "iife"])
def test_esbuild_bundles_it_for_a_browser(format, tools, visit, project, expected):
    write_app(project)
    tools("esbuild", "main.js", "worker.js", "--bundle", f"--format={format}", f"--outdir={format}")
    for name in ("index.html", "face.png"):
        shutil.copy(project / name, project / format)
    check_app(visit(project / format), expected)


@pytest.mark.slow
def test_esbuild_bundles_it_for_node(tools, project, folder):
    code = f'import {{ load }} from "{NAME}"; load().then((model) => console.log(model.landmarks));'
    (project / "server.js").write_text(code)
    tools("esbuild", "server.js", "--bundle", "--platform=node", f"--outfile={folder}/server.cjs")
    assert call("node", "server.cjs") == "478\n"


@pytest.mark.slow
def test_vite_builds_it_and_serves_it(tools, visit, project, expected):
    write_app(project, MAIN.replace("location.href", "import.meta.url"))
    tools("vite", "build")
    shutil.copy(project / "face.png", project / "dist")
    check_app(visit(project / "dist"), expected)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [project / "node_modules/.bin/vite", "--host", "127.0.0.1", "--port", port]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("127.0.0.1" in line for line in server.stdout)
            check_app(visit(f"http://127.0.0.1:{port}/"), expected)
        finally:
            server.terminate()


TYPED = f"""import {{ load, type Shape }} from "{NAME}";
const model = await load();
declare const sources: (CanvasImageSource & TexImageSource | ImageData)[];
const [face]: Shape[] = model.find(sources[0], {{ most: 1 }});
const numbers: (number | undefined)[] = [face.points[0], face.depth?.[0], face.pose?.yaw];
for (const [a, b] of model.connections.mesh) numbers.push(a + b);
// @ts-expect-error
model.find("face.jpg");
// @ts-expect-error
model.find({{ width: 1, height: 1 }});
"""


@pytest.mark.slow
@pytest.mark.parametrize("module, resolution", [("nodenext", "nodenext"), ("esnext", "bundler")])
def test_typescript_knows_its_types(module, resolution, tools, project):
    (project / "typed.ts").write_text(TYPED)
    settings = "--module", module, "--moduleResolution", resolution, "--target", "es2022"
    assert tools("tsc", "--strict", "--noEmit", *settings, "typed.ts") == ""
