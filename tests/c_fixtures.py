"""What is built once: exports of shipped models, drivers for them, a browser, and a wheel."""

import dataclasses
import functools
import http.server
import shutil
import subprocess
import threading

import cv2
import numpy as np
import pytest
from c_cases import TERMS, changed, paste
from drivers import Driver, build, need
from helpers import ROOT, python

import nforest
from nforest.export.c_folder import write_c
from nforest.export.web_folder import write_web


@pytest.fixture(scope="session")
def faces():
    return nforest.load("face68", "numpy")


@pytest.fixture(scope="session")
def export(faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("native") / "an export"
    finder = dataclasses.replace(faces.spec.finder, info={})
    write_c(changed(faces, info={"terms": TERMS}, finder=finder), folder)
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


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    """The mesh, exported with format=web."""
    folder = tmp_path_factory.mktemp("web") / "a package"
    write_web(nforest.load("face478-open"), folder, "nforest-face478-open")
    return folder


@pytest.fixture(scope="module")
def browser(face, tmp_path_factory):
    """Chromium, whose camera shows the portrait in 320 by 240 pixels."""
    need("chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    film = tmp_path_factory.mktemp("camera") / "film.y4m"
    planes = cv2.cvtColor(cv2.resize(face[:384], (320, 240)), cv2.COLOR_RGB2YUV_I420).tobytes()
    film.write_bytes(b"YUV4MPEG2 W320 H240 F10:1 Ip A1:1 C420jpeg\nFRAME\n" + planes)
    flags = ["--disable-gpu", "--use-fake-device-for-media-stream", "--deny-permission-prompts"]
    flags.append(f"--use-file-for-fake-video-capture={film}")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def visit(browser):
    """Opens an address, or serves a folder. No page may throw, or ask another host."""
    servers, contexts, faults = [], [], []

    def opened(site, **options):
        if not isinstance(site, str):
            handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
            servers.append(server := http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            site = f"http://127.0.0.1:{server.server_port}/"
        contexts.append(
            browser.new_context(**{"viewport": {"width": 900, "height": 560}} | options)
        )
        page, local = contexts[-1].new_page(), ("http://127.0.0.1:", "blob:", "data:", "file:")
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
        page.goto(site)
        return page

    yield opened
    for context in contexts:
        context.close()
    for server in servers:
        server.shutdown(), server.server_close()
    assert not faults


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    ignored = shutil.ignore_patterns(
        ".*", "__pycache__", "build", "*.egg-info", "runs", "demo", "tests", "*.so", "*.wasm"
    )
    shutil.copytree(ROOT, folder / "source", ignore=ignored)
    python(
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-build-isolation",
        "--wheel-dir",
        folder,
        folder / "source",
    )
    return next(folder.glob("*.whl"))
