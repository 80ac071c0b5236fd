"""Writing that leaves a whole file or none, and never replaces an input."""

import contextlib
import contextvars
import errno
import os
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO

StrPath = str | os.PathLike[str]
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
Drafts = dict[Path, Path]  # for each file, the hidden one that will take its place
_held = contextvars.ContextVar[Drafts | None]("held", default=None)


def refuse_existing(path: StrPath, overwrite: bool, option: str = "--overwrite") -> None:
    if not overwrite and os.path.lexists(path):
        raise FileExistsError(f"{path} exists: choose another name, or pass {option}")


def refuse_inputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Raise if an output is one of the inputs, under any spelling or through any link.

    None, and what does not exist, are passed over. `inputs` is read only if an output exists.
    """
    there = {key: path for path in outputs if (key := file_identity(path))}
    for path in inputs if there else ():
        if (key := file_identity(path)) and (output := there.get(key)):
            alias = f" ({path})" * (Path(output) != Path(path or ""))
            raise ValueError(
                f"{output} is itself an input{alias}, which is never replaced: choose another name"
            )


def file_identity(path: StrPath | None) -> tuple[int, int | str] | None:
    """The same for every name of one file or folder. None if there is no such file."""
    if not path:
        return None
    real = os.path.realpath(path)  # also sees through new/../file, where writing would make new
    try:
        facts = os.stat(real)
    except OSError:
        return None
    return facts.st_dev, facts.st_ino or os.path.normcase(real)  # network drives may number none


def check_writable(path: StrPath, folder: bool = False) -> None:
    """Raise now what would stop `replacing` from writing this file, or files in this folder."""
    target = Path(path)
    if target.exists() and not (target.is_dir() if folder else target.is_file()):
        raise OSError(
            f"{path} is not a {'folder' if folder else 'plain file'}: choose another name"
        )
    places = (target, *target.parents) if folder else target.parents
    home = next(place for place in places if os.path.lexists(place))
    # Where it may not write, tempfile on Windows tries one name after another almost for ever.
    probe = home / _draft_name(target)
    try:
        probe.write_bytes(b"\0")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        if os.path.lexists(probe):
            probe.unlink()


def prepare_output(path: StrPath, overwrite: bool, inputs: Iterable[StrPath | None] = ()) -> None:
    """Find, before the work starts, whatever would stop its result from being written."""
    refuse_inputs([path], inputs)
    refuse_existing(path, overwrite)
    check_writable(path)


def _draft_prefix(target: Path) -> str:
    return f".{zlib.crc32(os.fsencode(target.name)):08x}"


def _draft_name(target: Path) -> str:
    return f"{_draft_prefix(target)}{os.urandom(4).hex()}.partial{target.suffix}"


def discard_drafts(targets: Iterable[Path]) -> None:
    """Remove what a killed process left half written of these files."""
    prefixes = defaultdict[Path, set[str]](set)
    for target in targets:
        prefixes[target.parent].add(_draft_prefix(target))
    for folder, wanted in prefixes.items():
        for draft in list(folder.glob(".*.partial*")):
            if draft.name[:9] in wanted:
                _remove(draft)


@contextlib.contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a hidden name to write a file or folder to. It becomes `path` if all goes well."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(_draft_name(target))
    held = _held.get()
    try:
        yield draft
        if not draft.is_dir():
            with open(draft, "rb+") as written:
                os.fsync(written.fileno())
        if held is None:
            os.replace(draft, target)
        else:
            _remove(held.get(target))
            held[target] = draft
    except BaseException as error:
        _remove(draft)
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(target)) from None
        raise


def _remove(draft: Path | None) -> None:
    if draft and draft.is_dir():
        shutil.rmtree(draft)
    elif draft:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def together(before: Callable[[Drafts], None] | None = None) -> Iterator[None]:
    """What this thread writes inside takes its place at the end: all of it, or none.

    `before` is called once every draft is whole, and may add to them. Inside another such block,
    the files wait for the end of that one.
    """
    if _held.get() is not None:
        yield
        return
    drafts: Drafts = {}
    try:
        token = _held.set(drafts)
        try:
            yield
        finally:
            _held.reset(token)
        if before:
            before(drafts)
        try:
            _rename(drafts)
        except KeyboardInterrupt:
            _rename(drafts)
            raise
    finally:
        for draft in drafts.values():
            _remove(draft)


def _rename(drafts: Drafts) -> None:
    for target, draft in list(drafts.items()):
        if os.path.lexists(draft):
            os.replace(draft, target)
        del drafts[target]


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
