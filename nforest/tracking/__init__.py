"""Follow shapes through a video."""

from .tracker import Tracked, Tracker, spread_out

__all__ = ["Tracked", "Tracker", "spread_out"]
