"""What a command says on standard error, and how errors and signals to stop end it."""

import contextlib
import contextvars
import errno
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

from ..data.memory import is_out_of_memory
from ..runtime.atomic import NO_ROOM

_REMEDIES = {
    **dict.fromkeys(NO_ROOM, "the disk is full or over its quota; make room, or write elsewhere"),
    **dict.fromkeys((errno.EACCES, errno.EROFS), "get permission, or choose another place"),
    errno.ENOTDIR: "a part of that path is a file, so choose another",
}
_kept = contextvars.ContextVar[list[str] | None]("kept", default=None)
_stop = contextvars.ContextVar[threading.Event | None]("stop", default=None)


class Terminated(KeyboardInterrupt):
    """SIGTERM, with which a cluster ends a job. What Ctrl-C keeps, it keeps too."""


def tell(notes: Iterable[str]) -> None:
    kept = _kept.get()
    if kept is not None:
        kept.extend(notes)
        return
    for note in notes:
        print(note, file=sys.stderr)


@contextlib.contextmanager
def kept_back() -> Iterator[list[str]]:
    """What this thread tells goes to a list, which a worker sends to the user's terminal."""
    lines: list[str] = []
    token = _kept.set(lines)
    try:
        yield lines
    finally:
        _kept.reset(token)


def is_kept_back() -> bool:
    return _kept.get() is not None


def complain(problem: object) -> None:
    tell([f"nforest: {explained(problem)}"])


def explained(problem: object) -> str:
    if isinstance(problem, OSError) and problem.strerror:
        parts = (problem.filename, problem.strerror, _REMEDIES.get(problem.errno or 0))
        return ": ".join(str(part) for part in parts if part)
    return str(problem)


def blame(error: Exception, name: str) -> str:
    """What to say of one photo or video that failed. Raises what would fail them all, and bugs."""
    if is_out_of_memory(error):
        return f"{name} does not fit in memory: crop or shrink it, or give the job more memory"
    known = isinstance(error, OSError | ValueError | ModuleNotFoundError)
    if not known or getattr(error, "errno", None) in NO_ROOM:
        raise error
    return explained(error)


@contextlib.contextmanager
def plainly() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        sys.stderr.close()  # Python would complain of the pipe again as it exits
        raise SystemExit(141) from None
    except KeyboardInterrupt as error:
        complain("terminated" if isinstance(error, Terminated) else "interrupted")
        raise SystemExit(143 if isinstance(error, Terminated) else 130) from None
    except (ValueError, OSError, ModuleNotFoundError) as error:
        complain(error)
        _drop_unwritable_output()
        raise SystemExit(1) from None
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        complain("out of memory: use smaller photos or fewer threads, or give the job more memory")
        raise SystemExit(1) from None


def _drop_unwritable_output() -> None:
    """Or Python would try it again as it exits, and report the same error in its own way."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextlib.contextmanager
def on_sigterm(handler: Any) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)


def terminable() -> contextlib.AbstractContextManager[None]:
    """Raise `Terminated` on SIGTERM. One that reaches a job and then its group counts once."""
    last = -1.0

    def handler(*_: object) -> None:
        nonlocal last
        if time.monotonic() > last + 1:
            last = time.monotonic()
            raise Terminated

    return on_sigterm(handler)


@contextlib.contextmanager
def stopped_by(event: threading.Event) -> Iterator[None]:
    """No signal reaches a Dask worker's thread, so there `stop_if_asked` stands in for SIGTERM."""
    token = _stop.set(event)
    try:
        yield
    finally:
        _stop.reset(token)


def stop_if_asked() -> None:
    if (event := _stop.get()) and event.is_set():
        raise Terminated


@contextlib.contextmanager
def saving() -> Iterator[None]:
    """While finished work is being written, SIGTERM waits."""
    signals: list[int] = []
    with on_sigterm(lambda number, _: signals.append(number)):
        yield
    if signals:
        raise Terminated
