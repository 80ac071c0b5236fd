"""Draw the guide's pictures with nforest: python docs/make_images.py [NAME ...]

Only the public-domain portrait and generated images are used. The drawn animals' models train for
a few minutes, and are kept in runs/. benchmarks/ makes the two plots of measurements.
"""

import dataclasses
import functools
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlparse

import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import sync_playwright

import nforest
from nforest.cli.main import main
from nforest.data.synthetic import PORTRAIT_BOX, make_stars, portrait
from nforest.data.video import VideoWriter
from nforest.evaluation.plots import cumulative
from nforest.export.web_folder import write_web
from nforest.nn import NeuralForest
from nforest.runtime.frames import as_points
from nforest.runtime.records import Array
from nforest.runtime.spec import place

HERE = Path(__file__).resolve().parent
HEAD = np.s_[100:370, 130:400]
BRIEF = """model=gnf_tiny model.steps=250 finder.steps=200 finder.scanner_width=16
finder.verifier_width=24 refiner.steps=300 refiner.batch=24 refiner.width=32
trainer.accelerator=cpu trainer.threads=1 trainer.tensorboard=false"""
beetles = runpy.run_path(str(HERE.parent / "tests/beetles.py"))["beetles"]


def enlarged(image: Array, points: Array, times: int) -> tuple[Array, Array]:
    """Dots that are drawn after enlarging stay sharp."""
    size = image.shape[1] * times, image.shape[0] * times
    larger = Image.fromarray(image).resize(size, Image.Resampling.BICUBIC)
    return np.asarray(larger), (points + 0.5) * times - 0.5


def dimmed(image: Array) -> Array:
    """So that the points stand out."""
    return image // 5 * 3


