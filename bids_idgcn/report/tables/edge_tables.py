"""Tables of the edges, networks and regions that matter, and of how stable they are."""

import pandas as pd

from bids_idgcn.core.records import Classes
from bids_idgcn.core.results import NETWORK_P, AtlasMaps
from bids_idgcn.report import lookup
from bids_idgcn.report.blocks import Column, Table, estimated

_MAPS = {
    "findings": "Group differences, edge by edge",
    "networks": "Group differences, by pair of networks",
    "importance": "Edge importance",
    "haufe": "Haufe pattern (second map)",
    "ridge-weights": "Ridge weights (reference)",
}
_FURTHER = {
    "direction": ("Direction", ""),
    "effect_size": ("Effect size", "+.2f"),
    "stability": ("Top 10% in refits", ".0%"),
    "haufe": ("Haufe", "+.3f"),
    "p_corrected": ("Corrected p", "p"),
}
_LESION_ROWS = 10
_SEARCH = "Region or network, such as: left amygdala, default"


def stability(maps: AtlasMaps, prefix: str) -> Table:
    kinds = [kind for kind in _MAPS if lookup.split_half(maps, kind, "real").known]
    return Table(
        f"{prefix}stability",
        "Stability",
        "Would other participants give the same map? This is the correlation between the maps of "
        "separate halves of the cohort: the mean over splits, and the range. Only what exceeds "
        "the shuffled figure comes from the labels.",
        [
            Column("Map", [_MAPS[kind] for kind in kinds]),
            estimated("Real labels", [lookup.split_half(maps, k, "real") for k in kinds]),
            estimated("Shuffled labels", [lookup.split_half(maps, k, "shuffled") for k in kinds]),
        ],
    )


def leading(maps: AtlasMaps, classes: Classes, prefix: str) -> Table:
    return Table(
        f"{prefix}leading-edges",
        "Edges that differ and are relied on",
        f"Most important first. A positive t is higher in {classes.positive}, and q is the share "
        "of false discoveries to expect.",
        _edge_columns(maps, lookup.leading_edges(maps)),
        sortable=True,
    )


def edges(maps: AtlasMaps, classes: Classes, prefix: str) -> Table:
    rows = lookup.select(maps.edges)
    further = [
        Column(title, rows[name], spec)
        for name, (title, spec) in _FURTHER.items()
        if name in rows and rows[name].notna().any()
    ]
    return Table(
        f"{prefix}edge-table",
        f"All {len(rows):,} edges",
        "Importance is an edge's share of the total. Direction and effect size (Cohen's d) compare "
        f"plain correlations, {classes.positive} minus {classes.negative}, adjusted for site. "
        "Refits are models of half the cohort. They share participants with the ranking, so even "
        "100% is no replication: the stability table is.",
        _edge_columns(maps, rows) + further,
        search=_SEARCH,
    )


def _edge_columns(maps: AtlasMaps, rows: pd.DataFrame) -> list[Column]:
    columns = [Column("Rank", rows["rank"], ".0f")]
    for end in "ab":
        networks = rows[f"network_{end}"].fillna("") if maps.atlas.networks else None
        columns.append(Column(f"Region {end.upper()}", rows[f"region_{end}"], details=networks))
    columns.append(
        Column("Importance", rows["importance"], ".3%" if len(maps.atlas) < 300 else ".4%")
    )
    if len(lookup.known(rows, "q")):
        columns += [Column("t", rows["t"], "+.2f"), Column("q", rows["q"], "p")]
    return columns


def networks(maps: AtlasMaps, prefix: str) -> Table | None:
    rows = lookup.known(maps.networks, "p_corrected")
    if rows.empty:
        return None
    rows = rows[rows["p_corrected"] < NETWORK_P]
    return Table(
        f"{prefix}network-table",
        "Pairs of networks that differ",
        "Strongest first.",
        [
            Column("Network A", rows["network_a"]),
            Column("Network B", rows["network_b"]),
            Column("Edges", rows["edges"], ",.0f"),
            Column("z", rows["z"], "+.2f"),
            Column("Corrected p", rows["p_corrected"], "p"),
        ],
    )


def lesions(maps: AtlasMaps, prefix: str) -> Table | None:
    rows = lookup.known(maps.lesions, "log_loss_change").head(_LESION_ROWS)
    if rows.empty:
        return None
    return Table(
        f"{prefix}lesion-table",
        "The regions whose removal hurts most",
        "A rise in log-loss is a worse prediction.",
        [
            Column("Rank", rows["rank"], ".0f"),
            Column("Region", rows["region"]),
            Column("Change in log-loss", rows["log_loss_change"], "+.4f"),
            Column("Change in accuracy (points)", 100 * rows["accuracy_change"], "+.1f"),
        ],
    )
