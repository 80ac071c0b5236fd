"""Follow shapes through a video."""

from .. import pickles
from .tracker import Tracked, Tracker, spread_out

__all__ = ["Tracked", "Tracker", "spread_out"]

pickles.answer_for(__name__)
