"""Figures that arrange the findings by network, and need no coordinates."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm
from matplotlib.lines import Line2D

from bids_idgcn.core.records import Array, Atlas, Classes
from bids_idgcn.core.results import NETWORK_P, AtlasMaps
from bids_idgcn.report import lookup
from bids_idgcn.report.figures.canvas import BLUE, INK, VERMILLION, Drawing, new_figure, short
from bids_idgcn.report.figures.edge_choice import brief, drawn_edges

_MOST_NUMBERED = 17
_CIRCLE_EDGES = 30
# Tol's muted colours: apart for colour-blind readers, and from the colours of the edges.
_PALETTE = "#332288 #117733 #ddcc77 #cc6677 #88ccee #882255 #44aa99 #999933 #aa4499 #777".split()  # noqa: SIM905
_GAP = 0.08  # radians left open at the top


def matrix(maps: AtlasMaps, classes: Classes) -> Drawing | None:
    rows = lookup.known(maps.networks, "z")
    if rows.empty:
        return None
    names = pd.Index(sorted({*rows["network_a"], *rows["network_b"]}))
    ends = [names.get_indexer(rows[end]) for end in ("network_a", "network_b")]
    column, row = np.sort(ends, axis=0)
    values = np.full((len(names), len(names)), np.nan)
    values[row, column] = rows["z"]
    norm = CenteredNorm(halfrange=max(4, rows["z"].abs().max()))

    figure = new_figure(min(6.4, 1.8 + 0.3 * len(names)))
    axes = figure.subplots()
    cells = axes.pcolormesh(values, cmap="RdBu_r", norm=norm, edgecolors="white", linewidth=0.5)
    for x, y, z, p in zip(column, row, rows["z"], rows["p_corrected"], strict=True):
        label = f"{z:z.1f}".replace("-", "−") * (len(names) <= _MOST_NUMBERED)
        axes.text(
            x + 0.5,
            y + 0.5,
            label + "*" * (p < NETWORK_P),
            ha="center",
            va="center",
            color="white" if abs(z) > 0.6 * norm.halfrange else INK,
            weight="bold" if p < NETWORK_P else "normal",
            fontsize=7,
            in_layout=False,
        )
    middles, labels = np.arange(len(names)) + 0.5, [short(name, 24) for name in names]
    axes.set_yticks(middles, labels)
    axes.set_xticks(middles, labels, rotation=40, ha="right", rotation_mode="anchor")
    axes.tick_params(length=0, labelsize=min(8, 200 / len(names)))
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    label = f"z (positive: higher in {short(classes.positive, 16)})"
    figure.colorbar(cells, label=label, shrink=0.8)
    return Drawing(
        figure,
        "Differences by pair of networks",
        "The adjusted group difference over all edges of a pair, as a z against shuffled labels. "
        f"A star marks p < {NETWORK_P}, corrected for all {len(rows):,} pairs.",
    )


def connectogram(maps: AtlasMaps, classes: Classes) -> Drawing | None:
    drawn = drawn_edges(maps, classes, _CIRCLE_EDGES)
    if drawn is None:
        return None
    atlas = maps.atlas
    groups = np.array(atlas.networks or atlas.lobes or [""] * len(atlas))
    regions, angles = _around(atlas, np.unique(drawn.pairs), groups)
    points = np.zeros((len(atlas), 2))
    points[regions] = np.column_stack([np.cos(angles), np.sin(angles)])

    figure = new_figure(7.0, laid_out=False)
    axes = figure.add_axes((0.06, 0.085, 0.88, 0.88), aspect=1, xlim=(-2.1, 2.1), ylim=(-2.1, 2.1))
    axes.set_axis_off()
    # Quadratic curves that bend to the centre, the strongest on top.
    step = np.linspace(0, 1, 30)[:, None, None]
    first, second = points[drawn.pairs[::-1].T]
    curves = (1 - step) ** 2 * first + step**2 * second + step * (1 - step) * (first + second) / 4
    weights = drawn.weights[::-1]
    lines = LineCollection(
        list(curves.swapaxes(0, 1)),
        colors=[VERMILLION if weight > 0 else BLUE for weight in weights],
        linewidths=0.4 + 2.4 * np.abs(weights) / (np.abs(weights).max() or 1),
        alpha=0.85,
    )
    axes.add_collection(lines, autolim=False)

    # Not every atlas has a cerebellum, and a network should keep its colour between them.
    kinds = sorted(set(groups), key=lambda kind: (kind == "Cerebellum", kind))
    colours = dict(zip(kinds, cycle(_PALETTE)))
    x, y = points.T
    axes.scatter(x[regions], y[regions], c=[colours[k] for k in groups[regions]], s=42, zorder=3)
    for region, angle in zip(regions, np.degrees(angles), strict=True):
        right = x[region] >= 0
        axes.text(
            1.06 * x[region],
            1.06 * y[region],
            brief(atlas.names[region], 32),
            rotation=angle if right else angle + 180,
            rotation_mode="anchor",
            ha="left" if right else "right",
            va="center",
            fontsize=6.5,
        )
    shown = [kind for kind in kinds if kind and kind in groups[regions]][:20]
    keys = [Line2D([], [], color=colour, linewidth=2) for colour in (VERMILLION, BLUE)]
    keys += [Line2D([], [], color=colours[kind], marker="o", linestyle="") for kind in shown]
    names = [*drawn.legend, *(short(kind, 20) for kind in shown)]
    figure.legend(keys, names, loc="lower center", ncols=4, fontsize=7)
    sides = " The left hemisphere is on the left." if atlas.has_coordinates else ""
    return Drawing(figure, f"Connectogram of {drawn.title}", drawn.caption + sides)


def _around(atlas: Atlas, regions: Array, groups: Array) -> tuple[Array, Array]:
    """The regions and their angles: by group from the top, and in mirror image on the left."""
    regions = regions[np.argsort(groups[regions], kind="stable")]
    if not atlas.has_coordinates:
        return regions, np.pi / 2 - np.linspace(_GAP, 2 * np.pi, len(regions), endpoint=False)
    left = atlas.centroids[regions, 0] < 0
    # The sides share the circle by their sizes, so that names are evenly spaced.
    ordered = np.concatenate([regions[~left], regions[left][::-1]])
    places = np.arange(len(ordered)) + 1 + (np.arange(len(ordered)) >= (~left).sum())
    return ordered, np.pi / 2 - 2 * np.pi * places / (len(ordered) + 2)
