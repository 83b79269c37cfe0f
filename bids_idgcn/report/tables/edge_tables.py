"""Tables of the edges and regions that the model relies on, and of how stable they are."""

from bids_idgcn.core.records import Classes
from bids_idgcn.core.results import AtlasMaps
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Column, Table, estimated

_MAPS = {
    "importance": "Edge importance",
    "haufe": "Haufe pattern (second map)",
    "ridge-weights": "Ridge weights (reference)",
}
_LESION_ROWS = 10


def stability(maps: AtlasMaps) -> Table:
    kinds = [kind for kind in _MAPS if lookup.split_half(maps, kind, "real").known]
    return Table(
        "stability",
        "Stability",
        "Would other participants give the same map? This is the correlation between the maps of "
        "models trained on separate halves of the cohort: the mean over splits, and the range. "
        "Only what exceeds the shuffled figure comes from the labels.",
        [
            Column("Map", [_MAPS[kind] for kind in kinds]),
            estimated("Real labels", [lookup.split_half(maps, k, "real") for k in kinds]),
            estimated("Shuffled labels", [lookup.split_half(maps, k, "shuffled") for k in kinds]),
        ],
    )


def edges(maps: AtlasMaps, classes: Classes) -> Table:
    rows = lookup.known(maps.edges, "importance")
    titles = {
        "rank": ("Rank", ".0f"),
        "region_a": ("Region A", ""),
        "region_b": ("Region B", ""),
        "importance": ("Importance", ".3%"),
        "direction": ("Direction", ""),
        "effect_size": ("Effect size", "+.2f"),
        "stability": ("Stability", ".0%"),
        "haufe": ("Haufe", "+.3f"),
        "p_corrected": ("Corrected p", "p"),
    }
    return Table(
        "edge-table",
        "The top edges",
        "Importance is an edge's share of the total. Direction and effect size (Cohen's d) compare "
        f"plain correlations, {classes.positive} minus {classes.negative}, adjusted for site. "
        "Stability is the share of half-cohort models with the edge in their top 10%; they share "
        "participants with the ranking, so it is not a replication. Haufe is the second map.",
        [Column(title, rows[name], spec) for name, (title, spec) in titles.items() if name in rows],
        sortable=True,
    )


def lesions(maps: AtlasMaps) -> Table | None:
    rows = lookup.known(maps.lesions, "log_loss_change").head(_LESION_ROWS)
    if rows.empty:
        return None
    return Table(
        "lesion-table",
        "The regions whose removal hurts most",
        "A rise in log-loss is a worse prediction.",
        [
            Column("Rank", rows["rank"], ".0f"),
            Column("Region", rows["region"]),
            Column("Change in log-loss", rows["log_loss_change"], "+.4f"),
            Column("Change in accuracy (points)", 100 * rows["accuracy_change"], "+.1f"),
        ],
    )
