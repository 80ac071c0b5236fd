"""What every kind shares: a mean shape, stages that improve on it, and a confidence head."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .. import limits
from ..frames import as_complex, fit_frame
from ..migrations import renamed_fields
from ..records import Array, expect, require, variant
from .convolutions import Convolutions
from .descriptor import Descriptor
from .doubt import LATE, Doubt
from .orientations import Orientations
from .patch import Pyramid, Window
from .stage import POSE, Stage, describe

# What `model.descriptor` chooses from, and a model file may hold
DESCRIPTORS: dict[str, type[Descriptor]] = {
    "orientations": Orientations,
    "convolutions": Convolutions,
}


_BATCH = 32  # faces whose pyramids are held at once


class Fit(NamedTuple):
    shapes: Array  # (N, L) complex
    scores: Array  # (N, 1 + 2L) from the confidence head, or (N, 0) while there is none
    composition: Array  # (N, K), or (N, 0) for a model with no domains


@dataclass(frozen=True, eq=False)
class Cascade:
    """The base of each kind.

    The confidence head is a stage that looks at the finished shape. Its scores are the logit of
    a good fit, then each landmark's log error in box sizes, then its logit of being visible.
    """

    variant: ClassVar[str]  # the kind
    mean_points: Array  # (L, 2) in box sizes, centred on zero
    reach: float  # how many box sizes the patch extends to each side
    zoom: float  # the patch keeps this many pixels per box size, where the image has them
    confidence_head: Stage | None
    stages: tuple[Any, ...]
    doubt: Doubt | None = field(default=None, kw_only=True)  # only for faces, and only in GNF

    def __post_init__(self) -> None:
        expect("mean_points", self.mean_points, "float64", None, 2)
        count = len(self.mean_points)
        require(2 <= count <= limits.LANDMARKS, f"it needs 2 to {limits.LANDMARKS} landmarks")
        require(1e-3 < np.abs(self.mean).max() < 100, "the mean shape is collapsed or huge")
        require(abs(self.mean.mean()) < 1e-6, "the mean shape is not centred")
        sized = self.reach > 0 and self.zoom >= 4 and self.reach * self.zoom <= limits.PATCH_RADIUS
        require(sized, f"reach times zoom must be positive and at most {limits.PATCH_RADIUS}")
        require(len(self.stages) <= limits.STAGES, f"it has over {limits.STAGES} stages")
        if self.confidence_head:
            self.confidence_head.expect_sizes(count, 1 + 2 * count)
        if self.doubt:
            require(
                self.variant == "gnf" and max(self.doubt.eyes) < count, "its doubt does not fit"
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(renamed_fields(state))

    @functools.cached_property
    def mean(self) -> Array:
        return as_complex(self.mean_points)

    @property
    def domains(self) -> int:
        """The length of a composition; 0 for a kind that has none."""
        return 0

    @property
    def is_finished(self) -> bool:
        return bool(self.stages and self.confidence_head)

    @property
    def score_count(self) -> int:
        return 1 + 2 * len(self.mean) if self.confidence_head else 0

    @property
    def regressors(self) -> list[Stage]:
        """The part of each stage that has GNF's form, for a kind that has one."""
        return []

    def window(self, start: Array) -> Window:
        centre, axis = fit_frame(self.mean, start)
        return Window.around(centre[0], abs(axis[0]), self.reach, self.zoom)

    def align(self, pyramids: list[Pyramid], shapes: Array) -> tuple[Array, Array]:
        """Run the stages. Returns shapes (N, L) and compositions (N, domains)."""
        raise NotImplementedError

    def unfitted(self, starts: Array) -> Fit:
        """Room for the fits from these starts, which become its shapes."""
        widths = self.score_count, self.domains
        return Fit(starts, *(np.ones((len(starts), width), np.float32) for width in widths))

    def run(
        self,
        images: Sequence[Array],
        starts: Array,
        stretch: bool = False,
        previous: Array | None = None,
    ) -> Fit:
        """Fit start n (the mean shape posed, in pixels) to image n, an (H, W, C) array.

        With `stretch`, a dim patch first gets the contrast of an ordinary photo. `previous` are the
        shapes in a video's last frame, for a kind that heeds them.
        """
        fit = self.unfitted(np.array(starts, complex))
        for first in range(0, len(starts), _BATCH):
            batch = slice(first, first + _BATCH)
            pyramids = self.pyramids(images[batch], starts[batch], stretch)
            for kept, found in zip(fit, self._fitted(pyramids, starts[batch]), strict=True):
                kept[batch] = found
        return fit

    def _fitted(self, pyramids: list[Pyramid], starts: Array) -> Fit:
        (shapes, composition), head = self.align(pyramids, starts), self.confidence_head
        scores = head(pyramids, self.mean, shapes) if head else np.empty((len(shapes), 0))
        return Fit(shapes, scores, composition)

    def describe(
        self, images: Sequence[Array], starts: Array, shapes: Array, descriptor: Descriptor
    ) -> Array:
        """The (N, L, length) descriptors that a stage would see at `shapes`.

        With several shapes in each image, (N, S, L), those of NaN give zeros.
        """
        pyramids = self.pyramids(images, starts)
        if shapes.ndim == 2:
            return describe(descriptor, pyramids, self.mean, shapes)
        owners, _ = wanted = np.isfinite(shapes[..., 0]).nonzero()
        seen = describe(descriptor, [pyramids[row] for row in owners], self.mean, shapes[wanted])
        described = np.zeros((*shapes.shape[:2], *seen.shape[1:]), np.uint8)
        described[wanted] = seen
        return described

    def pyramids(
        self, images: Sequence[Array], starts: Array, stretch: bool = False
    ) -> list[Pyramid]:
        return [
            Pyramid(i, self.window(start), stretch) for i, start in zip(images, starts, strict=True)
        ]


@variant("gnf")
@dataclass(frozen=True, eq=False)
class GnfCascade(Cascade):
    """Greedy neural forests, one after another (GNF, Eq. 1)."""

    stages: tuple[Stage, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        for stage in self.stages:
            stage.expect_sizes(len(self.mean), POSE + 2 * len(self.mean))

    @property
    def regressors(self) -> list[Stage]:
        return list(self.stages)

    def align(self, pyramids: list[Pyramid], shapes: Array) -> tuple[Array, Array]:
        return self._through(self.stages, pyramids, shapes), np.empty((len(shapes), 0), np.float32)

    def _through(self, stages: Sequence[Stage], pyramids: list[Pyramid], shapes: Array) -> Array:
        for stage in stages:
            shapes = stage.improved(pyramids, self.mean, shapes)
        return shapes

    def _fitted(self, pyramids: list[Pyramid], starts: Array) -> Fit:
        if not (self.doubt and self.confidence_head):
            return super()._fitted(pyramids, starts)
        earlier = self._through(self.stages[:-LATE], pyramids, starts)
        shapes = self._through(self.stages[-LATE:], pyramids, earlier)
        scores = self.confidence_head(pyramids, self.mean, shapes)
        scores[:, 0] = self.doubt(self.mean, earlier, shapes, scores[:, 1 : 1 + len(self.mean)])
        return Fit(shapes, scores, np.empty((len(shapes), 0)))
