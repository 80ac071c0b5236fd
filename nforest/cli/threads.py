"""Work on several threads, and take the results in order."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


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
