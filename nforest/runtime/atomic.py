"""Writing that leaves a whole file or none."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

StrPath = str | os.PathLike[str]


def refuse_existing(path: StrPath, overwrite: bool, option: str = "--overwrite") -> None:
    if not overwrite and os.path.lexists(path):
        raise FileExistsError(f"{path} exists: choose another name, or pass {option}")


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a hidden name to write a file or folder to. It becomes `path` if all goes well."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(4).hex()}.partial{target.suffix}")
    try:
        yield draft
        if draft.is_file():
            with open(draft, "rb+") as written:
                os.fsync(written.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing_text(path: StrPath) -> Iterator[TextIO]:
    """`replacing`, with the draft open for UTF-8. A file name that is not UTF-8 is escaped."""
    with (
        replacing(path) as draft,
        open(draft, "w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


def write_text(path: StrPath, text: str) -> None:
    with replacing_text(path) as file:
        file.write(text)