def strip(panels: Sequence[Array], height: int, titles: Sequence[str] = ()) -> Image.Image:
    """Side by side, at one height."""
    widths = [round(height * panel.shape[1] / panel.shape[0]) for panel in panels]
    page = Image.new("RGB", (sum(widths) + 6 * (len(panels) - 1), height), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    for index, (panel, width) in enumerate(zip(panels, widths, strict=True)):
        left = sum(widths[:index]) + 6 * index
        page.paste(Image.fromarray(panel).resize((width, height), Image.LANCZOS), (left, 0))
        if titles:
            corner = left + width - 6, height - 6
            pen.text(corner, titles[index], "white", font, "rs", stroke_width=2, stroke_fill=0)
    return page


@functools.cache
def beetle_model() -> nforest.Model:
    labels, run = beetles(80, heading=(0, 6.28), each=2), HERE.parent / "runs/docs"
    return nforest.train(labels, run, *BRIEF.split(), f"resume={run.exists()}")


def found_beetles(seed: int) -> Array:
    image = beetles(1, seed, (0, 6.28), each=2)[0].read_image()
    image, shapes = enlarged(image, beetle_model().find(image).points, 2)
    page = Image.fromarray(image).convert("RGB")
    for shape in shapes:
        for point, colour in zip(shape, ("red", "cyan", "yellow", "lime"), strict=True):
            ImageDraw.Draw(page).circle(tuple(point), 4, colour, "black")
    return np.asarray(page)


def side_view() -> Image.Image:
    """Two frames of a tracked walk, as `track --draw` shows them."""
    drawn, run = runpy.run_path(str(HERE.parent / "tests/walkers.py")), HERE.parent / "runs/walkers"
    model = nforest.train(drawn["walkers"](100), run, "model.steps=700", f"resume={run.exists()}")
    tracker, random, panels = nforest.Tracker(model), np.random.default_rng(0), []
    for step in range(24):
        frame, way = random.normal(50, 4, (64, 176)).astype(np.uint8), 1 if step < 12 else -1
        drawn["walker"](frame, 120 - 4 * abs(step - 12) + 26j, way, 0.8 * np.sin(step))
        tracked = tracker.update(frame)
        frame, points = enlarged(frame, tracked.points, 3)
        tracked = dataclasses.replace(tracked, points=points)
        panels.append(nforest.draw(frame, tracked, None, names=True, cutoff=0.6))
    return strip([panels[8], panels[22]], 170)


def overview() -> Image.Image:
    image = portrait()
    faces = [nforest.load(name).find(image) for name in ("face68-open", "face478-open")]
    panels = [nforest.draw(dimmed(image), face)[HEAD] for face in faces]
    return strip([*panels, found_beetles(1)], 270)


def numbering() -> Image.Image:
    image = portrait()[150:345, 160:365]
    image, points = enlarged(image, nforest.load().find(portrait()).points[0] - (160, 150), 3)
    page = Image.fromarray(dimmed(image))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(12)
    for number, (x, y) in enumerate(points):
        below = number in (40, 41, 46, 47, *range(55, 61), 64, 65, 66, 67)
        pen.circle((x, y), 2, (60, 230, 60))
        pen.text((x, y + (9 if below else -9)), str(number), "white", font, "mm")
    return page


def hidden() -> Image.Image:
    image = portrait().copy()
    image[262:345, 185:345] = (200, 230, 255)
    face = nforest.load().predict(image, PORTRAIT_BOX)[0]
    shown = nforest.draw(dimmed(image), face.points[~face.hidden])
    return Image.fromarray(nforest.draw(shown, face.points[face.hidden], (255, 0, 0))[HEAD])


def tracking() -> Image.Image:
    head, tracker, frames = portrait()[60:420:2, 110:410:2], nforest.Tracker(nforest.load()), []
    for step in range(61):
        frame = np.full((200, 360, 3), 120, np.uint8)
        frame[10:190, 20 + 3 * step : 170 + 3 * step] = head
        if step >= 55:
            frame[10:190, 20:170] = head[:, ::-1]
        frames.append(frame)
    drawn = []
    for frame in frames + frames[-1:] * 30:
        tracked = tracker.update(frame)
        drawn.append(nforest.draw(dimmed(frame), tracked, labels=tracked.ids))
    return strip(drawn[::45], 170, ["frame 0", "frame 45", "frame 90"])


def stages() -> Image.Image:
    image, spec = portrait(), nforest.load().spec
    start = place(spec.cascade.mean, complex(*spec.offset), PORTRAIT_BOX + np.array([-20, 15] * 2))
    shapes = [start]
    for count in (1, len(spec.cascade.stages)):
        first = dataclasses.replace(spec.cascade, stages=spec.cascade.stages[:count])
        shapes.append(first.run([image], start).shapes)
    found = nforest.load().find(image)
    fits = [dataclasses.replace(found, points=as_points(shape)) for shape in shapes]
    panels = [nforest.draw(dimmed(image), fit)[HEAD] for fit in fits]
    return strip(panels, 240, ["the average shape", "after one stage", "after the last"])


def sheet() -> Image.Image:
    with tempfile.TemporaryDirectory() as folder:
        stars = make_stars(Path(folder), 40)
        stars[7].points[[2, 4]] = stars[7].points[[4, 2]]
        nforest.write_dataset(stars, f"{folder}/stars.json")
        main(["check", f"{folder}/stars.json", "--sheet", f"{folder}/sheet.png"])
        whole = nforest.read_image(f"{folder}/sheet.png")
    return strip([whole[: whole.shape[0] // 3, : whole.shape[1] // 2]], 340)


def summary() -> Image.Image:
    """The page of a video in which a face moves, is partly covered, and leaves for a while."""
    with tempfile.TemporaryDirectory() as folder:
        film = VideoWriter(Path(folder, "visit.mp4"), 30)
        for step in range(240):
            frame, left = np.full((260, 420, 3), 120, np.uint8), 10 + step
            top = round(40 + 30 * np.sin(step / 20))
            if not 160 <= step < 180:
                frame[top : top + 180, left : left + 150] = portrait()[60:420:2, 110:410:2]
            frame[150:, 125:165] = (70, 90, 60)
            film.write(frame)
        film.close()
        main(["track", f"{folder}/visit.mp4", "--count", "1", "--output", f"{folder}/visit.csv"])
        flags = "headless no-sandbox hide-scrollbars disable-background-networking"
        flags += f" window-size=900,1000 user-data-dir={folder} screenshot={folder}/page.png"
        page = f"file://{folder}/visit.csv.summary.html"
        subprocess.run(["chromium", *(f"--{flag}" for flag in flags.split()), page], check=True)
        return Image.fromarray(nforest.read_image(f"{folder}/page.png")[..., :3])


def errors() -> Figure:
    distances = nforest.evaluate(beetle_model(), beetles(40, 1, (0, 6.28), each=2)).distances
    return cumulative(distances.ravel(), "pixels", [0.5, 1, 2], "points")


def forest() -> Figure:
    torch.manual_seed(0)
    along, y = torch.rand(600) * 0.9 + 0.1, torch.arange(600) % 2
    x = 2 * torch.view_as_real(torch.polar(along, 6 * along + torch.pi * y))
    x += 0.07 * torch.randn_like(x)
    grid = torch.cartesian_prod(*[torch.linspace(-2.2, 2.2, 200)] * 2)
    layer, maps = NeuralForest(2, 2, trees=16, depth=4), {}
    optimizer = torch.optim.Adam(layer.parameters(), 0.05)
    for step in range(300):
        layer.anneal(step / 300)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(layer(x), y).backward()
        optimizer.step()
        if step == 30:
            maps["soft, early in training"] = layer(grid).detach()
    maps["frozen, on numpy"] = torch.as_tensor(layer.freeze()(grid.numpy()))
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    for axes, (title, logits) in zip(figure.subplots(1, 2), maps.items(), strict=True):
        chances = logits.softmax(1)[:, 1].reshape(200, 200).T
        axes.imshow(chances, "coolwarm", vmin=0, vmax=1, origin="lower", extent=(-2.2, 2.2) * 2)
        axes.scatter(*x.T, 3, np.where(y, "white", "black"))
        axes.set(title=title, xticks=[], yticks=[])
    return figure


def demo_page() -> Image.Image:
    """It needs Chromium."""
    screens = {"light": (1180, 660), "dark": (370, 760)}
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        write_web(nforest.load("face478-open"), site := Path(scratch, "site"), "faces")
        browser, panels = driver.chromium.launch(executable_path=shutil.which("chromium")), []
        for scheme, (width, height) in screens.items():
            screen = {"width": width, "height": height}
            page = browser.new_page(viewport=screen, color_scheme=scheme, device_scale_factor=2)
            page.route("**", lambda to: to.fulfill(path=site / urlparse(to.request.url).path[1:]))
            page.goto("http://localhost/index.html")
            page.get_by_text("Found 1 face").wait_for()
            page.wait_for_timeout(2500)  # until the time has settled
            panels.append(nforest.read_image(page.screenshot()))
    return strip(panels, 460)


def tree() -> Figure:
    torch.manual_seed(0)
    x, layer = torch.randn(600, 3), NeuralForest(3, 1, trees=1, depth=3)
    optimizer = torch.optim.Adam(layer.parameters(), 0.05)
    for step in range(200):
        layer.anneal(step / 200)
        optimizer.zero_grad()
        (layer(x)[:, 0] - x[:, 0] * x[:, 1].sign()).square().mean().backward()
        optimizer.step()
    return nforest.draw_tree(layer, x, sample=7)


PICTURES: dict[str, Callable[[], Image.Image | Figure]] = {
    "overview.jpg": overview,
    "numbering.jpg": numbering,
    "hidden.jpg": hidden,
    "tracking.jpg": tracking,
    "stages.jpg": stages,
    "sheet.jpg": sheet,
    "beetles.jpg": lambda: strip([found_beetles(seed) for seed in (2, 3, 4)], 240),
    "side_view.jpg": side_view,
    "summary.jpg": summary,
    "errors.png": errors,
    "forest.jpg": forest,
    "tree.png": tree,
    "page.jpg": demo_page,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or PICTURES:
        picture, path = PICTURES[name](), HERE / "images" / name
        if isinstance(picture, Figure):
            picture.savefig(path, dpi=90)
        else:
            picture.save(path, quality=75, subsampling=0, optimize=True)
