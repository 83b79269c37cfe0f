"""Figures of the edges and regions that the model relies on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from nilearn.plotting import plot_connectome

from bids_idgcn.core.records import Array, Atlas, Classes
from bids_idgcn.core.results import AtlasMaps
from bids_idgcn.report import lookup
from bids_idgcn.report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    VERMILLION,
    WIDTH,
    Drawing,
    new_figure,
    short,
)
from bids_idgcn.report.figures.edge_choice import brief, drawn_edges, region_pairs, top

_DRAWN_EDGES = 20
_MATRIX_REGIONS = 30
_BESIDE = 80  # mm from the midline, where names begin


class _View(Axes):
    """nilearn adds each little curve of an outline as a patch, and each one is slow."""

    def add_patch(self, p: Any) -> Any:
        look = p.get_edgecolor(), p.get_linewidth()
        for own in self.patches:
            if isinstance(own, PathPatch) and (own.get_edgecolor(), own.get_linewidth()) == look:
                own.set_path(Path.make_compound_path(own.get_path(), p.get_path()))
                return own
        return self.add_artist(p)


class _GlassFigure(Figure):
    """A figure whose axes join the curves that look alike."""

    def add_axes(self, *args: Any, **kwargs: Any) -> Axes:
        return super().add_axes(*args, axes_class=_View, **kwargs)


def edges(maps: AtlasMaps, classes: Classes) -> Drawing | None:
    drawn = drawn_edges(maps, classes, _DRAWN_EDGES)
    if drawn is None or not maps.atlas.has_coordinates:
        return None
    regions, adjacency = _graph(drawn.pairs, drawn.weights)
    points = maps.atlas.centroids[regions]
    figure = _GlassFigure((WIDTH, 5.8))
    above = _glass_brain(figure, (0.32, 0.4, 0.36, 0.55), "z", adjacency, points)
    _glass_brain(figure, (0.15, 0.05, 0.7, 0.33), "yx", adjacency, points)
    _name_nodes(above, maps.atlas, regions)
    _legend(figure, drawn.legend)
    views = "From above, from the side and from behind."
    return Drawing(figure, f"Glass brain of {drawn.title}", f"{drawn.caption} {views}")


def haufe(maps: AtlasMaps, classes: Classes) -> Drawing | None:
    rows = lookup.known(maps.edges, "haufe")
    if rows.empty or not maps.atlas.has_coordinates:
        return None
    rows = top(rows.sort_values("haufe", key=abs, ascending=False), _DRAWN_EDGES)
    regions, adjacency = _graph(region_pairs(maps.atlas, rows), rows["haufe"].to_numpy(float))
    figure = _GlassFigure((WIDTH, 2.9))
    _glass_brain(
        figure, (0.01, 0.09, 0.98, 0.83), "ortho", adjacency, maps.atlas.centroids[regions]
    )
    positive = short(classes.positive, 20)
    _legend(figure, [f"{word} with the output for {positive}" for word in ("Rises", "Falls")])
    return Drawing(
        figure,
        "A second map: the Haufe pattern",
        f"The {len(rows)} edges that covary most with the model's output. This map also shows "
        "edges that merely move with the output, and even when it is stable it can miss truly "
        "altered ones. Read it after the importance map, not in its place.",
    )


def matrix(maps: AtlasMaps, classes: Classes) -> Drawing | None:
    rows = lookup.known(maps.edges, "importance")
    if rows.empty:
        return None
    atlas = maps.atlas
    pairs = region_pairs(atlas, rows)
    values = np.full((len(atlas), len(atlas)), np.nan)
    values[pairs[:, 0], pairs[:, 1]] = values[pairs[:, 1], pairs[:, 0]] = 100 * rows["importance"]
    chosen = pd.unique(pairs.ravel())[:_MATRIX_REGIONS]
    x, y, _ = atlas.centroids[chosen].T
    chosen = chosen[np.lexsort((chosen, -y, x > 0))]

    figure = new_figure(min(4.4, 1.8 + 0.14 * len(chosen)))
    axes = figure.subplots()
    axes.patch.set(hatch="//////", edgecolor=GREY, linewidth=0)  # shows through missing cells
    cells = axes.pcolormesh(values[np.ix_(chosen, chosen)], cmap="YlGnBu", vmin=0, rasterized=True)
    middles = np.arange(len(chosen)) + 0.5
    numbers = [str(number + 1) for number in range(len(chosen))]
    names = [f"{brief(atlas.names[i], 52)} · {n}" for i, n in zip(chosen, numbers, strict=True)]
    axes.set_yticks(middles, names, fontsize=6.5)
    axes.set_xticks(middles, numbers, fontsize=6, rotation=90 if len(chosen) > 20 else 0)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    figure.colorbar(cells, label="Importance (% of the total)", shrink=0.7)
    order = ": the left hemisphere first, each from front to back" if atlas.has_coordinates else ""
    return Drawing(
        figure,
        "The top edges as a matrix",
        f"Every edge among the {len(chosen)} regions that the top edges join{order}. Hatching is "
        "the diagonal, or an edge screened out.",
    )


def lesions(maps: AtlasMaps, classes: Classes) -> Drawing | None:
    rows = lookup.known(maps.lesions, "log_loss_change")
    if rows.empty or not maps.atlas.has_coordinates:
        return None
    rows = rows.sort_values("log_loss_change", key=abs)
    change = rows["log_loss_change"].to_numpy(dtype=float)
    points = maps.atlas.centroids[pd.Index(maps.atlas.names).get_indexer(rows["region"])]
    limit = np.abs(change).max() or 1
    scale = ScalarMappable(CenteredNorm(halfrange=limit), "RdBu_r")
    figure = _GlassFigure((WIDTH, 3.3))
    nodes = scale.to_rgba(change), 4 + 90 * np.abs(change) / limit
    _glass_brain(figure, (0.01, 0.18, 0.98, 0.74), "ortho", np.diag(0 * change), points, *nodes)
    figure.colorbar(
        scale,
        cax=figure.add_axes((0.3, 0.14, 0.4, 0.03)),
        label="Change in log-loss without the region",
        orientation="horizontal",
        ticks=MaxNLocator(4, symmetric=True),
        format="{x:zg}",
    )
    return Drawing(
        figure,
        "Lesion map",
        "Each region was removed from the network's input in turn, without refitting. The larger "
        "and redder its dot, the worse the out-of-fold predictions became. Blue means that they "
        "improved.",
    )


def _graph(pairs: Array, weights: Array) -> tuple[Array, Array]:
    """The regions that the edges join, and the signed matrix among them."""
    regions, ends = np.unique(pairs, return_inverse=True)
    adjacency = np.zeros((len(regions), len(regions)))
    adjacency[tuple(ends.T)] = weights
    return regions, adjacency + adjacency.T


def _glass_brain(
    figure: Figure,
    box: tuple[float, float, float, float],
    views: str,
    adjacency: Array,
    points: Array,
    colours: object = INK,
    sizes: object = 12,
) -> Axes:
    """Draw in a ``box`` of the figure, and return the last view's axes."""
    display = plot_connectome(
        adjacency,
        points,
        node_color=colours,
        node_size=sizes,
        node_kwargs={"edgecolors": GREY, "linewidths": 0.3},
        edge_cmap=ListedColormap([BLUE, VERMILLION]),
        display_mode=views,
        figure=figure,
        axes=box,
        alpha=0.2,
        annotate=False,
        colorbar=False,
    )
    display.annotate(size=8)
    return list(display.axes.values())[-1].ax


def _name_nodes(axes: Axes, atlas: Atlas, regions: Array) -> None:
    """Names down either side of the view from above, each with a line to its node."""
    x, y = atlas.centroids[regions, :2].T
    leaders = []
    for side, own in ((-1, x < 0), (1, x >= 0)):
        order = np.flatnonzero(own)[np.argsort(-y[own])]
        span = min(88, 7 * (len(order) - 1))
        for node, level in zip(order, np.linspace(span, -span, len(order)) - 17, strict=True):
            name, align = brief(atlas.names[regions[node]], 38), "left" if side > 0 else "right"
            axes.text(
                side * _BESIDE,
                level,
                name,
                ha=align,
                va="center",
                fontsize=min(6.5, 200 / len(order)),
            )
            leaders.append([(x[node], y[node]), (side * (_BESIDE - 2), level)])
    lines = LineCollection(leaders, colors=GREY, linewidths=0.35, clip_on=False)
    axes.add_collection(lines, autolim=False)


def _legend(figure: Figure, names: Sequence[str]) -> None:
    keys = [Line2D([], [], color=colour, linewidth=2) for colour in (VERMILLION, BLUE)]
    figure.legend(keys, names, loc="lower center", ncols=2)
