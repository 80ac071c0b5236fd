"""The report's plots."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..runtime.records import Array
from . import metrics

_BLUE = "#2a6fb0"


def _axes(**labels: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(4.6, 3.1), layout="constrained")
    axes = figure.subplots()
    axes.set(axisbelow=True, **labels)
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set_parse_math(False)  # it may hold the user's name for a unit
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def cumulative(errors: Array, unit: str, marks: list[float], counted: str) -> Figure:
    """The share of errors up to each size, with a line at each mark."""
    figure, axes = _axes(xlabel=f"error, {unit}", ylabel=f"share of {counted}, %", ylim=(0, 101))
    ordered, end = np.sort(errors[np.isfinite(errors)]), 1.5 * max(marks)
    shares = np.linspace(0, 100, len(ordered) + 1)
    axes.step([0, *ordered, ordered[-1] + end], [*shares, 100], where="post", color=_BLUE)
    for mark in marks:
        axes.axvline(mark, color="grey", linestyle=":")
    axes.set_xlim(0, end)
    return figure


def by_likelihood(errors: Array, likelihood: Array, unit: str) -> Figure:
    """Each bar is a range of likelihood, with its number of points above it."""
    figure, axes = _axes(xlabel="likelihood", ylabel=f"mean error, {unit}", xlim=(0, 1))
    known = np.isfinite(errors)
    bins = np.minimum(likelihood[known] * 10, 9).astype(int)
    used, counts = np.unique(bins, return_counts=True)
    means = np.bincount(bins, errors[known])[used] / counts
    axes.bar_label(axes.bar((used + 0.5) / 10, means, 0.09, color=_BLUE), counts, fontsize=8)
    return figure


def by_landmark(errors: Array, names: tuple[str, ...], unit: str) -> Figure:
    figure, axes = _axes(xlabel="landmark", ylabel=f"mean error, {unit}")
    axes.bar(range(len(errors)), np.nan_to_num(errors), color=_BLUE)
    ticks = range(0, len(names), -(-len(names) // 24))
    axes.set_xticks(
        ticks, [names[i][:18] for i in ticks], rotation=90, fontsize=8, parse_math=False
    )
    return figure


def by_yaw(errors: Array, yaw: Array) -> Figure:
    figure, axes = _axes(xlabel="yaw, degrees", ylabel="mean error, % of the box")
    bins = np.clip(np.floor(yaw / 15), -6, 5)
    means = [float(metrics.mean(errors[bins == index])) for index in range(-6, 6)]
    axes.bar(np.arange(-6, 6) * 15 + 7.5, np.nan_to_num(means), width=13, color=_BLUE)
    axes.set_xticks(range(-90, 91, 30))
    return figure


def calibration(confidence: Array, good: Array) -> Figure:
    """Each point is a bin of confidence, with its number of samples beside it."""
    figure, axes = _axes(
        xlabel="confidence", ylabel="share of good fits", xlim=(0, 1.08), ylim=(-0.04, 1.08)
    )
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    bins = np.digitize(confidence, [0.2, 0.4, 0.6, 0.8, 0.95])
    for members in (bins == index for index in np.unique(bins)):
        place = (confidence[members].mean(), good[members].mean())
        axes.plot(*place, "o", color=_BLUE)
        axes.annotate(str(members.sum()), place, (5, -10), textcoords="offset points", fontsize=8)
    return figure
