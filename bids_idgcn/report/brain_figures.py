"""Figures of the edges and regions that the model relies on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.core.results import Results
from bids_idgcn.report import lookup
from bids_idgcn.report.canvas import BLUE, GREY, INK, VERMILLION, Drawing, new_figure, short
from bids_idgcn.report.edge_tables import ranked_edges, ranked_lesions
from bids_idgcn.report.glass_brain import VIEWS, draw_outlines

_DRAWN_EDGES = 20
_MATRIX_REGIONS = 30


def edges(results: Results) -> Drawing | None:
    top = _top(ranked_edges(results))
    if top.empty:
        return None
    positive = short(results.classes.positive, 20)
    sign = top["direction"].map({"higher": 1, "lower": -1})
    legend = [f"Correlation {word} in {positive}" for word in ("higher", "lower")]
    return Drawing(
        _connectome(results.atlas, top, top["importance"], sign, legend),
        f"The {len(top)} most important edges",
        "From the side (P is posterior, A anterior), from behind and from above. A wider line is "
        "more important. Its colour is the direction of the plain group difference, adjusted for "
        "site.",
    )


def haufe(results: Results) -> Drawing | None:
    rows = lookup.select(results.edges)
    if rows.empty or rows["haufe"].isna().all():
        return None
    top = _top(rows.dropna(subset="haufe").sort_values("haufe", key=abs, ascending=False))
    positive = short(results.classes.positive, 20)
    legend = [f"{word} with the output for {positive}" for word in ("Rises", "Falls")]
    return Drawing(
        _connectome(results.atlas, top, top["haufe"].abs(), np.sign(top["haufe"]), legend),
        "A second map: the Haufe pattern",
        f"The {len(top)} edges that covary most with the model's output. This map also shows "
        "edges that merely move with the output, and even when it is stable it can miss truly "
        "altered ones. Read it after the importance map, not in its place.",
    )


def matrix(results: Results) -> Drawing | None:
    rows = ranked_edges(results)
    if rows.empty:
        return None
    atlas = results.atlas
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
    rows = ranked_lesions(results)
    if rows.empty:
        return None
    rows = rows.sort_values("log_loss_change", key=abs)
    change = rows["log_loss_change"].to_numpy(dtype=float)
    limit = np.abs(change).max() or 1.0
    centroids = results.atlas.centroids[_positions(results.atlas, rows["region"])]
    figure = new_figure(3.3)
    axes = figure.subplots()
    draw_outlines(axes)
    for view in VIEWS:
        x, y = view.place(centroids).T
        dots = axes.scatter(
            x,
            y,
            c=change,
            s=4 + 90 * np.abs(change) / limit,
            cmap="RdBu_r",
            norm=Normalize(-limit, limit),
            edgecolors=GREY,
            linewidths=0.3,
            zorder=3,
        )
    figure.colorbar(
        dots,
        label="Change in log-loss without the region",
        location="bottom",
        shrink=0.45,
        aspect=30,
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
    atlas: Atlas, rows: pd.DataFrame, strength: pd.Series, sign: pd.Series, legend: Sequence[str]
) -> Figure:
    pairs = _pairs(atlas, rows)[::-1]  # The strongest is drawn last, on top.
    widths = 0.3 + 2.2 * strength.to_numpy(dtype=float)[::-1] / (strength.max() or 1)
    colours = [{1: VERMILLION, -1: BLUE}.get(value, GREY) for value in sign.to_numpy()[::-1]]
    figure = new_figure(2.9)
    axes = figure.subplots()
    draw_outlines(axes)
    for view in VIEWS:
        points = view.place(atlas.centroids)
        lines = LineCollection(list(points[pairs]), colors=colours, linewidths=widths, zorder=2)
        axes.add_collection(lines)
        axes.plot(*points[np.unique(pairs)].T, "o", color=INK, markersize=2.5, zorder=3)
    keys = [Line2D([], [], color=colour, linewidth=2) for colour in (VERMILLION, BLUE)]
    figure.legend(keys, legend, loc="outside lower center", ncols=2)
    return figure


def _pairs(atlas: Atlas, rows: pd.DataFrame) -> Array:
    return np.column_stack([_positions(atlas, rows[end]) for end in ("region_a", "region_b")])


def _positions(atlas: Atlas, names: pd.Series) -> Array:
    return names.map({name: index for index, name in enumerate(atlas.names)}).to_numpy(dtype=int)
