"""Follow shapes through a video."""

from .results import Tracked, spread_out
from .tracker import Tracker

__all__ = ["Tracked", "Tracker", "spread_out"]
