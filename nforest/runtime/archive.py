"""The model file: an .npz of fixed-width arrays, one of which is a JSON header."""

import contextlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from . import limits
from .atomic import StrPath, replacing
from .migrations import FORMAT, migrate
from .records import Array, flatten, rebuild, require

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, TokenError, SyntaxError)


def write(path: StrPath, kind: str, record: Any) -> None:
    """`record` is a dataclass, or a dictionary of its fields."""
    arrays: dict[str, Any] = {}
    fields = record if isinstance(record, dict) else None
    tree = fields and {name: flatten(x, arrays, f"model.{name}") for name, x in fields.items()}
    header = {"format": FORMAT, "kind": kind, "model": tree or flatten(record, arrays, "model")}
    arrays["header"] = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    packed = io.BytesIO()  # a zip file that meets a full disk complains again when it is collected
    np.savez_compressed(packed, **arrays)
    with replacing(path) as draft:
        draft.write_bytes(packed.getbuffer())


def read(path: StrPath, record_type: Callable[[str], type]) -> Any:
    """Read and check a file. `record_type` maps its kind to the dataclass that it holds."""
    with _opened(path) as (header, arrays):
        migrate(header, arrays)
        record = rebuild(record_type(header["kind"]), header.get("model"), arrays, "model")
        require(not arrays, f"it has arrays that nothing uses: {', '.join(arrays)[:200]}")
        require(getattr(record, "kind", header["kind"]) == header["kind"], "it is of two kinds")
        return record


def read_kind(path: StrPath, wanted: str, record: type, noun: str) -> Any:
    """`read`, for a loader of one kind. A file of another is refused, with the loader to use."""

    def record_type(kind: str) -> type:
        loader = {"forest": "load_forest", "table": "load_estimator"}.get(kind, "load")
        require(kind == wanted, f"it holds a {kind} model, not {noun}: use nforest.{loader}")
        return record

    return read(path, record_type)


def kind_of(path: StrPath) -> str:
    with _opened(path) as (header, _):
        return str(header["kind"])


def starts_as_model(path: StrPath) -> bool:
    """Whether it is a file that begins as these do, even if the rest is damaged."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(2) == b"PK"
    return False


@contextlib.contextmanager
def _opened(path: StrPath) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    if str(path).lower().endswith((".dat", ".dat.bz2")) and not starts_as_model(path):
        raise ValueError(
            f"{path} looks like a dlib model, which nforest cannot load: give no path to use the "
            "shipped 68-point model, or retrain with `nforest train data.train=LABELS.xml`"
        )
    with open(path, "rb") as file:
        try:
            arrays = _arrays(file)
            yield _header(arrays), arrays
            return
        except _DAMAGE as error:
            cause = f"it is truncated, damaged or not an nforest model ({error})"
        except (ValueError, TypeError) as error:
            cause = str(error)
    raise ValueError(f"cannot load {path}: {cause}")


def _header(arrays: dict[str, Array]) -> dict[str, Any]:
    require("header" in arrays, "it is not an nforest model (no header)")
    text = arrays.pop("header")
    require(text.nbytes <= limits.HEADER_BYTES, f"its header is over {limits.HEADER_BYTES} bytes")
    header: dict[str, Any] = json.loads(text.tobytes())
    version = header.get("format") if isinstance(header, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("its header gives no format version")
    require(
        version <= FORMAT,
        f"it has format version {version}, and this release reads up to {FORMAT}: upgrade nforest",
    )
    require(isinstance(header.get("kind"), str), "its header gives no kind")
    return header


def _arrays(file: IO[bytes]) -> dict[str, Array]:
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        require(len(members) <= limits.MODEL_ARRAYS, f"it has over {limits.MODEL_ARRAYS} arrays")
        size = sum(member.file_size for member in members)
        require(size <= limits.MODEL_BYTES, f"it unpacks to over {limits.MODEL_BYTES:,} bytes")
        return {m.filename.removesuffix(".npy"): _array(archive, m) for m in members}


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    """Read one array, first checking its declared size: numpy would allocate it on trust."""
    name = member.filename
    plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    require(plain and name.endswith(".npy"), f"it is not an nforest model (it holds {name})")
    with archive.open(member) as stream:
        require(np.lib.format.read_magic(stream) == (1, 0), f"{name} is not in .npy format 1.0")
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        require(dtype.kind in "iuf", f"it is not an nforest model ({name} holds {dtype})")
        declared = math.prod(shape) * dtype.itemsize + stream.tell()
        require(declared == member.file_size, f"{name} is not of the size that it declares")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)
