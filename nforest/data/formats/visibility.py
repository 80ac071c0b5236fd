"""COCO's flags: 0 is unlabelled, 1 is labelled but hidden, and 2 is visible."""

from collections.abc import Container

import numpy as np

from ...runtime.records import Array


def flagged(
    points: Array, flags: Array, used: Container[float], unlabelled_hidden: bool
) -> tuple[Array, Array | None]:
    """The points and their visibility. `used` are the flags that occur anywhere in the file.

    With no 2 among them visibility is unknown. With no 1, a 0 may also mean hidden.
    """
    points = np.where(flags[:, None] == 0, np.nan, points)
    if 2 not in used:
        return points, None
    hidden = 1 not in used and unlabelled_hidden
    return points, np.where(flags == 0, 0.0 if hidden else np.nan, flags - 1)
