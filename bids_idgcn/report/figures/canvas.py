"""The look that the group figures share, and how they become files."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from PIL import Image

from bids_idgcn.core.atomic import atomic
from bids_idgcn.core.records import Array

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, VERMILLION, GREEN, YELLOW = "#0072b2", "#d55e00", "#009e73", "#f0e442"
INK, GREY, PALE = "#1c2430", "#6b7480", "#e3e7ec"
WIDTH = 7.2  # inches: two columns of a journal
SYNTHETIC_MARK = "SYNTHETIC DATA"
_MARK_HEIGHT = 0.24
DPI = 300
_STYLE = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "legend.frameon": False,
    "text.hinting": "none",  # It is slow, and does nothing for print.
    "text.parse_math": False,  # A site may be called "$5 $tudy".
    "svg.fonttype": "none",  # Text stays editable, and the browser supplies any script.
    "svg.hashsalt": "bids-idgcn",  # The same results give the same file.
}


class Drawing(NamedTuple):
    figure: Figure
    title: str
    caption: str


@contextmanager
def style() -> Iterator[None]:
    """Draw and export in here; it sets the user's matplotlibrc aside."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield


def new_figure(height: float, *, laid_out: bool = True) -> Figure:
    """One that is not ``laid_out`` places its own axes, and leaves its top free for a mark."""
    return Figure(figsize=(WIDTH, height), layout="constrained" if laid_out else None)


def short(name: object, most: int = 32) -> str:
    """A name that fits an axis. The middle goes, since similar names differ at their ends."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Label rows 0, 1, ... from the top."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def lay_out(figure: Figure, *, synthetic: bool) -> None:
    """Fix every position, under a band that marks synthetic data."""
    top = 1.0
    if synthetic:
        height = figure.get_figheight() + _MARK_HEIGHT
        figure.set_figheight(height)
        top -= _MARK_HEIGHT / height
        box = {"facecolor": YELLOW, "edgecolor": "none", "pad": 2}
        figure.text(
            0.99, (1 + top) / 2, SYNTHETIC_MARK, ha="right", va="center", weight="bold", bbox=box
        )
    # Laid out once, here: a figure that owns a layout engine is drawn twice for every format.
    if figure.get_layout_engine():
        ConstrainedLayoutEngine(rect=(0, 0, 1, top), w_pad=0.06, h_pad=0.06).execute(figure)
    figure.set_layout_engine(None)


def as_svg(figure: Figure) -> bytes:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()


def as_pixels(figure: Figure) -> Array:
    figure.set_dpi(DPI)
    (agg := FigureCanvasAgg(figure)).draw()
    return np.asarray(agg.buffer_rgba())


def write_png(path: Path, pixels: Array) -> None:
    """Safe in a thread, unlike drawing, and about a quarter of a figure's time."""
    with atomic(path) as partial:
        Image.fromarray(pixels).convert("RGB").save(partial, dpi=(DPI, DPI), compress_level=1)
