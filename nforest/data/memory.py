"""How much memory this process can count on. Linux kills one that takes more, without an error."""

import contextlib
import math
import re
from pathlib import Path


def available_bytes() -> float:
    """The least of what the machine has free and what its job or container may use."""
    found = [math.inf]
    with contextlib.suppress(OSError):
        text = Path("/proc/meminfo").read_text()
        if free := re.findall(r"(?:MemAvailable|SwapFree):\s*(\d+)", text):
            found.append(1024 * sum(map(int, free)))
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            found += _group_limits(*line.split(":", 2)[1:])
    return min(found)


def _group_limits(controllers: str, group: str) -> list[int]:
    if controllers not in ("", "memory"):
        return []
    name = "memory.limit_in_bytes" if controllers else "memory.max"
    inner = Path(group.lstrip("/"))
    files = (Path("/sys/fs/cgroup", controllers, part, name) for part in (inner, *inner.parents))
    limits = (file.read_text().strip() for file in files if file.is_file())
    return [int(limit) for limit in limits if limit.isdigit()]


def is_out_of_memory(error: BaseException) -> bool:
    """OpenCV has an error of its own for it."""
    return isinstance(error, MemoryError) or bool(
        re.search("Insufficient memory|bad_alloc", str(error))
    )
