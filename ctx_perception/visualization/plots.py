"""Plots Figures 5, 8 and 9 of the grounding paper."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ctx_perception.common.text_normalization import replace_surrogates


def plot_recall_curves(results: Mapping[str, Any], path: Path) -> None:
    """Save recall against the number of examples per predicate, and against N, to `path`.

    Args:
        results: Under "by_examples" and "by_n", a curve per method that maps x to {"mean": ..., "deviation": ...}.
    """
    figure = Figure((11, 4.5), layout="constrained")
    panels = {"by_examples": ("Examples a predicate", "R@50, %"), "by_n": ("N", "R@N, %")}
    for axes, (key, (x_label, y_label)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, curve in results[key].items():
            means, deviations = ([point[statistic] for point in curve.values()] for statistic in ("mean", "deviation"))
            axes.errorbar(list(curve), means, deviations, marker="o", capsize=3, label=name.replace("_", " "))
        axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, 101))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    figure.savefig(path)


def plot_convergence(shifts: Mapping[str, Sequence[Sequence[float]]], path: Path) -> None:
    """Save the shift of the concept mean against the number of images to `path`.

    Args:
        shifts: For each image scale, one sequence per word: the shift caused by each image after the first.
    """
    figure = Figure((7, 4.5), layout="constrained")
    axes = figure.subplots()
    for (scale_name, shifts_by_word), marker in zip(shifts.items(), "os^", strict=False):
        shifts_by_step = [
            [word_shifts[step] for word_shifts in shifts_by_word if step < len(word_shifts)]
            for step in range(max(map(len, shifts_by_word)))
        ]
        means, deviations = (list(map(statistic, shifts_by_step)) for statistic in (np.mean, np.std))
        axes.errorbar(
            range(2, len(shifts_by_step) + 2), means, deviations, marker=marker, capsize=2, alpha=0.8, label=scale_name
        )
    axes.set(xlabel="Photos", ylabel="Shift of the mean, in spreads of the environment", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(title="Size")
    figure.savefig(path)


def plot_divergences(question: str, divergences: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Save one bar chart per word kind to `path`.

    Args:
        divergences: The divergence of each topic in nats, by word kind, as in `Reply.divergences`.
    """
    figure = Figure((7.5 * len(divergences), 4), layout="constrained")
    for axes, (kind, topic_divergences) in zip(
        figure.subplots(1, len(divergences), squeeze=False)[0], divergences.items(), strict=True
    ):
        axes.barh(list(topic_divergences), list(topic_divergences.values()))
        axes.invert_yaxis()
        axes.set_title(f"{replace_surrogates(question)} ({kind})", parse_math=False)
        axes.set_xlabel("Divergence from the environment that it attends to, nats")
    figure.savefig(path)
