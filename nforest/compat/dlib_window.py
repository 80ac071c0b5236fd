"""dlib's image window, on matplotlib."""

import contextlib
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from ..data.schemes import IBUG68
from ..runtime.inputs import as_image
from .dlib_types import edges, point, points_of, rgb_pixel

_RED, _BLUE = rgb_pixel(255, 0, 0), rgb_pixel(0, 0, 255)
_LOOPS = [IBUG68.groups[name] for name in ("right_eye", "left_eye", "outer_lips", "inner_lips")]
_NOSE = [range(27, 31), [*range(30, 36), 30]]
_STROKES: dict[int, list[Any]] = {  # by the number of parts
    5: [[0, 1, 4, 3, 2]],
    68: [*(IBUG68.groups[name] for name in ("jaw", "right_brow", "left_brow")), *_NOSE]
    + [[*loop, loop[0]] for loop in _LOOPS],
}
_DPI, _LONGEST = 100, 1400  # a larger image is shown shrunk
_POLL = 0.02  # seconds


class image_window:
    """Shows an image and overlays. Use it from the main thread.

    With no screen it says so, and counts as closed. `figure` is its matplotlib figure.
    """

    def __init__(self, img: Any = None, title: str = "") -> None:
        from matplotlib import pyplot

        figure: Any = pyplot.figure(dpi=_DPI, facecolor="black")
        self.figure = figure
        self._axes = self.figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
        self._closed: list[Any] = []
        self.figure.canvas.mpl_connect("close_event", self._closed.append)
        self._on_screen = self.figure.canvas.required_interactive_framework is not None
        if self._on_screen:
            figure.canvas.mpl_disconnect(figure.canvas.manager.key_press_handler_id)  # q would quit
            self.figure.show()
        else:
            pyplot.close(self.figure)  # or pyplot would keep it for ever
            warnings.warn("there is no screen, so image_window shows nothing", stacklevel=2)
        self.set_title(title)
        if img is not None:
            self.set_image(img)

    def set_title(self, title: str) -> None:
        if not self.is_closed():
            self.figure.canvas.manager.set_window_title(title)

    def set_image(self, image: Any) -> None:
        """Overlays stay, as in dlib."""
        from ..drawing import to_colour

        sides = as_image(image).shape[1::-1]
        before = [shown.get_size()[::-1] for shown in self._axes.images]
        for shown in list(self._axes.images):
            shown.remove()
        self._axes.imshow(to_colour(image))
        self._axes.set(xlim=(-0.5, sides[0] - 0.5), ylim=(sides[1] - 0.5, -0.5))
        if before != [sides] and not self._closed:
            gain = min(1, _LONGEST / max(sides)) / _DPI
            self.figure.set_size_inches([side * gain for side in sides])
        self._refresh()

    def clear_overlay(self) -> None:
        for artist in [*self._axes.lines, *self._axes.patches]:
            artist.remove()
        self._refresh()

    def add_overlay(self, shapes: Any, color: Any = None) -> None:
        """A rectangle, a detection or a line, or a list of them."""
        listed: Any = shapes if isinstance(shapes, Iterable) else [shapes]
        for shape in listed:
            if hasattr(shape, "num_parts"):
                self._add_parts(shape, _rgb(color or _BLUE))
            elif hasattr(shape, "p1"):
                ends = (shape.p1.x, shape.p2.x), (shape.p1.y, shape.p2.y)
                self._axes.plot(*ends, color=_rgb(color or _RED), linewidth=1)
            else:
                x0, y0, x1, y1 = edges(getattr(shape, "rect", shape))
                corners = [x0, x1, x1, x0, x0], [y0, y0, y1, y1, y0]
                self._axes.plot(*corners, color=_rgb(color or _RED), linewidth=1)
        self._refresh()

    def _add_parts(self, detection: Any, colour: tuple[float, ...]) -> None:
        parts = points_of(detection)
        for stroke in _STROKES.get(len(parts), ()):
            self._axes.plot(*parts[list(stroke)].T, color=colour, linewidth=1)
        if len(parts) not in _STROKES:
            self._axes.plot(*parts.T, ".", color=colour)

    def add_overlay_circle(self, center: Any, radius: float, color: Any = _RED) -> None:
        from matplotlib.patches import Circle

        self._axes.add_patch(Circle((center.x, center.y), radius, fill=False, color=_rgb(color)))
        self._refresh()

    def is_closed(self) -> bool:
        if self._on_screen and not self._closed:
            self.figure.canvas.flush_events()
        return bool(self._closed) or not self._on_screen

    def wait_until_closed(self) -> None:
        self._next("close_event", lambda event: True)

    def get_next_double_click(self) -> point | None:
        """None if the window closes first."""
        event = self._next("button_press_event", lambda event: event.dblclick and event.inaxes)
        return None if event is None else point(event.xdata, event.ydata)

    def get_next_keypress(self) -> str | None:
        """The key, as matplotlib names it, or None if the window closes first."""
        return getattr(self._next("key_press_event", lambda event: True), "key", None)

    def wait_for_keypress(self, key: str) -> None:
        self._next("key_press_event", lambda event: event.key == key)

    def _next(self, kind: str, wanted: Callable[[Any], Any]) -> Any:
        events: list[Any] = []
        listener = self.figure.canvas.mpl_connect(kind, events.append)
        while not any(map(wanted, events)) and not self.is_closed():
            time.sleep(_POLL)
        self.figure.canvas.mpl_disconnect(listener)
        return next(filter(wanted, events), None)

    def _refresh(self) -> None:
        if not self.is_closed():
            self.figure.canvas.draw_idle()
            self.figure.canvas.flush_events()


def _rgb(colour: Any) -> tuple[float, ...]:
    return colour.red / 255, colour.green / 255, colour.blue / 255


def hit_enter_to_continue() -> None:
    """Windows stay alive meanwhile, as Python runs their events while it waits for a line."""
    print("Hit enter to continue", end="", flush=True)
    with contextlib.suppress(EOFError):
        input()
