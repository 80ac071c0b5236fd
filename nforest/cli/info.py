"""`nforest info`."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from tabulate import tabulate

from ..evaluation.wording import headline
from ..loading import load_either
from ..runtime.finder.finder import Finder
from ..runtime.model import Model
from ..shipped import DEFAULT, list_models


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        metavar="MODEL",
        help=f"a shipped name, a file or a run folder; default: {DEFAULT}, and a list of the names",
    )
    parser.add_argument("--json", action="store_true", help="print it all, training settings too")


def run(options: Namespace) -> None:
    model = load_either(options.file, backend="numpy")
    if not isinstance(model, Model):
        facts = {"kind": "finder", "finder": _finder(model), **model.info}
        lines = (
            f"{name:<26}{facts[name]}" for name in ("kind", "finder", "terms") if name in facts
        )
        print(json.dumps(facts, indent=1) if options.json else "\n".join(lines))
        return
    facts = _facts(model)
    if options.json:
        print(json.dumps(model.info | facts | {"names": model.scheme.names}, indent=1))
        return
    shown = ("training_samples", "good_fit")
    facts |= {key: model.info[key] for key in shown if key in model.info}
    facts |= {"terms": model.spec.terms.replace("\n", " ")} if model.spec.terms else {}
    validation = model.info.get("validation", {})
    errors = validation.get("error", {})
    facts |= {f"validation, {name}": f"{value:.2f} %" for name, value in errors.items()}
    if "pixels" in validation and (model.whole_photo or "units" in validation):
        facts["validation"] = headline(validation)  # a share of the box says little there
    for name, value in facts.items():
        print(f"{name.replace('_', ' '):<26}{value}")
    if options.file is None:
        rows = [[m.name, m.points, m.terms, f"{m.error:.2f} {m.measure}"] for m in list_models()]
        print("\n" + tabulate(rows, ["shipped model", "points", "terms", "error"]))


def _finder(finder: Finder) -> str:
    heading = "at any heading" if finder.frozen.any_heading else "near upright"
    return f"from {finder.frozen.smallest:.0f} pixels wide, {heading}"


def _facts(model: Model) -> dict[str, Any]:
    assert model.path
    cascade = model.spec.cascade
    facts = {
        "file": str(model.path),
        "bytes": model.path.stat().st_size,
        "kind": model.kind,
        "landmarks": len(model.scheme),
        "scheme": model.scheme.name,
        "groups": ", ".join(model.scheme.groups) or "none",
        "starts_from": "the whole photo" if model.whole_photo else "a box",
        "finder": _finder(model.finder) if model.finder else "none",
        "stage_count": len(cascade.stages),
        "visibility": model.spec.calibration.visibility,
    }
    if projections := [stage.encoder.projection for stage in cascade.regressors]:
        sizes = [p.in_features * p.out_features for p in projections]
        zeros = sum(p.sparsity * size for p, size in zip(projections, sizes, strict=True))
        facts["projection_zeros"] = round(zeros / sum(sizes), 4)
    return facts | ({"domains": cascade.domains} if cascade.domains else {})
