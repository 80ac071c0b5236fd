"""Say how far a long job has got, and how long it has left."""

import datetime
import sys
import time

_QUIET = 2.0  # seconds before the first word, so that a short job says nothing
_ON_SCREEN, _IN_LOG = 0.2, 15.0  # seconds between updates


class Progress:
    """One line on a terminal, which it rewrites; in a log, a line now and then."""

    def __init__(self, total: int | None, unit: str) -> None:
        self._total, self._unit = total, unit
        self._due, self._live, self._shown = time.monotonic() + _QUIET, sys.stderr.isatty(), ""
        self._first: tuple[float, int] | None = None  # the first step may include compiling

    def update(self, done: int) -> None:
        now = time.monotonic()
        self._first = self._first or (now, done)
        if now < self._due or done == self._first[1]:
            return
        self._due = now + (_ON_SCREEN if self._live else _IN_LOG)
        rate = (done - self._first[1]) / max(now - self._first[0], 1e-6)
        line = described(done, self._total, self._unit, rate)
        self._erase()
        self._shown = line if self._live else ""
        print(line, end="" if self._live else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Make way for other text. The next update shows the line again."""
        self._due = 0 if self._shown else self._due
        self._erase()

    def close(self) -> None:
        self._erase()

    def _erase(self) -> None:
        if self._shown:
            print(f"\r{' ' * len(self._shown)}\r", end="", file=sys.stderr, flush=True)
            self._shown = ""


def described(done: int, total: int | None, unit: str, rate: float) -> str:
    speed = f"{rate:,.0f} a second" if rate >= 10 else f"{rate:.2g} a second"
    if not total or done > total:
        return f"{done:,} {unit}, {speed}"
    left = datetime.timedelta(seconds=round((total - done) / rate))
    return f"{done:,} of {total:,} {unit} ({100 * done // total}%), {speed}, {left} left"
