"""An npm package that finds, fits and follows shapes: WebAssembly, its JavaScript, and a model."""

import base64
import json
import re
import shutil
from pathlib import Path

from .. import native
from ..data.images import write_image
from ..data.synthetic import portrait
from ..native.packing import model_bin
from ..runtime.model import Model

WEB = Path(__file__).with_name("web")  # the binding and the page, which a C export has too
NPM = Path(__file__).with_name("npm")
WASM = Path(native.__file__).with_name("engine.wasm")
_NAME = re.compile(r"(@[a-z0-9][a-z0-9._-]*/)?[a-z0-9][a-z0-9._-]*")
_LONGEST_NAME = 214
_PACKED = """index.mjs embedded.mjs nforest.mjs binding.mjs inputs.mjs nforest.d.mts nforest.wasm
model.bin LICENSE.txt TERMS.txt"""  # by npm, beside the README. The page stays in the folder


def write_site(model: Model, folder: Path) -> None:
    """The model's data and terms, the JavaScript and its licence, and the demo page."""
    data = model_bin(model.spec)
    shutil.copytree(WEB, folder, copy_function=shutil.copyfile)
    (folder / "model.bin").write_bytes(data)
    if model.spec.terms:
        (folder / "TERMS.txt").write_text(f"{model.spec.terms}\n", encoding="utf-8")
    if model.scheme.face:
        write_image(folder / "page/sample.jpg", portrait()[:440])


def write_web(model: Model, folder: Path, name: str) -> None:
    if not WASM.exists():
        raise FileNotFoundError(f"{WASM} is missing: install nforest again with pip, to build it")
    write_site(model, folder)
    shutil.copyfile(WASM, folder / "nforest.wasm")
    shutil.copyfile(NPM / "index.mjs", folder / "index.mjs")
    lines = "// model.bin and nforest.wasm, in base64.\n"
    for constant, file in ("MODEL", "model.bin"), ("WASM", "nforest.wasm"):
        text = base64.b64encode((folder / file).read_bytes()).decode()
        lines += f'export const {constant} = "{text}";\n'
    (folder / "embedded.mjs").write_text(lines)
    (folder / "package.json").write_text(json.dumps(_manifest(model, name), indent=2) + "\n")
    finds = model.spec.finder or model.spec.whole_photo
    call = "model.find(image)" if finds else "model.fit(image, [[left, top, right, bottom]])"
    readme = (NPM / "README.md").read_text("utf-8")
    readme = readme.format(name=name, landmarks=len(model.scheme), call=call)
    (folder / "README.md").write_text(readme, encoding="utf-8")


def package_name(given: str | None, source: Path) -> str:
    """By default it is named after the model's file, or after its run."""
    if given is None:
        stem = source.resolve().parent.name if source.name == "model.npz" else source.stem
        words = re.findall("[a-z0-9]+", stem.lower()) or ["model"]
        return "-".join(["nforest", *words])[:_LONGEST_NAME]
    if not _NAME.fullmatch(given) or len(given) > _LONGEST_NAME:
        raise ValueError(
            f"npm does not take name={given}: use small letters, digits and hyphens, as in "
            "my-model or '@team/my-model'"
        )
    return given


def _manifest(model: Model, name: str) -> dict[str, object]:
    types = "./nforest.d.mts"
    return {
        "name": name,
        "version": "1.0.0",
        "description": f"A landmark model of {len(model.scheme)} points, as WebAssembly",
        "license": f"SEE LICENSE IN {'TERMS.txt' if model.spec.terms else 'README.md'}",
        "type": "module",
        "main": "./index.mjs",
        "types": types,
        "exports": {
            ".": {"types": types, "default": "./index.mjs"},
            "./files": {"types": types, "default": "./nforest.mjs"},
            **{f"./{file}": f"./{file}" for file in ("model.bin", "nforest.wasm", "package.json")},
        },
        "files": _PACKED.split(),
        "sideEffects": False,
    }
