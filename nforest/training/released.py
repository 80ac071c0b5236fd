"""What a release had under other names, forwarded to where it now lives."""

import sys
from types import SimpleNamespace

from .cascade import gnf, method
from .networks import convolutions, features

MOVED = {"convolutions": convolutions, "features": features, "gnf": gnf, "method": method}


def forward() -> None:
    for name, module in MOVED.items():
        sys.modules[f"{__package__}.{name}"] = module
        setattr(sys.modules[__package__], name, module)
    method.Method.session = property(_session)  # type: ignore[attr-defined]


def _session(own: method.Method) -> SimpleNamespace:
    """What a released `Method` read from its `session`."""
    plan, source = own.plan, own.source
    view = SimpleNamespace(model=own.settings, augment=plan.augment, initial=plan.initial)
    view.settings = view.design = plan
    view.device, view.mean, view.examples = source.device, source.mean, source.shapes
    view.key, view.seed, view.record = source.key, source.seed_torch, own.trainer.log.record
    return view
