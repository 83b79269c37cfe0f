"""Figures of how motion and predicted probabilities are spread over the groups."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from bids_idgcn.core.results import Results
from bids_idgcn.report import lookup
from bids_idgcn.report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    VERMILLION,
    Drawing,
    name_rows,
    new_figure,
    short,
)
from bids_idgcn.report.tables.cohort_tables import groups

_MOST_DOTS = 500
_COLOURS = {"case": VERMILLION, "control": BLUE, "unlabelled": GREY}


def motion(results: Results) -> Drawing | None:
    if "mean_fd" not in results.samples:
        return None
    parts = lookup.by_group(results.samples["mean_fd"], groups(results), results.classes)
    if not parts:
        return None
    figure = new_figure(0.7 + 0.55 * len(parts))
    axes = figure.subplots()
    rng = np.random.default_rng(0)
    for row, (_, style, values) in enumerate(parts):
        dots = np.quantile(values, np.linspace(0, 1, min(len(values), _MOST_DOTS)))
        jitter = rng.uniform(-0.3, 0.3, len(dots))
        axes.plot(
            dots,
            row + jitter,
            "o",
            color=_COLOURS[style],
            markersize=3,
            alpha=0.5,
            markeredgewidth=0,
        )
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
        axes.plot([low, high], [row, row], color=INK, linewidth=2)
        axes.plot(median, row, "D", color=INK, markerfacecolor="white", markersize=5)
    name_rows(axes, [f"{short(name)} ({len(values):,})" for name, _, values in parts])
    axes.set(xlabel="Mean framewise displacement (mm)", xlim=(0, None))
    axes.grid(axis="x")
    thinned = any(len(values) > _MOST_DOTS for _, _, values in parts)
    return Drawing(
        figure,
        "Head motion by group",
        f"A dot is a visit{f' (larger groups show {_MOST_DOTS} quantiles)' if thinned else ''}; "
        "the diamond is the median, and the bar spans the quartiles. Motion changes measured "
        "connectivity, so a group that moves more can be recognised by that alone.",
    )


def probabilities(results: Results) -> Drawing | None:
    rows = lookup.new_predictions(results)
    if lookup.people(rows) <= lookup.HANDFUL:
        return None
    rows = rows[~lookup.flag(rows, "in_training")]
    parts = lookup.by_group(rows["probability"], rows["label"], results.classes)
    if not parts:
        return None
    figure = new_figure(0.6 + 1.0 * len(parts))
    panels = figure.subplots(len(parts), sharex=True, squeeze=False)[:, 0]
    for axes, (name, style, values) in zip(panels, parts, strict=True):
        axes.hist(values, bins=20, range=(0, 1), color=_COLOURS[style], edgecolor="white")
        axes.axvline(results.model.threshold, color=INK, linestyle="--", linewidth=1)
        axes.set_title(f"{short(name, 60)} ({len(values):,})", loc="left")
        axes.set(ylabel="Visits", xlim=(0, 1))
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    panels[-1].set_xlabel(f"Predicted probability of {short(results.classes.positive)}")
    return Drawing(
        figure,
        "Predicted probabilities",
        "For everyone who was not in the training set. The dashed line is the threshold.",
    )
