"""Guess unlabelled points from the labelled ones, under a Gaussian over aligned shapes."""

import numpy as np

from ...runtime.frames import as_complex, as_points
from ...runtime.records import Array


def impute(shapes: Array, rounds: int = 12) -> Array:
    """Fill the NaNs of complex shapes (N, L), given in box sizes, by expectation-maximisation."""
    known = np.isfinite(shapes)
    if known.all():
        return shapes
    never = np.flatnonzero(~known.any(0))
    if len(never):
        raise ValueError(
            f"landmarks {never.tolist()} (counting from 0) are labelled in no training photo: "
            "label some, or leave them out with data.points"
        )
    turns = _headings(shapes, known)
    shapes = shapes / turns
    filled = np.where(known, shapes, np.nanmean(shapes, axis=0))
    patterns, members = np.unique(known.repeat(2, axis=1), axis=0, return_inverse=True)
    rows = np.split(members.ravel().argsort(), np.bincount(members.ravel()).cumsum()[:-1])
    doubt = np.zeros((patterns.shape[1],) * 2)
    for _ in range(rounds):
        centres, axes = _frames(filled, known)
        values = as_points((filled - centres) / axes).reshape(len(shapes), -1)
        doubt = _refill(values, patterns, rows, doubt)
        guesses = centres + axes * as_complex(values.reshape(len(shapes), -1, 2))
        filled = np.where(known, shapes, guesses)
    return np.asarray(filled * turns)


def _headings(shapes: Array, known: Array) -> Array | float:
    """(N, 1) turns that bring shapes into line, or 1 if they are in line enough to be averaged."""
    fullest = np.nan_to_num(shapes[known.sum(1).argmax()])
    both = known & known[known.sum(1).argmax()]
    centres = (both * fullest).sum(1, keepdims=True) / np.maximum(both.sum(1, keepdims=True), 1)
    axes = (both * (fullest - centres).conj() * np.nan_to_num(shapes)).sum(1, keepdims=True)
    turns = np.exp(1j * np.angle(axes))
    return turns if abs(turns.mean()) < 0.8 else 1.0


def _frames(filled: Array, known: Array) -> tuple[Array, Array]:
    """The similarity from the mean to each shape. Guessed points barely count."""
    weights = np.where(known, 1, 0.02)
    weights = weights / weights.sum(1, keepdims=True)
    mean = filled[known.sum(1) >= np.median(known.sum(1))].mean(0)
    origins, centres = ((weights * x).sum(1, keepdims=True) for x in (mean, filled))
    spread = (weights * abs(mean - origins) ** 2).sum(1, keepdims=True) + 1e-9
    axes = (weights * (mean - origins).conj() * (filled - centres)).sum(1, keepdims=True) / spread
    axes = np.where(abs(axes) > 1e-3, axes, 1)
    return centres - axes * origins, axes


def _refill(values: Array, patterns: Array, rows: list[Array], doubt: Array) -> Array:
    """One EM step, in place. Returns the covariance that the new guesses leave unexplained."""
    mean = values.mean(0)
    covariance = np.cov(values.T, bias=True) + doubt
    ridge = np.trace(covariance) / len(mean) * (1e-3 + 2 / len(values)) + 1e-12
    precision = np.linalg.inv(covariance + ridge * np.eye(len(mean)))
    doubt = np.zeros_like(doubt)
    for seen, members in zip(patterns, rows, strict=True):
        unseen = ~seen
        conditional = np.linalg.inv(precision[np.ix_(unseen, unseen)])
        pull = (values[members][:, seen] - mean[seen]) @ precision[np.ix_(seen, unseen)]
        values[np.ix_(members, unseen)] = mean[unseen] - pull @ conditional
        doubt[np.ix_(unseen, unseen)] += conditional * len(members) / len(values)
    return doubt
