"""Turn errors about input into a line and an exit status."""

import contextlib
import sys
from collections.abc import Iterator


def complain(problem: object) -> None:
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        problem = f"{problem.filename}: {problem.strerror}"
    print(f"nforest: {problem}", file=sys.stderr)


@contextlib.contextmanager
def plainly() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        sys.stderr.close()  # Python would complain of the pipe again as it exits
        raise SystemExit(141) from None
    except (ValueError, OSError, ModuleNotFoundError) as error:
        complain(error)
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        complain("interrupted")
        raise SystemExit(130) from None
