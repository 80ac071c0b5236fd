"""Share a job's items among the workers of a Dask scheduler, which see the same files."""

import asyncio
import contextlib
import itertools
import os
import threading
import time
import uuid
import zlib
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..extras import require_extra
from .failure import stopped_by, tell
from .workers import DIED, Work

require_extra("cluster", "distributed")
import distributed  # noqa: E402

_UNDER_WAY = 2000  # tasks that the scheduler has at once, so that memory does not grow with them
_PROBED = 100  # inputs that each worker must show that it sees
_CONNECT, _STOP = 15, 60  # seconds to wait


def on_cluster(
    address: str,
    work: Work,
    items: Iterable[Any],
    reads: Sequence[str],
    folders: Iterable[str],
    together: int = 1,
) -> Generator[Any, None, None]:
    """Each item with its result, as soon as that is ready. One that kills its worker gives `DIED`.

    `work`, which holds the model, is sent once to each worker. It `reads` files and writes in
    `folders`, all named by absolute paths. A task is `together` items.
    """
    with _connected(address) as client, _tokens(folders) as tokens:
        probed = [*reads[:: len(reads) // _PROBED + 1], *tokens]
        plugin = _Job(work, {file: _glance(file) for file in probed}, tokens)
        if not client.nthreads():
            tell([f"waiting for {address} to have a worker"])
            client.wait_for_workers(1)
        _check_versions(client)
        client.register_plugin(plugin)
        try:
            client.run(_check, plugin.name)
            yield from _results(client, plugin.name, iter(items), together)
        finally:
            with contextlib.suppress(OSError):  # the scheduler may be gone
                if client.status == "running":
                    client.run(_stop, plugin.name, on_error="ignore")
                    client.unregister_worker_plugin(plugin.name)


def _connected(address: str) -> Any:
    try:
        distributed.comm.get_address_host_port(address)  # a client would hang on an unknown scheme
        return distributed.Client(address, timeout=_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(
            f"no Dask scheduler answers at {address} ({error}): start one, or check the address"
        ) from None


def _check_versions(client: Any) -> None:
    def version() -> str:  # a local function is sent whole, so it runs without nforest
        try:
            from nforest import __version__, native
        except ImportError:
            return "no nforest"
        return f"nforest {__version__}" + " without its C engine" * (not native.loaded())

    for worker, found in client.run(version).items():
        if found != version():
            raise ValueError(
                f"the worker {worker} has {found}, and this machine has {version()}: "
                "install the same on both"
            )


@contextlib.contextmanager
def _tokens(folders: Iterable[str]) -> Iterator[list[str]]:
    """A new file in each folder. A worker that sees it has that very folder."""
    files = [Path(folder, f".nforest-{uuid.uuid4().hex}") for folder in set(folders)]
    try:
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(file.name)
        yield list(map(str, files))
    finally:
        for file in files:
            file.unlink(missing_ok=True)


def _glance(path: str) -> tuple[int, int] | None:
    """A file's size, and a checksum of its start."""
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return os.fstat(file.fileno()).st_size, zlib.crc32(file.read(4096))
    return None


class _Job(distributed.WorkerPlugin):
    """The scheduler gives a plugin to each worker once, and also to those that join later."""

    def __init__(self, work: Work, files: dict[str, Any], tokens: list[str]) -> None:
        self.name = f"nforest-{uuid.uuid4().hex}"
        self._work, self._files, self._tokens = work, files, tokens

    def setup(self, worker: Any) -> None:
        self._address, self._checked = worker.address, False
        self.stop, self.running = threading.Event(), set[int]()

    def check(self) -> None:
        """A worker with files of its own under these names would spoil or lose results."""
        for file, glance in () if self._checked else self._files.items():
            token = file in self._tokens
            place = os.path.dirname(file) if token else file
            if _glance(file) != glance or (token and not os.access(place, os.W_OK)):
                raise OSError(
                    f"the worker {self._address} does not {'write to' if token else 'see'} the "
                    f"same {place}: every worker must have the inputs and the output's folder at "
                    "the same paths as this machine, such as on a shared drive"
                )
        self._checked = True

    def do(self, items: list[Any]) -> list[Any] | None:
        self.running.add(threading.get_ident())
        try:
            with contextlib.suppress(KeyboardInterrupt), stopped_by(self.stop):
                self.check()
                return [self._work(item) for item in items if not self.stop.is_set()]
            return None
        finally:
            self.running.remove(threading.get_ident())


def _check(name: str, dask_worker: Any) -> None:
    dask_worker.plugins[name].check()


def _do(name: str, items: list[Any]) -> list[Any] | None:
    job: _Job = distributed.get_worker().plugins[name]  # type: ignore[assignment]
    return job.do(items)


async def _stop(name: str, dask_worker: Any) -> None:
    """Dask lets a cancelled task run on, which would keep its output locked against --resume."""
    job, end = dask_worker.plugins[name], time.monotonic() + _STOP
    job.stop.set()
    while job.running and time.monotonic() < end:
        await asyncio.sleep(0.05)


def _results(client: Any, name: str, items: Iterator[Any], together: int) -> Iterator[Any]:
    """Dask runs a dead worker's tasks again, and gives up on those that several have died with.

    That may be a neighbour's fault. So their items are tried again, one at a time.
    """
    tasks = iter(lambda: list(itertools.islice(items, together)), [])
    given: dict[Any, list[Any]] = {}
    ready, suspects, on_trial = distributed.as_completed(loop=client.loop), deque[Any](), None

    def submit(some: Iterable[list[Any]]) -> Any:
        future = None
        for task in some:
            future = client.submit(_do, name, task, key=f"nforest-{uuid.uuid4().hex}")
            given[future] = task
            ready.add(future)
        return future

    try:
        submit(itertools.islice(tasks, _UNDER_WAY))
        for future in ready:
            task, tried = given.pop(future), future is on_trial
            try:
                results = list(zip(task, future.result(), strict=True))
            except distributed.KilledWorker:
                results = [(task[0], DIED)] if tried else []
                suspects.extend([] if tried else task)
            except distributed.CancelledError:
                raise OSError(
                    "the Dask scheduler has stopped, or dropped the job: what is finished is "
                    "kept, so repeat the command with --resume"
                ) from None
            future.release()
            if tried or on_trial is None:
                on_trial = submit([[suspects.popleft()]] if suspects else [])
            submit(itertools.islice(tasks, 1))
            yield from results
    finally:
        for future in given:
            future.release()
