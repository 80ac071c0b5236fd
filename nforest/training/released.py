"""Import paths that a release had, forwarded to where their code now lives."""

import sys

from .cascade import gnf, method
from .networks import convolutions, features

MOVED = {"convolutions": convolutions, "features": features, "gnf": gnf, "method": method}


def forward() -> None:
    for name, module in MOVED.items():
        sys.modules[f"{__package__}.{name}"] = module
        setattr(sys.modules[__package__], name, module)
