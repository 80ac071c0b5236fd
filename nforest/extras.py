"""Say which install extra is missing."""

import importlib.util


def require_extra(extra: str, *modules: str) -> None:
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        raise ModuleNotFoundError(
            f"this needs nforest's [{extra}] extra ({', '.join(missing)} missing): "
            f'in a clone of nforest, run pip install ".[{extra}]"'
        )


def require_pyav() -> None:
    """The base install has it, but a frozen program or an install with --no-deps may not."""
    if importlib.util.find_spec("av") is None:
        raise ModuleNotFoundError(
            "this needs PyAV: run pip install av. If PyInstaller froze the program, "
            "add `import av` to it, and freeze it again"
        )
