"""Figures of how motion and predicted probabilities are spread over the groups."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from bids_idgcn.core.records import Classes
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
from bids_idgcn.report.tables.cohort_tables import UNLABELLED, groups

_MOST_DOTS = 500


def motion(results: Results) -> Drawing | None:
    if "mean_fd" not in results.samples:
        return None
    parts = _by_group(results.samples["mean_fd"], groups(results), results.classes)
    if not parts:
        return None
    figure = new_figure(0.7 + 0.55 * len(parts))
    axes = figure.subplots()
    rng = np.random.default_rng(0)
    for row, (_, colour, values) in enumerate(parts):
        dots = np.quantile(values, np.linspace(0, 1, min(len(values), _MOST_DOTS)))
        jitter = rng.uniform(-0.3, 0.3, len(dots))
        axes.plot(dots, row + jitter, "o", color=colour, markersize=3, alpha=0.5, markeredgewidth=0)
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
    parts = _by_group(rows["probability"], rows["label"], results.classes)
    if not parts:
        return None
    figure = new_figure(0.6 + 1.0 * len(parts))
    panels = figure.subplots(len(parts), sharex=True, squeeze=False)[:, 0]
    for axes, (name, colour, values) in zip(panels, parts, strict=True):
        axes.hist(values, bins=20, range=(0, 1), color=colour, edgecolor="white")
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


def _by_group(
    values: pd.Series, names: pd.Series, classes: Classes
) -> list[tuple[str, str, pd.Series]]:
    """The name, colour and known values of each group that has any."""
    values = pd.to_numeric(values, errors="coerce").astype(float)
    members = [
        (classes.positive, VERMILLION, names == classes.positive),
        (classes.negative, BLUE, names == classes.negative),
        (UNLABELLED, GREY, names.isna()),
    ]
    parts = [(name, colour, values[rows & np.isfinite(values)]) for name, colour, rows in members]
    return [part for part in parts if len(part[2])]
