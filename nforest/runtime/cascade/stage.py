"""One frozen stage: describe the landmarks, project, run the forest, move the shape."""

import functools
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..forest import GreedyForest
from ..frames import localised
from ..projection import Projection
from ..records import Array, expect, require
from .descriptor import Descriptor
from .patch import Pyramid

POSE = 4  # a move starts with a change of scale, a turn, and a shift in x and y
TABLE_STEPS = 64  # entries of the activation table per unit of input
TABLE_REACH = 8 * TABLE_STEPS  # entries to each side of zero
UNIT = 1024  # the integer that stands for an activation of 1
_STEPS, _MIDDLE, _FIRST, _LAST = (
    np.array(value, np.float32) for value in (TABLE_STEPS, TABLE_REACH + 0.5, 0, 2 * TABLE_REACH)
)
Frames = tuple[Array, Array, Array]  # what `localised` gives


@dataclass(frozen=True, eq=False)
class Encoder:
    """From pixels and the current shape to integer units."""

    descriptor: Descriptor
    projection: Projection
    modes: Array  # (2L, M) reduces the shape's departure from the mean
    context: Array  # (M, U) adds that to the projection
    activation: Array  # (2 * TABLE_REACH + 1,)

    def __post_init__(self) -> None:
        units = self.projection.out_features
        expect("modes", self.modes, "float16", None, None)
        expect("context", self.context, "float16", self.modes.shape[1], units)
        expect("activation", self.activation, "int16", 2 * TABLE_REACH + 1)
        require(max(units, self.modes.shape[1]) <= limits.UNITS, f"over {limits.UNITS} units")
        largest = int(np.abs(self.activation.astype(int)).max())
        require(largest * units * 128 < 2**31, "the activations could overflow 32 bits")
        weights, length = self.projection.weights, self.descriptor.length
        require(weights.dtype == np.int8, "the projection is not int8")
        require(weights.shape[2] in (1, length), "the projection's blocks are not descriptors")
        watched = self.descriptor.watched(self.landmarks)
        distinct = len(set(watched).intersection(range(self.landmarks))) == len(watched)
        require(distinct, "the anchors are not distinct landmarks")
        fits = self.projection.in_features == len(watched) * length
        require(fits, "the projection does not fit the descriptors")

    @property
    def landmarks(self) -> int:
        return len(self.modes) // 2

    @functools.cached_property
    def _activation(self) -> Array:
        return self.activation.astype(np.float32)

    @functools.cached_property
    def _context(self) -> tuple[Array, Array]:
        return self.modes.astype(np.float32), self.context.astype(np.float32)

    def __call__(self, pyramids: list[Pyramid], mean: Array, shapes: Array) -> Array:
        """(N, U) units for shapes (N, L)."""
        return self.in_frames(pyramids, mean, localised(mean, shapes))

    def in_frames(self, pyramids: list[Pyramid], mean: Array, frames: Frames) -> Array:
        described = _described(self.descriptor, pyramids, frames).reshape(len(pyramids), -1)
        modes, context = self._context
        index = self.projection.of_rows(described)
        index += (frames[2] - mean).astype(np.complex64).view(np.float32) @ modes @ context
        index *= _STEPS
        index += _MIDDLE
        np.maximum(np.minimum(index, _LAST, out=index), _FIRST, out=index)
        return self._activation.take(index.astype(np.intp), mode="clip")


@dataclass(frozen=True, eq=False)
class Stage:
    """An encoder, and a forest with a linear path beside it. `basis` expands their outputs.

    In a cascade the result is a move (see `moved`); a confidence head's is its scores.
    """

    encoder: Encoder
    forest: GreedyForest
    linear: Array  # (O, U)
    linear_scale: Array  # (O,)
    basis: Array  # (O, results)

    def __post_init__(self) -> None:
        units, outputs = self.encoder.projection.out_features, self.forest.out_features
        require(self.forest.in_features == units, "the forest does not fit the projection")
        require(self.forest.splits.dtype == self.forest.leaves.dtype == np.int8, "not int8 trees")
        expect("linear", self.linear, "int8", outputs, units)
        expect("linear_scale", self.linear_scale, "float32", outputs)
        expect("basis", self.basis, "float16", outputs, None)

    def expect_sizes(self, landmarks: int, results: int) -> None:
        fits = len(self.encoder.modes) == 2 * landmarks and self.basis.shape[1] == results
        require(fits, f"a stage does not fit the model's {landmarks} landmarks")

    @functools.cached_property
    def _floats(self) -> tuple[Array, Array]:
        return self.linear.T.astype(np.float32), self.basis.astype(np.float32)

    def outputs(self, units: Array) -> Array:
        return self.forest.of_rows(units) + units @ self._floats[0] * self.linear_scale

    def expand(self, outputs: Array) -> Array:
        return outputs @ self._floats[1]

    def __call__(self, pyramids: list[Pyramid], mean: Array, shapes: Array) -> Array:
        return self.expand(self.outputs(self.encoder(pyramids, mean, shapes)))

    def improved(self, pyramids: list[Pyramid], mean: Array, shapes: Array) -> Array:
        """The shapes after this stage's moves."""
        frames = localised(mean, shapes)
        return _moved(
            frames, self.expand(self.outputs(self.encoder.in_frames(pyramids, mean, frames)))
        )


def describe(descriptor: Descriptor, pyramids: list[Pyramid], mean: Array, shapes: Array) -> Array:
    """(N, L, length) descriptors, each shape's in its own frame."""
    return _described(descriptor, pyramids, localised(mean, shapes))


def _described(descriptor: Descriptor, pyramids: list[Pyramid], frames: Frames) -> Array:
    centres, axes, local = frames
    return descriptor.many(pyramids, centres.ravel().tolist(), axes.ravel().tolist(), local)


def moved(mean: Array, shapes: Array, moves: Array) -> Array:
    """Apply moves (N, POSE + 2L) in each shape's frame: deform, then turn, scale and shift.

    This is GNF's Eq. 2 as an update. With no pose, it is the explicit update of Eq. 3.
    """
    return _moved(localised(mean, shapes), moves)


def _moved(frames: Frames, moves: Array) -> Array:
    centres, axes, local = frames
    steps = np.ascontiguousarray(moves, np.float64).view(np.complex128)
    return centres + axes * ((1 + steps[:, :1]) * (local + steps[:, 2:]) + steps[:, 1:2])
