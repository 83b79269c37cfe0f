"""Three see-through views of the brain, side by side on one axes, in millimetres.

The outlines are nilearn's. Importing its plotting package and drawing each stroke as a patch
would cost more than the rest of the report, so its files are read here, one path for each view.
"""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Curve

from bids_idgcn.core.records import Array
from bids_idgcn.report.canvas import GREY

_STEPS = {2: Curve.LINETO, 3: Curve.CURVE3, 4: Curve.CURVE4}


class View(NamedTuple):
    """``scale`` and ``origin`` are nilearn's fit of its drawing to MNI space."""

    name: str
    plane: tuple[int, int]
    scale: tuple[float, float]
    origin: tuple[float, float]
    shift: tuple[float, float]
    sides: tuple[str, str]

    def place(self, points: Array) -> Array:
        """Where MNI coordinates, (points, 3), fall on the axes."""
        return points[:, self.plane] + self.shift


VIEWS = (
    View("side", (1, 2), (0.38, 0.38), (-108, -70), (-166, 0), ("P", "A")),
    View("back", (0, 2), (0.39, 0.39), (-73, -73), (0, 0), ("L", "R")),
    View("top", (0, 1), (0.36, 0.37), (-71, -107), (164, 22), ("L", "R")),
)


@cache
def outline(view: View) -> Curve | None:
    """The view's strokes in MNI millimetres, or None if this nilearn keeps them elsewhere."""
    package = find_spec("nilearn")
    folder = Path(str(package and package.origin)).parent / "plotting" / "glass_brain_files"
    path = folder / f"brain_schematics_{view.name}.json"
    if not path.is_file():
        return None
    drawing = json.loads(path.read_bytes())
    strokes = [item["pts"] for line in drawing["paths"] for item in line["items"]]
    codes = [code for s in strokes for code in [Curve.MOVETO, *[_STEPS[len(s)]] * (len(s) - 1)]]
    return Curve(np.concatenate(strokes) * view.scale + view.origin, codes)


def draw_outlines(axes: Axes) -> None:
    for view in VIEWS:
        if (curve := outline(view)) is None:
            continue
        points = np.asarray(curve.vertices) + view.shift
        patch = PathPatch(Curve(points, curve.codes), fill=False, color="#aab1bb", linewidth=0.5)
        axes.add_artist(patch)
        axes.update_datalim(points)
        ends = points[:, 0].min() + 12, points[:, 0].max() - 12
        for x, side in zip(ends, view.sides, strict=True):
            axes.text(x, 82, side, ha="center", color=GREY)
    axes.margins(0.01, 0.03)
    axes.set_aspect("equal")
    axes.set_axis_off()
