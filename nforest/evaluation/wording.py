"""A summary of scores, for people to read."""

from typing import Any

from tabulate import tabulate

from .units import PIXELS, UNNAMED

Summary = dict[str, Any]
LISTED = 40  # landmarks: the most whose figures are listed unasked
STARTS = {
    "boxes": "the labels' boxes",
    "points": "boxes drawn round the labelled points",
    "mixed": "the labels' boxes, or else boxes round the labelled points",
    "photo": "the photo alone",
    "video": "the video alone, tracked",
}
COUNTS = {
    "photos": "photos",
    "specimens": "labelled specimens",
    "missed": "missed specimens",
    "false": "false specimens",
    "lost_frames": "frames with a specimen lost",
    "ids": "ids given",
    "switches": "identity switches",
}
_MEASURES = {"": "mean error", "median_": "median error", "p95_": "95th percentile"}


def described(summary: Summary, failures: bool | None = None) -> list[tuple[str, str]]:
    """Names and values. Whole photos get no shares of the box, unless `failures` asks."""
    rows = [("started from", STARTS[summary["start"]])]
    rows += [(name, str(summary[key])) for key, name in COUNTS.items() if key in summary]
    rows += [("samples", str(summary["samples"]))]
    if count := summary.get("model_labelled"):
        rows += [("model-labelled", f"{count}: their errors are distances from another model")]
    if not summary["whole_photo"] if failures is None else failures:
        rows += _shares(summary)
    rows += _distances(summary) + _filtered(summary)
    names = {"procrustes": "Procrustes distance", "visibility_auc": "visibility, area under ROC"}
    rows += [(name, f"{summary[key]:.4g}") for key, name in names.items() if key in summary]
    if "landmarks" in summary:
        rows.append(("landmarks scored", " ".join(summary["landmarks"])))
    return rows


def _shares(summary: Summary) -> list[tuple[str, str]]:
    limit = f"{summary['threshold']:g} % {summary['normaliser']}"
    rows = [(f"mean error, {name}", f"{value:.3f} %") for name, value in summary["error"].items()]
    if "failure_rate" in summary:
        rows += [(f"failures over {limit}", f"{summary['failure_rate']:.2f} %")]
    names = {"auc": f"AUC up to {limit}", "confidence_auc": "confidence, area under ROC"}
    rows += [(name, f"{summary[key]:.4g}") for key, name in names.items() if key in summary]
    yaws = summary.get("by_yaw", {})
    return rows + [(f"box error, yaw {name}", f"{value:.3f} %") for name, value in yaws.items()]


def _distances(summary: Summary) -> list[tuple[str, str]]:
    unit = summary["unit"]
    rows = [
        (f"{measure}, {name}", f"{summary[prefix + key]:.4g}")
        for key, name in _unit_names(summary).items()
        for prefix, measure in _MEASURES.items()
        if key in summary
    ]
    shares = summary.get("within", {}).items()
    return rows + [(f"points within {limit} {unit}", f"{share:.2f} %") for limit, share in shares]


def _filtered(summary: Summary) -> list[tuple[str, str]]:
    rows = []
    if "kept" in summary:
        rows += [
            (f"points kept, likelihood over {summary['cutoff']:g}", f"{summary['kept']:.2f} %")
        ]
    for key, name in _unit_names(summary).items():
        if f"kept_{key}" in summary:
            rows += [(f"mean error of those, {name}", f"{summary[f'kept_{key}']:.4g}")]
    if "empty_labels" in summary:
        share = f"{summary['empty_present']:.2f} % of {summary['empty_labels']}"
        rows += [("empty labels called present", share)]
    return rows


def _unit_names(summary: Summary) -> dict[str, str]:
    unit = summary["unit"]
    return {"pixels": "pixels", "units": "your units" if unit in (PIXELS, UNNAMED) else unit}


def landmark_rows(summary: Summary) -> list[list[str]]:
    """A heading, and a row for each landmark."""
    unit, limits = summary["unit"], summary.get("within", {})
    columns = {"points": ("points", "d"), "mean": (f"mean {unit}", ".3g")}
    columns |= {"median": ("median", ".3g"), "p95": ("95th", ".3g")}
    columns |= {limit: (f"% within {limit}", ".1f") for limit in limits}
    if "kept" in summary:
        error = "kept_pixels" if unit == PIXELS else "kept_units"
        columns |= {"kept": ("% kept", ".1f"), error: ("mean kept", ".3g")}
    if "empty_labels" in summary:
        columns |= {"empty_labels": ("empty", "d"), "empty_present": ("% present", ".1f")}
    rows = [["landmark", *(title for title, _ in columns.values())]]
    for name, own in summary["by_landmark"].items():
        known = own | own.get("within", {})
        cells = (format(known[k], form) if k in known else "" for k, (_, form) in columns.items())
        rows.append([name, *cells])
    return rows


def landmark_table(summary: Summary) -> str:
    heading, *rows = landmark_rows(summary)
    sides = ["left", *["right"] * (len(heading) - 1)]
    return tabulate(rows, heading, disable_numparse=True, colalign=sides)


def headline(summary: Summary) -> str:
    """The main figures in one line. It also takes the shorter summary of an older run."""
    figures, unit = [], summary.get("unit", PIXELS)
    if not summary.get("whole_photo"):
        figures += [f"{value:.3f} % {name}" for name, value in summary["error"].items()]
    if "pixels" in summary:
        figures.append(f"{summary['pixels']:.2f} px")
    if "within" in summary:
        key = "pixels" if unit == PIXELS else "units"
        figures += [f"{summary[key]:.3g} {unit}"] * (unit != PIXELS)
        figures += [f"median {summary[f'median_{key}']:.3g} {unit}"]
        figures += [f"95th percentile {summary[f'p95_{key}']:.3g} {unit}"]
        shares = summary["within"].items()
        figures += [f"{share:.1f} % within {limit} {unit}" for limit, share in shares]
    if "kept" in summary:
        error = f" at {summary['kept_pixels']:.2f} px" if "kept_pixels" in summary else ""
        figures += [f"{summary['kept']:.1f} % over a likelihood of {summary['cutoff']:g}{error}"]
    if "empty_labels" in summary:
        share, count = summary["empty_present"], summary["empty_labels"]
        figures += [f"{share:.1f} % of {count} empty labels called present"]
    facts = [f"{summary['samples']} samples"]
    facts += [f"{summary[key]} {key}" for key in ("missed", "false") if key in summary]
    facts += [f"{summary['model_labelled']} model-labelled"] if "model_labelled" in summary else []
    facts += [f"from {STARTS[summary['start']]}"] if "start" in summary else []
    return f"{', '.join(figures) or 'no error to give'} ({', '.join(facts)})"
