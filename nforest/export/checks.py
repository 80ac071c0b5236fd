"""Check an export against the model that it came from, and a run's model against its training."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .. import native
from ..data.synthetic import PORTRAIT_BOX, portrait, texture
from ..evaluation.reference import Reference
from ..loading import load
from ..runtime.finder.finder import Finder
from ..runtime.finder.frozen import CROP
from ..runtime.frames import as_complex, as_points
from ..runtime.model import Model
from ..runtime.records import Array
from . import examples

TOLERANCE = 0.2  # percent of the box, on average


def against_training(model: Model, reference: Reference) -> list[str]:
    """Both errors on validation photos, and how far each backend strays from the torch networks."""
    trained, images = reference.trained[-1], [patch[..., None] for patch in reference.patches]
    error = reference.distance(trained, reference.truth)
    lines = [
        "trained model (torch, hard routing): "
        f"{error:.3f} % of the box on {len(images)} validation samples"
    ]
    cascade = model.spec.cascade
    for backend, engine in ("numpy", cascade), ("c", native.stages_for(cascade)):
        frozen = as_points(engine.run(images, as_complex(reference.starts)).shapes)
        mine, gap = reference.distance(frozen, reference.truth), reference.distance(frozen, trained)
        lines.append(
            f"frozen model ({backend}): {mine:.3f} %, its points {gap:.3f} % from the trained one's"
        )
        if mine > 1.1 * error + TOLERANCE:
            raise ValueError(f"the frozen model is not the trained one: {'; '.join(lines)}")
    return lines


def against_source(model: Model, path: Path, format: str, reference: Reference | None) -> str:
    """Run what was written."""
    if format not in examples.NEEDS:
        return _compare(model, _predictor(path, format), reference)
    with examples.runner(path, format) as predict:
        if predict is None:
            return f"the export was not run, as there is {examples.NEEDS[format]}"
        return _compare(model, predict, reference)


def _compare(model: Model, predict: Any, reference: Reference | None) -> str:
    (cases, real), gaps = _cases(model, reference), []
    for image, box in cases:
        points = predict(image, box.astype(np.float32)) - model.predict(image, box).points[0]
        gaps.append(100 * np.linalg.norm(points, axis=-1).mean() / (box[2] - box[0]))
    gap = float(np.median(gaps) if real else min(gaps))  # with nothing to settle on, rounding grows
    if not gap < (TOLERANCE if real else 10 * TOLERANCE):
        raise ValueError(
            f"the export's points are {gap:.3f} % of the box from the model's: not written"
        )
    where = "photos" if real else "generated textures, at best"
    return f"the export's points are {gap:.3f} % of the box from the model's, on {where}"


def against_finder(finder: Finder, written: Any) -> str:
    """Scan a texture with both, which compares every cell whether or not anything is found."""
    greys = texture(CROP, np.random.default_rng(0))[None]
    for network in ("scanner", "verifier"):
        if not np.array_equal(*(getattr(one.frozen, network)(greys) for one in (finder, written))):
            raise ValueError(f"the export's {network} is not the finder's: not written")
    return "the export's networks give the finder's own outputs"


def _cases(model: Model, reference: Reference | None) -> tuple[list[tuple[Array, Array]], bool]:
    """Images with boxes, and whether they show what the model was trained on."""
    outwards = np.array([-0.5, -0.5, 0.5, 0.5])
    if reference:
        pairs = zip(reference.patches[:20], reference.sizes, strict=False)
        return [(patch[..., None], len(patch) / 2 + size * outwards) for patch, size in pairs], True
    if model.scheme.face:
        return [(portrait(), PORTRAIT_BOX + shift) for shift in range(-7, 8)], True
    random = np.random.default_rng(0)
    return [(texture(240, random)[..., None], 120 + 130 * outwards) for _ in range(9)], False


def _predictor(path: Path, format: str) -> Any:
    if format == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        if session.get_inputs()[-1].name == "box":
            return lambda image, box: session.run(["points"], {"image": image, "box": box})[0]
        return lambda image, box: session.run(["points"], {"image": image, "boxes": box[None]})[0][
            0
        ]
    model = load(path, backend="numpy") if format == "model" else import_folder(path)
    return lambda image, box: model.predict(image, box).points[0]


def import_folder(folder: Path) -> Any:
    name = f"_nforest_export_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        spec.loader.exec_module(module)
    finally:
        sys.dont_write_bytecode = before
    return module
