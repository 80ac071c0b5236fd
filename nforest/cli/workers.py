"""Share a job's items among processes on this machine.

The pools of the standard library do not say which item killed a worker, and then fail or hang.
"""

import contextlib
import itertools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from multiprocessing.connection import Connection, wait
from typing import Any

from .failure import terminable

Work = Callable[[Any], Any]
DIED = "its worker crashed, was killed or ran out of memory"


def on_processes(work: Work, items: Iterable[Any], count: int) -> Generator[Any, None, None]:
    """Each item with its result, as soon as that is ready. One that kills its worker gives `DIED`.

    Closing it stops the workers as SIGTERM does, and waits for them to keep what they have.
    """
    # A fork has the model and the imports already. It is not safe on macOS.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    processes: dict[Connection, Any] = {}
    busy: dict[Connection, Any] = {}
    items = iter(items)

    def give(item: Any, pipe: Connection | None = None) -> None:
        if pipe is None:
            pipe, far = context.Pipe()
            process = context.Process(target=_serve, args=(work, far), daemon=True)
            process.start()
            processes[pipe] = process
            far.close()
        busy[pipe] = item
        with contextlib.suppress(OSError):  # it has just died, which receiving will show
            pipe.send(item)

    try:
        for item in itertools.islice(items, count):
            give(item)
        while busy:
            pipe: Any = wait(list(busy))[0]
            done = busy.pop(pipe)
            try:
                result, error = pipe.recv()
            except (EOFError, OSError):
                processes.pop(pipe).join()
                result, error, pipe = DIED, None, None
            if error:
                raise error
            for item in itertools.islice(items, 1):
                give(item, pipe)
            yield done, result
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            process.join()


def _serve(work: Work, pipe: Connection) -> None:
    """Ctrl-C reaches every process of a terminal, but it is the parent's to act on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt, EOFError):
        while True:
            item = pipe.recv()
            try:
                with terminable():
                    outcome: tuple[Any, OSError | None] = work(item), None
            except OSError as error:
                outcome = None, error
            pipe.send(outcome)


def _die_with_parent() -> None:
    """Or a killed job's workers would keep its outputs locked against --resume."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
