"""Which edges the figures draw, and how they name regions."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_idgcn.core.records import Array, Atlas, Classes
from bids_idgcn.core.results import AtlasMaps
from bids_idgcn.report import lookup
from bids_idgcn.report.figures.canvas import short
from bids_idgcn.report.text.wording import count

_BRIEFLY = {
    r"^(L)eft |^(R)ight ": r"\1\2 ",
    r"(ant|post|sup|inf)erior division": r"\1.",
    r" \(.*\)| part\b": "",
    r"\b(Sup|Inf)erior\b": r"\1.",
    r"\bGyrus\b": "G.",
    r"\bCortex\b": "C.",
    r"(temp)oro(occ)ipital": r"\1.-\2.",
    r"(pars \w{4})\w+": r"\1.",
}


class DrawnEdges(NamedTuple):
    """(edges, 2) ``pairs`` of regions with signed ``weights``, and the words for either sign."""

    pairs: Array
    weights: Array
    legend: list[str]
    title: str
    caption: str


def drawn_edges(maps: AtlasMaps, classes: Classes, most: int) -> DrawnEdges | None:
    """The edges that differ and are relied on; failing those, the most important."""
    leading, positive = lookup.leading_edges(maps), short(classes.positive, 20)
    rows = leading.head(most)
    if len(rows):
        sign, measure = np.sign(rows["t"]), "Connectivity"
        first = f"first {most} of " if len(leading) > most else ""
        title = f"the {first}{count(len(leading), 'leading edge')}"
        caption = "These edges differ between the groups, and the model relies on them."
    else:
        rows = top(lookup.known(maps.edges, "importance"), most)
        if rows.empty:
            return None
        sign, measure = np.where(rows["direction"] == "lower", -1, 1), "Correlation"
        title = f"the {len(rows)} most important edges"
        caption = "The model relies on these edges, but they are not findings."
    return DrawnEdges(
        region_pairs(maps.atlas, rows),
        np.asarray(rows["importance"] * sign, dtype=float),
        [f"{measure} {word} in {positive}" for word in ("higher", "lower")],
        title,
        f"{caption} A wider line is more important.",
    )


def top(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """The first edges; of a small atlas, no more than a fifth."""
    return rows.head(min(most, max(3, len(rows) // 5)))


def region_pairs(atlas: Atlas, rows: pd.DataFrame) -> Array:
    names = pd.Index(atlas.names)
    return np.column_stack([names.get_indexer(rows[end]) for end in ("region_a", "region_b")])


def brief(name: str, most: int) -> str:
    """A region's name with the usual abbreviations, if it is too long as it is."""
    for pattern, replacement in _BRIEFLY.items():
        if len(name) > most or pattern.startswith("^"):
            name = re.sub(pattern, replacement, name)
    return short(name, most)
