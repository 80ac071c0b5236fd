"""One export, from settings to a checked file or folder."""

from dataclasses import dataclass
from pathlib import Path

from ..evaluation.reference import Reference
from ..extras import require_extra
from ..loading import load_either
from ..runtime import archive
from ..runtime.atomic import check_writable, refuse_existing, refuse_inputs, replacing
from ..runtime.finder.finder import Finder
from ..runtime.model import Model
from ..settings import check
from ..shipped import model_file
from . import checks, forests
from .c_folder import write_c
from .folders import check_folder, replacing_folder
from .module import write_module
from .web_folder import package_name, write_web

_FOLDERS = ("module", "c", "web")  # the formats that are not one file


@dataclass
class ExportSettings:
    run: str | None
    model: str | None
    format: str
    output: str | None
    overwrite: bool
    find: bool = False
    name: str | None = None

    def __post_init__(self) -> None:
        check(self, "", format="model module onnx c web")
        if bool(self.run) == bool(self.model):
            raise ValueError("say what to export with one of run=RUN and model=FILE, or model=NAME")
        if not self.output:
            raise ValueError("say where to write with output=PATH")
        if self.find and self.format != "onnx":
            raise ValueError(
                "find=true is for format=onnx: the other formats always hold the finder"
            )
        if self.name is not None and self.format != "web":
            raise ValueError("name= is for format=web, where it names the npm package")


def run(settings: ExportSettings) -> None:
    output, folder = Path(settings.output or ""), Path(settings.run or "")
    source = model_file(settings.model or folder / "model.npz")
    if settings.run and not source.exists():
        raise FileNotFoundError(
            f"{settings.run} has no model.npz: finish the run, with resume=true"
        )
    _check_output(output, settings, _inputs(source))
    with (replacing_folder if settings.format in _FOLDERS else replacing)(output) as draft:
        if source.is_file() and archive.kind_of(source) in forests.KINDS:
            lines = forests.export_forest(source, draft, settings.format)
        elif isinstance(model := load_either(source, backend="numpy"), Finder):
            lines = _export_finder(model, draft, settings.format)
        else:
            reference = Reference.load(folder / "checkpoints") if settings.run else None
            lines = _export_model(model, source, draft, settings, reference)
    print("\n".join([*lines, f"wrote {output}"]))


def _inputs(source: Path) -> list[Path]:
    """A model, and if it lies in a run folder, the rest of that run."""
    run = source.parent
    if source.name != "model.npz" or not (run / "run.json").exists():
        return [source]
    names = "run.json config.yaml metrics.json metrics.csv"
    return [source, *(run / name for name in names.split()), *run.glob("checkpoints/*")]


def _check_output(output: Path, settings: ExportSettings, inputs: list[Path]) -> None:
    is_folder, name = settings.format in _FOLDERS, output.resolve().name
    refuse_inputs([output], inputs)
    refuse_existing(output, settings.overwrite, "overwrite=true")
    if settings.format == "module" and not (output.name or name).isidentifier():
        raise ValueError(f"Python cannot import {name!r}: use letters, digits and _ in output=")
    if output.exists() and output.is_dir() != is_folder:
        raise FileExistsError(f"{output} is not of format={settings.format}: choose another name")
    check_writable(output, is_folder)
    if output.is_dir():
        check_folder(output, inputs)


def _export_model(
    model: Model, source: Path, path: Path, settings: ExportSettings, reference: Reference | None
) -> list[str]:
    format = settings.format
    if format == "onnx":
        require_extra("onnx", "onnx", "onnxruntime")
        from .onnx import write_onnx

        write_onnx(model.spec, path, settings.find)
    elif format == "module":
        write_module(model, path)
    elif format == "c":
        write_c(model, path)
    elif format == "web":
        write_web(model, path, name := package_name(settings.name, source))
    else:
        model.save(path)
    lines = checks.against_training(model, reference) if reference else []
    if not reference and (error := model.info.get("validation", {}).get("error", {}).get("box")):
        lines.append(f"frozen model: {error:.3f} % of the box, as validated in training")
    lines.append(checks.against_source(model, path, format, reference))
    if format == "web":
        lines.append(f'npm install this folder, and then: import {{ load }} from "{name}"')
    return lines + ([f"terms: {model.spec.terms}"] if model.spec.terms else [])


def _export_finder(finder: Finder, path: Path, format: str) -> list[str]:
    if format not in ("model", "module"):
        raise ValueError("a finder with no landmarks exports only with format=model or module")
    if format == "module":
        write_module(finder, path)
    else:
        finder.save(path)
    written = (
        checks.import_folder(path).finder if format == "module" else load_either(path, "numpy")
    )
    terms = [f"terms: {finder.info['terms']}"] if finder.info.get("terms") else []
    return [checks.against_finder(finder, written), *terms]
