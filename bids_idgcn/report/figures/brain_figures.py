"""Figures of the edges and regions that the model relies on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from nilearn.plotting import plot_connectome

from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.core.results import Results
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

_DRAWN_EDGES = 20
_MATRIX_REGIONS = 30


def edges(results: Results) -> Drawing | None:
    top = _top(lookup.known(results.maps[0].edges, "importance"))
    if top.empty:
        return None
    positive = short(results.classes.positive, 20)
    sign = top["direction"].map({"higher": 1, "lower": -1})
    legend = [f"Correlation {word} in {positive}" for word in ("higher", "lower")]
    return Drawing(
        _connectome(results.maps[0].atlas, top, top["importance"] * sign, legend),
        f"The {len(top)} most important edges",
        "From the side, from behind and from above. A wider line is "
        "more important. Its colour is the direction of the plain group difference, adjusted for "
        "site.",
    )


def haufe(results: Results) -> Drawing | None:
    rows = lookup.known(results.maps[0].edges, "haufe")
    if rows.empty:
        return None
    top = _top(rows.sort_values("haufe", key=abs, ascending=False))
    positive = short(results.classes.positive, 20)
    legend = [f"{word} with the output for {positive}" for word in ("Rises", "Falls")]
    return Drawing(
        _connectome(results.maps[0].atlas, top, top["haufe"], legend),
        "A second map: the Haufe pattern",
        f"The {len(top)} edges that covary most with the model's output. This map also shows "
        "edges that merely move with the output, and even when it is stable it can miss truly "
        "altered ones. Read it after the importance map, not in its place.",
    )


def matrix(results: Results) -> Drawing | None:
    rows = lookup.known(results.maps[0].edges, "importance")
    if rows.empty:
        return None
    atlas = results.maps[0].atlas
    pairs = _pairs(atlas, rows)
    values = np.full((len(atlas), len(atlas)), np.nan)
    values[pairs[:, 0], pairs[:, 1]] = values[pairs[:, 1], pairs[:, 0]] = 100 * rows["importance"]
    chosen = pd.unique(pairs.ravel())[:_MATRIX_REGIONS]
    x, y, _ = atlas.centroids[chosen].T
    chosen = chosen[np.lexsort((-y, x > 0))]

    figure = new_figure(min(4.4, 1.8 + 0.14 * len(chosen)))
    axes = figure.subplots()
    axes.patch.set(hatch="//////", edgecolor=GREY, linewidth=0)  # shows through missing cells
    cells = axes.pcolormesh(values[np.ix_(chosen, chosen)], cmap="YlGnBu", vmin=0, rasterized=True)
    middles = np.arange(len(chosen)) + 0.5
    numbers = [str(number + 1) for number in range(len(chosen))]
    names = [f"{short(atlas.names[i], 52)} · {n}" for i, n in zip(chosen, numbers, strict=True)]
    axes.set_yticks(middles, names, fontsize=6.5)
    axes.set_xticks(middles, numbers, fontsize=6, rotation=90 if len(chosen) > 20 else 0)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    figure.colorbar(cells, label="Importance (% of the total)", shrink=0.7)
    return Drawing(
        figure,
        "The top edges as a matrix",
        f"Every edge among the {len(chosen)} regions that the top edges join: the left hemisphere "
        "first, each from front to back. Hatching is the diagonal, or an edge screened out.",
    )


def lesions(results: Results) -> Drawing | None:
    rows = lookup.known(results.maps[0].lesions, "log_loss_change")
    if rows.empty:
        return None
    rows = rows.sort_values("log_loss_change", key=abs)
    change = rows["log_loss_change"].to_numpy(dtype=float)
    centroids = results.maps[0].atlas.centroids[_positions(results.maps[0].atlas, rows["region"])]
    scale = ScalarMappable(CenteredNorm(halfrange=np.abs(change).max() or 1), "RdBu_r")
    sizes = 4 + 180 * np.abs(scale.norm(change) - 0.5)
    figure = _glass_brain(np.zeros((len(rows), len(rows))), centroids, scale.to_rgba(change), sizes)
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


def _top(rows: pd.DataFrame) -> pd.DataFrame:
    """The first edges; of a small atlas, no more than a fifth."""
    return rows.head(min(_DRAWN_EDGES, max(3, len(rows) // 5)))


def _connectome(
    atlas: Atlas, rows: pd.DataFrame, weights: pd.Series, legend: Sequence[str]
) -> Figure:
    regions, ends = np.unique(_pairs(atlas, rows), return_inverse=True)
    adjacency = np.zeros((len(regions), len(regions)))
    adjacency[tuple(ends.T)] = weights
    figure = _glass_brain(adjacency + adjacency.T, atlas.centroids[regions], INK, 8)
    keys = [Line2D([], [], color=colour, linewidth=2) for colour in (VERMILLION, BLUE)]
    figure.legend(keys, legend, loc="lower center", ncols=2)
    return figure


def _glass_brain(adjacency: Array, points: Array, colours: object, sizes: object) -> Figure:
    figure = Figure(figsize=(WIDTH, 3.3))
    plot_connectome(
        adjacency,
        points,
        node_color=colours,
        node_size=sizes,
        node_kwargs={"edgecolors": GREY, "linewidths": 0.3},
        edge_cmap=ListedColormap([BLUE, VERMILLION]),
        figure=figure,
        axes=(0.01, 0.18, 0.98, 0.74),
        alpha=0.3,
        colorbar=False,
    )
    return figure


def _pairs(atlas: Atlas, rows: pd.DataFrame) -> Array:
    return np.column_stack([_positions(atlas, rows[end]) for end in ("region_a", "region_b")])


def _positions(atlas: Atlas, names: pd.Series) -> Array:
    return names.map({name: index for index, name in enumerate(atlas.names)}).to_numpy(dtype=int)
