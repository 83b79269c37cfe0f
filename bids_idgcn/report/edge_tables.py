"""Tables of the edges and regions that the model relies on, and of how stable they are."""

import pandas as pd

from bids_idgcn.core.results import Results
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import MOST_ROWS, Cell, Table, estimated, figures, numeric, words
from bids_idgcn.report.wording import p_value, text

_MAPS = {
    "importance": "Edge importance",
    "haufe": "Haufe pattern (second map)",
    "ridge-weights": "Ridge weights (reference)",
}
_LESION_ROWS = 10


def ranked_edges(results: Results) -> pd.DataFrame:
    """The edges that have an importance, most important first."""
    rows = lookup.select(results.edges)
    return rows if rows.empty else rows.dropna(subset="importance")


def ranked_lesions(results: Results) -> pd.DataFrame:
    rows = lookup.select(results.lesions)
    return rows if rows.empty else rows.dropna(subset="log_loss_change")


def stability(results: Results) -> Table | None:
    rows = [
        [Cell(title), estimated(real), estimated(lookup.split_half(results, kind, "shuffled"))]
        for kind, title in _MAPS.items()
        if (real := lookup.split_half(results, kind, "real")).known
    ]
    caption = (
        "Would other participants give the same map? This is the correlation between the maps of "
        "models trained on separate halves of the cohort: the mean over splits, and the range. "
        "Only what exceeds the shuffled figure comes from the labels."
    )
    columns = words("Map") + figures("Real labels", "Shuffled labels")
    return Table("stability", "Stability", caption, columns, rows) if rows else None


def edges(results: Results) -> Table | None:
    rows = ranked_edges(results)
    if rows.empty:
        return None
    shown = rows.head(MOST_ROWS)
    tested = ["Corrected p"] if "p_corrected" in rows else []
    negative, positive = results.classes
    return Table(
        "edge-table",
        f"The top {len(shown):,} of {len(lookup.select(results.edges)):,} edges",
        "Importance is "
        "an edge's share of the total. Direction and effect size (Cohen's d) compare plain "
        f"correlations, {positive} minus {negative}, adjusted for site. Stability is the share of "
        "half-cohort models with the edge in their top 10%; they share participants with the "
        "ranking, so it is not a replication. Haufe is the second map, below.",
        figures("Rank")
        + words("Region A", "Region B")
        + figures("Importance")
        + words("Direction")
        + figures("Effect size", "Stability", "Haufe", *tested),
        [
            [
                numeric(row["rank"], ".0f"),
                Cell(text(row["region_a"])),
                Cell(text(row["region_b"])),
                numeric(row["importance"], ".3%"),
                Cell(text(row["direction"])),
                numeric(row["effect_size"], "+.2f"),
                numeric(row["stability"], ".0%"),
                numeric(row["haufe"], "+.3f"),
                *(
                    numeric(row["p_corrected"])._replace(text=p_value(row["p_corrected"]))
                    for _ in tested
                ),
            ]
            for row in shown.to_dict("records")
        ],
        sortable=True,
    )


def lesions(results: Results) -> Table | None:
    rows = ranked_lesions(results).head(_LESION_ROWS)
    if rows.empty:
        return None
    return Table(
        "lesion-table",
        "The regions whose removal hurts most",
        "A rise in log-loss is a worse prediction.",
        figures("Rank")
        + words("Region")
        + figures("Change in log-loss", "Change in accuracy (points)"),
        [
            [
                numeric(row["rank"], ".0f"),
                Cell(text(row["region"])),
                numeric(row["log_loss_change"], "+.4f"),
                numeric(100 * row["accuracy_change"], "+.1f"),
            ]
            for row in rows.to_dict("records")
        ],
    )
