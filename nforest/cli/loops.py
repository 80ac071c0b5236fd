"""The long loops of commands: showing how far they have got, and running them on threads."""

import io
import itertools
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .failure import is_kept_back

Item = TypeVar("Item")
Result = TypeVar("Result")
_QUIET = 2.0  # seconds before the first word, so that a short job says nothing
_ON_SCREEN, _IN_LOG = 0.2, 15.0  # seconds between updates


def progress(total: int | None, unit: str, done: int = 0, among_text: bool = False) -> Any:
    """A tqdm bar on a terminal; in a log, a line now and then.

    `among_text` says that each step prints, after the bar's `clear`, so each must draw it again.
    """
    from tqdm import tqdm

    live = sys.stderr.isatty()
    return tqdm(
        total=total,
        initial=done,
        unit=f" {unit}",
        file=sys.stderr if live else _Lines(),
        delay=_QUIET,
        mininterval=(0 if among_text else _ON_SCREEN) if live else _IN_LOG,
        miniters=1,
        leave=False,
        disable=is_kept_back(),
        ncols=None if live else 0,
    )


class _Lines(io.TextIOBase):
    """Gives each state of a bar a line of its own."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
        return len(text)


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Like `map`. Only a few items are under way at once, so memory does not grow with them."""
    pool, items = ThreadPoolExecutor(threads), iter(items)
    try:
        pending = deque(pool.submit(work, item) for item in itertools.islice(items, 4 * threads))
        while pending:
            yield pending.popleft().result()
            pending.extend(pool.submit(work, item) for item in itertools.islice(items, 1))
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """The same items, each made on another thread a little before it is needed."""
    results = in_order(lambda _: list(itertools.islice(items, 1)), itertools.count(), 1)
    try:
        yield from itertools.chain.from_iterable(itertools.takewhile(bool, results))
    finally:
        results.close()
