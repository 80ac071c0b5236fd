"""Say which install extra is missing."""

import importlib.util


def require_extra(extra: str, *modules: str) -> None:
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        raise ModuleNotFoundError(
            f"this needs nforest's [{extra}] extra ({', '.join(missing)} missing): "
            f'in a clone of nforest, run pip install ".[{extra}]"'
        )
