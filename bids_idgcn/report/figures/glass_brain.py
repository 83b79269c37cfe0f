"""Outlines of the brain, with regions and edges projected on them."""

from collections import defaultdict
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from nilearn.plotting import plot_glass_brain

from bids_idgcn.core.records import Array
from bids_idgcn.report.figures.canvas import GREY, INK
from bids_idgcn.report.figures.edge_choice import edge_lines

# From the side, from behind and from above: the two MNI coordinates that each view shows.
_PLANES = {"x": [1, 2], "y": [0, 2], "z": [0, 1]}
Box = tuple[float, float, float, float]
Panels = dict[str, Axes]


def new_views(figure: Figure, box: Box, views: str) -> Panels:
    """Empty brains side by side at one scale, in a ``box`` of the figure."""
    left, bottom, width, height = box
    widths = np.array([np.ptp(_outlines()[view][1]["xlim"]) for view in views])
    panels = {}
    for view, own in zip(views, width * widths / widths.sum(), strict=True):
        strokes, limits = _outlines()[view]
        axes = panels[view] = figure.add_axes((left, bottom, own, height), aspect=1, **limits)
        axes.set_axis_off()
        colours, thickness = zip(*strokes, strict=True)
        style = {"facecolors": "none", "edgecolors": colours, "linewidths": thickness}
        axes.add_collection(PathCollection(list(strokes.values()), **style), autolim=False)
        if view != "x":
            for place, side in ((0.2, "L"), (0.8, "R")):
                axes.text(place, 0.96, side, ha="center", transform=axes.transAxes)
        left += own
    return panels


def add_regions(panels: Panels, points: Array, colours: object = INK, sizes: object = 12) -> None:
    style = {"c": colours, "s": sizes, "edgecolors": GREY, "linewidths": 0.3, "zorder": 3}
    for view, axes in panels.items():
        axes.scatter(*points[:, _PLANES[view]].T, **style)


def add_edges(panels: Panels, ends: Array, weights: Array) -> None:
    """``ends`` are (edges, 2, 3) coordinates."""
    for view, axes in panels.items():
        axes.add_collection(edge_lines(ends[..., _PLANES[view]], weights), autolim=False)
    add_regions(panels, np.unique(ends.reshape(-1, 3), axis=0))


@cache
def _outlines() -> dict[str, tuple[dict[tuple, Path], dict]]:
    """Each view's paths by colour and thickness, and its limits.

    nilearn draws every little curve as an artist of its own, which is slow. So it is asked once,
    and curves that look alike are joined.
    """
    display = plot_glass_brain(None, figure=Figure(), alpha=0.2, annotate=False, colorbar=False)
    outlines = {}
    for view, panel in display.axes.items():
        curves, axes = defaultdict(list), panel.ax
        for patch in axes.patches:
            path = patch.get_path().transformed(patch.get_transform() - axes.transData)
            curves[patch.get_edgecolor(), patch.get_linewidth()].append(path)
        strokes = {look: Path.make_compound_path(*own) for look, own in curves.items()}
        outlines[view] = strokes, {"xlim": axes.get_xlim(), "ylim": axes.get_ylim()}
    return outlines
