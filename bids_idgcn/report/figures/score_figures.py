"""Figures of how well the model predicted."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import roc_curve

from bids_idgcn.core.results import MAIN, METHOD_NAMES, REFERENCES, Results
from bids_idgcn.report import lookup
from bids_idgcn.report.figures.canvas import (
    BLUE,
    GREEN,
    GREY,
    INK,
    VERMILLION,
    Drawing,
    name_rows,
    new_figure,
    short,
)
from bids_idgcn.report.lookup import CHANCE
from bids_idgcn.report.tables.score_tables import METRICS, scope_note, site_sizes
from bids_idgcn.report.text.wording import Estimate

_LINES = dict(
    zip((MAIN, *REFERENCES), ((BLUE, "-"), (VERMILLION, "--"), (GREEN, ":")), strict=True)
)
_PANELS = ("auc", "balanced_accuracy")
_MOST_SITES = 40
_PEOPLE_IN_A_BIN = 15


def roc(results: Results) -> Drawing | None:
    scored = {method: lookup.scored_predictions(results, method) for method in _LINES}
    scored = {m: rows for m, rows in scored.items() if len(rows) and rows["case"].nunique() == 2}
    if MAIN not in scored:
        return None
    figure = new_figure(3.5)
    left, right = figure.subplots(1, 2)
    for axes in (left, right):
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for method, rows in scored.items():
        false, true, _ = roc_curve(rows["case"], rows["probability"], sample_weight=rows["weight"])
        colour, dashes = _LINES[method]
        order = 3 if method == MAIN else 2
        left.plot(false, true, dashes, color=colour, label=METHOD_NAMES[method], zorder=order)
    left.set(title="ROC", xlabel="1 − specificity", ylabel="Recall")
    left.legend(loc="lower right", frameon=True, edgecolor="none")
    bins = int(np.clip(lookup.people(scored[MAIN]) // _PEOPLE_IN_A_BIN, 2, 10))
    right.plot(*calibration(scored[MAIN], bins), "o-", color=BLUE, markersize=4)
    positive = short(results.classes.positive, 20)
    right.set(
        title="Calibration",
        xlabel=f"Predicted probability of {positive}",
        ylabel=f"Observed share of {positive}",
    )
    source = "the new participants" if results.applied else "all out-of-fold predictions, pooled"
    return Drawing(
        figure,
        "ROC and calibration",
        f"From {source}. On the left, the diagonal is chance. On the right, ID-GCN's predictions "
        f"are sorted into up to {bins} equal bins; on the diagonal, a probability means what it "
        "says.",
    )


def sites(results: Results) -> Drawing | None:
    scores = {metric: lookup.scores(results).parts("site", metric) for metric in _PANELS}
    sizes = site_sizes(results)
    names = sorted(set().union(*scores.values()), key=lambda site: (-sizes.get(site, 0), site))
    if len(names) < 2:
        return None
    shown = names[:_MOST_SITES]
    figure = new_figure(0.7 + 0.2 * max(len(shown), 4))
    panels = figure.subplots(1, 2)
    for axes, metric in zip(panels, _PANELS, strict=True):
        estimates = [scores[metric].get(site, Estimate()) for site in shown]
        _intervals(axes, estimates, [BLUE] * len(shown), metric)
        axes.axvline(lookup.score(results, metric).value, color=BLUE, linewidth=0.7)
        axes.set_xlim(-0.02, 1.02)
    name_rows(panels[0], [f"{short(site)} ({sizes.get(site, 0):,})" for site in shown])
    which = f"The {len(shown)} largest sites" if len(names) > len(shown) else "Largest site first"
    return Drawing(
        figure,
        "Results by site",
        f"{which}, with the number of participants. Bars are 95% confidence intervals. The dashed "
        "line is chance, and the solid line the whole study's score.",
    )


def methods(results: Results) -> Drawing | None:
    names = lookup.scored_methods(results)
    if len(names) < 2:
        return None
    figure = new_figure(0.7 + 0.24 * len(names))
    panels = figure.subplots(1, 2, sharex=True)
    colours = [_LINES[method][0] if method in _LINES else INK for method in names]
    for axes, metric in zip(panels, _PANELS, strict=True):
        _intervals(axes, [lookup.score(results, metric, m) for m in names], colours, metric)
    name_rows(panels[0], [METHOD_NAMES[method] for method in names])
    return Drawing(
        figure,
        "Methods compared",
        f"{scope_note(results)} The dashed line is chance. Overlapping bars do not show that two "
        "methods are equal: the table has the paired differences.",
    )


def _intervals(
    axes: Axes, estimates: Sequence[Estimate], colours: Sequence[str], metric: str
) -> None:
    value, low, high = np.array(estimates).T
    rows = np.arange(len(value))
    axes.axvline(CHANCE, color=GREY, linestyle="--", linewidth=0.8)
    axes.hlines(rows, low, high, colors=list(colours), linewidth=1.3)
    axes.scatter(value, rows, c=colours, s=18, zorder=3)
    for row in rows[np.isnan(value)]:
        where = axes.get_yaxis_transform()
        axes.text(0.03, row, "n/a", color=GREY, va="center", transform=where)
    axes.set(xlabel=METRICS[metric][0], yticks=[], ylim=(len(rows) - 0.4, -0.6))
    axes.grid(axis="x")


def calibration(rows: pd.DataFrame, bins: int) -> list[pd.Series]:
    """The mean probability and share of cases in equal bins. scikit-learn's takes no weights."""
    bounds = np.quantile(rows["probability"], np.linspace(0, 1, bins + 1)[1:-1])
    member = np.searchsorted(bounds, rows["probability"])
    size = rows["weight"].groupby(member).sum()
    return [
        (rows[x] * rows["weight"]).groupby(member).sum() / size for x in ("probability", "case")
    ]
